"""`likewise predict`, and what it shares with `evaluate`."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from likewise.cli import arguments as arg
from likewise.cli.arguments import flag, option
from likewise.cli.printing import progress_bar, say, show, show_json
from likewise.errors import OptionError

if TYPE_CHECKING:
    from likewise.scoring import Scoring, Tally

LeaveSelfOut = Annotated[bool, flag("--leave-self-out", "Answer for a training row without that row.")]
Where = Annotated[str | None, option('Which rows may be neighbours, as {"city": {"same": true}}.', "JSON")]
K = Annotated[int | None, typer.Option("--k", help="How many neighbours vote, if not as in training.")]
Tables = Annotated[
    list[str],
    typer.Argument(
        help="A CSV, Parquet, JSON Lines or Excel file, - for standard input, or a database URL. "
        "Or many parts: files, a folder, or a pattern such as 'parts/*.parquet'."
    ),
]
Format = Annotated[
    Literal["parquet", "csv", "jsonl"] | None,
    option("Of the answers in a folder; by default, each part's own."),
]
_PROGRESS_LINES = 20


@arg.takes(arg.READ_OPTIONS)
def predict(
    model: arg.ModelPath,
    data: Tables,
    out: Annotated[Path, option("A .jsonl, .csv or .parquet file; for parts, a folder.", "PATH")],
    neighbors: Annotated[int | None, typer.Option(min=0, help="List at most this many neighbours.")] = None,
    leave_self_out: LeaveSelfOut = False,
    *,
    where: Where = None,
    k: K = None,
    scheduler: Annotated[str | None, option("Score the parts on this Dask cluster.", "ADDRESS")] = None,
    format: Format = None,
    restart: Annotated[
        bool, flag("--restart", "Delete an earlier run's answers, and do not resume.")
    ] = False,
    as_json: arg.AsJson = False,
    **options: Any,
) -> None:
    """Score a file of any size, or many parts, here or on a Dask cluster."""
    gc.set_threshold(100_000)  # starting makes many objects, and scoring few
    from likewise.predict.selection import Selection, read_where
    from likewise.scoring import write_answers

    conditions = read_where(where) if where else None
    if _to_folder(data, out, asked=bool(scheduler or format or restart)):
        from likewise.bulk.job import Request
        from likewise.bulk.run import score_parts

        request = Request(
            str(model.absolute()),
            format=format,
            neighbors=neighbors,
            leave_self_out=leave_self_out,
            where=conditions,
            k=k,
            reading=options,
        )
        with _parts_progress() as progress:
            state, parts, kept, tally = score_parts(
                request, data, out, scheduler=scheduler, restart=restart, say=_notice, progress=progress
            )
        _tell(tally, leave_self_out=leave_self_out)
        facts = {"parts": parts, "resumed": kept, "version": state.version, "revision": state.revision}
        detail = f"\n{parts:,} parts{f', {kept:,} from an earlier run' * bool(kept)}"
        detail += f"; version {state.version}, revision {state.revision}"
    else:
        if out.exists() and Path(data[0]).exists() and out.samefile(data[0]):
            raise OptionError("--out is the input file itself. Choose another name.")
        with scoring_of(model, data[0], options, leave_self_out=leave_self_out) as scoring:
            scoring.selection = Selection.of(scoring.model.manifest, conditions, k)
            write_answers(scoring, out, neighbors)
        tally, facts, detail = scoring.tally, {}, ""
    if as_json:
        show_json({"out": str(out), "rows": tally.rows, "training_rows": tally.training_rows, **facts})
    else:
        show(f"Wrote answers for {tally.rows:,} rows to {out}{detail}")


def _to_folder(data: list[str], out: Path, *, asked: bool) -> bool:
    from likewise.bulk.parts import names_several
    from likewise.scoring import SUFFIXES

    several = asked or len(data) > 1 or names_several(data[0])
    if out.suffix.lower() not in SUFFIXES:
        return several or (Path(data[0]).is_file() and (not out.suffix or out.is_dir()))
    if several and not out.is_dir():
        raise OptionError(
            f"Parts are answered in a folder, as with --out {out.stem} --format {out.suffix[1:]}."
        )
    return several


@contextmanager
def _parts_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar in a terminal, and some lines in a log."""
    with progress_bar() as bar:

        def progress(done: int, parts: int) -> None:
            bar(text := f"Scored {done:,} of {parts:,} parts", done / parts)
            step = -(-parts // _PROGRESS_LINES)
            if not sys.stderr.isatty() and (done % step == 0 or done == parts):
                say(text)

        yield progress


@contextmanager
def scoring_of(
    model: Path, data: str, options: dict[str, Any], *, leave_self_out: bool
) -> Iterator["Scoring"]:
    from likewise.model import load
    from likewise.scoring import Scoring
    from likewise.tables.options import ReadOptions
    from likewise.tables.sources import open_source

    source = open_source(data, ReadOptions.checked(**options))
    with progress_bar() as progress:
        scoring = Scoring(load(model), source, leave_self_out, lambda done: progress("Scoring", done))
        yield scoring
    _tell(scoring.tally, leave_self_out=leave_self_out)


def _tell(tally: "Tally", *, leave_self_out: bool) -> None:
    for notice in tally.notices(leave_self_out=leave_self_out):
        _notice(notice)


def _notice(text: str) -> None:
    say(f"Notice: {text}")
