"""Mistakes that a user can put right. Each message says how."""

from collections.abc import Iterable
from difflib import get_close_matches


class LikewiseError(Exception):
    """The base of every error that Likewise raises on purpose."""


class OptionError(LikewiseError, ValueError):
    """An option or setting cannot be used as given."""


class TableError(LikewiseError, ValueError):
    """A table cannot be read, or cannot be trained on."""


class ModelError(LikewiseError):
    """A model cannot be opened, imported or saved."""


class NotPromoted(ModelError):
    """A version was saved, but not put in service."""


class DatabaseUnavailable(ModelError):
    """The database of row changes or decisions cannot be read or written just now."""


class RowNotFound(LikewiseError, LookupError):
    """No row has the given id."""


class DecisionNotFound(LikewiseError, LookupError):
    """The log has no such decision."""


class InputError(LikewiseError, ValueError):
    """A case does not fit the model. `location` leads to the faulty field."""

    def __init__(self, message: str, *location: str | int, kind: str = "value_error") -> None:
        super().__init__(message)
        self.location = location
        self.kind = kind

    def in_row(self, position: int) -> "InputError":
        return InputError(f"Row {position + 1}: {self}", position, *self.location, kind=self.kind)


class ServiceError(LikewiseError):
    """A service refused a request, or gave no answer (`status` is then None)."""

    def __init__(self, message: str, status: int | None = None, location: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.location = location


def quote(value: object, limit: int = 60) -> str:
    """A user's value for a message: short, and free of control characters."""
    text = repr(value[: limit + 1] if isinstance(value, str) else value)
    return text if len(text) <= limit + 2 else text[:limit] + "..."


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_folded = {option.casefold(): option for option in known}
    nearest = get_close_matches(name[:200].casefold(), by_folded, n=1)
    return f" Did you mean {quote(by_folded[nearest[0]])}?" if nearest else ""
