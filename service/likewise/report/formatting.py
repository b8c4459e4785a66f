"""Numbers and names as the report spells them."""

import math

from likewise.columns.base import Column
from likewise.columns.spelling import text_of
from likewise.predict.manifest import ERROR_MEASURES, Measure

MEASURES: dict[Measure, tuple[str, str]] = {
    "accuracy": ("accuracy", "the share of rows that got the right answer"),
    "balanced_accuracy": ("balanced accuracy", "the share of each class that was found, averaged"),
    "f1_macro": ("macro F1", "how fully and how precisely each class was found, averaged; 1 is perfect"),
    "roc_auc": ("ROC AUC", "how well the votes rank the rows; 0.5 is chance and 1 is perfect"),
    "rmse": ("RMSE", "the typical size of an error, with large errors counting extra; lower is better"),
    "mae": ("mean error", "the average size of an error; lower is better"),
}
SCALERS = {
    "learned": "Learned from the data",
    "standard": "Standard scaling",
    "minmax": "Min-max scaling",
    "robust": "Robust scaling",
    "quantile": "Scaled by rank",
    "none": "Not scaled",
}
METRICS = {
    "euclidean": "the straight-line distance",
    "manhattan": "the sum of the gaps",
    "chebyshev": "the largest gap alone",
    "hamming": "the number of values that differ",
}


def label(value: object, limit: int = 80) -> str:
    """A user's name or value, short and free of control characters."""
    text = text_of(value)
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:limit])
    return shown + "…" * (len(text) > limit)


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, and all of the whole part."""
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float, positions: int = 0) -> str:
    """Never rounded to none or all when it is not."""
    text, step = f"{share:.{positions}%}", 10.0 ** -(positions + 2)
    if 0 < share < step / 2:
        return f"<{step:.{positions}%}"
    return f">{1 - step:.{positions}%}" if 1 - step / 2 <= share < 1 else text


def score(value: float, measure: Measure) -> str:
    if measure in ("accuracy", "balanced_accuracy"):
        return percent(value, 1)
    return number(value) if measure in ERROR_MEASURES else f"{value:.3f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def cell(value: float, column: Column) -> str:
    """An entry of a `values` array in the user's units."""
    if math.isnan(value):
        return "missing"
    if not column.numeric:
        return label(column.brief(value), 40)
    low, high = column.low or 0.0, column.high or 0.0
    # A narrow range far from zero, such as latitudes, needs more digits; years take no comma.
    extra = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    text = number(value, 3 + max(0, int(extra)))
    return text.replace(",", "") if low >= 1000 and high < 3000 else text
