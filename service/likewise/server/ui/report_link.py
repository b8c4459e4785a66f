"""The way from a served report to the web page. The file has no such link, as it also opens from disk."""

_LINK = (
    b'<nav id="to-page" class="screen-only" aria-label="Likewise" '
    b'style="padding: .5rem 1.5rem; background: #0f2547">'
    b'<a href="%b" style="color: #fff">&larr; Try a case</a></nav>'
)


def with_page_link(report: bytes, path: str) -> bytes:
    """`path` is where the report was asked for. The link is relative, to work behind any proxy."""
    return report.replace(b"<main", _LINK % (b"../" if path.endswith("/") else b"./") + b"<main", 1)
