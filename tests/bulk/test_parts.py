"""`likewise predict` on many parts: in this process, and on a real Dask cluster."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from filelock import FileLock
from typer.testing import CliRunner

import likewise
from conftest import CASE, COMMAND, PINNED, clean_environment, make_customers, run
from likewise.cli import app

PARTS = 4


@pytest.fixture
def here(tmp_path, customers_model, monkeypatch):
    """A working folder with a model of its own, and parts."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(customers_model, "model")
    write_parts(PARTS, 30)
    return tmp_path


def write_parts(count, rows):
    Path("parts").mkdir(exist_ok=True)
    for number in range(count):
        table = make_customers(rows, seed=number + 1)
        pl.read_csv(table.to_csv(index=False).encode()).write_parquet(f"parts/{number}.parquet")


def predict(*arguments, data="parts/*.parquet", out="out", model="model"):
    command = ["predict", model, data, "--out", out, "--json", *arguments]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) | {"said": result.stderr}


def answers(folder="out"):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".likewise" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def lines(folder="out"):
    return [json.loads(line) for text in answers(folder).values() for line in text.splitlines()]


def interrupted(*arguments):
    """A run that leaves part 2 unanswered."""
    path = Path("parts/2.parquet")
    whole = path.read_bytes()
    pl.read_parquet(path).with_columns(age=pl.lit("old")).write_parquet(path)
    with pytest.raises(likewise.TableError, match=r"(?s)1 of 4 parts.*parts/2.parquet: Row 1: .*'old'"):
        predict(*arguments)
    path.write_bytes(whole)


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl"])
def test_each_part_is_answered_as_that_file_alone_would_be(here, kind):
    options = ["--k=3", "--neighbors=2", '--where={"region": {"same": true}}']
    for number in range(PARTS):
        pl.read_parquet(path := f"parts/{number}.parquet").drop_nulls("region").write_parquet(path)
        predict(*options, data=path, out=f"alone/{number}.{kind}")
    summary = predict(*options, "--format", kind)
    assert answers() == answers("alone")
    assert (summary["rows"], summary["parts"], summary["resumed"]) == (29 * PARTS, PARTS, 0)
    assert "Scored 4 of 4 parts" in summary["said"]
    assert "Missing values were filled in: income (4)" in summary["said"]


