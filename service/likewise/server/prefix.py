"""The prefix of `--root-path`, which a proxy may or may not have stripped."""

from collections.abc import Callable


def without_prefix(path: str, prefix: str, is_route: Callable[[str], bool]) -> str:
    """The route that `path` means. Under the prefix `/predict`, `/predict/batch` still means itself."""
    rest = path.removeprefix(prefix)
    if rest == path or rest[:1] not in ("", "/") or (not is_route(rest) and is_route(path)):
        return path
    return rest or "/"
