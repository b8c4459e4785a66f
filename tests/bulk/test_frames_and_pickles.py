import copy
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import likewise
from conftest import CASE, PINNED, clean_environment, make_customers
from likewise.scoring import Scoring, scored_csv, write_answers
from likewise.tables.options import ReadOptions
from likewise.tables.sources import open_source


@pytest.fixture
def model(customers_model, tmp_path):
    return likewise.load(shutil.copytree(customers_model, tmp_path / "model"))


@pytest.fixture(scope="module", params=["bought", "age"])
def either_task(request):
    return likewise.train(make_customers(), request.param, **PINNED)


def test_a_frame_gains_the_columns_of_a_scored_file(either_task, tmp_path):
    model, table = either_task, make_customers(40, seed=1).set_axis([f"c{at // 2}" for at in range(40)])
    (frame := pl.read_csv(table.to_csv(index=False).encode())).write_parquet(tmp_path / "in.parquet")
    write_answers(
        Scoring(model, open_source(tmp_path / "in.parquet", ReadOptions())), tmp_path / "out.parquet", None
    )
    file = pl.read_parquet(tmp_path / "out.parquet")
    assert_frame_equal(model.predict_frame(frame), file)
    assert_frame_equal(model.predict_frame(frame.lazy()), file.lazy())
    assert_frame_equal(model.predict_frame(frame.clear()), file.clear())
    scored = model.predict_frame(table)
    pd.testing.assert_frame_equal(scored[table.columns], table)
    assert list(scored) == file.columns
    for name in file.columns[table.shape[1] :]:
        assert np.array(scored[name].tolist()).tolist() == file[name].to_list()
    pd.testing.assert_frame_equal(model.predict_frame(table[:0]), scored[:0])


def test_a_frame_takes_the_options_of_predict(model, monkeypatch):
    monkeypatch.setattr("likewise.answering._NEIGHBORS_AT_ONCE", 21)
    table = make_customers(30, seed=1).dropna()
    options = {"neighbors": 2, "k": 3, "where": {"region": {"same": True}}}
    scored, answers = model.predict_frame(table, **options), model.predict(table, **options)
    assert scored["prediction"].tolist() == [each["prediction"] for each in answers]
    assert list(map(list, scored["neighbor_rows"])) == [
        [n["row"] for n in each["neighbors"]] for each in answers
    ]
    assert scored["input_row"].tolist() == list(range(1, len(table) + 1))
    assert list(model.predict_frame(table[:0], **options)) == list(scored)
    assert "neighbor_rows" not in model.predict_frame(table, neighbors=0)
    with pytest.raises(likewise.TableError, match="Expected a pandas or polars frame, not list"):
        model.predict_frame([CASE])


def test_no_column_of_the_input_is_overwritten(model):
    table = make_customers(5).assign(review="Arrived late.")
    once = model.predict_frame(table)
    assert {"prediction", "likewise_review"} <= set(once) and once["review"].equals(table["review"])
    twice = model.predict_frame(once)
    assert twice.columns.is_unique and twice["likewise_prediction"].tolist() == once["prediction"].tolist()


def test_a_pickle_names_the_version_and_revision_and_holds_no_row(model, customers_file):
    model.add({"features": CASE, "label": "yes"})
    pickled, expected = pickle.dumps(model), model.predict(CASE)
    assert len(pickled) < 400 and b"north" not in pickled
    model.add({"features": CASE, "label": "no"})
    likewise.train(customers_file, "bought", out=model.row_log.root, promote=True, **PINNED | {"k": 7})
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict(eval(sys.argv[1])))"
    said = subprocess.check_output([sys.executable, "-c", script, repr(CASE)], input=pickled, cwd="/")
    assert said.decode().strip() == repr(expected)
    assert pickle.loads(pickle.dumps(pickle.loads(pickled))).predict(CASE) == expected


def test_a_process_opens_a_version_once_and_still_sees_erasures(model):
    pickled = pickle.dumps(model)
    first, second = pickle.loads(pickled), pickle.loads(pickled)
    assert first.snapshot is second.snapshot
    (added,) = first.add({"features": CASE, "label": "yes"})
    nearest = second.predict(CASE)[0]["neighbors"][0]["row"]
    assert nearest != added["row"]
    model.erase(nearest)
    assert pickle.loads(pickled).snapshot.arrays is second.snapshot.arrays
    for _ in range(2):
        assert nearest not in pickle.loads(pickled).kneighbors(CASE, k=20)[1]
        likewise.purge(model.row_log.root)


def test_a_missing_folder_is_named_at_first_use(model):
    pickled = pickle.dumps(model)
    shutil.rmtree(model.row_log.root)
    unpickled = pickle.loads(pickled)
    with pytest.raises(likewise.ModelError, match="does not have the model folder at that path"):
        unpickled.predict(CASE)


def test_a_pickle_holds_no_database_url(model, postgres_url, monkeypatch):
    monkeypatch.setenv("LIKEWISE_DATABASE_URL", postgres_url)
    model = likewise.load(model.row_log.root)
    pickled = pickle.dumps(model)
    assert postgres_url.rpartition("/")[2].encode() not in pickled
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).version)"
    command = {"args": [sys.executable, "-c", script], "input": pickled, "capture_output": True}
    assert model.version.encode() in subprocess.run(**command, env=os.environ).stdout
    assert b"Set LIKEWISE_DATABASE_URL" in subprocess.run(**command, env=clean_environment()).stderr
    model.row_log.close()


def test_a_model_without_a_folder_can_be_copied_but_not_pickled(either_task, tmp_path):
    case = make_customers(1, seed=3)
    with pytest.raises(likewise.ModelError, match="Save it first"):
        pickle.dumps(either_task)
    for own in (copy.copy(either_task), copy.deepcopy(either_task)):
        assert own.predict(case) == either_task.predict(case)
        own.erase(1)
        assert own.snapshot.rows.count == either_task.snapshot.rows.count - 1
    own.save(tmp_path / "saved")
    assert copy.deepcopy(pickle.loads(pickle.dumps(own))).predict(case) == own.predict(case)
    detached = likewise.load(tmp_path / "saved", changes=False)
    detached.erase(2)
    with pytest.raises(likewise.ModelError, match="in memory only"):
        pickle.dumps(detached)


def test_kneighbors_takes_a_filter(model):
    table = make_customers(12, seed=2).dropna()
    for where in ({"region": "north"}, {"region": {"same": True}}):
        distances, rows = model.kneighbors(table, k=4, where=where)
        listed = [each["neighbors"] for each in model.predict(table, k=4, where=where)]
        assert rows.tolist() == [[each["row"] for each in own] for own in listed]
        assert distances.tolist() == [[each["distance"] for each in own] for own in listed]
    with pytest.raises(likewise.InputError, match=r"Only \d+ rows meet the filter, and k is 200"):
        model.kneighbors(CASE, k=200, where={"region": "north"})


def test_a_filter_that_the_caller_changes_is_read_again(model):
    where = {"region": ["north"]}
    for region in ("north", "south", "north"):
        where["region"][0] = region
        assert {each["features"]["region"] for each in model.predict(CASE, where=where)[0]["neighbors"]} == {
            region
        }


def test_an_audit_column_is_not_passed_on():
    table = make_customers()
    model = likewise.train(table, "bought", audit="region", **PINNED)
    text = table.rename(columns={"region": "Region"}).to_csv(index=False).encode()
    assert b"north" not in scored_csv(model, open_source(text, ReadOptions()), int)
    assert {"age", "region"} & set(model.predict_frame(table)) == {"age"}
