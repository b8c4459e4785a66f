"""Rows that are not cases."""

import polars as pl
import pytest

import likewise
from reading import lines, notices, train

ROWS = [f"{20 + 3 * at},{at % 4}.5,{'yes' if at % 3 else 'no'}" for at in range(14)]
CLEAN = lines("age,dose,smokes,y", ROWS)


@pytest.mark.parametrize(
    "extra",
    [
        ["years,mg,,"],
        [",(mg),,"],
        [",,Response,Open-Ended Response"],
        ["How old are you?,Daily dose,Do you smoke?,Outcome", '"{""ImportId"":""QID7""}",,,'],
        ["How old are you?,Daily dose,Do you smoke?,Outcome", "years,mg,,"],
    ],
)
def test_more_header_rows_are_passed_over_and_named(extra, tmp_path):
    text = CLEAN.replace("\n", "\n" + "\n".join(extra) + "\n", 1)
    model = train(text)
    assert model.manifest.fingerprint == train(CLEAN).manifest.fingerprint
    assert notices(model).count("is part of the header") == len(extra)
    (tmp_path / "new.csv").write_text(text)
    assert [answer["input_row"] - len(extra) for answer in model.predict(tmp_path / "new.csv")] == [
        *range(1, 15)
    ]


def test_questions_may_span_columns():
    rows = [f"{at % 5},{'yes' if at % 3 else 'no'},{'Tea' * (at % 2)},,,,,,," for at in range(20)]
    text = lines("visits,smokes,Drinks?,,,,,,,,y", rows).replace(
        "\n", "\nResponse,Response,Tea,A,B,C,D,E,F,G,Response\n", 1
    )
    assert train(text).columns == ["visits", "smokes", "Drinks?"]


@pytest.mark.parametrize("first", ["old,1.5,yes,a", "old,,yes,a", "2o,1.5,maybe,c"])
def test_a_slip_in_the_first_row_is_not_taken_for_a_header(first):
    with pytest.raises(likewise.TableError, match="Row 1: 'age'"):
        train(CLEAN.replace("\n", f"\n{first}\n", 1))


def test_totals_and_rules_are_passed_over_in_training_and_in_scoring(tmp_path):
    text = CLEAN.replace("\n", "\n---,---,---,---\n", 1) + "\n-,-,-,-\nTotal,21,,\n"
    model = train(text)
    assert model.manifest.fingerprint == train(CLEAN).manifest.fingerprint
    (tmp_path / "new.csv").write_text(text)
    assert [answer["input_row"] for answer in model.predict(tmp_path / "new.csv")] == [*range(2, 16)]


def test_a_known_category_and_a_frames_row_are_not_totals(tmp_path):
    (tmp_path / "new.csv").write_text("loss,x\nPartial,1\nTotal,2\n")
    known, unknown = (train(lines("loss,x,y", [f"{name},1", "Partial,4"] * 2)) for name in ("Total", "None"))
    assert (len(known.predict(tmp_path / "new.csv")), len(unknown.predict(tmp_path / "new.csv"))) == (2, 1)
    assert len(unknown.predict(pl.read_csv(tmp_path / "new.csv"))) == 2
