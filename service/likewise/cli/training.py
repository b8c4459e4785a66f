"""The commands that make models: train, sweep and import."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likewise.cli import arguments as arg
from likewise.cli.arguments import one, option, several, switch
from likewise.cli.printing import figure, progress_bar, say, show, show_json, show_model, show_table
from likewise.errors import NotPromoted

if TYPE_CHECKING:
    from likewise.model import Model

Out = Annotated[Path | None, option("The model folder.  [default: models/<the file's stem>]", "DIR")]

TRAIN_OPTIONS = {
    "k": one("How many neighbours vote. Tuned unless given, like the next three.", kind=int),
    "metric": one("euclidean, manhattan, chebyshev or hamming.", "NAME"),
    "weights": one("smooth, uniform or distance.", "NAME"),
    "scaler": one("learned, standard, minmax, robust, quantile or none.", "NAME"),
    "adjust": switch(
        "--adjust/--no-adjust", "Adjust each neighbour's number to the case. On unless pinned plain."
    ),
    "coverage": one("How often `interval` and `plausible` hold the truth.  [default: 0.9]", "C", float),
    "cost": several("The cost of missing a class; 1 by default. `none` clears them.", "CLASS=N"),
    "threshold": one("Of two classes, predict this one from this probability up.", "CLASS=P"),
    "review_rate": one("The share of ordinary cases to send to review.  [default: 0.1]", "R", float),
    "favourable": one("The class that people hope for. Advice leads only there.", "CLASS"),
    "audit": several("A column that is only used to compare groups, and never to decide."),
    "id": one("A column with a unique name for each row, by which it is corrected or erased.", "COLUMN"),
    "show": several("Serve a column with each neighbour, outside the distance."),
    "changeable": several("A column that a person may be advised to change.", "COLUMN[=up|=down]"),
    "labels": one(
        "Names, units, reason codes and the notice's text, in TOML; see `likewise labels`.", "FILE", Path
    ),
    "no_report": switch("--no-report", "Skip report.html."),
}
SWEEP_OPTIONS = {
    "k": one("Such as 1,3,5,11.", "LIST"),
    "metric": one("Of euclidean,manhattan,chebyshev,hamming.", "LIST"),
    "weights": one("Of uniform,distance,smooth.", "LIST"),
    "scaler": one("Of learned,standard,minmax,robust,quantile,none.", "LIST"),
    "folds": one("How many folds.  [default: 5]", kind=int),
    "no_shuffle": switch("--no-shuffle", "Cut the folds in file order."),
    "plain_folds": switch("--plain-folds", "Let copies of a row fall in different folds."),
    "repeats": one("Repeat with this many different splits.  [default: 1]", kind=int),
}


@arg.takes(TRAIN_OPTIONS, arg.COLUMN_OPTIONS, arg.SCORING_OPTIONS, arg.READ_OPTIONS)
def train(
    data: arg.Data,
    target: arg.Target,
    out: Out = None,
    *,
    promote: arg.Promote = False,
    as_json: arg.AsJson = False,
    **options: Any,
) -> None:
    """Fit, tune and score a model, and write it as a new version."""
    from likewise.fitting import train_for
    from likewise.training.options import TrainOptions

    out = _destination(out, data, options.get("table"))
    checked = TrainOptions.checked(target=target, report=not options.pop("no_report", False), **options)
    with progress_bar() as progress:
        trained = train_for(out, data, checked, None, progress)
    save_and_show(trained, out, promote=promote, as_json=as_json)


@arg.takes(arg.READ_OPTIONS)
def import_pipeline(
    file: Annotated[Path, typer.Argument(help="A fitted pipeline. Loading it runs any code that it holds.")],
    out: Out = None,
    data: Annotated[str | None, option("The table that it was fitted on.", "FILE|URL")] = None,
    promote: arg.Promote = False,
    *,
    as_json: arg.AsJson = False,
    **options: Any,
) -> None:
    """Import a fitted scikit-learn KNN pipeline from a .joblib file."""
    from likewise.model import load

    out = _destination(out, file)
    save_and_show(load(file, data=data, **options), out, promote=promote, as_json=as_json)


@arg.takes(SWEEP_OPTIONS, arg.COLUMN_OPTIONS, arg.SCORING_OPTIONS, arg.READ_OPTIONS)
def sweep(data: arg.Data, target: arg.Target, *, as_json: arg.AsJson = False, **keywords: Any) -> None:
    """Cross-validate every combination of the listed settings."""
    from likewise.tables.dataset import read_dataset
    from likewise.training.tuning.sweep import SweepOptions, noise_note, run_sweep, split_note

    options = SweepOptions.checked(target=target, **keywords)
    dataset = read_dataset(data, options)
    for notice in [
        *dataset.notices,
        *(f"Left out {name!r}: {why}." for name, why in dataset.left_out.items()),
    ]:
        say(notice)
    rows = run_sweep(dataset, options)
    if as_json:
        show_json(rows)
    else:
        settings, best = ("k", "metric", "weights", "scaler"), rows.best
        lines = [
            (*map(row.get, settings), figure(row["mean"]), figure(row["sd"]), "best" * (row is best))
            for row in rows
        ]
        show_table((*settings, f"mean {rows.measure}", "sd", ""), lines)
    say(split_note(rows, options))
    say(noise_note(rows))


def _destination(out: Path | None, source: str | Path, table: str | None = None) -> Path:
    from likewise.storage.publish import check_destination
    from likewise.tables.options import default_name

    out = out or Path("models", default_name(source, table))
    check_destination(out)
    return out


def save_and_show(model: "Model", out: Path, *, promote: bool, as_json: bool) -> None:
    from likewise.predict.describe import describe
    from likewise.storage.folder import REPORT

    # Saving comes first, so that a failure to print cannot lose the model.
    try:
        saved = model.save(out, promote=promote)
    except NotPromoted:
        _show_findings(model, as_json=as_json)
        raise
    _show_findings(model, as_json=as_json)
    if as_json:
        show_json(describe(model.manifest) | {"path": str(saved)})
        return
    show(f"\nVersion {model.version} is in service in {out}")
    if REPORT in model.attachments:
        show(f"Report: {saved / REPORT}")
    show(f"Serve it: likewise serve {shlex.quote(str(out))}")


def _show_findings(model: "Model", *, as_json: bool) -> None:
    from likewise.predict.describe import baseline_warning

    warning = None if as_json else baseline_warning(model.manifest.scores)
    if warning:
        show(f"{warning}\n")
    if not as_json:
        show_model(model.manifest)
    for notice in model.manifest.notices:
        if notice != warning:
            say(f"Notice: {notice}")
