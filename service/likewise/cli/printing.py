"""Results go to standard output; progress and notices to standard error."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import orjson

if TYPE_CHECKING:
    from likewise.predict.manifest import Manifest, Scores

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PASSWORD = re.compile(r"(:/+[^\s:/]*:)\S+(?=@)|((?<=[?&])(?:password|pwd)=)[^\s&]+")
_MOST_RECALLS = 12
_MOST_LISTED = 60


def show(text: str = "") -> None:
    print(_CONTROL.sub(" ", text), flush=True)  # a cell must not be able to steer the terminal


def without_passwords(text: str) -> str:
    """A database URL that is given in the wrong place would be repeated in the error."""
    return _PASSWORD.sub(r"\1\2***", text)


def say(text: str) -> None:
    print(_CONTROL.sub(" ", text), file=sys.stderr, flush=True)


def show_json(content: Any) -> None:
    print(orjson.dumps(content, option=orjson.OPT_INDENT_2).decode())


def show_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        show("  ".join(map(str.ljust, line, widths)).rstrip())


def figure(value: float) -> str:
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3f}" if abs(value) >= 0.01 or not value else f"{value:.3g}"


def _give_or_take(value: float, error: float) -> str:
    """The error has as many decimals as the value."""
    decimals = 0 if abs(value) >= 1000 else 3
    return f"{figure(value)} ± " + (f"{error:,.{decimals}f}" if abs(value) >= 0.01 else figure(error))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A function of (stage, share done). Only a terminal gets the bar."""
    if not sys.stderr.isatty():
        yield lambda stage, done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1.0)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)


def _extent(column: dict[str, Any]) -> str:
    if "categories" in column:
        return f"{len(column['categories']):,} values"
    template = {"text": "up to {max_length:,} characters", "vector": "{length:,} numbers"}
    return template.get(column["type"], "{min} to {max}").format(**column)


def show_model(manifest: "Manifest") -> None:
    from likewise.predict.describe import describe, describe_policy, describe_split

    target, settings = manifest.target, manifest.settings
    classes = f", {len(target.classes)} classes" if target.classes else ""
    show(f"Target: {target.name} ({target.task}{classes}), from {manifest.rows:,} rows\n")
    rows, facts = [], describe(manifest)
    for column in facts["columns"][:_MOST_LISTED]:
        extent = _extent(column)
        missing = f", {column['missing']:,} missing" if column["missing"] else ""
        rows.append((column["name"], column["type"], extent + missing))
    for place in facts["places"]:
        rows.append((place["name"], "place", "from {latitude} and {longitude}".format(**place)))
    if len(manifest.columns) > _MOST_LISTED:
        rows.append(("...", "", f"{len(manifest.columns) - _MOST_LISTED:,} more; --json lists all"))
    show_table(
        ("Column", "Read as", ""), rows + [(name, "left out", why) for name, why in manifest.left_out.items()]
    )
    score = {None: "", "additive": ", with an additive score", "trees": ", with a boosted score"}[
        settings.score_model
    ]
    adjusted = ", neighbours adjusted" if settings.adjust else ""
    balanced = ", classes balanced" if settings.class_weight else ""
    show(
        f"\nSettings: k={settings.k}, {settings.metric}, {settings.weights} weights, "
        f"{settings.scaler} scaler{score}{adjusted}{balanced}"
    )
    show(f"Policy: {describe_policy(manifest)}")
    if manifest.scores:
        show_scores(manifest.scores, "held-out rows")
        if split := manifest.scores.split:
            show(f"Held out: {describe_split(split)}. {split.reason}")


def show_scores(scores: "Scores", rows: str, *, confusion: bool = False) -> None:
    if cost := scores.cost:
        show(
            f"Mean cost: {_give_or_take(cost.value, cost.error)} a case (by the largest vote: "
            f"{figure(cost.plain)}; always the cheapest single answer: {figure(cost.baseline)})"
        )
    guess = "the majority class" if scores.recall else "one value"
    show(
        f"Score: {scores.measure} {_give_or_take(scores.value, scores.error)} on {scores.rows:,} {rows} "
        f"(± one standard error; baseline, always {guess}: {figure(scores.baseline)})"
    )
    others = [f"{name} {figure(value)}" for name, value in scores.measures.items() if name != scores.measure]
    show(f"Also: {', '.join(others)}")
    if scores.recall:
        listed = scores.recall
        if many := len(listed) > _MOST_RECALLS:
            listed = dict(sorted(listed.items(), key=lambda each: each[1] or 0)[:_MOST_RECALLS])
        recalls = [f"{name}: {'not scored' if own is None else figure(own)}" for name, own in listed.items()]
        show(f"Recall by class{' (the lowest; --json lists all)' * many}: {', '.join(recalls)}")
    if confusion and scores.confusion:
        show("\nConfusion matrix:")
        lines = [(label, *counts) for label, counts in zip(scores.recall, scores.confusion, strict=True)]
        show_table(("true \\ predicted", *scores.recall), lines)
