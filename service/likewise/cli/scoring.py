"""The commands that use a model on files: predict, evaluate and explain."""

import gc
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likewise.cli import arguments as arg
from likewise.cli.arguments import flag, option
from likewise.cli.printing import progress_bar, say, show, show_json, show_scores
from likewise.errors import InputError, ModelError, OptionError, quote

if TYPE_CHECKING:
    from likewise.model import Model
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
    with _scoring(model, data, options, leave_self_out=leave_self_out) as scoring:
        scoring.selection = Selection.of(scoring.model.manifest, where and read_where(where), k)
        write_answers(scoring, out, neighbors)
    if as_json:
        show_json({"out": str(out), "rows": scoring.rows, "training_rows": scoring.training_rows})
    else:
        show(f"Wrote answers for {scoring.rows:,} rows to {out}")


@arg.takes(arg.READ_OPTIONS)
def evaluate(
    model: arg.ModelPath,
    data: arg.Data,
    target: Annotated[
        str | None, option("The column of labels, if not named as in training.", "COLUMN")
    ] = None,
    leave_self_out: LeaveSelfOut = False,
    *,
    as_json: arg.AsJson = False,
    **options: Any,
) -> None:
    """Score a model against a labelled file."""
    from likewise.scoring import evaluate as evaluate_file

    with _scoring(model, data, options, leave_self_out=leave_self_out) as scoring:
        scores, unknown = evaluate_file(scoring, target)
    if scores.rows < scoring.rows:
        say(f"Notice: {scoring.rows - scores.rows:,} rows have no label and are not scored.")
    if unknown:
        say(f"Notice: {unknown:,} rows have a label that the model does not know; they count as wrong.")
    if as_json:
        classes = scoring.model.manifest.target.classes
        show_json(
            scores.measures
            | scores.model_dump()
            | {"classes": classes, "training_rows": scoring.training_rows}
        )
    else:
        show_scores(scores, "rows", confusion=True)


@contextmanager
def _scoring(model: Path, data: str, options: dict[str, Any], *, leave_self_out: bool) -> Iterator["Scoring"]:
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


def explain(
    model: arg.ModelPath,
    file: Annotated[Path, typer.Argument(help="JSON: a request, or a saved /explain answer to replay.")],
    audience: Annotated[str | None, option("Overrides the file's.", "person|analyst")] = None,
    html: Annotated[bool, flag("--html", "Print the one-page notice as HTML.")] = False,
    as_json: arg.AsJson = False,
) -> None:
    """Explain one case. A saved answer is replayed against the version and rows that gave it."""
    from likewise.explain.notice import notice_html, notice_text
    from likewise.model import load

    try:
        case = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {file} as JSON: {error}.") from None
    if not isinstance(case, dict) or not isinstance(case.get("features"), dict):
        raise InputError(f'{file} must hold {{"features": {{"column": value, ...}}}}.')
    if "prediction" not in case and (
        unknown := case.keys() - {"features", "audience", "fixed", "where", "k", "model"}
    ):
        raise InputError(f"{file} has the unknown field {quote(unknown.pop())}.")
    saved = case["model"] if isinstance(case.get("model"), dict) else {}
    version, revision = saved.get("version"), saved.get("revision", 0 if "prediction" in case else None)
    if revision is not None and (type(revision) is not int or revision < 0):
        raise InputError(f"The revision in {file} must be a whole number, not {quote(revision)}.")
    loaded, changed = _as_it_was(model, str(version), revision) if version else (load(model), False)
    reader: Any = audience or case.get("audience", "person")
    answer = loaded.explain(
        case["features"],
        audience=reader,
        fixed=case.get("fixed", []),
        where=case.get("where"),
        k=case.get("k"),
    )
    if version:
        same = all(_agree(case[part], answer.get(part)) for part in ("prediction", "votes") if part in case)
        outcome = "the same outcome" if same else "an outcome that DIFFERS from the saved one"
        at = f" at revision {loaded.snapshot.revision}" * bool(revision)
        say(f"Replayed against version {version}{at}: {outcome}.")
        if changed and not same:
            say(
                "Rows have changed since. Any that were erased are left out, and one of those may have "
                "voted, or been the only row to share a value with this case."
            )
        answer["time"] = str(case.get("time", answer["time"]))
    if as_json:
        show_json(answer)
    else:
        show((notice_html if html else notice_text)(answer, loaded.manifest))


def _agree(saved: Any, replayed: Any) -> bool:
    """A purge redraws curves, which moves the last digits of a vote."""
    if isinstance(saved, dict) and isinstance(replayed, dict):
        return saved.keys() == replayed.keys() and all(_agree(saved[key], replayed[key]) for key in saved)
    if isinstance(saved, float) and isinstance(replayed, float):
        return math.isclose(saved, replayed, rel_tol=1e-10)
    return bool(saved == replayed)


def _as_it_was(path: Path, version: str, revision: int | None) -> tuple["Model", bool]:
    """A version at a revision, less erased rows, and whether there are later changes."""
    from likewise.model import load
    from likewise.storage import folder
    from likewise.storage.row_log import RowLog

    if (path / folder.CURRENT).exists():
        path = folder.find_version(path, version)
    model = load(path, changes=False)
    log = RowLog.of(path.parent if path.name == folder.PIPELINE and model.manifest.files else path)
    if model.version != version:
        raise ModelError(
            f"The saved answer is from version {version}, but {path} is version {model.version}."
        )
    snapshot = log.catch_up(model.snapshot, until=revision) if log else model.snapshot
    if revision is not None and snapshot.revision < revision:
        raise ModelError(
            f"The saved answer is from revision {revision}, but the rows of {path} end at revision "
            f"{snapshot.revision}. Use the database that the service used."
        )
    return model.with_snapshot(snapshot), log is not None and log.revision() > snapshot.revision
