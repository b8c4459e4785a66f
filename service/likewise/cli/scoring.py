"""`likewise predict`, and what it shares with `evaluate`."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likewise.cli import arguments as arg
from likewise.cli.arguments import flag, option
from likewise.cli.printing import progress_bar, say, show, show_json
from likewise.errors import OptionError

if TYPE_CHECKING:
    from likewise.scoring import Scoring

LeaveSelfOut = Annotated[bool, flag("--leave-self-out", "Answer for a training row without that row.")]
Where = Annotated[str | None, option('Which rows may be neighbours, as {"city": {"same": true}}.', "JSON")]
K = Annotated[int | None, typer.Option("--k", help="How many neighbours vote, if not as in training.")]


@arg.takes(arg.READ_OPTIONS)
def predict(
    model: arg.ModelPath,
    data: arg.Data,
    out: Annotated[Path, option("A .jsonl, .csv or .parquet file.", "FILE")],
    neighbors: Annotated[int | None, typer.Option(min=0, help="List at most this many neighbours.")] = None,
    leave_self_out: LeaveSelfOut = False,
    *,
    where: Where = None,
    k: K = None,
    as_json: arg.AsJson = False,
    **options: Any,
) -> None:
    """Score a file of any size."""
    gc.set_threshold(100_000)  # starting makes many objects, and scoring few
    from likewise.predict.selection import Selection, read_where
    from likewise.scoring import write_answers

    if out.exists() and Path(data).exists() and out.samefile(data):
        raise OptionError("--out is the input file itself. Choose another name.")
    with scoring_of(model, data, options, leave_self_out=leave_self_out) as scoring:
        scoring.selection = Selection.of(scoring.model.manifest, where and read_where(where), k)
        write_answers(scoring, out, neighbors)
    if as_json:
        show_json({"out": str(out), "rows": scoring.rows, "training_rows": scoring.training_rows})
    else:
        show(f"Wrote answers for {scoring.rows:,} rows to {out}")


@contextmanager
def scoring_of(
    model: Path, data: str, options: dict[str, Any], *, leave_self_out: bool
) -> Iterator["Scoring"]:
    from likewise.model import load
    from likewise.predict import warnings
    from likewise.scoring import Scoring
    from likewise.tables.options import ReadOptions
    from likewise.tables.sources import open_source

    source = open_source(data, ReadOptions.checked(**options))
    with progress_bar() as progress:
        scoring = Scoring(load(model), source, leave_self_out, lambda done: progress("Scoring", done))
        yield scoring
    for notice in source.notices:
        say(f"Notice: {notice}")
    if source.blank_rows:
        say(f"Notice: {source.blank_rows:,} blank rows were passed over.")
    if scoring.training_rows:
        effect = "Each finds itself, which flatters the result; --leave-self-out answers without it."
        effect = "Each was answered without itself." if scoring.leave_self_out else effect
        say(f"Notice: {scoring.training_rows:,} of {scoring.rows:,} rows are also training rows. {effect}")
    for kind, what in (
        (warnings.MISSING, "Missing values were filled in"),
        (warnings.UNSEEN, "Unseen categories"),
        (warnings.OUT_OF_RANGE, "Values well outside the training range"),
    ):
        if counts := scoring.flagged.get(kind):
            say(f"Notice: {what}: {', '.join(f'{name} ({count:,})' for name, count in counts.items())}.")
