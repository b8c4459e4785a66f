import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer

import likewise
from conftest import CASE, PINNED, make_customers, make_tickets, predict_without_likewise, run, shares
from likewise.errors import ModelError
from likewise.interop.export_pipeline import cleaned_table
from likewise.storage import replace_version

SECRET = {"customer_id": 7_654_321, "income": 987_654.37, "region": "Atlantis", "note": "zq-secret-note"}


def holders(root, *cells):
    """The files in which any of these cells occurs, as text or as a float."""
    needles = [str(cell).encode() for cell in cells]
    for number in (cell for cell in cells if not isinstance(cell, str)):
        needles += [np.array(number, kind).tobytes() for kind in ("<f8", ">f8", "<f4")]
    files = (path for path in root.rglob("*") if path.is_file())
    return {path.name for path in files if any(needle in path.read_bytes() for needle in needles)}


def customers():
    table = make_customers(150).assign(note="none", spent=lambda table: (table.age * 31.7 + 2000).round(2))
    table.loc[20, [*SECRET, "spent"]] = [*SECRET.values(), 8_765.43]
    return table


def train(root, target="bought", **options):
    other = {"bought": "spent", "spent": "bought"}[target]
    table = customers().drop(columns=other)
    return likewise.train(table, target, out=root, id="customer_id", show="note", **PINNED | options)


def figures(model, cases):
    """Each case's neighbours, and its distances and outcome."""
    answers = model.predict(cases)
    rows = [[each["row"] for each in answer["neighbors"]] for answer in answers]
    return rows, np.array(
        [
            [
                *(each["distance"] for each in answer["neighbors"]),
                *answer.get("votes", {"": answer["prediction"]}).values(),
            ]
            for answer in answers
        ]
    )


def purge_and_compare(root, cases):
    rows, numbers = figures(likewise.load(root), cases)
    assert likewise.purge(root)
    model = likewise.load(root)
    assert figures(model, cases)[0] == rows
    np.testing.assert_allclose(figures(model, cases)[1], numbers, rtol=1e-9, atol=1e-9)
    assert likewise.purge(root) == []
    return model


def as_pipeline_takes(model, cases):
    return cleaned_table(model.manifest.columns, model.snapshot.cases.many(cases))


LEARNED = {"scaler": None, "metric": None, "weights": "smooth"}


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("bought", {"no_report": False}),
        ("bought", {"scaler": "quantile"}),
        ("spent", {"scaler": "minmax"}),
        ("bought", LEARNED),
        ("spent", LEARNED | {"adjust": True}),
    ],
)
def test_nothing_of_the_row_is_left_and_answers_stay(tmp_path, target, options):
    version = train(tmp_path, target, **options).version
    assert {"records.npy", "values.npy", "manifest.json", "pipeline.joblib"} <= holders(
        tmp_path, *SECRET.values()
    )
    likewise.load(tmp_path).erase([SECRET["customer_id"]])
    columns = likewise.load(tmp_path).columns
    cases = (
        make_customers(40, seed=5)[columns].query("income < 100_000 or income != income").to_dict("records")
    )
    model = purge_and_compare(tmp_path, cases)
    assert holders(tmp_path, *SECRET.values(), 8_765.43) == set()
    assert (model.version, model.manifest.rows) == (version, 149)
    expected = shares(model, cases) if target == "bought" else figures(model, cases)[1][:, -1]
    np.testing.assert_allclose(predict_without_likewise(tmp_path, as_pipeline_takes(model, cases)), expected)
    assert model.explain(CASE, audience="analyst")["reasons"]


@pytest.mark.parametrize("scaler", ["robust", "standard"])
def test_a_median_that_was_the_rows_own_goes(tmp_path, scaler):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(5000, 900, 51).round(3)}).eval("y = x * 1.37")
    middle = int(table.x.argsort()[25])
    likewise.train(table, "y", out=tmp_path, **PINNED | {"scaler": scaler}).erase([middle + 1])
    purge_and_compare(tmp_path, [{"x": 4100}, {"x": 5001}])
    assert holders(tmp_path, *table.iloc[middle]) == set()


