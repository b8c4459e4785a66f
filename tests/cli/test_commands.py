import csv
import json
import re
import shlex
import shutil

import httpx
import polars as pl
import pytest
from sklearn import metrics

import likewise
from conftest import CASE, COMMAND, PINNED, PINNED_FLAGS, make_customers, run, start_server


@pytest.fixture
def new_file(tmp_path):
    make_customers(50, seed=9).to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


def test_train_says_what_it_made_of_the_table(tmp_path, customers_file):
    printed = run("train", customers_file, "--target", "Bought", *PINNED_FLAGS, cwd=tmp_path).stdout
    for expected in (
        r"bought \(classification",
        r"income +number .* 7 missing",
        r"joined +date +2018-",
        r"customer_id +left out +an identifier",
        r"baseline, always the majority class: 0\.",
        r"Recall by class: no: 0\.\d+, yes: 0\.",
    ):
        assert re.search(expected, printed)
    assert likewise.load(tmp_path / "models" / "customers").version in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metric", "cosine"], "--metric cannot be 'cosine'"),
        (["--k", "0"], "--k"),
        (["--drop", "ages"], "'age'"),
    ],
)
def test_a_mistake_is_one_message(tmp_path, customers_file, arguments, message):
    result = run("train", customers_file, "--target", "bought", "--out", tmp_path / "m", *arguments, ok=False)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout
    assert not (tmp_path / "m").exists()


def test_sweep_prints_the_python_apis_rows(customers_file):
    printed = run(
        "sweep", customers_file, "--target", "bought", "--k", "1,5", "--scaler", "none,standard", "--json"
    )
    assert json.loads(printed.stdout) == likewise.sweep(
        customers_file, "bought", k=[1, 5], scaler=["none", "standard"]
    )


def test_predict_writes_each_format(tmp_path, customers_model, new_file):
    answers = likewise.load(customers_model).predict(new_file)
    for suffix in ("jsonl", "csv", "parquet"):
        run("predict", customers_model, new_file, "--out", tmp_path / f"out.{suffix}")
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == answers
    for given, written in zip(
        *(path.read_text().splitlines() for path in (new_file, tmp_path / "out.csv")), strict=True
    ):
        assert written.startswith(given + ",")
    rows = [[neighbor["row"] for neighbor in answer["neighbors"]] for answer in answers]
    as_csv, as_parquet = pl.read_csv(tmp_path / "out.csv"), pl.read_parquet(tmp_path / "out.parquet")
    for table in (as_csv, as_parquet):
        assert table["prediction"].to_list() == [answer["prediction"] for answer in answers]
        assert table["share_yes"].to_list() == [answer["votes"]["yes"] for answer in answers]
    assert as_parquet["neighbor_rows"].to_list() == rows
    assert as_csv["neighbor_rows"].to_list() == [" ".join(map(str, each)) for each in rows]


def test_csv_output_keeps_formulas_as_text_and_input_columns_as_they_are(tmp_path, customers_model):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "-1.5e-3", "-", "plain"]
    make_customers(7).assign(**{"=note": cells, "prediction": "mine"}).to_csv(
        tmp_path / "in.csv", index=False
    )
    run("predict", customers_model, tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["'=note"] for row in rows] == ["'" + cell for cell in cells[:4]] + cells[4:]
    assert rows[0]["prediction"] == "mine" and rows[0]["likewise_prediction"] in ("yes", "no")


