"""An explanation as a notice to keep: one printable page, or plain text."""

import re
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from likewise.columns.base import Column
from likewise.columns.spelling import text_of
from likewise.errors import InputError, ModelError, OptionError, quote
from likewise.explain.display_names import Letterhead, stored_labels
from likewise.explain.phrasebook import Phrasebook, capital, row_name
from likewise.explain.sandbox import TemplateFault, render
from likewise.explain.schema import TIME_FORMAT
from likewise.explain.sentences import DEFAULTS
from likewise.predict.manifest import Manifest

_CONTROL = re.compile("[\0-\t\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_ROWS = 10
_NO_ADVICE = ("changes_not_needed", "changes_not_offered")


class Content(NamedTuple):
    """What a template is given. The defaults are the least that a notice can hold."""

    language: str = "en"
    issuer: str = ""
    closing: list[str] = []  # paragraphs
    id: str = ""
    decision: str = ""
    time: str = "2024-01-31T09:30:00Z"
    when: str = "text"
    subject: str = "text"
    outcome: str = "text"
    prediction: Any = 0
    favourable: bool = False
    summary: str = "text"
    range: str = ""
    review: bool = False
    warnings: list[str] = []
    reasons: list[dict[str, Any]] = []
    reasons_note: str = "text"
    advice: bool = False  # whether there is anything to say of changes
    changes: list[dict[str, Any]] = []
    changes_note: str = "text"
    details: list[dict[str, str]] = []
    rows: list[str] = []  # for an analyst
    model: str = "text"
    version: str = "text"
    version_line: str = "text"
    sentences: dict[str, str] = DEFAULTS


def notice_html(answer: dict[str, Any], manifest: Manifest) -> str:
    """`answer` is an explanation, with any `id` and `decision`. Raises ModelError if a template fails.

    A prediction with its `features` and `time` will also do; its notice says that the reasons are lost.
    """
    return _notice(answer, manifest, html=True)


def notice_text(answer: dict[str, Any], manifest: Manifest) -> str:
    """It may reach a terminal, so control characters in users' text are blanked."""
    return _CONTROL.sub(" ", _notice(answer, manifest, html=False))


def built_in_template(*, html: bool) -> str:
    return _template_file("notice.html" if html else "notice.txt")


def check_template(source: str, name: str, *, html: bool) -> None:
    """Try a user's template on notices with everything and with nothing. Raises OptionError."""
    detail = {"column": "text", "name": "text", "value": "text"}
    full = Content(
        issuer="text",
        closing=["text"],
        id="text",
        decision="text",
        range="text",
        warnings=["text"],
        rows=["text"],
        reasons=[detail | {"text": "text", "effect": 0.5, "code": "text", "code_text": "text"}],
        advice=True,
        changes=[{"text": "text"}],
        details=[detail],
    )
    for content, what in ((full, ""), (Content(), " That was on a notice without reasons or changes.")):
        for flag in (False, True):
            try:
                render(source, content._replace(review=flag, favourable=flag)._asdict(), html=html)
            except TemplateFault as fault:
                raise OptionError(f"{name} {fault}{what}") from None


@cache
def _template_file(name: str) -> str:
    return (Path(__file__).with_name("templates") / name).read_text("utf-8")


def _notice(answer: dict[str, Any], manifest: Manifest, *, html: bool) -> str:
    labels = stored_labels(manifest)
    own = labels.notice.template if html else labels.notice.text_template
    content = _content(answer, manifest, Phrasebook(manifest, labels), labels.notice)
    try:
        return render(own or built_in_template(html=html), content._asdict(), html=html)
    except TemplateFault as fault:
        raise ModelError(f"The notice's template {fault} Mend it, and retrain with --labels.") from None


def _content(answer: dict[str, Any], manifest: Manifest, book: Phrasebook, letterhead: Letterhead) -> Content:
    try:
        moment = datetime.strptime(answer["time"], TIME_FORMAT)
    except ValueError:  # a replayed answer's time comes from the user's file
        problem = f"time must read like 2024-01-31T09:30:00Z, not {quote(answer['time'])}."
        raise InputError(problem, "time") from None
    classes, favourable, prediction = (
        manifest.target.classes,
        manifest.policy.favourable,
        answer["prediction"],
    )
    outcome, span = _outcome(book, manifest, prediction), ""
    if not classes:
        outcome = book.say("about", amount=outcome)
        ends = [
            _outcome(book, manifest, end) for end in answer.get("plausible") or answer.get("interval", [])
        ]
        span = book.say("range", low=ends[0], high=ends[1]) if len(set(ends)) == 2 else ""
    if "summary" not in answer:
        answer = answer | {
            "summary": book.say(
                "answer", subject=book.target.name, outcome=book.quoted(outcome) if classes else outcome
            ),
            "warnings": [],  # those of /predict are for programmers
            "reasons": [],
            "reasons_note": book.say("reasons_lost"),
            "changes": [],
            "changes_note": book.say("changes_not_offered"),
        }
    details = {
        column.name: {
            "column": column.name,
            "name": capital(book.columns[at].name),
            "value": _one_line(_detail(book, at, column, answer["features"][column.name])),
        }
        for at, column in enumerate(manifest.columns)
        if column.name in answer["features"]
    }
    places = {
        place.name: {"column": place.name, "name": capital(book.places[place.latitude]), "value": ""}
        for place in manifest.places
    }
    model, version = answer["model"]["name"], answer["model"]["version"]
    return Content(
        language=letterhead.language,
        issuer=letterhead.issuer,
        closing=re.split(r"\n\s*\n", letterhead.closing) if letterhead.closing else [],
        id=_one_line(answer.get("id")),
        decision=_one_line(answer.get("decision")),
        time=answer["time"],
        when=book.say("issued", date=book.day(moment), time=f"{moment:%H:%M}"),
        subject=capital(book.target.name),
        outcome=capital(outcome),
        prediction=prediction,
        favourable=favourable is not None and prediction == classes[favourable],
        summary=answer["summary"],
        range=span,
        review=answer.get("review", False),
        warnings=answer["warnings"],
        reasons=[(places | details)[each["column"]] | _reason(book, each) for each in answer["reasons"]],
        reasons_note=answer.get("reasons_note", ""),
        advice=bool(answer["changes"]) or answer["changes_note"] not in map(book.say, _NO_ADVICE),
        changes=[{"text": change["text"]} for change in answer["changes"]],
        changes_note=answer["changes_note"],
        details=list(details.values()),
        rows=_rows(book, manifest, answer),
        model=model,
        version=version,
        version_line=book.say("version", model=model, version=version, time=answer["time"]),
        sentences=book.sentences,
    )


def _one_line(text: object) -> str:
    return "" if text is None else re.sub(r"[\r\n]+", " ", text_of(text))


def _outcome(book: Phrasebook, manifest: Manifest, value: Any) -> str:
    return book.label(book.target, value) if manifest.target.classes else book.amount(float(f"{value:.6g}"))


def _reason(book: Phrasebook, reason: dict[str, Any]) -> dict[str, Any]:
    code = reason.get("code", "")
    code_text = code and book.say("code", code=code)
    return {"text": reason["text"], "effect": reason["effect"], "code": code, "code_text": code_text}


def _detail(book: Phrasebook, at: int, column: Column, cell: Any) -> str:
    if cell is None:
        return book.say("not_given")
    if column.wide:
        return book.say("vector", count=book.number(len(cell))) if isinstance(cell, list) else text_of(cell)
    value = column.parser()(cell)
    return text_of(cell) if column.show(value) is None else book.cell(at, value)


def _rows(book: Phrasebook, manifest: Manifest, answer: dict[str, Any]) -> list[str]:
    def line(row: dict[str, Any]) -> str:
        label, distance = _outcome(book, manifest, row["label"]), book.number(float(f"{row['distance']:.3g}"))
        return book.say("analyst_row", row=row_name(row), label=label, distance=distance)

    lines = list(map(line, answer.get("neighbors", [])[:_MOST_ROWS]))
    other = answer.get("counterexample")
    return [*lines, book.say("analyst_counterexample", row=line(other))] if other else lines
