"""The model folder: versions, promotion and faults."""

import json
import resource
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import likewise
from conftest import CASE, COMMAND, PINNED, PINNED_FLAGS, make_customers, run

KEPT = Path(__file__).parents[1] / "formats"


@pytest.fixture
def root(tmp_path, customers_model):
    return Path(shutil.copytree(customers_model, tmp_path / "customers"))


def current(root):
    return (root / "current").read_text().strip()


def retrain(root, table=None, **options):
    return likewise.train(
        make_customers() if table is None else table, "bought", out=root, **PINNED | options
    )


def test_a_folder_of_format_1_opens_whole():
    model = likewise.load(KEPT / "1")
    expected = json.loads((KEPT / "1.json").read_text())
    (answer,) = model.predict(expected["features"])
    assert model.manifest.format == 1
    assert (answer["prediction"], answer["votes"]) == (
        expected["prediction"],
        pytest.approx(expected["votes"]),
    )
    assert answer["neighbors"] == [
        neighbor | {name: pytest.approx(neighbor[name]) for name in ("distance", "weight")}
        for neighbor in expected["neighbors"]
    ]
    assert model.explain(expected["features"])["plausible"] == expected["plausible"]


def test_a_folder_of_format_2_opens_whole():
    """Between them its versions have every column type, ids, a score, adjustments and calibration."""
    expected = json.loads((KEPT / "2.json").read_text(), parse_float=lambda text: pytest.approx(float(text)))
    case = json.loads((KEPT / "2.json").read_text())["features"]
    for version, answer in expected["answers"].items():
        model = likewise.load(KEPT / "2" / version)
        assert model.predict(case, neighbors=2) == [answer]
        assert model.explain(case, audience="analyst")["prediction"] == answer["prediction"]
    assert likewise.load(KEPT / "2").version == version


def test_a_folder_of_release_0_2_0_opens_with_its_policy_changes_and_decisions(tmp_path, serve):
    text = (KEPT / "0.2.0.json").read_text("utf-8")
    expected = json.loads(text, parse_float=lambda text: pytest.approx(float(text)))
    root = shutil.copytree(KEPT / "0.2.0", tmp_path / "customers")
    model = likewise.load(root)
    assert model.predict(json.loads(text)["features"], neighbors=2) == [expected["answer"]]
    assert (model.snapshot.rows.find("A-2") is not None, model.snapshot.rows.find(50_003)) == (True, None)
    with likewise.Client(serve(root, "--log-decisions").url) as client:
        assert [client.decision(each["decision"]) for each in expected["records"]] == expected["records"]
        assert client.notice(expected["records"][0]["decision"]) == expected["notice"]
    assert likewise.retrain(root, keep_distance=True, cost="no=3").manifest.scores.cost


def test_the_same_file_options_and_seed_give_the_same_version(tmp_path, customers_file):
    def version(name, *options, env=None):
        run(
            "train",
            customers_file,
            "--target",
            "bought",
            "--out",
            tmp_path / name,
            "--no-report",
            *options,
            env=env,
        )
        return current(tmp_path / name)

    assert version("a") == version("b", env={"OMP_NUM_THREADS": "1"}) != version("c", "--seed=1")


def test_training_again_adds_a_version_and_use_rolls_back(root):
    first, second = current(root), retrain(root, k=7).version
    listed = json.loads(run("versions", root, "--json").stdout)
    assert [(entry["version"], entry["current"]) for entry in listed] == [(first, False), (second, True)]
    assert "accuracy 0." in run("versions", root).stdout
    run("use", root, first)
    assert likewise.load(root).version == first and likewise.load(root / second).version == second
    assert "not in" in run("use", root, "../customers", ok=False).stderr


def test_other_users_cannot_read_a_version(customers_model):
    version = customers_model / current(customers_model)
    assert {stat.S_IMODE(path.stat().st_mode) for path in version.iterdir()} == {0o640}
    assert stat.S_IMODE(version.stat().st_mode) == 0o750


