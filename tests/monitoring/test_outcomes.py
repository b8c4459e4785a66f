"""Outcomes from a file, and the real scores, against scikit-learn."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, root_mean_squared_error

import likewise
from conftest import CASE, PINNED, make_customers, run
from likewise.monitoring.outcomes import record_outcome
from likewise.storage.decision_log import DecisionLog
from server.helpers import WRITE_KEY, WRITING, ask, holding, metric, wait_until


def people(rows, seed):
    table = make_customers(rows, seed).assign(customer_id=[f"{seed:02}{at:04}x" for at in range(rows)])
    return table.assign(sex=np.random.default_rng(seed).choice(["female", "male"], rows))


def start(serve, root):
    server = serve(root, "--log-decisions", env=WRITE_KEY)
    server.http.headers.update(WRITING)
    return server


def decide(server, table):
    rows = json.loads(table.to_json(orient="records"))
    return pd.DataFrame(
        server.http.post("/predict/batch", json={"rows": rows}).raise_for_status().json()["results"]
    )


def test_real_scores_by_month_version_and_group_and_a_fall(serve, tmp_path):
    root, file = tmp_path / "model", tmp_path / "outcomes.csv"
    likewise.train(
        people(400, 0), "bought", id="customer_id", audit="sex", cost={"yes": 3}, out=root, **PINNED
    )
    server, table = start(serve, root), people(300, 1)
    assert server.http.get("/monitor").json()["overall"]["score"] is None
    earlier = decide(server, table[:100].assign(age=18))
    server.http.post(f"/decisions/{earlier.decision[0]}/outcome", json={"label": "no"}).raise_for_status()
    with closing(sqlite3.connect(root / "decisions.db")) as database, database:  # as if 40 days ago
        database.execute("UPDATE likewise_decisions SET number = number - 40 * 86400000000")
        database.execute("UPDATE likewise_attachments SET decision = decision - 40 * 86400000000")
    answers = decide(server, pd.concat([table[:200], table[200:].drop(columns="sex")]))
    stray = pd.DataFrame({"customer_id": ["nobody", "blank"], "bought": ["no", None]})
    pd.concat([table[["customer_id", "bought", "sex"]], stray]).to_csv(
        file, sep=";", index=False, encoding="utf-16"
    )
    said = run("outcomes", root, file).stdout
    assert "Recorded 300 outcomes" in said and "1 id: 'nobody'" in said and "1 row without" in said
    result = json.loads(run("monitor", root, "--json").stdout)
    assert result == server.http.get("/monitor").json()

    wrong, overall = answers.prediction != table.bought, result["overall"]
    assert (overall["decisions"], overall["outcomes"], result["fallen"]) == (
        400,
        300,
        False,
    )  # an id counts once
    assert overall["score"] == pytest.approx(accuracy_score(table.bought, answers.prediction))
    assert overall["error"] == pytest.approx(wrong.sem())
    assert overall["cost"] == pytest.approx((wrong * np.where(table.bought == "yes", 3, 1)).mean())
    chance = answers.probabilities.str["yes"]
    gaps = (chance - (table.bought == "yes")).groupby(np.minimum(chance * 10, 9).astype(int)).sum()
    assert overall["calibration"] == pytest.approx(gaps.abs().sum() / 300)
    assert [(each["decisions"], each["outcomes"]) for each in result["months"]] == [(100, 0), (300, 300)]
    assert result["months"][1]["month"] == f"{datetime.now(UTC):%Y-%m}"
    assert result["versions"] == [{"version": likewise.load(root).version} | overall]
    (by_sex,) = (each["groups"] for each in result["groups"] if each["column"] == "sex")
    right = (~wrong).groupby(table.sex).mean().to_dict()
    assert {each["group"]: each["scores"]["score"] for each in by_sex} == pytest.approx(right)
    assert metric(server, "outcome_score", by="group:sex", part="male") == pytest.approx(right["male"])
    assert metric(server, "outcome_cost", by="all") == overall["cost"]
    assert metric(server, "score_fallen") == 0

    pd.DataFrame(
        {"decision": answers.decision, "label": table.bought.map({"yes": "no", "no": "yes"})}
    ).to_csv(file)
    assert json.loads(run("outcomes", root, file, "--json").stdout)["corrected"] == 300
    assert "clearly worse" in run("monitor", root).stdout
    wait_until(lambda: metric(server, "score_fallen") == 1)


def test_regression_is_scored_by_its_error_and_its_intervals(serve, tmp_path):
    root, file, table = tmp_path / "model", tmp_path / "outcomes.csv", people(120, 2)
    likewise.train(people(200, 0), "age", id="customer_id", drop="sex", out=root, **PINNED)
    server = start(serve, root)
    answers = decide(server, table)
    renamed = table.rename(columns={"customer_id": "applicant", "age": "true age"})
    renamed[["applicant", "true age"]].assign(decision="approved").to_csv(file)
    assert "see --target" in run("outcomes", root, file, ok=False).stderr
    run("outcomes", root, file, "--id=applicant", "--target=true age", "--learn")
    overall = server.http.get("/monitor").json()["overall"]
    assert server.http.get("/model").json()["rows"] == 320
    covered = table.age.between(answers.interval.str[0], answers.interval.str[1]).mean()
    assert overall["score"] == pytest.approx(root_mean_squared_error(table.age, answers.prediction))
    assert (overall["calibration"], overall["cost"]) == (pytest.approx(abs(covered - 0.9)), None)
    assert set(holding(root, "female")) <= {"manifest.json"}  # a dropped column is not kept case by case


def test_learning_that_is_cut_short_adds_no_second_row_when_retried(customers_model, serve, tmp_path):
    server = start(serve, root := shutil.copytree(customers_model, tmp_path / "model"))
    model, name = likewise.load(root), ask(server).json()["decision"]

    def write_and_die(change):
        change(model.row_log, model.snapshot)
        raise SystemExit

    with closing(DecisionLog.beside(model.row_log)) as log, pytest.raises(SystemExit):
        record_outcome(log, name, "no", write_and_die, learn=True)
    assert server.http.get("/model").json()["rows"] == 241
    retried = server.http.post(f"/decisions/{name}/outcome", json={"label": "no", "learn": True}).json()
    assert (retried["row"]["row"], server.http.get("/model").json()["rows"]) == (241, 241)
    server.http.delete("/rows/241").raise_for_status()
    assert (
        server.http.post(f"/decisions/{name}/outcome", json={"label": "no", "learn": True}).json()["row"]
        is None
    )


def test_whole_ids_match_as_a_data_frame_writes_them_beside_a_blank(customers_model, serve, tmp_path):
    server = start(serve, root := shutil.copytree(customers_model, tmp_path / "model"))
    for id in (17, "18", "19.5"):
        server.http.post("/predict", json={"features": CASE, "id": id}).raise_for_status()
    pd.DataFrame({"id": [17, 18, 19, None], "label": "no"}).to_csv(file := tmp_path / "outcomes.csv")
    joined = json.loads(run("outcomes", root, file, "--json").stdout)
    assert (joined["recorded"], joined["unmatched"]) == (2, ["19.0"])
