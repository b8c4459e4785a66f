"""Small tables, written and trained on in a line."""

import io
import tempfile
from pathlib import Path

import likewise
from conftest import PINNED


def train(content, target="y", name="table.csv", **options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return likewise.train(Path(folder, name), target, **PINNED | {"k": 1} | options)


def lines(header, cells, labels="ab"):
    return "\n".join([header, *(f"{cell},{labels[at % len(labels)]}" for at, cell in enumerate(cells))])


def column(model, name):
    return next(each for each in model.manifest.columns if each.name == name)


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()
