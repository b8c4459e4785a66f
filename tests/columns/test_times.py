"""Dates, times of day and durations."""

import datetime

import joblib
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import likewise
from conftest import PINNED
from likewise.columns.clock import Clock
from likewise.columns.duration import Duration
from reading import column, lines, one_column, read, stored, train


@pytest.mark.parametrize(
    ("cells", "options", "shown"),
    [
        (["2023-05-02 7:15:00", "2023-05-02 7:15 PM"], {}, ["2023-05-02T07:15:00", "2023-05-02T19:15:00"]),
        (["20190314", "20201231", "20210101"], {}, ["2019-03-14", "2020-12-31", "2021-01-01"]),
        (["1954, June", "Jan. 3rd, 2001"], {}, ["1954-06-01", "2001-01-03"]),
        ([f"{year}, May" for year in range(1930, 1950)], {}, [f"{year}-05-01" for year in range(1930, 1950)]),
        (["Oct-87", "Feb-03"], {}, ["1987-10-01", "2003-02-01"]),
        (["Oct-87", "Feb-03", "1992"], {}, ["1987-10-01", "2003-02-01", "1992-01-01"]),
        (["Oct-58", "Mar-21"], {"latest_year": 2030}, ["1958-10-01", "2021-03-01"]),
        (["15/03/55", "21/05/70"], {"latest_year": 2030}, ["1955-03-15", "1970-05-21"]),
        (["03.04.2021", "05.06.2021"], {}, ["2021-04-03", "2021-06-05"]),
        (["03.04.2021", "05.06.2021"], {"date_order": "mdy"}, ["2021-03-04", "2021-05-06"]),
    ],
)
def test_dates_as_people_write_them(cells, options, shown):
    model = one_column(cells, **options)
    assert stored(model) == [read(model, cell) for cell in cells] == shown


@pytest.mark.parametrize(
    ("cells", "why"), [(["Oct-58", "Mar-99"], "century"), (["Mar-21", "May-22"], "day or a year")]
)
def test_an_unclear_year_is_refused_with_the_option_that_settles_it(cells, why):
    with pytest.raises(likewise.TableError, match=f"Row 1.*{cells[0]}.*{why}.*--latest-year"):
        one_column(cells)


def test_a_number_is_a_date_only_if_it_spells_one():
    assert read(one_column([20190314, 20201231, 20210101]), 20200229) == "2020-02-29"
    assert column(one_column([20190314, 20201231, 20210145]), "x").kind == "number"
    serials = train(lines("hired,y", [43831, 44000]))
    assert [read(serials, cell, "hired") for cell in (43862, "2020-02-01")] == ["2020-02-01"] * 2
    assert column(train(lines("sales to date,y", [43831, 44000])), "sales to date").kind == "number"
    for cell in (2020, 20200230, "Mar-21"):
        with pytest.raises(likewise.InputError, match="must be a date"):
            read(one_column(["2020-01-05", "2021-03-04"]), cell)


@pytest.mark.parametrize("options", [{}, {"numeric": "x"}])
@pytest.mark.parametrize(
    ("cells", "kind", "numbers"),
    [
        (["06:45", "23:30", "00:00:36"], "time", [6.75, 23.5, 0.01]),
        (["6:45 AM", "12:30 AM", "11:00 PM"], "time", [6.75, 0.5, 23]),
        (["1h 5m", "19h", "45m", "2d 30s"], "duration", [65, 1140, 45, 2880.5]),
        (["1:05", "36:30"], "duration", [65, 2190]),
        (["58:30", "1:02:15"], "duration", [58.5, 62.25]),
    ],
)
def test_times_are_numbers_and_are_shown_as_written(cells, kind, numbers, options):
    model = one_column(cells, **options)
    assert (column(model, "x").kind, model.snapshot.values[:, 0].tolist()) == (kind, numbers)
    assert [model.predict({"x": cell})[0]["neighbors"][0]["features"]["x"] for cell in cells] == cells


def test_every_spelling_of_a_time_is_the_same():
    clock, length = one_column(["08:00", "17:30"]), one_column(["1h 5m", "3h"])
    assert {read(clock, cell) for cell in ("21:00", "9 pm", "21.00.00", datetime.time(21))} == {"21:00"}
    spellings = (
        "26h 30m",
        "1 day, 2:30:00",
        "P1DT2H30M",
        "1590 min",
        "26.5 hours",
        pd.Timedelta(minutes=1590),
    )
    assert {read(length, cell) for cell in spellings} == {"1d 2h 30m"}
    assert read(length, datetime.timedelta(hours=-1)) == "-1h"
    for model, cell in [(clock, "25:00"), (clock, 9), (length, 90), (length, "P2M"), (length, "soon")]:
        with pytest.raises(likewise.InputError, match="such as"):
            read(model, cell)


@given(st.integers(-(10**10), 10**10), st.sampled_from(["units", "h:mm", "m:ss"]), st.booleans())
def test_what_is_shown_reads_back(milliseconds, style, twelve_hour):
    length, clock = Duration(name="x", style=style), Clock(name="x", twelve_hour=twelve_hour)
    for own, value in [(length, milliseconds / 60_000), (clock, milliseconds % 86_400_000 / 3_600_000)]:
        assert own.parser()(own.show(value)) == pytest.approx(value, abs=1e-9)


def test_times_are_explained_reported_and_exported(tmp_path):
    cells = [f"{at % 24}:{at % 60:02},{at % 7}h {at % 50 + 1}m" for at in range(120)]
    labels = ["late" if at % 24 > 14 else "early" for at in range(120)]
    model = train(lines("leaves,takes,y", cells, labels), no_report=False, changeable="leaves", k=3)
    assert "16:20" in str(model.explain({"leaves": "16:20", "takes": "2h 5m"})["reasons"])
    pipeline = joblib.load(model.save(tmp_path / "model") / "pipeline.joblib")
    cases = pd.DataFrame({"leaves": [20.5, 3.25], "takes": [125.0, 60.0]})
    found = pipeline[-1].kneighbors(pipeline[:-1].transform(cases))[0]
    own = model.kneighbors([{"leaves": "20:30", "takes": "2h 5m"}, {"leaves": "3:15", "takes": "1h"}])[0]
    assert found == pytest.approx(own) and pipeline.predict(cases).tolist() == ["late", "early"]


def test_durations_are_predicted_in_seconds():
    minutes = [7 * at % 200 + 1 for at in range(30)]
    frame = pd.DataFrame({"x": [at * 1.5 for at in range(30)], "y": pd.to_timedelta(minutes, unit="min")})
    written = train(lines("x,y", frame["x"], [f"{each // 60}h {each % 60}m" for each in minutes]))
    assert written.version == likewise.train(frame, "y", **PINNED | {"k": 1}).version
    assert [answer["prediction"] for answer in written.predict(frame)] == [60 * each for each in minutes]
