"""A column's categories: which spellings are one, and which numbers are really codes."""

import re
from collections import Counter, defaultdict

import numpy as np
import polars as pl

from likewise.columns.base import CATEGORY_MARKERS
from likewise.columns.category import Category
from likewise.columns.spelling import Label, fold, tidy
from likewise.errors import quote
from likewise.tables.context import Context
from likewise.tables.values import as_text

_COMMON = 10  # rows
_CLEARLY = 0.01  # a p-value
_MOST_VERSIONS = 50


def tally(series: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column's distinct texts in order of appearance, and how often each occurs."""
    texts = as_text(series).drop_nulls()
    return texts.unique(maintain_order=True), texts.unique_counts()


def holds_codes(texts: pl.Series, numbers: pl.Series, few: int = 12) -> bool:
    """Whether these are codes, which lose something as numbers: 00501, 3E2, or 1.10 beside 1.1.

    Fractions, hours such as 07, and one padded cell among numbers of any width are not.
    """
    if spelling_counts(texts.head(1000), numbers.head(1000)):
        return True
    padded = texts.filter(texts.str.contains(r"^\s*0\d+\s*$")).str.strip_chars().str.len_bytes()
    if not len(padded) or (numbers % 1 > 0).any():
        return False
    widths = texts.str.strip_chars().str.len_bytes()
    usual = len(padded) >= 0.05 * numbers.count() or (widths == padded[0]).sum() >= 0.9 * numbers.count()
    return numbers.n_unique() <= few or (usual and bool((padded > 2).any()))


def spelling_counts(texts: pl.Series, numbers: pl.Series) -> bool:
    """Whether a few texts, of which `numbers` is the cast, say more than their numbers do."""
    if numbers.head(60).n_unique() > _MOST_VERSIONS and "E" not in (texts[0] or "E"):  # most measurements
        return False
    written = texts.filter(numbers.is_not_null())
    if not len(written):
        return False
    if "E" in written[0] and written.str.contains(r"^\d+E\d+$").all():  # programs write 3E+02 or 3e2
        return True
    if (different := written.n_unique()) > _MOST_VERSIONS:
        return False
    if len(written[0]) >= 16 and written.str.contains(r"^-?\d{16,}$").all():  # more digits than a float has
        return different < len(written)
    if different == numbers.drop_nulls().n_unique():
        return False
    counts = Counter(written.to_list())
    # Files that were joined may write 1.5 and 1.50, but then also 2 and 2.00, or 2.05.
    versions = all(re.fullmatch(r"\d+\.(0|[1-9]\d?)", text) for text in counts)
    return versions and any(min(count, counts[text + "0"]) >= 2 for text, count in counts.items())


def spellings(counts: dict[str, int]) -> dict[str, str]:
    """For each text, the commonest spelling of its category."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in counts.items():
        groups[fold(text)][tidy(text)] += count
    if all(len(key) == 1 for key in groups) and sum(len(group) > 1 for group in groups.values()) >= 10:
        return {text: tidy(text) for text in counts}  # an alphabet, in which case is the point
    commonest = {key: group.most_common(1)[0][0] for key, group in groups.items()}
    return {text: commonest[fold(text)] for text in counts}


def present_texts(column: Category, series: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The tally of the cells that are not missing."""
    distinct, counts = tally(series)
    markers = {""} if column.exact else set(CATEGORY_MARKERS)
    if len(distinct) > 2 and all(re.fullmatch(r"\s*([A-Z]{2,5}|[A-Z]\d)?\s*", text) for text in distinct):
        markers -= {"na"}  # beside EU and APAC, or N1 and N2, NA is a code
    present = ~distinct.str.strip_chars().str.to_lowercase().is_in(list(markers))
    if column.markers:
        present &= ~pl.Series(list(map(column.means_missing, distinct)), dtype=pl.Boolean)
    return distinct.filter(present), counts.filter(present)


def with_categories(
    column: Category, series: pl.Series, counts: dict[str, int], context: Context
) -> Category:
    spelt = {text: tidy(text) for text in counts} if column.exact else spellings(counts)
    merged = {tidy(text): name for text, name in spelt.items() if tidy(text) != name}
    apart = _told_apart(merged, series, counts, context)
    if merged := {text: name for text, name in merged.items() if name not in apart.values()}:
        listed = ", ".join(f"{quote(text)} as {quote(name)}" for text, name in list(merged.items())[:5])
        more = f" and {len(merged) - 5:,} more" * (len(merged) > 5)
        context.notices.append(
            f"{quote(column.name)} reads {listed}{more}. If they differ, give --exact {quote(column.name)}."
        )
    names = sorted({*spelt.values(), *apart})
    categories: list[Label] = [*names]
    if {name.lower() for name in names} <= {"true", "false"} and len(set(map(fold, names))) == len(names):
        categories = [*sorted(name.lower() == "true" for name in names)]
    return column.model_copy(update={"categories": categories})


def _told_apart(
    merged: dict[str, str], series: pl.Series, counts: dict[str, int], context: Context
) -> dict[str, str]:
    """Those of `merged` that stay apart. Case counts if two common spellings differ in the target."""
    common = [text for text in merged if counts.get(text, 0) >= _COMMON]
    if not common or context.targets is None or len(context.targets) != len(series):
        return {}
    from scipy import stats

    rows = pl.DataFrame({"text": as_text(series).str.strip_chars(), "target": context.targets})
    rows = rows.filter(pl.col("text").is_in([*common, *merged.values()])).group_by("text").agg("target")
    targets = {text: np.array(own) for text, own in rows.iter_rows()}
    for text in common:
        pair = [targets[text], targets.get(merged[text], targets[text])]
        seen = np.unique(np.concatenate(pair))
        if len(seen) < 2:
            continue
        if context.has_classes:
            table = [np.bincount(np.searchsorted(seen, own), minlength=len(seen)) for own in pair]
            chance = stats.chi2_contingency(table, correction=False).pvalue
        else:
            chance = stats.mannwhitneyu(*pair).pvalue
        if chance < _CLEARLY / max(1, len(common) / 4):  # many pairs give chance many tries
            names = {merged[each] for each in common}
            return {each: name for each, name in merged.items() if name in names}
    return {}
