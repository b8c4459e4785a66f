"""Database URLs. One may hold a password, so no message repeats it."""

import re
from typing import Any
from urllib.parse import quote_plus

import sqlalchemy as sa

from likewise.errors import TableError, quote


def parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(re.sub(r"^postgres(?=[:+])", "postgresql", text))
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An @ that is not escaped would leave part of the password in the host's name, for an error to repeat.
    if url is None or (url.get_backend_name() != "sqlite" and "@" in f"{url.host}{url.database}"):
        raise TableError(
            "The URL must be like postgresql://user:password@host:5432/database. "
            "In a password, write @ as %40 and / as %2F."
        )
    return url


def make_engine(url: sa.URL, **options: Any) -> sa.Engine:
    try:
        return sa.create_engine(url, **options)
    except sa.exc.NoSuchModuleError:
        raise TableError(
            f"{quote(url.drivername)} is not a kind of database. Download a file first."
        ) from None
    except ImportError as error:
        package = "likewise[postgres]" if url.get_driver_name() == "psycopg" else error.name
        raise TableError(f"This database needs a driver: pip install {quote(package)}.") from None


def reason_for(error: Exception, url: sa.URL) -> str:
    """The first line of the driver's own message, without the URL's secrets."""
    text = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
    given = url.normalized_query.items()
    secrets = [
        url.password,
        *(each for key, own in given if re.search("pass|pwd|odbc", key, re.I) for each in own),
    ]
    for secret in filter(None, secrets):
        text = text.replace(secret, "***").replace(quote_plus(secret), "***")
    return text[:300]
