"""How the service is run. Every setting is also the variable LIKEWISE_<NAME>."""

from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AliasChoices, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from likewise.errors import OptionError

NOWHERE_TO_WRITE = (
    "LIKEWISE_WRITE_KEY is set, but only a model folder can keep row changes. "
    "Serve the folder that `likewise train` or `likewise import` wrote, or unset the key."
)
NOWHERE_TO_LOG = (
    "Only a model folder can keep a decision log. "
    "Serve the folder that `likewise train` or `likewise import` wrote, or leave out --log-decisions."
)


def _split(value: Any) -> list[str]:
    parts = [value] if isinstance(value, str) else value
    return [name.strip() for part in parts for name in part.split(",") if name.strip()]


def _unless_service_link(value: Any) -> Any:
    """Kubernetes sets LIKEWISE_PORT=tcp://... in every pod beside a Service named likewise."""
    if isinstance(value, str) and value.startswith("tcp://"):
        raise PydanticUseDefault
    return value


CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LIKEWISE_", populate_by_name=True)

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535), BeforeValidator(_unless_service_link)] = 8000
    workers: int = Field(1, ge=1)
    no_auth: bool = False
    allowed_host: CommaSeparated = Field(
        [], validation_alias=AliasChoices("likewise_allowed_host", "likewise_allowed_hosts")
    )
    cors_origin: CommaSeparated = Field(
        [], validation_alias=AliasChoices("likewise_cors_origin", "likewise_cors_origins")
    )
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*/?$")
    access_log: bool = False
    log_decisions: bool = False
    # Compose and Kubernetes pass on a variable that was left empty.
    keep_days: Annotated[float | None, BeforeValidator(lambda days: None if days == "" else days)] = Field(
        None, gt=0, le=100_000
    )

    api_key: SecretStr | None = None
    api_key_file: Path | None = None
    restricted_key: SecretStr | None = None
    restricted_key_file: Path | None = None
    write_key: SecretStr | None = None
    write_key_file: Path | None = None

    max_body_bytes: int = Field(16 * 1024 * 1024, ge=1)
    max_rows: int = Field(10_000, ge=1)
    max_large_requests: int = Field(32, ge=1)
    max_explanations: int = Field(64, ge=1)
    body_timeout: float = Field(30.0, gt=0)
    reload_interval: float = Field(1.0, gt=0)
    drain_seconds: int = Field(0, ge=0)
    stop_timeout: int = Field(30, ge=1)

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """Settings from keywords (None means not given) and the environment. Raises OptionError."""
        try:
            settings = cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            raise OptionError(f"The setting {name} (LIKEWISE_{name.upper()}): {problem['msg']}.") from None
        if settings.keep_days and not settings.log_decisions:
            raise OptionError(
                "--keep-days (LIKEWISE_KEEP_DAYS) needs --log-decisions (LIKEWISE_LOG_DECISIONS=1)."
            )
        full, restricted, write = settings.read_keys()
        if restricted and restricted == (full or restricted):
            raise OptionError("LIKEWISE_RESTRICTED_KEY needs a different, full key in LIKEWISE_API_KEY.")
        if write and write == restricted:
            raise OptionError("LIKEWISE_WRITE_KEY must differ from LIKEWISE_RESTRICTED_KEY.")
        if not (full or settings.no_auth or is_loopback(settings.host)):
            raise OptionError(
                f"Answers contain training rows, so serving on {settings.host} needs a key: set "
                "LIKEWISE_API_KEY or LIKEWISE_API_KEY_FILE, or pass --no-auth (LIKEWISE_NO_AUTH=1)."
            )
        return settings

    def read_keys(self) -> tuple[bytes | None, bytes | None, bytes | None]:
        """The full, the restricted and the write key."""
        return (
            _key("LIKEWISE_API_KEY", self.api_key, self.api_key_file),
            _key("LIKEWISE_RESTRICTED_KEY", self.restricted_key, self.restricted_key_file),
            _key("LIKEWISE_WRITE_KEY", self.write_key, self.write_key_file),
        )


def address_in(host: str) -> IPv4Address | IPv6Address | None:
    """None for a host's name, a Unix socket, and the names that in-process test clients make up."""
    try:
        return ip_address(host.strip("[]").removeprefix("::ffff:"))
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := address_in(host)) else host.lower() == "localhost"


def _key(variable: str, value: SecretStr | None, file: Path | None) -> bytes | None:
    if value is not None and file is not None:
        raise OptionError(f"Set {variable} or {variable}_FILE, not both.")
    if file is not None:
        variable += "_FILE"
        try:
            value = SecretStr(file.read_text("utf-8-sig"))
        except (OSError, UnicodeError) as error:
            raise OptionError(f"Cannot read the key in {variable}: {error}.") from None
    if value is None:
        return None
    if not (key := value.get_secret_value().strip()):
        raise OptionError(f"{variable} is set but the key is empty. Give it a value, or unset it.")
    return key.encode()
