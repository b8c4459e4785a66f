"""Numbers and names as the report spells them."""

import math
import zlib
from typing import Literal

from likewise.columns.base import Column
from likewise.columns.spelling import text_of
from likewise.predict.manifest import ERROR_MEASURES, Measure

_LONGEST_LABEL = 160

ReportMeasure = Measure | Literal["cost"]

MEASURES: dict[ReportMeasure, tuple[str, str]] = {
    "cost": ("cost per case", "the cost of all mistakes, divided by all cases; lower is better"),
    "accuracy": ("accuracy", "the share of rows that got the right answer"),
    "balanced_accuracy": ("balanced accuracy", "the share of each class that was found, averaged"),
    "f1_macro": ("macro F1", "how fully and how precisely each class was found, averaged; 1 is perfect"),
    "roc_auc": ("ROC AUC", "how well the votes rank the rows; 0.5 is chance and 1 is perfect"),
    "rmse": ("RMSE", "the typical size of an error, with large errors counting extra; lower is better"),
    "mae": ("mean absolute error", "the average size of an error; lower is better"),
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


def label(value: object) -> str:
    """A user's name or value, free of control characters. It wraps on the page, so only a huge one is cut."""
    text = text_of(value)
    if len(text) > _LONGEST_LABEL:  # the checksum keeps apart two that differ only in the middle
        text = f"{text[: _LONGEST_LABEL - 50]}…{text[-40:]} [{zlib.crc32(ascii(text).encode()):08x}]"
    return printable(text)


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def width(text: str) -> float:
    """The most ems that a text is likely to take in bold."""
    return sum(0.7 if letter.isascii() and not letter.isupper() else 1.0 for letter in text)


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, and all of the whole part."""
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def rounded(value: float) -> str:
    """Three significant digits, for a figure that is no more exact than that."""
    return number(float(f"{value:.3g}"))


def percent(share: float, positions: int = 0) -> str:
    """Never rounded to none or all when it is not."""
    text, step = f"{share:.{positions}%}", 10.0 ** -(positions + 2)
    if 0 < share < step / 2:
        return f"<{step:.{positions}%}"
    return f">{1 - step:.{positions}%}" if 1 - step / 2 <= share < 1 else text


def threshold(probability: float) -> str:
    return number(100 * probability, 3 if probability < 0.999 else 9) + "%"


def score(value: float, measure: ReportMeasure) -> str:
    if measure in ("accuracy", "balanced_accuracy"):
        return percent(value, 1)
    if measure in ERROR_MEASURES or value >= 100:
        return number(value)
    if 0 < value < 0.01 and measure == "cost":
        return number(value, 2)
    return f"{value:.3f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def cell(value: float, column: Column) -> str:
    """An entry of a `values` array in the user's units."""
    if math.isnan(value):
        return "missing"
    if not column.numeric:
        return label(column.brief(value))
    low, high = column.low or 0.0, column.high or 0.0
    # A narrow range far from zero, such as latitudes, needs more digits; years take no comma.
    extra = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    text = number(value, 3 + max(0, int(extra)))
    return text.replace(",", "") if low >= 1000 and high < 3000 else text
