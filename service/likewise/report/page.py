"""The training report: one HTML page, with no script and nothing to fetch."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from threadpoolctl import threadpool_limits

from likewise.fairness import format_figure
from likewise.predict.describe import baseline_warning, describe_split
from likewise.predict.manifest import Manifest
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import Predictions
from likewise.report import formatting
from likewise.report.baselines import compare_baselines, constant_name
from likewise.report.calibration import check_calibration
from likewise.report.charts import MAP_SIZE
from likewise.report.clusters import find_clusters
from likewise.report.column_summaries import column_importances, summarise_columns
from likewise.report.context import FEWEST_SHOWN, NotShown, ReportContext
from likewise.report.data_quality import BLURRED_BEYOND, LABEL_CHECK_K, count_copies, examine_neighbourhoods
from likewise.report.decision_boundaries import draw_boundaries
from likewise.report.error_analysis import confusion, residuals
from likewise.report.group_comparison import Fairness, compare_audited
from likewise.report.held_out import headline, score_folds
from likewise.report.learning import describe_learning
from likewise.report.other_settings import compare_settings
from likewise.report.thresholds import compare_review_rates, compare_thresholds
from likewise.tables.audit_columns import Audited
from likewise.tables.dataset import Dataset
from likewise.training.tuning.tuning_result import TuningResult

_FILTERS = ("label", "printable", "number", "rounded", "percent", "threshold", "score", "counted", "cell")


def write_report(dataset: Dataset, snapshot: Snapshot, tuning: TuningResult, seed: int) -> str:
    held = tuning.held_out
    return _render(ReportContext(dataset, snapshot, seed, held.predictions if held else None, held))


def write_kept_report(
    snapshot: Snapshot, audit: list[Audited], answers: Predictions | None, seed: int
) -> str:
    """For a version that kept an earlier one's distance. `answers` are under the version's own policy."""
    manifest = snapshot.manifest
    columns, values = list(manifest.columns), snapshot.values[:, : len(manifest.columns)].copy()
    for column, cells in zip(columns, values.T, strict=True):
        if column.categories:  # the distance knows no category that came with an added row
            cells[cells == len(column.categories)] = np.nan
    dataset = Dataset(columns, values, manifest.target, snapshot.targets, snapshot.row_numbers)
    dataset.places, dataset.audit = manifest.places, audit
    return _render(ReportContext(dataset, snapshot, seed, answers if manifest.scores else None, None))


def _render(context: ReportContext) -> str:
    importances = column_importances(context)
    makers: dict[str, Callable[[ReportContext], Any]] = {
        "testing": score_folds,
        "baselines": compare_baselines,
        "calibration": check_calibration,
        **({"thresholds": compare_thresholds} if context.classes == 2 else {}),
        "review": compare_review_rates,
        "fairness": compare_audited,
        "mistakes": confusion if context.classes else residuals,
        "clusters": partial(find_clusters, importances=importances),
        "columns": partial(summarise_columns, importances=importances),
        "learning": partial(describe_learning, importances=importances),
        "trials": compare_settings,
        "boundaries": partial(draw_boundaries, importances=importances),
        "nearness": examine_neighbourhoods,
        "rows": count_copies,
    }
    sections, not_shown = dict.fromkeys(makers), {}
    # On one thread scikit-learn's sums, and so the page, are the same however many cores there are.
    with threadpool_limits(1):
        for name, make in makers.items():
            try:
                sections[name] = make(context)
            except NotShown as reason:
                not_shown[name] = str(reason)
    manifest = context.snapshot.manifest
    return _template().render(
        sections,
        made=makers.keys(),
        not_shown=not_shown,
        manifest=manifest,
        notices=_further_notices(manifest, sections["fairness"]),
        settings=manifest.settings,
        policy=manifest.policy,
        target=manifest.target,
        scores=manifest.scores,
        tested=len(context.answers.positions) if context.answers else 0,
        kept=bool(manifest.scores and not context.training),
        headline=headline(context),
        constant_name=constant_name(context),
        measure=context.measure,
        group_measure=context.group_measure,
        sign=context.sign,
        watched=context.watched,
        watched_share=(context.dataset.targets == context.watched).mean(),
    )


def _further_notices(manifest: Manifest, fairness: Fairness | None) -> list[str]:
    """Those that the page does not tell in a place of their own."""
    told = [*fairness.comparisons, *fairness.stand_ins.values()] if fairness else []
    said = {baseline_warning(manifest.scores), *(each["summary"] for each in told)}
    return [notice for notice in manifest.notices if notice not in said]


@cache
def _template() -> Template:
    loader = PackageLoader("likewise.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    for name in _FILTERS:
        environment.filters[name] = getattr(formatting, name)
    names: dict[str, Any] = {"formatting": formatting, "describe_split": describe_split}
    names |= {"LABEL_CHECK_K": LABEL_CHECK_K, "MAP_SIZE": MAP_SIZE, "BLURRED_BEYOND": BLURRED_BEYOND}
    names |= {"FEWEST_SHOWN": FEWEST_SHOWN, "format_figure": format_figure}
    environment.globals |= names
    return environment.get_template("page.html")
