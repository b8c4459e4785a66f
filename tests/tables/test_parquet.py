"""Parquet files as pandas and Arrow write them."""

import base64
import datetime
import json
import resource
import signal

import numpy as np
import pandas as pd
import polars as pl

import likewise
from conftest import PINNED, run
from reading import column, saved, stored, train

LABELS = {"y": list("abab")}


def test_the_index_of_a_shuffled_frame_is_left_out():
    frame = pl.DataFrame({"x": [1, 5, 7, 9], "__index_level_0__": [31, 2, 2, 90]} | LABELS)
    assert train(saved(frame.write_parquet), name="t.parquet").columns == ["x"]


def test_declared_categories_hold():
    frame = pl.DataFrame(
        {"x": pl.Series(["10", "20", "20", "35"], dtype=pl.Categorical), "z": [1, 5, 1, 7]} | LABELS
    )
    described = json.dumps({"columns": [{"name": "z", "pandas_type": "categorical"}]})
    model = train(saved(lambda to: frame.write_parquet(to, metadata={"pandas": described})), name="t.parquet")
    assert (column(model, "x").categories, column(model, "z").categories) == (
        ["10", "20", "35"],
        ["1", "5", "7"],
    )


def test_a_zone_may_be_an_offset(tmp_path):
    moments = pl.Series([datetime.datetime(2023, 6, day, 12) for day in (1, 2, 4, 9)])
    frame = pl.DataFrame({"x": moments.dt.replace_time_zone("UTC").dt.convert_time_zone("Turkey")} | LABELS)
    content = saved(frame.write_parquet)
    # polars writes no offsets, so one takes the place of a name of the same length.
    schema = pl.read_parquet_metadata(content)["ARROW:schema"].encode()
    offset = base64.b64encode(base64.b64decode(schema).replace(b"Turkey", b"+05:30"))
    assert offset != schema and schema in content
    assert stored(train(content.replace(schema, offset), name="t.parquet"))[0] == "2023-06-01T12:00:00"


def test_a_period_is_its_first_day():
    periods = pd.PeriodIndex(["2021Q1", "2021Q4", None, "1969Q3"], freq="Q")
    ordinals = pl.Series([None if each is pd.NaT else each.ordinal for each in periods])
    kept = ordinals.ext.to(pl.Extension("pandas.period", pl.Int64, '{"freq": "Q-DEC"}'))
    from_file = train(saved(pl.DataFrame({"x": kept} | LABELS).write_parquet), name="t.parquet")
    from_frame = likewise.train(pd.DataFrame({"x": periods} | LABELS), "y", **PINNED | {"k": 1})
    assert stored(from_file) == stored(from_frame) == ["2021-01-01", "2021-10-01", None, "1969-07-01"]


def test_output_that_does_not_fit_is_one_message(customers_model, customers_file, tmp_path):
    # The waiting frames fit, so that it is the output that fails.
    table = pl.read_csv(customers_file).head(3)
    table.with_columns(pl.lit(np.random.default_rng(0).bytes(100).hex()).alias("note")).write_csv(
        tmp_path / "new.csv"
    )
    arguments = ["predict", customers_model, tmp_path / "new.csv", "--out", tmp_path / "out.parquet"]
    run(*arguments)
    size = (tmp_path / "out.parquet").stat().st_size
    (tmp_path / "out.parquet").unlink()

    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1, size - 1))

    failed = run(*arguments, ok=False, preexec_fn=fill_disk)
    assert failed.stderr.startswith("Error: Cannot write") and failed.stderr.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]
