"""The model of `likewise demo`: which grape a wine was made from, by its chemistry."""

import tomllib
from collections.abc import Callable
from pathlib import Path

from sklearn.datasets import load_wine

from likewise.fitting import train

_LABELS = Path(__file__).with_name("demo_labels.toml")


def train_demo(out: Path, progress: Callable[[str, float], None]) -> None:
    wine = load_wine(as_frame=True)
    table = wine.data.assign(cultivar=wine.target_names[wine.target])
    train(table, "cultivar", out=out, labels=_LABELS, changeable=list(wine.data), progress=progress)


def demo_case() -> dict[str, float]:
    """The case that the page opens with."""
    columns = tomllib.loads(_LABELS.read_text("utf-8"))["columns"]
    return {name: entry["example"] for name, entry in columns.items()}