def test_every_version_and_leftover_is_purged(tmp_path):
    first = train(tmp_path).version
    second = train(tmp_path, k=3).version
    with pytest.raises(likewise.NotPromoted):
        train(tmp_path, drop="age")
    shutil.copytree(tmp_path / first, tmp_path / ".likewise-staging-killed")
    likewise.load(tmp_path).erase([SECRET["customer_id"]])
    purged = json.loads(run("purge", tmp_path, "--json").stdout)["versions"]
    assert len(purged) == 3 and {first, second} < {*purged}
    assert holders(tmp_path, *SECRET.values()) == set()
    assert likewise.load(tmp_path).version == second and likewise.load(tmp_path / first).predict(CASE)


def test_a_category_stays_while_an_added_row_holds_it(tmp_path):
    model = train(tmp_path)
    model.add([{"id": 1, "features": CASE | {"region": "Atlantis"}, "label": "yes"}])
    model.erase([SECRET["customer_id"]])
    purge_and_compare(tmp_path, [CASE | {"region": "Atlantis"}])
    likewise.load(tmp_path).erase([1])
    purge_and_compare(tmp_path, [CASE])
    assert holders(tmp_path, "Atlantis") == set()


def test_one_of_two_copies_goes_however_often_it_is_purged(tmp_path):
    table = pd.DataFrame({"x": [1.5, 1.5, 2, 3, 4, 5, 6, 7], "y": list("aaabbbab")})
    likewise.train(table, "y", out=tmp_path, **PINNED).erase([1])
    model = purge_and_compare(tmp_path, [{"x": 1.5}])
    assert model.kneighbors({"x": 1.5}, k=7)[1].tolist() == [[2, 3, 4, 5, 6, 7, 8]]


def test_texts_vectors_and_places_go(tmp_path):
    random = np.random.default_rng(0)
    table = make_tickets(90).assign(
        latitude=random.uniform(47, 48, 90),
        longitude=random.uniform(8, 9, 90),
        look=list(random.random((90, 3))),
    )
    table.loc[[0, 89], "message"] += " xylophonist"
    table.loc[89, "latitude"] = 48.7654321
    likewise.train(table, "queue", out=tmp_path, text="message", location="latitude,longitude", **PINNED)
    assert "text_0_words.npy" in holders(tmp_path, "xylophonist")
    likewise.load(tmp_path).erase([1, 90])
    cases = table.drop(columns="queue")[5:25]
    model = purge_and_compare(tmp_path, cases.to_dict("records"))
    assert holders(tmp_path, "xylo", 48.7654321, *table.look[89].tolist()) == set()
    np.testing.assert_allclose(predict_without_likewise(tmp_path, cases), shares(model, cases))
    assert model.explain(cases.iloc[0].to_dict(), audience="analyst")["reasons"]


def test_a_version_of_format_1_is_purged(tmp_path):
    root = shutil.copytree(Path(__file__).parents[1] / "formats" / "1", tmp_path / "old")
    model = likewise.load(root)
    gone, *others = model.snapshot.rows.get(np.arange(20))
    model.erase([gone.id])
    cases = [row.features for row in others]
    model = purge_and_compare(root, cases)
    assert gone.row not in np.load(root / model.version / "row_numbers.npy")
    assert len(predict_without_likewise(root, as_pipeline_takes(model, cases))) == len(cases)
    assert model.explain(cases[0])["summary"]


@pytest.mark.parametrize("scaler", [PowerTransformer(), FunctionTransformer(np.log1p)])
def test_an_imported_pipeline_is_rebuilt_without_being_opened(tmp_path, scaler, monkeypatch):
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(40, 3)), columns=list("aby"))
    fitted = make_pipeline(scaler, KNeighborsRegressor(3)).fit(table[["a", "b"]], table.y)
    joblib.dump(fitted, tmp_path / "own.joblib")
    root, cases = tmp_path / "model", table[["a", "b"]] * 1.1
    likewise.load(tmp_path / "own.joblib", data=table).save(root)
    likewise.load(root).erase([4])
    monkeypatch.delattr(joblib, "load")
    model = purge_and_compare(root, cases)
    assert holders(root, *table.iloc[3]) == set()
    np.testing.assert_allclose(predict_without_likewise(root, cases), figures(model, cases)[1][:, -1])


