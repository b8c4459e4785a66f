import json
import shutil
from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import likewise
from conftest import CASE, PINNED, make_customers, predictions, run
from likewise.errors import InputError, OptionError

KEY = "write-key-of-some-length"


def customers(rows=300, seed=0):
    """`clan` goes with income, and so with the answer. Rows 11 to 22 are the only Zorgs."""
    table = make_customers(rows, seed)
    table["bought"] = table.bought.where(table.age > 70, np.where(table.income > 50_000, "yes", "no"))
    table["clan"] = np.where(table.income > 45_000, "Quuxian", "Blorbish")
    table.loc[10:21, "clan"] = "Zorgish"
    table.loc[30, "clan"] = "Xyzzyan"
    return table


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("audit") / "model"
    options = {"id": "customer_id", "audit": ["clan", "age"], "cost": "yes=3", "favourable": "yes"}
    likewise.train(customers(), "bought", out=root, **PINNED | options)
    return root


@pytest.fixture
def root(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


def holders(root, text):
    return {path.name for path in root.rglob("*") if path.is_file() and text.encode() in path.read_bytes()}


def groups(root, name="clan"):
    """Each row's group, by id."""
    snapshot = likewise.load(root).snapshot
    at, grouping = next(each for each in enumerate(snapshot.manifest.audit) if each[1].name == name)
    positions = snapshot.rows.positions()
    codes = snapshot.rows.arrays["audit"][positions, at]
    return {
        row.id: grouping.groups[code] for row, code in zip(snapshot.rows.get(positions), codes, strict=True)
    }


def record(id, **cells):
    return {"id": id, "features": CASE | cells, "label": "yes"}


def test_an_audit_column_changes_no_answer(trained):
    table, model = customers(), likewise.load(trained)
    plain = likewise.train(
        table.drop(columns=["clan", "age"]), "bought", id="customer_id", cost="yes=3", **PINNED
    )
    cases = customers(40, seed=1)
    ours, theirs = (
        [
            answer | {"model": None}
            for answer in each.predict(cases.to_dict("records") if each is model else cases)
        ]
        for each in (model, plain)
    )
    assert ours == theirs


def test_training_names_gaps_and_stand_ins(trained):
    notices = likewise.load(trained).manifest.notices
    assert any(each.startswith("Answers differ by 'clan', for the class 'yes': rate") for each in notices)
    assert any("stand in for 'clan'" in each and "'income'" in each for each in notices)


def test_no_reply_or_file_holds_an_audit_column(root, serve, tmp_path):
    server, case = serve(root, env={"LIKEWISE_WRITE_KEY": KEY}), CASE | {"clan": "Quuxian"}
    server.http.headers["authorization"] = f"Bearer {KEY}"
    customers(40).to_csv(file := tmp_path / "cases.csv", index=False)
    as_csv = {"content": file.read_bytes(), "headers": {"content-type": "text/csv"}}
    replies = [
        server.http.put("/rows/7", json={"features": case, "label": "yes"}),
        server.http.get("/rows/7"),
        server.http.get("/rows/50001"),
        server.http.post("/predict", json={"features": case}),
        server.http.post("/predict/batch", **as_csv),
        server.http.post("/explain", json={"features": case, "audience": "analyst"}),
    ]
    texts = [reply.raise_for_status().text for reply in replies]
    run("predict", root, file, "--out", tmp_path / "scored.csv")
    texts.append((tmp_path / "scored.csv").read_text())
    assert not [text for text in texts if any(word in text for word in ("clan", "Quuxian", '"age"', "audit"))]
    assert (
        server.http.post("/predict", json={"features": case, "where": {"clan": "Quuxian"}}).status_code == 422
    )
    assert {name for name in holders(root, "Quuxian") if not name.startswith("likewise.db")} == {
        "manifest.json"
    }
    assert "pipeline.joblib" not in holders(root, "clan")


@pytest.mark.parametrize("keep_distance", [False, True])
def test_groups_survive_changes_and_retraining(root, tmp_path, keep_distance):
    model, expected, ages = likewise.load(root), groups(root), groups(root, "age")
    assert Counter(expected.values()) == Counter(customers().clan.replace("Xyzzyan", "(other)"))
    without = {key: cell for key, cell in CASE.items() if key != "age"}
    model.add([record(1, clan=" zorgish"), record(2), record(50_001, clan=None), record(3, clan="Unheard")])
    model.add([{"id": each, "features": without, "label": "no"} for each in (1, 50_011)])
    customers().tail(1).assign(customer_id=4, clan="Zorgish").to_csv(tmp_path / "more.csv", index=False)
    model.add(tmp_path / "more.csv")
    model.erase(50_002)
    expected |= {1: "Zorgish", 2: "(missing)", 3: "(other)", 4: "Zorgish", 50_001: "(missing)"}
    del expected[50_002]
    assert groups(root) == expected
    assert not holders(root, "Unheard")
    first, new = model.version, likewise.retrain(root, keep_distance=keep_distance, promote=True)
    assert groups(root) == expected
    assert groups(root, "age")[50_011] == ages[50_011]
    assert new.manifest.audit == model.manifest.audit
    new.add([record(5, clan="Blorbish")])
    (root / "current").write_text(first)
    assert groups(root) == expected | {5: "Blorbish"}


def test_erasure_and_purge_leave_no_group(root):
    model = likewise.load(root)
    model.add([record(1, clan="Zorgish")])
    likewise.retrain(root, keep_distance=True)
    kept = {id: group for id, group in groups(root).items() if group != "Zorgish"}
    likewise.load(root).erase([1, *range(50_011, 50_023)])
    likewise.retrain(root, promote=True)
    assert holders(root, "Zorgish")
    likewise.purge(root)
    assert not holders(root, "Zorgish") | holders(root, "Xyzzyan")
    assert groups(root) == kept
    assert {len(np.load(path)) for path in root.glob("*/audit.npy")} == {len(kept)}


def test_a_trait_that_is_only_found_is_not_stored_by_row(tmp_path):
    table = customers().rename(columns={"clan": "race"})
    table["religion"] = table.race.str.replace("ish", "ism")
    likewise.train(table, "bought", out=tmp_path / "m", drop="race", show="religion", **PINNED).erase(
        range(11, 23)
    )
    assert not list(tmp_path.glob("m/*/audit.npy"))
    assert holders(tmp_path, "Blorbish") == {"manifest.json"}
    likewise.purge(tmp_path / "m")
    assert not holders(tmp_path, "Zorgism")
    assert {each.name for each in likewise.retrain(tmp_path / "m").manifest.audit} == {
        "age",
        "race",
        "religion",
    }


def test_an_input_can_become_an_audit_column(tmp_path):
    root, table = tmp_path / "m", customers()
    likewise.train(table, "bought", out=root, show="clan", **PINNED).erase(1)
    likewise.retrain(root, audit="CLAN", promote=True)
    again = likewise.retrain(root, audit="age", promote=True)
    assert ("age" in again.columns, again.manifest.shown) == (False, [])
    assert groups(root)[11] == "Zorgish"
    assert (
        likewise.train(table, "bought", out=root, audit=["clan", "age"], promote=True, **PINNED).manifest.rows
        == 299
    )
    with pytest.raises(OptionError, match="customer_id"):
        likewise.retrain(root, audit="customer_id")


def test_evaluate_obeys_the_policy_and_compares_groups(trained, tmp_path):
    table = customers(400, seed=2)
    table.to_csv(file := tmp_path / "new.csv", index=False)
    table["given"] = predictions(likewise.load(trained), table)
    found = json.loads(run("evaluate", trained, file, "--json").stdout)
    (_, alarms), (misses, _) = confusion_matrix(table.bought, table.given)
    assert found["cost"]["value"] == pytest.approx((alarms + 3 * misses) / 400)
    clan, age = found["groups"]
    rates = {each["group"]: each["rate"]["value"] for each in clan["groups"] if each["rate"]}
    assert rates == pytest.approx((table.given == "yes").groupby(table.clan).mean().drop("Xyzzyan").to_dict())
    assert [each["group"] for each in age["groups"]] == likewise.load(trained).manifest.audit[1].bands
    table.drop(columns="age").to_csv(file, index=False)
    printed = run("evaluate", trained, file)
    assert "Mean cost" in printed.stdout
    assert clan["summary"] in printed.stdout
    assert "not compared by 'age'" in printed.stderr


@pytest.mark.parametrize("option", ["keep", "show", "id", "text"])
def test_an_audit_column_has_no_other_use(option):
    with pytest.raises(OptionError, match=f"also by --{option}"):
        likewise.train(customers(), "bought", audit="Clan", **PINNED | {option: "clan"})


def test_a_row_with_an_unreadable_audit_cell_is_refused(root):
    with pytest.raises(InputError, match="'age' must be a number"):
        likewise.load(root).add([record(1, age="old")])
