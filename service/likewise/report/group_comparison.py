"""The comparison of groups, as the fairness package makes it from the held-out answers."""

from typing import Any, NamedTuple

from likewise.fairness import Comparison, proxies
from likewise.fairness.training import compare_held_out
from likewise.report.context import NotShown, ReportContext


class Fairness(NamedTuple):
    comparisons: list[Comparison]  # those with a gap first
    stand_ins: dict[str, Any]  # by audit column
    uncompared: list[str]


def compare_audited(context: ReportContext) -> Fairness:
    manifest = context.snapshot.manifest
    if not manifest.audit:
        raise NotShown("no column was named by --audit, and none has the name of a protected trait")
    comparisons = compare_held_out(context.dataset, manifest, context.held_out)
    if not comparisons:
        raise NotShown("no audit column has two groups with enough tested rows")
    compared = {each["column"] for each in comparisons}
    return Fairness(
        sorted(comparisons, key=lambda each: not each["flag"]),
        {each["column"]: each for each in proxies(context.dataset)},
        [grouping.name for grouping in manifest.audit if grouping.name not in compared],
    )
