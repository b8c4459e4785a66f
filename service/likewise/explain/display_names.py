"""What a version keeps of its labels file: names, units, codes and the notice's own text."""

from collections.abc import Sequence
from typing import Any

from likewise.columns.spelling import Label, find_name
from likewise.errors import OptionError, quote, suggest
from likewise.predict.manifest import Manifest
from likewise.validation import Record


class DisplayName(Record):
    """How one column, or the target, reads. `values` is keyed by a category's or class's text."""

    name: str
    prefix: str = ""
    suffix: str = ""
    singular: str = ""  # the suffix after exactly 1, if it was given
    values: dict[str, str] = {}
    example: Label | None = None  # what the page's form opens with


class Letterhead(Record):
    language: str = "en"
    issuer: str = ""
    closing: str = ""
    template: str = ""  # the text of the user's own, as HTML
    text_template: str = ""

    @property
    def in_english(self) -> bool:
        return self.language.lower().partition("-")[0] == "en"


class StoredLabels(Record):
    """These fields are among a manifest's `statistics`."""

    names: list[DisplayName]
    target: DisplayName
    place_names: dict[str, str] = {}
    codes: dict[str, str] = {}  # of reasons, by column or place
    sentences: dict[str, str] = {}  # those, and the formats, that were replaced
    notice: Letterhead = Letterhead()


def stored_labels(manifest: Manifest) -> StoredLabels:
    if saved := manifest.statistics:
        return StoredLabels(**{key: saved[key] for key in StoredLabels.model_fields if key in saved})
    names = [DisplayName(name=column.name) for column in manifest.columns]
    return StoredLabels(names=names, target=DisplayName(name=manifest.target.name))


def with_labels(statistics: dict[str, Any], labels: StoredLabels) -> dict[str, Any]:
    others = {key: each for key, each in statistics.items() if key not in StoredLabels.model_fields}
    return others | labels.model_dump(mode="json", exclude_defaults=True)


def match_name(
    given: str, known: Sequence[str], where: str, what: str = "a column that the model uses"
) -> str:
    """The known name that `given` spells, whatever its case."""
    if (name := find_name(given, known)) is None:
        raise OptionError(f"{where} names {quote(given)}, which is not {what}.{suggest(given, known)}")
    return name
