"""The tables, their models, and unseen rows to ask about."""

import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
from sklearn.datasets import load_wine, make_classification

import likewise
from harness.peer_model import write_peer_model
from harness.suite import Options
from likewise.predict.manifest import Manifest

PLAIN = {"k": 5, "scaler": "standard", "metric": "euclidean", "weights": "uniform"}
RELEASE = "ead99c4"  # 0.1.0
FILES = {"adult": ("adult.csv", ",", "income"), "bank": ("bank.csv", ";", "y")}


@dataclass
class Case:
    """A table and a model of it: plain k=5, or what `likewise train` makes by default."""

    options: Options
    table_name: str
    tuned: bool = False

    def __str__(self) -> str:
        kind = f"tuned (k={self.manifest.settings.k})" if self.tuned else "k=5"
        return f"{self.table_name}, {kind}"

    @cached_property
    def table(self) -> pd.DataFrame:
        """With the labels in the column `target`."""
        if self.table_name == "wine":
            return load_wine(as_frame=True).frame
        if self.table_name == "synthetic":
            rows = 20_000 if self.options.quick else 1_000_000
            points, labels = make_classification(rows, 20, n_informative=8, n_redundant=12, random_state=0)
            return pd.DataFrame(points.round(4)).add_prefix("x").assign(target=labels)
        file, separator, target = FILES[self.table_name]
        table = pd.read_csv(self.options.data / file, sep=separator, na_values="?")
        return table.rename(columns={target: "target"})

    @cached_property
    def folder(self) -> Path:
        """The model folder. Its name is the model's in V2 paths."""
        size = "quick" if self.options.quick else "full"
        folder = self.options.work / "cases" / f"{self.table_name}-{self.tuned}-{size}" / "model"
        if not (folder / "current").exists():
            likewise.train(self.table, "target", out=folder, no_report=True, **({} if self.tuned else PLAIN))
        return folder

    @cached_property
    def release_folder(self) -> Path:
        """The plain model, as the first release trains it."""
        folder, file = self.folder.with_name("release"), self.folder.with_name("table.csv")
        self.table.to_csv(file, index=False)
        train = [
            sys.executable,
            "-m",
            "likewise",
            "train",
            file,
            "--target=target",
            "--out",
            folder,
            "--no-report",
        ]
        subprocess.run(
            [*train, *(f"--{name}={value}" for name, value in PLAIN.items())],
            env=os.environ | {"PYTHONPATH": str(release_source(self.options))},
            check=True,
            capture_output=True,
        )
        return folder

    @cached_property
    def manifest(self) -> Manifest:
        """The model is not kept open: this process would then count as sharing the workers' memory."""
        return likewise.load(self.folder).manifest

    @property
    def version(self) -> Path:
        return self.folder / self.manifest.version

    @cached_property
    def peer_model(self) -> Path:
        path = self.folder.with_name("peer.joblib")
        if not path.exists():
            write_peer_model(path, self.version, self.manifest, self.table, self.unseen(200))
        return path

    def unseen(self, count: int, seed: int = 0) -> pd.DataFrame:
        """Rows drawn from the table, with each number moved by about 5%."""
        random = np.random.default_rng(seed)
        names = [column.name for column in self.manifest.columns]
        rows = self.table[names].sample(count, replace=True, random_state=random)
        for name in rows.select_dtypes("number"):
            moved = rows[name] * random.normal(1, 0.05, count)
            rows[name] = moved.round().astype(int) if rows[name].dtype.kind == "i" else moved.round(4)
        return rows.reset_index(drop=True)


def release_source(options: Options) -> Path:
    folder = options.work / RELEASE
    if not folder.exists():
        subprocess.run(["git", "clone", "-q", "--no-checkout", Path(__file__).parents[2], folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "-q", RELEASE, "--", "service"], check=True)
    return folder / "service"


def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """As a client would send them, with None for a missing cell."""
    return list(orjson.loads(rows.to_json(orient="records")))