def test_a_number_column_can_hold_a_formula_too(tmp_path):
    table = make_customers(40).astype({"age": str})
    table.loc[2, "age"] = "=NA()"
    table.to_csv(tmp_path / "in.csv", index=False)
    run("train", tmp_path / "in.csv", "--target=bought", "--na=age==NA()", *PINNED_FLAGS, cwd=tmp_path)
    run("predict", tmp_path / "models" / "in", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    ages = [row["age"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())]
    assert ages[:4] == [*table.age[:2], "'=NA()", table.age[3]]


def test_predict_loses_nothing_when_it_fails(tmp_path, customers_model, new_file):
    before = new_file.read_text()
    assert "input file" in run("predict", customers_model, new_file, "--out", new_file, ok=False).stderr
    assert new_file.read_text() == before
    (tmp_path / "out.csv").write_text("earlier")
    new_file.write_text(before + before.split("\n", 1)[1] * 2000 + "1,old,2,north,True,2020-01-01,no\n")
    result = run("predict", customers_model, new_file, "--out", tmp_path / "out.csv", ok=False)
    assert "Row 100051: 'age'" in result.stderr
    assert (tmp_path / "out.csv").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_a_file_is_read_with_the_models_types(tmp_path):
    (tmp_path / "train.csv").write_text("zip,y\n00501,a\n501,b\n00501,a\n501,b\n")
    (tmp_path / "new.csv").write_text("ZIP\n501\n")
    model = likewise.train(tmp_path / "train.csv", "y", **PINNED | {"k": 1})
    assert [(a["prediction"], a["warnings"]) for a in model.predict(tmp_path / "new.csv")] == [("b", [])]


def test_training_rows_are_counted_and_can_be_left_out(tmp_path):
    table = make_customers(80)
    table.loc[79] = table.loc[10]
    table.to_csv(tmp_path / "own.csv", index=False)
    likewise.train(table, "bought", out=tmp_path / "m", **PINNED | {"weights": "distance"})
    flattered = run("evaluate", tmp_path / "m", tmp_path / "own.csv", "--json")
    assert (
        "80 of 80 rows are also training rows" in flattered.stderr
        and json.loads(flattered.stdout)["value"] == 1
    )
    run(
        "predict", tmp_path / "m", tmp_path / "own.csv", "--leave-self-out", "--out", tmp_path / "out.parquet"
    )
    found = pl.read_parquet(tmp_path / "out.parquet")["neighbor_rows"].to_list()
    assert all(len(rows) == 5 and number not in rows for number, rows in enumerate(found, 1))
    assert (found[10][0], found[79][0]) == (80, 11)


def test_evaluate_agrees_with_scikit_learn(customers_model, new_file):
    scores = json.loads(run("evaluate", customers_model, new_file, "--json").stdout)
    truth, answers = (
        pl.read_csv(new_file)["bought"].to_list(),
        likewise.load(customers_model).predict(new_file),
    )
    predicted = [answer["prediction"] for answer in answers]
    assert scores["confusion"] == metrics.confusion_matrix(truth, predicted).tolist()
    assert scores["measures"] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "f1_macro": metrics.f1_score(truth, predicted, average="macro"),
            "roc_auc": metrics.roc_auc_score(truth, [answer["votes"]["yes"] for answer in answers]),
        }
    )
    assert "Confusion matrix" in run("evaluate", customers_model, new_file).stdout


def test_evaluate_skips_marked_labels_and_counts_unknown_ones_as_wrong(tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n1,a\n2,b\n3,?\n")
    likewise.train(tmp_path / "rows.csv", "y", na="y=?", out=tmp_path / "m", **PINNED | {"k": 1})
    (tmp_path / "rows.csv").write_text("x,y\n1,new\n2,b\n3,?\n")
    scores = json.loads(run("evaluate", tmp_path / "m", tmp_path / "rows.csv", "--json").stdout)
    assert (scores["rows"], scores["value"]) == (2, 0.5)


def test_a_saved_answer_is_replayed_against_its_own_version(tmp_path, customers_model):
    root = shutil.copytree(customers_model, tmp_path / "customers")
    saved = likewise.load(root).explain(
        CASE | {"region": "moon", "age": None}, audience="analyst", fixed=["age"]
    )
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    likewise.train(make_customers(seed=1), "bought", out=root, promote=True, **PINNED)
    replay = run("explain", root, tmp_path / "saved.json", "--json")
    assert json.loads(replay.stdout) == saved and "the same outcome" in replay.stderr
    assert saved["summary"][:30] in run("explain", root, tmp_path / "saved.json").stdout
    shutil.rmtree(root / saved["model"]["version"])
    assert "gone" in run("explain", root, tmp_path / "saved.json", ok=False).stderr


def test_the_demos_curl_line_works(tmp_path):
    server = start_server([*COMMAND, "demo"], tmp_path / "log")
    try:
        _, url, _, body = shlex.split(next(line for line in server.process.stdout if line.startswith("curl")))
        assert httpx.post(url, content=body, trust_env=False).json()["neighbors"]
        assert "<html" in server.http.get("/report").text
    finally:
        server.stop()


def test_version():
    assert re.fullmatch(r"likewise \d+\.\d+\S*\n", run("--version").stdout)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_output_that_cannot_be_encoded_is_escaped(tmp_path, encoding):
    name = "płeć é 🙂"
    make_customers().rename(columns={"region": name}).to_csv(tmp_path / "table.csv", index=False)
    train = ["train", tmp_path / "table.csv", "--target", "bought", *PINNED_FLAGS, "--out"]
    options = {"env": {"PYTHONIOENCODING": encoding}, "encoding": encoding}
    assert r"p\u0142e\u0107" in run(*train, tmp_path / "plain", **options).stdout
    printed = run(*train, tmp_path / "json", "--json", **options).stdout.encode(encoding)
    assert name in [column["name"] for column in json.loads(printed)["columns"]]
