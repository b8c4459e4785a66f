"""Labels and names as text, and when two spellings are the same."""

import re
import unicodedata
from collections.abc import Sequence

Label = bool | int | float | str
LONGEST_ID = 200  # characters
PLAIN_ID = r"^(0|[1-9][0-9]{0,14})$"  # a text that is given back as a whole number
SURROGATE = re.compile("[\ud800-\udfff]")  # half a character, which JSON can carry and UTF-8 cannot

_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")


def text_of(label: object) -> str:
    """A label or category as text, spelt as in JSON."""
    if isinstance(label, bool):
        return "true" if label else "false"
    if isinstance(label, float) and label.is_integer() and abs(label) < 1e16:
        return str(int(label))
    return str(label)


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.strip("\0").split()))


def fold(label: object) -> str:
    """The form in which spellings of one category or name are equal."""
    return tidy(text_of(label)).casefold()


def as_json_would(text: str) -> str:
    """JSON does not tell 2.50 from 2.5, or 3.0 from 3."""
    return text_of(float(text)) if _FRACTION.fullmatch(text) else text


def find_name(given: str, known: Sequence[str]) -> str | None:
    """The one known name that `given` spells, forgiving case and spacing."""
    if given in known:
        return given
    matches = [name for name in known if fold(name) == fold(given)]
    return matches[0] if len(matches) == 1 else None
