"""The commands that make models: train, sweep and import."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likewise.cli import arguments as arg
from likewise.cli.arguments import flag, given, option
from likewise.cli.printing import figure, progress_bar, say, show, show_json, show_model, show_table
from likewise.errors import NotPromoted

if TYPE_CHECKING:
    from likewise.model import Model

Out = Annotated[Path | None, option("The model folder.  [default: models/<the file's stem>]", "DIR")]


def train(
    data: arg.Data,
    target: arg.Target,
    out: Out = None,
    task: arg.Task = None,
    k: Annotated[
        int | None, option("How many neighbours vote. Tuned unless given, like the next three.")
    ] = None,
    metric: Annotated[str | None, option("euclidean, manhattan, chebyshev or hamming.", "NAME")] = None,
    weights: Annotated[str | None, option("smooth, uniform or distance.", "NAME")] = None,
    scaler: Annotated[
        str | None, option("learned, standard, minmax, robust, quantile or none.", "NAME")
    ] = None,
    score: arg.Score = None,
    class_weight: arg.ClassWeight = None,
    drop: arg.Drop = None,
    keep: arg.Keep = None,
    categorical: arg.Categorical = None,
    numeric: arg.Numeric = None,
    show: Annotated[
        list[str] | None,
        option("Serve a column with each neighbour, outside the distance. Repeatable.", "COLUMN"),
    ] = None,
    na: arg.Markers = None,
    group: arg.Group = None,
    time: arg.Time = None,
    shuffle: arg.Shuffle = None,
    changeable: Annotated[
        list[str] | None, option("A column that a person may be advised to change. Repeatable.", "COLUMN")
    ] = None,
    labels: Annotated[Path | None, option("Readable names and units, in TOML.", "FILE")] = None,
    seed: arg.Seed = None,
    promote: arg.Promote = False,
    no_report: Annotated[bool, flag("--no-report", "Skip report.html.")] = False,
    separator: arg.Separator = None,
    decimal: arg.Decimal = None,
    encoding: arg.Encoding = None,
    sheet: arg.Sheet = None,
    skip_rows: arg.SkipRows = None,
    date_order: arg.DateOrder = None,
    as_json: arg.AsJson = False,
) -> None:
    """Fit, tune and score a model, and write it as a new version."""
    options = given(locals(), "out", "promote", "as_json")
    from likewise import model

    out = _destination(out, data)
    with progress_bar() as progress:
        trained = model.train(progress=progress, name=out.resolve().name, **options)
    _save_and_show(trained, out, promote=promote, as_json=as_json)


def import_pipeline(
    file: Annotated[Path, typer.Argument(help="A fitted pipeline. Loading it runs any code that it holds.")],
    out: Out = None,
    data: Annotated[Path | None, option("The table that it was fitted on.", "FILE")] = None,
    promote: arg.Promote = False,
    separator: arg.Separator = None,
    decimal: arg.Decimal = None,
    encoding: arg.Encoding = None,
    sheet: arg.Sheet = None,
    skip_rows: arg.SkipRows = None,
    date_order: arg.DateOrder = None,
    as_json: arg.AsJson = False,
) -> None:
    """Adopt a fitted scikit-learn KNN pipeline from a .joblib file."""
    options = given(locals(), "file", "out", "promote", "as_json")
    from likewise.model import load

    out = _destination(out, file)
    _save_and_show(load(file, **options), out, promote=promote, as_json=as_json)


def sweep(
    data: arg.Data,
    target: arg.Target,
    k: Annotated[str | None, option("Such as 1,3,5,11.", "LIST")] = None,
    metric: Annotated[str | None, option("Of euclidean,manhattan,chebyshev,hamming.", "LIST")] = None,
    weights: Annotated[str | None, option("Of uniform,distance,smooth.", "LIST")] = None,
    scaler: Annotated[str | None, option("Of learned,standard,minmax,robust,quantile,none.", "LIST")] = None,
    folds: Annotated[int | None, option("How many folds.  [default: 5]")] = None,
    no_shuffle: Annotated[bool, flag("--no-shuffle", "Cut the folds in file order.")] = False,
    plain_folds: Annotated[
        bool, flag("--plain-folds", "Let copies of a row fall in different folds.")
    ] = False,
    repeats: Annotated[int | None, option("Repeat with this many different splits.  [default: 1]")] = None,
    task: arg.Task = None,
    score: arg.Score = None,
    class_weight: arg.ClassWeight = None,
    drop: arg.Drop = None,
    keep: arg.Keep = None,
    categorical: arg.Categorical = None,
    numeric: arg.Numeric = None,
    na: arg.Markers = None,
    group: arg.Group = None,
    time: arg.Time = None,
    shuffle: arg.Shuffle = None,
    seed: arg.Seed = None,
    separator: arg.Separator = None,
    decimal: arg.Decimal = None,
    encoding: arg.Encoding = None,
    sheet: arg.Sheet = None,
    skip_rows: arg.SkipRows = None,
    date_order: arg.DateOrder = None,
    as_json: arg.AsJson = False,
) -> None:
    """Cross-validate every combination of the listed settings."""
    keywords = given(locals(), "data", "as_json")
    from likewise.tables.dataset import read_dataset
    from likewise.training.tuning.sweep import SweepOptions, noise_note, run_sweep, split_note

    options = SweepOptions.checked(**keywords)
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


def _destination(out: Path | None, source: Path) -> Path:
    from likewise.storage.publish import check_destination

    out = out or Path("models", source.stem)
    check_destination(out)
    return out


def _save_and_show(model: "Model", out: Path, *, promote: bool, as_json: bool) -> None:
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
