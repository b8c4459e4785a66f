"""Removing categories that no row holds any more. Those that remain keep their coordinates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from likewise.columns.base import Column
from likewise.columns.spelling import text_of
from likewise.distance.axes import CategoryAxes
from likewise.native.arrays import Bools, Floats
from likewise.predict.snapshot import Snapshot
from likewise.rewriting.draft import Draft

_PLACEHOLDER = "(erased)"  # a column needs one category


def held_categories(column: Column, cells: Floats) -> Bools:
    size = len(column.categories)
    return np.bincount(cells[cells < size].astype(np.int64), minlength=size) > 0


def unused_categories(version: Snapshot, *tables: Floats) -> dict[int, Bools]:
    """By column, the categories that the version learnt from its rows and that none of `tables` holds."""
    found, profiles = {}, version.manifest.statistics.get("profiles")
    for at, column in enumerate(version.manifest.columns):
        if column.ordered or column.categories == [_PLACEHOLDER]:
            continue
        unused = held_categories(column, version.values[:, at])
        if profiles and profiles[at].get("counts"):  # an earlier purge spared those that added rows held
            unused |= np.array(profiles[at]["counts"]) > 0
        for values in tables:
            unused &= ~held_categories(column, values[:, at])
        if unused.any():
            found[at] = unused
    return found


def forget_categories(draft: Draft, unused: Mapping[int, Bools]) -> None:
    for at, dropped in unused.items():
        column = draft.columns[at]
        names = [text_of(label) for label, gone in zip(column.categories, dropped, strict=True) if gone]
        draft.forgotten += names
        labels = [label for label, gone in zip(column.categories, dropped, strict=True) if not gone]
        stays = ~dropped if labels else np.arange(len(dropped)) == 0
        codes = np.append(np.cumsum(stays) - 1, [stays.sum(), np.nan])  # then unseen, then missing
        cells = draft.values[:, at] = codes[np.nan_to_num(draft.values[:, at], nan=-1).astype(np.int64)]
        known = cells[cells < stays.sum()].astype(np.int64)
        typical = int(column.typical)
        draft.columns[at] = column.model_copy(
            update={
                "categories": labels or [_PLACEHOLDER],
                "typical": float(
                    codes[typical] if stays[typical] else np.bincount(known, minlength=1).argmax()
                ),
            }
        )
        _drop_coordinates(draft, at, stays)
        if draft.statistics:
            _drop_from_profile(draft.statistics["profiles"][at], dropped, stays, codes)
            for name in names:
                draft.statistics["names"][at].get("values", {}).pop(name, None)


def _drop_coordinates(draft: Draft, at: int, stays: Bools) -> None:
    for position, axes in enumerate(draft.axes):
        if isinstance(axes, CategoryAxes) and axes.column == at:
            table = np.array(axes.table)[np.append(stays, [True, True])]
            draft.axes[position] = axes.model_copy(update={"table": table.tolist()})
    draft.change_curves(at, lambda _, values: (np.arange(stays.sum() + 1.0), values[np.append(stays, True)]))


def _drop_from_profile(profile: dict[str, Any], dropped: Bools, stays: Bools, codes: Floats) -> None:
    if "counts" in profile:
        profile["counts"] = np.where(dropped, 0, profile["counts"])[stays].tolist()
    if "levels" in profile:
        levels = zip(profile["levels"], dropped, stays, strict=True)
        profile["levels"] = [None if gone else own for own, gone, kept in levels if kept]
    profile["grid"] = [float(codes[int(code)]) for code in profile.get("grid", []) if not dropped[int(code)]]
    background = [
        (code if code is None else float(codes[int(code)]), weight)
        for code, weight in zip(profile.get("background", []), profile.get("weights", []), strict=True)
        if code is None or not dropped[int(code)]
    ]
    profile["background"] = [code for code, _ in background]
    profile["weights"] = [weight for _, weight in background]