KILLED = """
import os, sys, likewise
from likewise.storage import replace_version
if sys.argv[2] == "two renames":
    replace_version._exchange = lambda one, other: False
from likewise.rewriting import rewrite
left = int(sys.argv[3])
def count(event, arguments):
    global left
    if event in ("os.rename", "shutil.rmtree") and ".likewise-" in str(arguments):
        left -= 1
        if left < 0:
            os._exit(9)
sys.addaudithook(count)
likewise.purge(sys.argv[1])
"""


@pytest.mark.parametrize(("way", "steps"), [("swap", 0), ("two renames", 1), ("two renames", 2)])
def test_a_killed_purge_is_finished_by_the_next(tmp_path, way, steps):
    model = train(tmp_path)
    model.erase([SECRET["customer_id"]])
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, way, str(steps)]).returncode == 9
    likewise.purge(tmp_path)
    assert likewise.load(tmp_path).predict(CASE) == model.predict(CASE)
    assert holders(tmp_path, *SECRET.values()) == set()
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == [model.version]


def test_the_folder_opens_all_through_a_purge(tmp_path):
    (tmp_path / "a").mkdir(), (tmp_path / "b").mkdir()
    failures, done = [], threading.Event()
    model = train(root := tmp_path / "model")

    def keep_opening():
        while not done.is_set():
            try:
                likewise.load(root)
            except ModelError as error:
                failures.append(error)

    reader = threading.Thread(target=keep_opening)
    reader.start()
    try:
        for id in range(50_001, 50_005):
            model.erase([id])
            assert likewise.purge(root) == [model.version]
    finally:
        done.set()
        reader.join()
    assert not failures or not replace_version._exchange(tmp_path / "a", tmp_path / "b")


def test_a_damaged_version_is_named_and_the_rest_purged(tmp_path):
    damaged = train(tmp_path, k=3).version
    model = train(tmp_path)
    (tmp_path / damaged / "targets.npy").write_bytes(b"")
    model.erase([SECRET["customer_id"]])
    assert f"{damaged} may still hold erased rows" in run("purge", tmp_path, ok=False).stderr
    assert holders(tmp_path / model.version, *SECRET.values()) == set()


def test_an_older_version_with_no_row_left_is_deleted(tmp_path):
    table = make_customers(40)
    old = likewise.train(table[:10], "bought", out=tmp_path, id="customer_id", **PINNED).version
    model = likewise.train(table, "bought", out=tmp_path, id="customer_id", promote=True, **PINNED)
    model.erase(table.customer_id[:10].tolist())
    purge_and_compare(tmp_path, [CASE])
    assert not (tmp_path / old).exists()


def test_records_replay_across_changes_and_purges(tmp_path):
    model = train(root := tmp_path / "model", weights="distance", k=15)
    model.add([{"id": 1, "features": CASE | {"age": 42}, "label": "no"}])
    saved = model.explain(CASE, audience="analyst")
    (record := tmp_path / "record.json").write_text(json.dumps(saved))
    model.add([{"id": id, "features": CASE, "label": "yes"} for id in (1, 2)])
    model.erase([SECRET["customer_id"]])
    likewise.purge(root)
    likewise.retrain(root, keep_distance=True)
    replay = run("explain", root, record, "--json")
    assert "the same outcome" in replay.stderr
    answer = json.loads(replay.stdout)
    assert (answer["neighbors"], answer["model"]) == (saved["neighbors"], saved["model"])
    likewise.load(root).erase([1])
    verdict = run("explain", root, record).stderr
    assert "DIFFERS" in verdict and "erased" in verdict


def test_a_replay_forgives_the_last_digits_and_needs_its_database(tmp_path):
    model = train(root := tmp_path / "model", "spent")
    saved = model.explain(CASE, audience="analyst")
    record = tmp_path / "record.json"
    record.write_text(json.dumps(saved | {"prediction": np.nextafter(saved["prediction"], 0)}))
    assert "the same outcome" in run("explain", root, record).stderr
    record.write_text(json.dumps(saved | {"model": saved["model"] | {"revision": 3}}))
    assert "end at revision 0" in run("explain", root, record, ok=False).stderr
