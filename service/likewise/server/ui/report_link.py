"""The way from a served report to the web page. The file has no such link, as it also opens from disk."""

_LINK = (
    b"<style>@media print { #to-page { display: none; } }</style>"
    b'<nav id="to-page" aria-label="Likewise" style="padding: .5rem 1.5rem; background: #0f2547">'
    b'<a href="%b" style="color: #fff">&larr; Try a case</a></nav>'
)


def with_page_link(report: bytes, path: str) -> bytes:
    """`path` is where the report was asked for. The link is relative, to work behind any proxy."""
    return report.replace(b"<body>", b"<body>" + _LINK % (b"../" if path.endswith("/") else b"./"), 1)
