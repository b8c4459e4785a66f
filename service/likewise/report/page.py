"""The training report: one HTML page, with no script and nothing to fetch."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from threadpoolctl import threadpool_limits

from likewise.predict.describe import describe_split
from likewise.predict.snapshot import Snapshot
from likewise.report import formatting
from likewise.report.baselines import compare_baselines
from likewise.report.charts import MAP_SIZE
from likewise.report.column_summaries import column_importances, summarise_columns
from likewise.report.context import NotShown, ReportContext
from likewise.report.data_quality import BLURRED_BEYOND, LABEL_CHECK_K, count_copies, examine_neighbourhoods
from likewise.report.decision_boundaries import draw_boundaries
from likewise.report.error_analysis import confusion, residuals
from likewise.report.learning import describe_learning
from likewise.report.other_settings import compare_settings
from likewise.report.subgroup_scores import break_down, find_clusters
from likewise.tables.dataset import Dataset
from likewise.training.tuning.tuning_result import TuningResult


def write_report(dataset: Dataset, snapshot: Snapshot, tuning: TuningResult, seed: int) -> str:
    context = ReportContext(dataset, snapshot, tuning, seed)
    importances = column_importances(context)
    makers: dict[str, Callable[[ReportContext], Any]] = {
        "baselines": compare_baselines,
        "mistakes": confusion if context.classes else residuals,
        "clusters": partial(find_clusters, importances=importances),
        "breakdowns": break_down,
        "profiles": partial(summarise_columns, importances=importances),
        "learnt": describe_learning,
        "comparison": compare_settings,
        "boundaries": partial(draw_boundaries, importances=importances),
        "neighbourhoods": examine_neighbourhoods,
        "copies": count_copies,
    }
    sections, not_shown = dict.fromkeys(makers), {}
    # On one thread scikit-learn's sums, and so the page, are the same however many cores there are.
    with threadpool_limits(1):
        for name, make in makers.items():
            try:
                sections[name] = make(context)
            except NotShown as reason:
                not_shown[name] = str(reason)
    return _template().render(
        sections,
        not_shown=not_shown,
        manifest=snapshot.manifest,
        settings=context.settings,
        target=dataset.target,
        scores=tuning.scores,
        measure=context.measure,
        sign=context.sign,
    )


@cache
def _template() -> Template:
    loader = PackageLoader("likewise.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    for name in ("label", "number", "percent", "score", "counted", "cell"):
        environment.filters[name] = getattr(formatting, name)
    names: dict[str, Any] = {"formatting": formatting, "describe_split": describe_split}
    names |= {"LABEL_CHECK_K": LABEL_CHECK_K, "MAP_SIZE": MAP_SIZE, "BLURRED_BEYOND": BLURRED_BEYOND}
    environment.globals |= names
    return environment.get_template("page.html")
