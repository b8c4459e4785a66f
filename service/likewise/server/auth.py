"""Who may ask for what."""

from hashlib import sha256
from hmac import compare_digest
from typing import Literal

from starlette.exceptions import HTTPException
from starlette.types import Scope

from likewise.errors import quote
from likewise.server.http import route_path
from likewise.server.settings import ServiceSettings, address_in, is_loopback

Role = Literal["anonymous", "restricted", "full"]
ROLE = "likewise.role"  # its key in a request's scope

HEALTH = frozenset({"/health", "/ready", "/v2/health/live", "/v2/health/ready"})
OPEN = HEALTH | {"/", "/docs", "/openapi.json", "/favicon.ico"}
_OPEN_FOLDERS = ("/static/", "/docs/")
_RESTRICTED = frozenset({"/predict", "/explain", "/metrics"})  # the first two then check what is asked
_TO_THE_PAGE = {"/report": "./#report", "/report/": "../#report"}  # a browser sends no key by itself
_PROXY_HEADERS = frozenset(
    {b"forwarded", b"via", b"x-real-ip", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto"}
)


def writes(method: str, path: str) -> bool:
    return method in ("POST", "PUT", "DELETE") and f"{path}/".startswith(("/rows/", "/decisions/"))


def require_full_key(role: Role, what: str) -> None:
    if role != "full":
        raise HTTPException(403, f"The restricted key does not open {what}. Use the full key.")


class Auth:
    def __init__(self, settings: ServiceSettings) -> None:
        # Digests have one length, so comparing them tells nothing of a key's length either.
        self._full, self._restricted, self._write = (
            key and sha256(key).digest() for key in settings.read_keys()
        )
        self.has_key, self.has_write_key = bool(self._full), bool(self._write)
        self._hosts = {_host_name(host) for host in settings.allowed_host}
        self._no_auth = settings.no_auth
        self._exposed = not is_loopback(settings.host)

    def role(self, scope: Scope) -> Role:
        """Who is asking. Raises HTTPException if the route is closed to them."""
        path, headers = route_path(scope), dict(scope["headers"])
        digest = _digest(headers)
        if _matches(digest, self._write):
            return "full"
        if writes(scope["method"], path):
            raise self._write_refusal(digest, "rows" if path.startswith("/rows") else "decisions")
        if not self._full:
            if path not in HEALTH:
                self._check_keyless(scope, headers)
            return "full"
        if path in OPEN or path.startswith(_OPEN_FOLDERS):
            return "anonymous"
        if _matches(digest, self._full):
            return "full"
        if (
            path in _TO_THE_PAGE
            and b"authorization" not in headers
            and b"text/html" in headers.get(b"accept", b"")
        ):
            raise HTTPException(303, "The page asks for the key.", {"location": _TO_THE_PAGE[path]})
        if not _matches(digest, self._restricted):
            raise _unauthorized("a valid key")
        if path not in _RESTRICTED:
            require_full_key("restricted", "this route")
        return "restricted"

    def may_write(self, scope: Scope) -> bool:
        return _matches(_digest(dict(scope["headers"])), self._write)

    def _write_refusal(self, digest: bytes, what: str) -> HTTPException:
        """Writing needs its key on loopback too, since any web page can post there."""
        if not self._write:
            return HTTPException(403, f"To change {what}, start the service with LIKEWISE_WRITE_KEY set.")
        if _matches(digest, self._full) or _matches(digest, self._restricted):
            return HTTPException(403, f"This key does not change {what}. Use the write key.")
        return _unauthorized("the write key")

    def _check_keyless(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        host = _host_name(headers.get(b"host", b"localhost").decode("latin-1"))
        listening = (scope.get("server") or ("localhost",))[0].removeprefix("::ffff:")
        local = listening == "127.0.0.1" or is_loopback(listening)
        if not local and address_in(listening) and not self._no_auth:
            raise HTTPException(403, "Beyond loopback the service needs LIKEWISE_API_KEY, or --no-auth.")
        named = host in self._hosts or "*" in self._hosts
        any_host = self._no_auth and not self._hosts and (self._exposed or not local)
        if not (host == listening or named or any_host or is_loopback(host)):
            message = f"Without a key, the host {quote(host)} is refused. Allow it with --allowed-host."
            raise HTTPException(403, message)
        # nginx adds no header unless told to, but it speaks HTTP/1.0, which hardly any client does.
        forwarded = scope.get("http_version") == "1.0" or not _PROXY_HEADERS.isdisjoint(headers)
        if forwarded and not (self._no_auth or named):
            raise HTTPException(
                403,
                "Without a key, a request that looks forwarded by a proxy (by a header, or by HTTP/1.0) is "
                "refused. Set LIKEWISE_API_KEY, or allow "
                "it with --no-auth, or with --allowed-host for the Host that the proxy sends.",
            )


def _digest(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return sha256(key.strip() if scheme.lower() == b"bearer" else b"").digest()


def _matches(digest: bytes, known: bytes | None) -> bool:
    return known is not None and compare_digest(digest, known)


def _unauthorized(key: str) -> HTTPException:
    message = f"Send {key} in the header `Authorization: Bearer KEY`."
    return HTTPException(401, message, {"www-authenticate": "Bearer"})


def _host_name(header: str) -> str:
    name, colon, port = header.lower().rpartition(":")
    return name if colon and port.isdigit() else header.lower()
