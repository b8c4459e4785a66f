import json

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import CASE, PINNED, make_customers, make_tickets, run
from likewise.errors import OptionError


def changed_model(root, **options):
    """A model with a row erased, one corrected and one added, and the table that it now stands for."""
    table = make_customers(120).assign(note=lambda table: "n" + table.age.astype(str))
    model = likewise.train(table, "bought", out=root, id="customer_id", show="note", **PINNED | options)
    model.erase([50_003])
    for at, id, features in ((9, 50_010, CASE), (120, 7, CASE | {"region": "moon", "age": 50})):
        model.add([{"id": id, "features": features, "label": "yes", "info": {"note": "new"}}])
        table.loc[at] = features | {"customer_id": id, "bought": "yes", "note": "new"}
    return model, table.drop(index=2)


def evidence(model, cases, *fields):
    return [
        [[each[name] for name in fields] for each in answer["neighbors"]] for answer in model.predict(cases)
    ]


def test_retraining_equals_training_on_todays_rows(tmp_path):
    old, table = changed_model(tmp_path)
    rows = old.snapshot.rows.get(old.snapshot.rows.positions())
    printed = json.loads(run("retrain", tmp_path, "--json").stdout)
    new = likewise.load(tmp_path)
    assert printed["version"] == new.version != old.version
    assert new.snapshot.rows.get(new.snapshot.rows.positions()) == rows
    assert (new.manifest.revision, new.snapshot.rows.changed) == (3, 0)
    fresh = likewise.train(table, "bought", id="customer_id", show="note", **PINNED)
    cases = [CASE | {"region": "moon"}, *make_customers(20, seed=3)[list(CASE)].to_dict("records")]
    assert evidence(new, cases, "id", "info", "features") == evidence(fresh, cases, "id", "info", "features")
    np.testing.assert_allclose(evidence(new, cases, "distance"), evidence(fresh, cases, "distance"))
    assert new.manifest.scores.value == fresh.manifest.scores.value


def test_keeping_the_distance_keeps_the_answers(tmp_path):
    old, _ = changed_model(tmp_path)
    new = likewise.retrain(tmp_path, keep_distance=True)
    cases = [CASE | {"region": "moon"}, *make_customers(20, seed=3)[list(CASE)].to_dict("records")]
    fields = ("row", "id", "distance", "weight", "features")
    assert evidence(likewise.load(tmp_path), cases, *fields) == evidence(old, cases, *fields)
    assert new.version != old.version and (new.manifest.rows, new.snapshot.rows.changed) == (120, 0)
    assert "moon" in likewise.retrain(tmp_path).manifest.columns[2].categories


@pytest.mark.parametrize("keep_distance", [False, True])
def test_an_erased_last_number_is_not_used_again(tmp_path, keep_distance):
    model = likewise.train(make_customers(60), "bought", out=tmp_path, **PINNED)
    model.erase([5, 60])
    new = likewise.retrain(tmp_path, keep_distance=keep_distance)
    assert new.add([{"features": CASE, "label": "no"}])[0]["row"] == 61
    new.erase([6])
    likewise.purge(tmp_path)
    for version in (model.version, new.version):
        snapshot = likewise.load(tmp_path / version).snapshot
        assert {*range(1, 62)} - {*snapshot.row_numbers[snapshot.rows.positions()].tolist()} == {5, 6, 60}


def test_units_labels_and_options_carry_over(tmp_path):
    table = make_customers(80).assign(weight=lambda table: (table.age + 20).astype(str) + " kg")
    (labels := tmp_path / "labels.toml").write_text(
        '[columns]\nage = "years lived"\n[classes]\nyes = "a sale"'
    )
    old = likewise.train(table, "bought", out=tmp_path / "m", labels=labels, changeable="income", **PINNED)
    labels.unlink()
    new = likewise.retrain(tmp_path / "m", k=7)
    assert new.manifest.settings == old.manifest.settings.model_copy(update={"k": 7})
    for part in ("names", "target", "changeable"):
        assert new.manifest.statistics[part] == old.manifest.statistics[part]
    assert new.predict(CASE | {"weight": "70 kg"}) == new.predict(CASE | {"weight": 70})


@pytest.mark.parametrize("show", [[], ["household", "day"]])
@pytest.mark.parametrize("options", [{"group": "household"}, {"time": "day", "drop": ["day", "household"]}])
def test_rows_are_held_out_as_before(tmp_path, options, show):
    table = make_customers(150).assign(
        household=[f"h{at // 3}" for at in range(150)], day=np.random.default_rng(0).permutation(150)
    )
    old = likewise.train(table, "bought", out=tmp_path, show=show, **options, **PINNED).manifest.scores
    new = likewise.retrain(tmp_path, promote=True)
    assert old.split.method != "shuffled" and new.manifest.scores.split == old.split
    if "time" in options:
        assert new.manifest.scores == old
    new.add([{"features": new.snapshot.rows.get([0])[0].features, "label": "no"}])
    assert likewise.retrain(tmp_path, promote=True).manifest.scores.split == old.split
    assert likewise.retrain(tmp_path, shuffle=True, promote=True).manifest.scores.split.method == "shuffled"


def test_texts_and_vectors_are_learnt_again(tmp_path):
    table = make_tickets(90).assign(look=list(np.random.default_rng(0).random((90, 3))))
    model = likewise.train(table[:80], "queue", out=tmp_path, text="message", **PINNED)
    model.add(pd.DataFrame(table[80:]))
    new, fresh = (
        likewise.retrain(tmp_path, promote=True),
        likewise.train(table, "queue", text="message", **PINNED),
    )
    assert evidence(new, table[:9], "row", "features") == evidence(fresh, table[:9], "row", "features")


def test_the_guard_and_wrong_options(tmp_path):
    old, _ = changed_model(tmp_path, changeable=["age", "income"])
    with pytest.raises(likewise.NotPromoted, match="input columns changed"):
        likewise.retrain(tmp_path, drop="age")
    assert likewise.load(tmp_path).version == old.version
    for options, message in [
        ({"keep_distance": True, "k": 3}, "cannot go with --k"),
        ({"numeric": "region"}, "--numeric says how to read a file"),
        ({"drop": "agee"}, "Did you mean 'age'"),
        ({"group": "nobody"}, "--group names 'nobody'"),
    ]:
        with pytest.raises(OptionError, match=message):
            likewise.retrain(tmp_path, **options)
    assert "not a model folder" in run("retrain", tmp_path / old.version, ok=False).stderr


def test_labels_and_directions_change_without_learning_and_outlive_a_drop(tmp_path):
    root, labels = tmp_path / "model", tmp_path / "labels.toml"
    likewise.train(make_customers(), "bought", out=root, **PINNED)
    labels.write_text('[columns.income]\nname = "yearly pay"\n')
    likewise.retrain(root, keep_distance=True, labels=labels, changeable=["income=up", "age"])
    statistics = likewise.retrain(root, drop="age", promote=True).manifest.statistics
    assert (statistics["changeable"], statistics["directions"]) == (["income"], {"income": "up"})
    assert "yearly pay" in [each["name"] for each in statistics["names"]]
