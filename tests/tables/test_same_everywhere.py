"""A value means the same wherever it comes from."""

import csv
import datetime
import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa

import likewise
from conftest import PINNED
from reading import workbook

ROWS = 70
WORDS = ["late", "parcel", "broken", "thanks", "refund", "größe", "card", "never", "again"]
OPTIONS = PINNED | {"text": "note", "location": "latitude,longitude"}


class Kind(NamedTuple):
    """To cover another column type, add one to COLUMNS."""

    kind: str  # as the model should read it
    draw: Callable[[np.random.Generator], Any]  # one cell, as typed sources hold it
    sql: Any = sa.Text
    text: Callable[[Any], str] = str  # the cell as a person writes it
    excel: str | None = None  # a number format; without one, a workbook holds the text


def moment(random):
    return datetime.datetime(2020, 1, 1) + datetime.timedelta(seconds=int(random.integers(10**8)))


def duration_text(length):
    return "{}h {}m".format(*divmod(length // datetime.timedelta(minutes=1), 60))


COLUMNS = {
    "count": Kind("number", lambda r: int(r.integers(-5, 40)), sa.Integer, excel="0"),
    "size": Kind("number", lambda r: round(float(r.normal(0, 1e4)), 3), sa.Double, "{:,}".format, "0.0"),
    "weight": Kind("number", lambda r: f"{r.integers(400, 999) / 10} kg"),
    "price": Kind("number", lambda r: f"${r.integers(10, 999) / 10}{r.choice(['K', 'M'])}"),
    "share": Kind("number", lambda r: f"{r.integers(100)}%"),
    "town": Kind("category", lambda r: str(r.choice(["Bern", "Zürich", "St. Gallen, SG"]))),
    "zip": Kind("category", lambda r: str(r.choice(["00501", "02134", "10001"]))),
    "member": Kind("category", lambda r: bool(r.integers(2)), sa.Boolean, excel="General"),
    "day": Kind("date", lambda r: moment(r).date(), sa.Date, "{:%d %b %Y}".format, "d mmm yyyy"),
    "moment": Kind("date", moment, sa.DateTime, excel="yyyy-mm-dd h:mm:ss"),
    "leaves": Kind("time", lambda r: moment(r).time().replace(second=0), sa.Time, "{:%H:%M}".format, "h:mm"),
    "takes": Kind(
        "duration",
        lambda r: datetime.timedelta(minutes=int(r.integers(3000))),
        sa.Interval,
        duration_text,
        "[h]:mm",
    ),
    "note": Kind("text", lambda r: " ".join(r.choice(WORDS, 8))),
    "embedding": Kind("vector", lambda r: r.normal(size=3).round(2).tolist(), sa.ARRAY(sa.Double)),
    "latitude": Kind("number", lambda r: round(r.uniform(45, 48), 4), sa.Double, excel="0.0000"),
    "longitude": Kind("number", lambda r: round(r.uniform(6, 10), 4), sa.Double, excel="0.0000"),
    "y": Kind("target", lambda r: str(r.choice(["yes", "no"]))),
}


def make_table(seed):
    """Columns of cells, a tenth of the inputs blank."""
    random = np.random.default_rng(seed)
    return {
        name: [None if name != "y" and random.random() < 0.1 else kind.draw(random) for _ in range(ROWS)]
        for name, kind in COLUMNS.items()
    }


def written(table):
    return {
        name: [None if c is None else COLUMNS[name].text(c) for c in cells] for name, cells in table.items()
    }


def records(table):
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def as_csv(table):
    csv.writer(text := io.StringIO()).writerows([list(table), *zip(*written(table).values(), strict=True)])
    return text.getvalue().encode()


def as_workbook(table):
    def write(sheet, formatted):
        for at, (name, kind) in enumerate(COLUMNS.items()):
            sheet.write(0, at, name)
            sheet.write_column(
                1, at, (table if kind.excel else written(table))[name], formatted(kind.excel or "@")
            )

    return workbook(write)


def into_database(table, url):
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    # What SQLite has no type for, people keep as text.
    lacking = ("duration", "vector") if url.startswith("sqlite") else ()
    texts = [name for name in table if COLUMNS[name].kind in lacking]
    columns = [sa.Column(name, sa.Text if name in texts else kind.sql) for name, kind in COLUMNS.items()]
    with engine.begin() as connection:
        (cases := sa.Table("cases", sa.MetaData(), *columns)).create(connection)
        connection.execute(cases.insert(), records(table | {name: written(table)[name] for name in texts}))
    return url


def bare(answers):
    return [{key: value for key, value in answer.items() if key != "input_row"} for answer in answers]


@pytest.mark.parametrize("seed", range(4))
def test_every_source_gives_the_same_model_and_answers(seed, tmp_path, postgres_url):
    table = make_table(seed)
    (tmp_path / "t.csv").write_bytes(as_csv(table))
    (tmp_path / "t.xlsx").write_bytes(as_workbook(table))
    pl.DataFrame(table).write_parquet(tmp_path / "t.parquet")
    sources = [(tmp_path / name, {}) for name in ("t.csv", "t.xlsx", "t.parquet")]
    sources += [(pl.DataFrame(table), {}), (pd.DataFrame(table), {})]
    sources += [
        (into_database(table, url), {"table": "cases"})
        for url in (f"sqlite:///{tmp_path}/t.db", postgres_url)
    ]
    models = [likewise.train(data, "y", **OPTIONS | options) for data, options in sources]
    first = models[0]
    kinds = {column.name: column.kind for column in first.manifest.columns}
    assert kinds | {"y": "target"} == {name: kind.kind for name, kind in COLUMNS.items()}
    assert len(first.manifest.places) == 1
    assert [model.version for model in models] == [first.version] * len(models)
    expected = first.predict(records(table))
    assert [answer["neighbors"][0]["distance"] for answer in expected] == [0] * ROWS
    for data, options in sources:
        assert bare(first.predict(data, **options)) == expected


def test_a_case_gets_the_same_answer_from_json_csv_and_v2(tmp_path, serve):
    (tmp_path / "t.csv").write_bytes(as_csv(make_table(0)))
    model = likewise.train(tmp_path / "t.csv", "y", out=tmp_path / "cases", **OPTIONS)
    http, new = serve(tmp_path / "cases").http, make_table(9)
    expected = model.predict(records(new))
    assert [
        http.post("/predict", json={"features": case}).json() for case in records(written(new))
    ] == expected
    body = http.post("/predict/batch", content=as_csv(new), headers={"content-type": "text/csv"})
    assert bare(body.json()["results"]) == expected
    inputs = [
        {
            "name": name,
            "datatype": "BYTES",
            "shape": [ROWS],
            "data": [cell or "" for cell in written(new)[name]],
        }
        for name in model.columns
    ]
    outputs = [{"name": "prediction"}, {"name": "neighbor_rows"}]
    found = http.post("/v2/models/cases/infer", json={"inputs": inputs, "outputs": outputs}).json()["outputs"]
    assert found[0]["data"] == [answer["prediction"] for answer in expected]
    assert found[1]["data"] == [each["row"] for answer in expected for each in answer["neighbors"]]
