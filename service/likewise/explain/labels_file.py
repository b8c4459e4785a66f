"""Reading the `--labels` file, and writing one to start from."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, ConfigDict, StringConstraints, ValidationError

from likewise.columns.spelling import Label, text_of
from likewise.errors import OptionError, quote, suggest
from likewise.explain.display_names import DisplayName, Letterhead, StoredLabels, match_name, stored_labels
from likewise.explain.phrasebook import affixes
from likewise.explain.sentences import FOR_ANALYSTS, FOR_PEOPLE, FORMATS, SENTENCES, replacements
from likewise.predict.manifest import Manifest
from likewise.validation import Record

if TYPE_CHECKING:
    from likewise.tables.dataset import Dataset

_LARGEST_TEMPLATE = 1 << 18  # bytes, which leaves room for a logo


class LabelEntry(Record):
    """What the file may say about one column, or about the target."""

    name: str = ""
    unit: str = ""
    singular: str = ""
    prefix: str = ""
    suffix: str = ""
    code: Annotated[str, BeforeValidator(lambda given: str(given) if type(given) is int else given)] = ""
    values: dict[str, str] = {}
    example: Label | None = None


EntryOrName = Annotated[
    LabelEntry, BeforeValidator(lambda given: {"name": given} if type(given) is str else given)
]


class NoticeEntry(Letterhead):
    """Here the templates are paths, from the labels file's folder."""

    model_config = ConfigDict(str_strip_whitespace=True)

    language: Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*$")] = "en"


class Labels(Record):
    columns: dict[str, EntryOrName] = {}
    target: EntryOrName = LabelEntry()
    classes: dict[str, str] = {}
    notice: NoticeEntry = NoticeEntry()
    formats: dict[str, str] = {}
    sentences: dict[str, str] = {}


def read_labels(path: str | PathLike[str] | None, table: "Dataset | Manifest") -> StoredLabels:
    """The file may also name columns that are not inputs, so that it outlives a `--drop`."""
    columns, target, classes = table.columns, table.target.name, table.target.classes
    places = [place.name for place in table.places]
    labels = Labels() if path is None else _parse(Path(path))
    known = [*(column.name for column in columns), *places, *table.left_out, *table.shown, target]
    entries = {match_name(key, known, "--labels"): entry for key, entry in labels.columns.items()}
    about_target = entries.pop(target, labels.target)
    names = []
    for column in columns:
        entry = entries.get(column.name, LabelEntry())
        what = f"a value of {quote(column.name)}"
        values = entry.values if column.ordered else _matched(entry.values, column.categories, what)
        names.append(_display_name(column.name, entry, values))
    return StoredLabels(
        names=names,
        target=_display_name(
            target, about_target, _matched(about_target.values | labels.classes, classes, "a class")
        ),
        place_names={name: entries[name].name for name in places if name in entries},
        codes={name: entry.code for name, entry in entries.items() if entry.code},
        sentences=replacements(labels.formats, FORMATS, "formats")
        | replacements(labels.sentences, SENTENCES, "sentences"),
        notice=_letterhead(labels.notice, Path(path or ".").parent),
    )


def _parse(path: Path) -> Labels:
    try:
        return Labels.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise OptionError(f"Cannot read --labels {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise OptionError(f"--labels {path} is not TOML in UTF-8: {error}.") from None
    except ValidationError as error:
        raise OptionError(f"--labels {path}: {_complaint(error.errors()[0])}") from None


def _complaint(problem: Any) -> str:
    place = [str(part) for part in problem["loc"]]
    if problem["type"] == "string_pattern_mismatch":
        return f"{quote('.'.join(place))} must be a language tag, such as de or pt-BR."
    if problem["type"] != "extra_forbidden":
        return f"{quote('.'.join(place))} is wrong. {problem['msg']}."
    keys = list(
        (Labels if len(place) == 1 else NoticeEntry if place[0] == "notice" else LabelEntry).model_fields
    )
    hint = ' Put quotes around a name with a dot: [columns."a.b"].' * isinstance(problem["input"], dict)
    return (
        f"{quote('.'.join(place))} is not understood; the keys there are {', '.join(keys)}."
        f"{suggest(place[-1], keys) or hint}"
    )


def _matched(values: dict[str, str], labels: Sequence[Label], what: str) -> dict[str, str]:
    known = list(map(text_of, labels)) if values else []
    return {match_name(key, known, "--labels", what): text for key, text in values.items()}


def _display_name(name: str, entry: LabelEntry, values: dict[str, str]) -> DisplayName:
    prefix, suffix = affixes(entry.unit)
    return DisplayName(
        name=entry.name or name,
        prefix=entry.prefix + prefix,
        suffix=suffix + entry.suffix,
        singular=affixes(entry.singular)[1],
        values=values,
        example=entry.example,
    )


def _letterhead(entry: NoticeEntry, folder: Path) -> Letterhead:
    content = entry.model_dump()
    for key in ("template", "text_template"):
        if content[key]:
            from likewise.explain.notice import check_template  # Jinja is slow to import

            path = folder / content[key]
            content[key] = _read_template(path)
            check_template(content[key], f"--labels: the template {path}", html=key == "template")
    return Letterhead(**content)


def _read_template(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_TEMPLATE + 1)
        if not 0 < len(content) <= _LARGEST_TEMPLATE:
            raise OptionError(
                f"--labels: the template {path} must have from 1 to {_LARGEST_TEMPLATE:,} bytes."
            )
        return content.decode("utf-8-sig")
    except OSError as error:
        raise OptionError(f"--labels: cannot read the template {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise OptionError(f"--labels: the template {path} is not in UTF-8.") from None


def starting_file(manifest: Manifest | None) -> str:
    """A labels file with every sentence and format, and all that a version has been told."""
    labels = stored_labels(manifest) if manifest else None
    notice, own = (labels.notice, labels.sentences) if labels else (Letterhead(), {})
    parts = [_table("notice", notice.model_dump(include={"language", "issuer", "closing"}))]
    if notice.template or notice.text_template:
        parts[0] += "# This version has a template of its own. To keep it, name its file again here.\n"
    if manifest and labels:
        classes = {text: text for text in map(text_of, manifest.target.classes)} | labels.target.values
        columns = zip(manifest.columns, labels.names, strict=True)
        entries = {column.name: display.model_dump(exclude_defaults=True) for column, display in columns}
        for place in manifest.places:
            entries[place.name] = {"name": labels.place_names.get(place.name, place.name)}
        for name in entries.keys() & labels.codes.keys():
            entries[name]["code"] = labels.codes[name]
        parts += [
            _table("target", labels.target.model_dump(exclude={"values"}, exclude_defaults=True)),
            _table("classes", classes),
            _table("columns", entries),
        ]
    formats, people, analysts = (
        {key: own.get(key, text) for key, text in each.items()}
        for each in (FORMATS, FOR_PEOPLE, FOR_ANALYSTS)
    )
    parts += [_table("formats", formats), _table("sentences", people)]
    return "\n".join([*parts, "# Only analysts see these.\n" + _lines(analysts)])


def _table(name: str, content: Mapping[str, Any]) -> str:
    return f"[{name}]\n{_lines(content)}"


def _lines(content: Mapping[str, Any]) -> str:
    return "".join(f"{_pair(*item)}\n" for item in content.items())


def _pair(key: str, value: Any) -> str:
    """JSON's strings are also TOML's."""
    key = key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key, ensure_ascii=False)
    if isinstance(value, dict):
        return f"{key} = {{ {', '.join(_pair(*item) for item in value.items())} }}"
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"