def test_a_second_run_scores_only_parts_that_failed_changed_or_lost_their_answers(here):
    interrupted()
    assert sorted(answers()) == ["0.parquet", "1.parquet", "3.parquet"]
    assert predict()["resumed"] == 3
    before = Path("parts/0.parquet").stat()
    shutil.copy("parts/3.parquet", "parts/0.parquet")
    os.utime("parts/0.parquet", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("out/1.parquet").write_bytes(Path("out/1.parquet").read_bytes()[:100])
    with Path("out/.likewise/journal").open("ab") as journal:
        journal.write(b'{"type":"Done","na')
    summary = predict()
    assert (summary["resumed"], summary["rows"]) == (2, 30 * PARTS)
    predict(out="fresh")
    assert answers() == answers("fresh")


def test_a_resumed_run_keeps_its_version_and_revision_and_a_finished_one_moves_on(here, customers_file):
    model = likewise.load("model")
    model.add({"features": CASE, "label": "yes"})
    interrupted("--format=jsonl")
    model.add({"features": CASE, "label": "no"})
    newer = likewise.train(customers_file, "bought", out="model", promote=True, **PINNED | {"k": 7})
    summary = predict("--format=jsonl")
    assert summary["resumed"] == 3 and "--restart" in summary["said"]
    assert {(each["model"]["version"], each["model"]["revision"]) for each in lines()} == {(model.version, 1)}
    assert predict("--format=jsonl")["resumed"] == 0
    assert {(each["model"]["version"], each["model"]["revision"]) for each in lines()} == {(newer.version, 2)}


def test_a_resumed_run_holds_nothing_of_a_row_that_was_erased(here):
    interrupted("--format=jsonl")
    row = lines()[0]["neighbors"][0]["row"]
    likewise.load("model").erase(row)
    assert predict("--format=jsonl")["resumed"] == 0
    assert len(lines()) == 30 * PARTS
    assert row not in {neighbor["row"] for each in lines() for neighbor in each["neighbors"]}


def test_an_erasure_during_a_run_stops_it(here, monkeypatch):
    def erase_once(text):
        if text.startswith("Scored 1 "):
            likewise.load("model").erase(1)

    monkeypatch.setattr("likewise.cli.scoring.say", erase_once)
    with pytest.raises(likewise.ModelError, match="erased or purged during the run"):
        predict()
    assert list(answers()) == ["0.parquet"]


def test_answers_to_another_question_are_deleted_only_on_request(here):
    predict()
    before = answers()
    with pytest.raises(likewise.OptionError, match=r"another --k and --date-order\. Pass --restart"):
        predict("--k=2", "--date-order=dmy")
    with pytest.raises(likewise.OptionError, match=r"parts/2\.parquet, which is not among the parts"):
        predict(data="parts/[01].parquet")
    with FileLock("out/.likewise/lock"), pytest.raises(likewise.OptionError, match="Another run"):
        predict()
    assert answers() == before
    predict("--k=2", "--restart", "--format=csv", data="parts/[01].parquet")
    assert sorted(answers()) == ["0.csv", "1.csv"]


def test_parts_keep_their_folders_and_answers_are_never_taken_for_parts(here):
    for number, month in enumerate(["jan", "feb"]):
        Path("parts", month).mkdir()
        Path(f"parts/{number}.parquet").rename(f"parts/{month}/part.parquet")
    Path("parts/jan/_SUCCESS").touch()
    pl.read_parquet("parts/2.parquet").clear().write_parquet("parts/2.parquet")
    names = ["2.parquet", "3.parquet", "feb/part.parquet", "jan/part.parquet"]
    for data, resumed in [("parts/**/*.parquet", 0), ("parts/**/*.parquet", 4), ("parts", 4)]:
        assert predict(data=data, out="parts/scored")["resumed"] == resumed
        assert sorted(answers("parts/scored")) == names
    assert pl.read_parquet([f"parts/scored/{name}" for name in names]).height == 90
    predict("parts/feb/part.parquet", "parts/jan/*", data="parts/jan/part.parquet")
    assert sorted(answers()) == names[2:]


@pytest.mark.parametrize(
    ("arguments", "given", "message"),
    [
        ([], {"out": "parts"}, "holds the input"),
        ([], {"out": "model"}, "in use for something else"),
        ([], {"out": "all.csv"}, "--out all --format csv"),
        ([], {"data": "parts/*.csv"}, "No file matches"),
        (["missing.csv"], {}, "No file matches 'missing.csv'"),
        (["sqlite:///shop.db"], {}, "Parts must be files"),
        (["parts/*/../../*.csv"], {}, "cannot go up a folder"),
        (["--k=0"], {}, "k must be"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(here, arguments, given, message):
    before = sorted(here.rglob("*"))
    with pytest.raises(likewise.LikewiseError, match=message):
        predict(*arguments, **given)
    assert sorted(here.rglob("*")) == before


def test_two_parts_cannot_share_a_name(here):
    make_customers(5).to_csv("parts/0.csv", index=False)
    assert predict(data="parts")["parts"] == PARTS + 1
    with pytest.raises(likewise.OptionError, match=r"would both be answered in 0\.csv"):
        predict("--format=csv", data="parts")


def test_without_dask_the_scheduler_option_says_what_to_install(here, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(likewise.OptionError, match=r"pip install 'likewise\[dask\]'"):
        predict("--scheduler=tcp://127.0.0.1:8786")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from distributed import Client, LocalCluster

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "local_directory": tmp_path_factory.mktemp("dask"),
    }
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as client:
        yield client


def test_a_cluster_writes_what_one_process_does(here, cluster):
    likewise.load("model").add({"features": CASE, "label": "yes"})
    predict(out="alone")
    interrupted(address := f"--scheduler={cluster.scheduler.address}")
    said = run("predict", "model", "parts/*.parquet", "--out", "out", address).stdout
    assert "120 rows" in said and "3 from an earlier run" in said and "revision 1" in said
    assert answers() == answers("alone")


def test_a_cluster_maps_the_model_over_frames(here, cluster):
    model, table = likewise.load("model"), make_customers(50, seed=9)
    frames = cluster.gather(cluster.map(model.predict_frame, [table[:20], table[20:20], table[20:]]))
    whole = model.predict_frame(table)
    pd.testing.assert_frame_equal(
        pd.concat(frames).drop(columns="input_row"), whole.drop(columns="input_row")
    )
    assert len(pickle.dumps(model.predict_frame)) < 500


def staged_by(workers):
    """The worker that has a part's file open just now."""
    for process in workers:
        for link in Path(f"/proc/{process}/fd").iterdir():
            if "/staging-" in os.path.realpath(link):
                return process
    return None


@pytest.mark.parametrize("victim", ["command", "worker"])
def test_no_row_is_lost_when_a_process_is_killed(here, cluster, victim):
    write_parts(8, 20_000)
    predict(out="alone")
    address, workers = f"--scheduler={cluster.scheduler.address}", list(cluster.run(os.getpid).values())
    command = [*COMMAND, "predict", "model", "parts/*.parquet", "--out", "out", address]
    with subprocess.Popen(command, env=clean_environment(), stderr=subprocess.PIPE, text=True) as process:
        while not (
            Path("out").is_dir() and any(Path("out").glob("*.parquet")) and (busy := staged_by(workers))
        ):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        os.kill(busy if victim == "worker" else process.pid, signal.SIGKILL)
        said = process.communicate(timeout=300)[1]
    if victim == "command":
        assert answers().items() < answers("alone").items()
        assert predict(address)["resumed"] > 0
    else:
        assert process.returncode == 0, said
    assert answers() == answers("alone")
