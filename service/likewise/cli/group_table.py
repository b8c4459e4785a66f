"""A comparison of groups, for the terminal."""

from collections.abc import Sequence
from typing import Any

from likewise.cli.printing import show, show_table


def show_comparisons(comparisons: Sequence[dict[str, Any]]) -> None:
    """What `fairness.compare_groups` gives."""
    if not comparisons:
        return
    measures = comparisons[0]["measures"]
    for comparison in comparisons:
        show()
        show_table(
            (comparison["column"], "Rows", *(measure["title"] for measure in measures)),
            [
                (
                    group["group"],
                    f"{group['rows']:,}",
                    *(_cell(group[each["name"]], each) for each in measures),
                )
                for group in comparison["groups"]
            ],
        )
        show(comparison["summary"])
    show()
    for measure in measures:
        show(f"{measure['title']}: {measure['meaning']}")
    if comparisons[0]["class"] is not None and not comparisons[0]["favourable"]:
        show("Training with --favourable chooses the class.")
    show("In brackets: the 95% interval. * A gap to the other groups that is real and large. - Too few rows.")


def _cell(figure: dict[str, Any] | None, measure: dict[str, Any]) -> str:
    from likewise.fairness import format_figure

    if figure is None:
        return "-"
    value, *ends = (format_figure(figure[key], measure["unit"]) for key in ("value", "low", "high"))
    low, high = (end.removesuffix(" pts").removesuffix("%") for end in ends)
    return f"{value} ({low} to {high})" + (" *" if figure["flag"] else "")
