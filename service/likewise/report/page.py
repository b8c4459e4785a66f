"""The training report: one HTML page, with no script and nothing to fetch."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from threadpoolctl import threadpool_limits

from likewise.predict.describe import describe_split
from likewise.predict.snapshot import Snapshot
from likewise.report import wording
from likewise.report.baselines import compare_baselines
from likewise.report.boundaries import draw_boundaries
from likewise.report.charts import MAP_SIZE
from likewise.report.columns import column_profiles, column_strengths
from likewise.report.groups import break_down, find_clusters
from likewise.report.mistakes import confusion, residuals
from likewise.report.neighbourhoods import BLURRED_BEYOND, JURY, count_copies, examine_neighbourhoods
from likewise.report.other_settings import try_settings
from likewise.report.subject import NotShown, Subject
from likewise.tables.dataset import Dataset
from likewise.training.tuning.tuning_result import TuningResult


def write_report(dataset: Dataset, snapshot: Snapshot, tuning: TuningResult, seed: int) -> str:
    subject = Subject(dataset, snapshot, tuning, seed)
    strengths = column_strengths(subject)
    makers: dict[str, Callable[[Subject], Any]] = {
        "baselines": compare_baselines,
        "mistakes": confusion if subject.classes else residuals,
        "clusters": partial(find_clusters, strengths=strengths),
        "breakdowns": break_down,
        "profiles": partial(column_profiles, strengths=strengths),
        "trials": try_settings,
        "boundaries": partial(draw_boundaries, strengths=strengths),
        "neighbourhoods": examine_neighbourhoods,
        "copies": count_copies,
    }
    sections, not_shown = dict.fromkeys(makers), {}
    # On one thread scikit-learn's sums, and so the page, are the same however many cores there are.
    with threadpool_limits(1):
        for name, make in makers.items():
            try:
                sections[name] = make(subject)
            except NotShown as reason:
                not_shown[name] = str(reason)
    return _template().render(
        sections,
        not_shown=not_shown,
        manifest=snapshot.manifest,
        settings=subject.settings,
        target=dataset.target,
        scores=tuning.scores,
        measure=subject.measure,
        sign=subject.sign,
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("likewise.report"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    spellings = (wording.label, wording.number, wording.percent, wording.score, wording.counted, wording.cell)
    environment.filters |= {spell.__name__: spell for spell in spellings}
    environment.globals |= {
        "wording": wording,
        "describe_split": describe_split,
        "JURY": JURY,
        "MAP_SIZE": MAP_SIZE,
        "BLURRED_BEYOND": BLURRED_BEYOND,
    }
    return environment.get_template("page.html")
