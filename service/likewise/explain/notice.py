"""An explanation as a notice to keep: one printable page, or plain text."""

from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from likewise.columns.base import Column
from likewise.columns.spelling import text_of
from likewise.errors import InputError, quote
from likewise.explain.display_names import DisplayName
from likewise.explain.schema import TIME_FORMAT
from likewise.explain.statistics import readable_names
from likewise.explain.wording import capital
from likewise.predict.describe import listed
from likewise.predict.manifest import Manifest

_TEMPLATES = Environment(
    loader=PackageLoader("likewise.explain"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def notice_html(answer: dict[str, Any], manifest: Manifest) -> str:
    return _TEMPLATES.get_template("notice.html").render(_content(answer, manifest))


def notice_text(answer: dict[str, Any], manifest: Manifest) -> str:
    """For a terminal, so control characters in users' text are blanked."""
    text = _TEMPLATES.get_template("notice.txt").render(_content(answer, manifest))
    return "".join(mark if mark.isprintable() or mark == "\n" else " " for mark in text)


def _content(answer: dict[str, Any], manifest: Manifest) -> dict[str, Any]:
    names = readable_names(manifest)
    target = DisplayName(**names["target"])
    if manifest.target.classes:
        outcome = capital(target.label(answer["prediction"]))
        labels = [f"“{target.label(each)}”" for each in answer["plausible"]]
        plausible = listed(labels or ["none stands out"], "or")
    else:
        outcome = "About " + target.amount(float(f"{answer['prediction']:.6g}"))
        plausible = " to ".join(target.amount(float(f"{end:.6g}")) for end in answer["plausible"])
    details = []
    for column in manifest.columns:
        display = DisplayName(**names["columns"][column.name])
        details.append((capital(display.name), _detail(column, display, answer["features"][column.name])))
    try:
        moment = datetime.strptime(answer["time"], TIME_FORMAT)
    except ValueError:  # a replayed answer's time comes from the user's file
        problem = f"time must read like 2024-01-31T09:30:00Z, not {quote(answer['time'])}."
        raise InputError(problem, "time") from None
    return {
        "answer": answer,
        "subject": capital(target.name),
        "outcome": outcome,
        "plausible": plausible,
        "details": details,
        "when": f"{moment.day} {moment:%B %Y, %H:%M} UTC",
    }


def _detail(column: Column, display: DisplayName, cell: Any) -> str:
    if cell is None:
        return "not given"
    if column.wide:
        return f"a list of {len(cell):,} numbers" if isinstance(cell, list) else text_of(cell)
    value = column.parser()(cell)
    return text_of(cell) if column.show(value) is None else display.cell(column, value)
