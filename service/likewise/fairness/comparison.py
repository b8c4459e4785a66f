"""Each group's figures beside those of all other rows, flagged where the gap is real and matters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from likewise.columns.grouping import FEWEST_IN_GROUP, Grouping, large_groups
from likewise.errors import quote
from likewise.fairness import intervals
from likewise.fairness.measures import Answered, Measure, format_figure, measures_of, watched_class
from likewise.native.arrays import Bools, Bytes
from likewise.predict.manifest import Manifest

Comparison = dict[str, Any]  # docs/fairness.md gives the keys

_FALSE_FLAGS = 0.02  # the most that a column of like groups is flagged, over all of its tests


def compare_groups(manifest: Manifest, codes: Mapping[str, Bytes], answers: Answered) -> list[Comparison]:
    """`codes` has each row's group, for any of the audit columns. One with a single group is left out."""
    comparable = [
        grouping
        for grouping in manifest.audit
        if grouping.name in codes and large_groups(codes[grouping.name]) > 1
    ]
    if not comparable:
        return []
    measures, classes = measures_of(manifest, answers), manifest.target.classes
    about = {
        "class": classes[watched_class(manifest)] if classes else None,
        "favourable": manifest.policy.favourable is not None,
        "measures": [
            {"name": each.name, "title": each.title, "meaning": each.meaning, "unit": each.unit}
            for each in measures
        ],
    }
    return [_compare(grouping, codes[grouping.name], measures, about) for grouping in comparable]


def _compare(grouping: Grouping, codes: Bytes, measures: list[Measure], about: dict[str, Any]) -> Comparison:
    sizes, large = np.bincount(codes), large_groups(codes)
    level = _FALSE_FLAGS / len(measures) / (large if large > 2 else 1)  # two groups have one gap
    groups: list[dict[str, Any]] = []
    for code in np.flatnonzero(sizes):
        figures = {measure.name: _figure(measure, codes == code, level) for measure in measures}
        flag = any(figure and figure["flag"] for figure in figures.values())
        groups.append({"group": grouping.groups[code], "rows": int(sizes[code]), "flag": flag, **figures})
    return {
        "column": grouping.name,
        "named": grouping.stored,
        "flag": any(group["flag"] for group in groups),
        "summary": _summary(grouping.name, groups, measures, about["class"]),
        **about,
        "groups": groups,
    }


def _figure(measure: Measure, inside: Bools, level: float) -> dict[str, Any] | None:
    counts = ~np.isnan(measure.cells)
    own, others = measure.cells[counts & inside], measure.cells[counts & ~inside]
    if len(own) < FEWEST_IN_GROUP:
        return None
    share = measure.unit == "share"
    low, high = (intervals.share_interval if share else intervals.mean_interval)(own)
    value, rest, flag = measure.figure(float(own.mean())), None, False
    if len(others) >= FEWEST_IN_GROUP:
        rest = measure.figure(float(others.mean()))
        chance = intervals.share_gap_chance if share else intervals.mean_gap_chance
        flag = measure.matters(value, rest) and chance(own, others) < level
    low, high = measure.figure(low), measure.figure(high)
    return {"value": value, "low": low, "high": high, "rows": len(own), "others": rest, "flag": flag}


def _summary(column: str, groups: list[dict[str, Any]], measures: list[Measure], watched: object) -> str:
    gaps = []
    for measure in measures:
        flagged = [
            (each[measure.name], each["group"]) for each in groups if (each[measure.name] or {}).get("flag")
        ]
        if not flagged:
            continue
        flagged.sort(key=lambda each: each[0]["value"])
        (low, lowest), (high, highest) = flagged[0], flagged[-1]
        ends = [(low["value"], quote(lowest)), (high["value"], quote(highest))]
        if low["value"] > low["others"]:
            ends = [ends[1], (high["others"], "the rest")]
        elif high["value"] < high["others"]:
            ends = [ends[0], (low["others"], "the rest")]
        sides = " against ".join(f"{format_figure(value, measure.unit)} for {name}" for value, name in ends)
        gaps.append(f"{measure.title if measure.title.isupper() else measure.title.lower()} {sides}")
    if not gaps:
        return (
            f"No gap between the groups of {quote(column)} is both beyond chance and large enough to matter."
        )
    of_class = "" if watched is None else f", for the class {quote(watched)}"
    return f"Answers differ by {quote(column)}{of_class}: {'; '.join(gaps)}."
