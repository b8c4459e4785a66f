"""Small tables, written and trained on in a line."""

import io
import tempfile
from pathlib import Path

import xlsxwriter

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


def read(model, cell, name="x"):
    """What the model makes of one cell of a request."""
    own = column(model, name)
    return own.show(
        model.snapshot.cases.one(dict.fromkeys(model.columns) | {name: cell})[0, model.columns.index(name)]
    )


def one_column(cells, labels="ab", **options):
    """A model of the column `x`."""
    return train(lines("x,y", [f'"{cell}"' for cell in cells], labels), **options)


def stored(model, name="x"):
    """A column's training cells, as the model shows them."""
    return list(map(column(model, name).show, model.snapshot.values[:, model.columns.index(name)]))


def notices(model):
    return "\n".join(model.manifest.notices)


def workbook(write):
    """`write` is given a sheet, and a function that makes formats."""
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        write(book.add_worksheet(), lambda code: book.add_format({"num_format": code}))
    return buffer.getvalue()
