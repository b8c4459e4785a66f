"""How a column writes its numbers: in which unit, and on what scale."""

from collections import defaultdict
from statistics import median

import polars as pl

from likewise.columns.date import read_date
from likewise.columns.number import Number, Quantity, lacks_number, read_quantity
from likewise.columns.units import MAGNITUDES, is_common_unit, is_currency, unit_key
from likewise.errors import TableError, quote
from likewise.tables.context import Context

FEW = 12  # different values, which do as well as categories
_MOST_UNITS = 5

Quantities = dict[str, Quantity]  # by the cell's text


def number_type(
    column: Number, texts: dict[str, int], plain: pl.Series, context: Context, *, declared: bool
) -> tuple[Number, list[str]]:
    """The column with its conventions, and those of the counted `texts` that it can read.

    `plain` holds the column's other cells. If it is `declared` to hold numbers, any word is a unit.
    """
    factors = context.factors.get(column.name, {})
    found = _quantities(list(texts), context.decimal, abbreviated=False)
    abbreviated = _abbreviated(found, beside_plain=len(plain) > 0)
    if abbreviated:
        found = _quantities(list(texts), context.decimal, abbreviated=True)
    units: dict[str, Quantities] = defaultdict(dict)
    for text, quantity in found.items():
        units[unit_key(quantity.unit)][text] = quantity
    bare = units.pop("", {})
    converted = [text for key in factors for text in units.pop(key, {})]
    total = len(plain) + sum(texts.values())
    counts = {key: sum(map(texts.__getitem__, cells)) for key, cells in units.items()}
    unit = ""
    if declared or factors or _are_units(units, share=sum(counts.values()) / max(total, 1)):
        commonest = sorted(counts, key=counts.__getitem__, reverse=True)
        spelt = [units[key][max(units[key], key=texts.__getitem__)].unit for key in commonest]
        different = sum(map(len, units.values()))
        if len(spelt) < 2:
            unit = "".join(spelt)
        elif declared or factors or different > min(FEW, total / 2) or all(map(is_currency, spelt)):
            raise TableError(f"{_mixture(column, spelt)}, or name the column with --categorical or --drop.")
        elif all(map(is_common_unit, spelt)):
            context.notices.append(f"{_mixture(column, spelt)}. Until then it is read as categories.")
    own = units[unit_key(unit)] if unit else {}
    fraction = unit == "%" and (
        column.name in context.fractions or _beside_fractions(column, own, plain, context)
    )
    conventions = {"unit": "" if fraction else unit, "fraction": fraction}
    conventions |= {"factors": factors, "abbreviated": abbreviated}
    blank = [text for text in texts if unit and text not in found and lacks_number(text, unit)]
    return column.model_copy(update=conventions), [*bare, *converted, *own, *blank]


def _quantities(texts: list[str], decimal: str, *, abbreviated: bool) -> Quantities:
    return {text: found for text in texts if (found := read_quantity(text, decimal, abbreviated=abbreviated))}


def _abbreviated(found: Quantities, *, beside_plain: bool) -> bool:
    """K beside M, or beside bare numbers, is a magnitude. By itself it may be a unit."""
    units = [quantity.unit for quantity in found.values() if quantity.unit]
    if all(map(is_currency, set(units))):
        return any(text[-1:].isalpha() and not text.endswith(each.unit) for text, each in found.items())
    keys = set(map(unit_key, units))
    return keys <= MAGNITUDES.keys() and (
        len(keys) > 1 or (beside_plain and len(units) > 2 and units[0] in ("k", "K", "M"))
    )


def _are_units(units: dict[str, Quantities], share: float) -> bool:
    """Not so the letters of 4G, 12A and 3rd, or the words of 1 Low and 2 High."""
    if all(map(is_common_unit, units)):
        return True
    if any(read_date(f"1 {key} 2000", "dmy") for key in units):  # 12 Jan
        return False
    different = sum(map(len, units.values()))
    spaced = all(is_common_unit(key) or next(iter(cells.values())).spaced for key, cells in units.items())
    if len(units) == 1:
        return share >= 0.5 and (spaced or different > FEW)
    return share >= 0.5 and spaced and len(units) <= _MOST_UNITS and different > 2 * len(units)


def _mixture(column: Number, units: list[str]) -> str:
    options = " ".join(f"--unit {quote(f'{column.name}={unit}:FACTOR')}" for unit in units[1:_MOST_UNITS])
    return (
        f"{quote(column.name)} mixes the units {', '.join(map(quote, units[:_MOST_UNITS]))}. "
        f"Say how many {quote(units[0])} make one of each other with {options}"
    )


def _beside_fractions(column: Number, percentages: Quantities, plain: pl.Series, context: Context) -> bool:
    """Whether the bare numbers are nearer to the percentages as fractions, as 0.41 is to 52%."""
    sizes = [abs(float(each.number)) for each in percentages.values() if each.number]
    bare = plain.filter((plain != 0) & ~plain.is_in(column.blank_numbers)).abs().head(5000).to_list()
    if not sizes or not bare or median(bare) > min(median(sizes) / 10, 2):
        return False
    text, quantity = next(iter(percentages.items()))
    reading = f"{quote(text)} is read as {quantity.number / 100:g}"
    context.notices.append(f"{quote(column.name)} mixes percentages with fractions: {reading}.")
    return True