def test_a_loaded_model_is_saved_whole(root, tmp_path):
    copy = likewise.load(root).save(tmp_path / "copy")
    assert {path.name for path in copy.iterdir()} == {path.name for path in (root / current(root)).iterdir()}
    assert likewise.load(tmp_path / "copy").predict(CASE)[0]["model"] == {
        "name": "copy",
        "version": current(root),
        "revision": 0,
    }


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda table: table.drop(columns="member"), "'member' .category to absent"),
        (
            lambda table: table.assign(age=table["age"].map(lambda age: f"{age // 10}0s")),
            "number to category",
        ),
        (lambda table: table.assign(bought=table["bought"].str[0]), "classes changed"),
        (lambda table: table.assign(bought=table["age"] * 1.5), "task changed"),
        (lambda table: table[:120], "row count fell from 240 to 120"),
        (
            lambda table: table.assign(bought=table["bought"].sample(frac=1, random_state=0).to_numpy()),
            "score",
        ),
    ],
)
def test_a_suspect_version_is_saved_but_not_promoted(root, change, reason):
    before = current(root)
    with pytest.raises(likewise.NotPromoted, match=reason):
        retrain(root, change(make_customers()))
    assert current(root) == before and len(list(root.glob("*/manifest.json"))) == 2
    assert retrain(root, change(make_customers()), promote=True).version == current(root) != before


def test_any_damaged_file_is_named(root):
    version = root / current(root)
    for path in sorted(version.iterdir()):
        whole = path.read_bytes()
        middle = whole.index(b"north") if path.suffix == ".json" else len(whole) // 2
        for damaged in (whole[:-1], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], None):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            with pytest.raises(likewise.ModelError, match=path.name):
                likewise.load(root)
        path.write_bytes(whole)
    assert likewise.load(root).predict(CASE)


def test_training_again_mends_a_damaged_copy_of_its_version(tmp_path):
    (tmp_path / retrain(tmp_path).version / "values.npy").write_bytes(b"")
    retrain(tmp_path)
    assert likewise.load(tmp_path).predict(CASE)


def test_a_newer_format_is_refused_with_the_reason(root):
    manifest = root / current(root) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(likewise.ModelError, match=r"format 99.*Upgrade"):
        likewise.load(root)


def test_an_unrelated_folder_comes_to_no_harm(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "current").write_text("also mine")
    with pytest.raises(likewise.ModelError, match="overwritten"):
        retrain(tmp_path, promote=True)
    assert {path.read_text() for path in tmp_path.iterdir()} == {"mine", "also mine"}
    (tmp_path / "current").unlink()
    retrain(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


KILLED_AT_EACH_SYNC = """
import itertools, os, sys, likewise
model = likewise.load(sys.argv[1])
sync = os.fsync
for last in itertools.count():
    if not (child := os.fork()):
        calls = itertools.count()
        os.fsync = lambda file: os._exit(9) if next(calls) == last else sync(file)
        model.save(sys.argv[2])
        os._exit(0)
    finished = os.waitpid(child, 0)[1] == 0
    print(likewise.load(sys.argv[2]).version)
    if finished:
        break
"""


def test_dying_at_any_step_of_saving_leaves_a_whole_version(root, tmp_path):
    old, new = current(root), retrain(tmp_path / "new", k=7).version
    seen = subprocess.check_output(
        [sys.executable, "-c", KILLED_AT_EACH_SYNC, tmp_path / "new", root], text=True
    ).split()
    assert len(seen) > 8 and seen[0] == old and seen[-1] == new and set(seen) == {old, new}
    assert not list(root.glob(".likewise-staging*"))


def test_a_full_disk_leaves_the_version_in_service(root, customers_file):
    before = sorted(root.iterdir()), current(root)
    result = run(
        *("train", customers_file, "--target", "bought", "--out", root, *PINNED_FLAGS),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000)),
        ok=False,
    )
    assert "Cannot write" in result.stderr
    assert (sorted(root.iterdir()), likewise.load(root).version) == before


def test_trainings_at_once_all_land(tmp_path, customers_file):
    command = [
        *COMMAND,
        "train",
        customers_file,
        "--target",
        "bought",
        "--out",
        tmp_path,
        "--promote",
        *PINNED_FLAGS,
    ]
    jobs = [subprocess.Popen([*command, f"--k={k}"], stdout=subprocess.DEVNULL) for k in (3, 7, 7)]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert sorted(likewise.load(path.parent).snapshot.k for path in tmp_path.glob("*/manifest.json")) == [
        3,
        7,
    ]
    assert likewise.load(tmp_path).predict(CASE)
