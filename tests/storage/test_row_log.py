"""Row changes: what is kept, what is refused, and what other versions and trainings make of them."""

import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import psycopg
import pytest

import likewise
from conftest import CASE, PINNED, PINNED_FLAGS, clean_environment, make_customers, run
from likewise.storage.publish import use_version
from likewise.storage.row_digests import all_rows
from likewise.storage.row_log import DATABASE, RowLog

FORMATS = Path(__file__).parents[1] / "formats"
TABLE = make_customers(60)


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("LIKEWISE_DATABASE_URL", request.getfixturevalue("postgres_url"))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "model"


@pytest.fixture(params=[True, False], ids=["with ids", "without ids"])
def ids(request):
    return request.param


def train(root, table=TABLE, ids=True, **options):
    if ids:
        return likewise.train(table, "bought", out=root, id="customer_id", **PINNED, **options)
    return likewise.train(table.drop(columns="customer_id"), "bought", out=root, **PINNED, **options)


def record(id=None, label="yes", **features):
    return {"features": CASE | features, "label": label} | ({"id": id} if id else {})


def rows_of(model):
    model = likewise.load(model) if isinstance(model, Path) else model
    return list(all_rows(model.snapshot))


def incomes(model):
    return sorted(row.features["income"] or 0 for row in rows_of(model))


def incomes_of(table):
    return sorted(table.income.fillna(0))


def id_of(position, ids):
    return int(TABLE.customer_id[position]) if ids else position + 1


def test_changes_outlive_the_process(either_database, root):
    model = train(root)
    assert model.add([record("new", region="overseas"), record(50_002, income=1.5)]) == [
        {"id": "new", "row": 61, "revision": 1},
        {"id": 50_002, "row": 2, "revision": 1},
    ]
    assert model.erase("50003") == [{"id": 50_003, "row": 3, "revision": 2}]
    again = likewise.load(root)
    assert rows_of(again) == rows_of(model)
    assert incomes(again) == sorted([*incomes_of(TABLE.drop([1, 2])), 1.5, CASE["income"]])
    assert again.predict(CASE | {"region": "overseas"})[0]["neighbors"][0]["features"]["region"] == "overseas"
    assert again.add(record(50_003))[0]["row"] == 62


@pytest.mark.parametrize("bad", [record("b", label="maybe"), record("b", age="old"), record("a"), record()])
def test_a_bad_row_keeps_its_whole_batch_out(root, bad):
    model = train(root)
    with pytest.raises(likewise.InputError, match="Row 2"):
        model.add([record("a"), bad])
    assert (len(rows_of(root)), RowLog(root).revision()) == (60, 0)


def test_a_refused_write_leaves_no_gap_in_the_revisions(either_database, root):
    model = train(root, ids=False)
    with pytest.raises(likewise.RowNotFound, match="61"):
        model.erase([1, 61])
    with pytest.raises(likewise.RowNotFound, match="no id"):
        model.add([record(), record(99)])
    with pytest.raises(likewise.InputError, match="No row would be left"):
        model.erase(range(1, 61))
    assert model.add(record()) == [{"id": 61, "row": 61, "revision": 1}]
    assert len(rows_of(root)) == 61


def test_a_model_without_changes_needs_no_database(customers_model):
    before = sorted(customers_model.iterdir())
    script = "import likewise, sys; likewise.load(sys.argv[1]); assert 'sqlalchemy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, customers_model], check=True, env=clean_environment())
    assert sorted(customers_model.iterdir()) == before


def test_only_owner_and_group_can_read_the_database(root):
    train(root).add(record("a"))
    assert {path.stat().st_mode & 0o007 for path in root.glob(DATABASE + "*")} == {0}


def test_writers_at_once_lose_nothing(either_database, root):
    train(root)

    def write(name):
        model = likewise.load(root)
        return [model.add(record(f"{name}{at}"))[0] for at in range(10)]

    with ThreadPoolExecutor(4) as pool:
        receipts = [each for own in pool.map(write, "abcd") for each in own]
    assert sorted(each["revision"] for each in receipts) == list(range(1, 41))
    assert {row.row: row.id for row in rows_of(root)[60:]} == {each["row"]: each["id"] for each in receipts}


WRITER = """
import itertools, json, resource, signal, sys
import likewise
model, case = likewise.load(sys.argv[1]), json.loads(sys.argv[2])
if sys.argv[3:]:  # no file may grow any further
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
try:
    for batch in itertools.count(model.snapshot.revision + 1):
        model.add([{"id": f"{batch}-{at}", "features": case, "label": "yes"} for at in range(50)])
        print(batch, flush=True)
except likewise.DatabaseUnavailable as error:
    print(model.snapshot.rows.count, error, file=sys.stderr)
"""


def batches_in(root):
    added = [row.id.split("-") for row in rows_of(root)[60:]]
    count = len(added) // 50
    assert added == [[str(batch + 1), str(at)] for batch in range(count) for at in range(50)]
    return count


def test_a_killed_writer_loses_nothing_and_halves_nothing(either_database, root):
    train(root)
    for batches in (2, 7):
        command = [sys.executable, "-c", WRITER, root, json.dumps(CASE)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            acknowledged = [writer.stdout.readline() for _ in range(batches)]
            journal = root / f"{DATABASE}-journal"
            while journal.exists() and not journal.stat().st_size and writer.poll() is None:
                pass  # until a transaction is under way
            writer.kill()
            last = int([*acknowledged, *writer.stdout][-1])
        assert batches_in(root) in (last, last + 1)


def test_a_full_disk_refuses_a_whole_batch(root):
    train(root)
    command = [sys.executable, "-c", WRITER, root, json.dumps(CASE), "150000"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    acknowledged = len(result.stdout.split())
    assert result.stderr.startswith(f"{60 + 50 * acknowledged} Cannot write to the database")
    assert batches_in(root) == acknowledged > 0
    assert likewise.load(root).add(record("later"))[0]["revision"] == acknowledged + 1


def test_a_database_that_cannot_be_read_stops_a_start(root):
    train(root).erase(50_001)
    (root / DATABASE).write_bytes(b"not a database" * 100)
    with pytest.raises(likewise.DatabaseUnavailable, match="Cannot read"):
        likewise.load(root)


def test_a_refusal_of_postgresql_holds_no_password(root, postgres_url, monkeypatch):
    train(root)
    monkeypatch.setenv("LIKEWISE_DATABASE_URL", f"{postgres_url}_hunter2?password=hunter2")
    with pytest.raises(likewise.DatabaseUnavailable) as refusal:
        likewise.load(root)
    assert "hunter2" not in str(refusal.value)


def test_a_newer_format_is_refused(root):
    train(root).add(record("a"))
    with closing(sqlite3.connect(root / DATABASE)) as connection, connection:
        connection.execute("UPDATE likewise_format SET format = 2")
    with pytest.raises(likewise.ModelError, match="format 2, from a newer Likewise"):
        likewise.load(root)


def test_models_share_postgresql_without_mixing(tmp_path, postgres_url, monkeypatch):
    monkeypatch.setenv("LIKEWISE_DATABASE_URL", postgres_url)
    one, other = train(tmp_path / "one"), train(tmp_path / "other")
    mounted = shutil.copytree(tmp_path / "one", tmp_path / "mounted")
    one.erase(50_001)
    other.add(record("a"))
    assert [len(rows_of(tmp_path / name)) for name in ("one", "other", mounted)] == [59, 61, 59]
    monkeypatch.delenv("LIKEWISE_DATABASE_URL")
    with pytest.raises(likewise.ModelError, match="Set LIKEWISE_DATABASE_URL"):
        likewise.load(tmp_path / "one")


def test_two_models_of_one_name_are_told_apart(tmp_path, postgres_url, monkeypatch):
    monkeypatch.setenv("LIKEWISE_DATABASE_URL", postgres_url)
    east, west, fresh = (tmp_path / name / "sales" for name in ("east", "west", "fresh"))
    ours, theirs = train(east), train(west, make_customers(60, seed=1))
    ours.erase(50_001)
    for use in (theirs.refresh, lambda: theirs.erase(50_002), lambda: train(fresh, TABLE.head(50))):
        with pytest.raises(likewise.ModelError, match="none of its versions"):
            use()
    (west / "database-key").write_text("west-sales")
    likewise.load(west).add(record("a"))
    fresh.mkdir(parents=True)
    (fresh / "database-key").write_text("sales")
    alone = shutil.copytree(east / likewise.retrain(east).version, tmp_path / "alone")
    assert [len(rows_of(each)) for each in (east, west, alone, train(fresh, TABLE.head(50)))] == [
        59,
        61,
        59,
        49,
    ]


def test_a_rollback_says_which_rows_it_passes_over(root):
    old = train(root)
    new = train(root, TABLE.assign(bought=TABLE.bought.mask(TABLE.age > 70, "maybe")), promote=True)
    new.add([record("a", "maybe"), record("b"), record(50_001, "maybe")])
    assert "2 added or corrected rows" in run("use", root, old.version).stderr
    listed = json.loads(run("versions", root, "--json").stdout)
    assert [entry["passed_over"] for entry in listed] == [2, 0]


def test_changes_move_from_sqlite_to_postgresql(root, postgres_url, monkeypatch):
    model = train(root)
    model.add(record("a"))
    model.erase(50_001)
    monkeypatch.setenv("LIKEWISE_DATABASE_URL", postgres_url)
    with pytest.raises(likewise.ModelError, match="likewise rows move"):
        likewise.load(root)
    run("rows", "move", root, env={"LIKEWISE_DATABASE_URL": postgres_url})
    assert rows_of(root) == rows_of(model)
    assert not list(root.glob(DATABASE + "*"))
    assert len(rows_of(train(root, promote=True))) == 59


def test_nothing_of_an_erased_row_stays_in_the_database(either_database, root):
    model = train(root)
    model.add([record(f"other{at}") for at in range(200)] + [record("secret-id", region="first-secret")])
    model.add(record("secret-id", region="second-secret"))
    model.erase("secret-id")
    model.row_log.scrub()
    if model.row_log.url:
        with psycopg.connect(model.row_log.url) as connection:
            connection.execute("CHECKPOINT")
            query = "SELECT pg_read_binary_file(pg_relation_filepath('likewise_changes'))"
            held = connection.execute(query).fetchone()[0]
    else:
        held = subprocess.check_output(["cat", *root.glob(DATABASE + "*")])
    assert b"other199" in held and b"secret" not in held


def test_an_older_version_follows_changes_whatever_its_row_numbers(either_database, root, ids):
    old = train(root, ids=ids).version
    model = train(root, TABLE[::-1], ids)
    backwards = {row.features["income"]: row.id for row in rows_of(model)}
    model.add([record(backwards[TABLE.income[0]], income=1.5), record(ids and "new", income=2.5)])
    model.add(record(backwards[TABLE.income[1]], income=3.5))
    model.erase([backwards[TABLE.income[1]], backwards[TABLE.income[2]]])
    use_version(root, old)
    assert incomes(root) == incomes(model) == sorted([*incomes_of(TABLE[3:]), 1.5, 2.5])
    assert rows_of(root)[0][::3] == (1, "yes") and rows_of(root)[0].features["income"] == 1.5


def test_a_correction_never_replaces_a_stranger_of_the_same_number(root, ids):
    old = train(root, TABLE[5:], ids).version
    train(root, ids=ids).add(record(id_of(0, ids), income=1.5))
    assert incomes(root / old) == sorted([*incomes_of(TABLE[5:]), 1.5])


def test_an_id_that_only_an_older_version_holds_can_be_erased(root):
    old = train(root).version
    model = train(root, TABLE[1:])
    assert model.erase(50_001)[0]["id"] == 50_001
    assert incomes(root) == incomes(root / old) == incomes_of(TABLE[1:])


def test_a_version_passes_over_a_class_that_it_lacks(root):
    old = train(root).version
    wider = TABLE.assign(bought=["maybe"] * 10 + list(TABLE.bought[10:]))
    train(root, wider, promote=True).add([record("a", label="maybe"), record("b")])
    assert [row.id for row in rows_of(root / old)[60:]] == ["b"]


def test_a_stale_table_does_not_bring_an_erased_row_back(either_database, root, ids):
    table = TABLE.assign(region=["rare", *TABLE.region[1:]])
    model = train(root, table, ids)
    model.add(record(id_of(0, ids)))
    model.erase(id_of(0, ids))
    again = train(root, table.sample(frac=1, random_state=0), ids)
    assert incomes(root) == incomes_of(TABLE[1:]) and again.manifest.rows == 59
    assert "rare" not in again.manifest.model_dump_json()
    assert any("1 row was erased" in notice for notice in again.manifest.notices)


@pytest.mark.parametrize(
    "table, options",
    [
        (TABLE.assign(extra=TABLE.age % 7), {}),
        (TABLE.drop(columns="joined"), {}),
        (TABLE, {"drop": ["joined", "age", "region"]}),
        (TABLE, {"categorical": "age"}),
        (TABLE, {"ids": True}),
    ],
)
def test_an_erased_row_is_known_among_other_columns(root, table, options):
    train(root, ids=False).erase(1)
    assert incomes(train(root, table, **{"ids": False} | options, promote=True)) == incomes_of(TABLE[1:])


def test_an_erasure_takes_one_of_several_copies(root):
    copies = pd.concat([TABLE, TABLE[:1], TABLE[:1]])
    old = train(root, copies[::-1], ids=False).version
    train(root, copies, ids=False).erase(61)
    expected = incomes_of(copies[:-1])
    assert incomes(root) == incomes(root / old) == expected
    likewise.purge(root)
    assert incomes(root) == incomes(root / old) == expected
    for table in (copies, copies[:-1]):  # stale, and up to date
        assert incomes(train(root, table, ids=False)) == expected


def test_an_id_that_is_added_again_may_be_trained_on(root):
    model = train(root)
    model.erase(50_001)
    model.add(TABLE[:1])
    assert train(root).manifest.rows == 60


def test_a_model_trained_elsewhere_loses_the_erased_rows_when_saved(root, ids):
    train(root, ids=ids).erase(id_of(0, ids))
    model = train(None, TABLE[::-1], ids)
    model.save(root)
    assert incomes(model) == incomes(root) == incomes_of(TABLE[1:])
    assert model.version in likewise.purge(root)


def test_the_guard_holds_back_a_table_that_lacks_the_changes(either_database, root, ids):
    model = train(root, ids=ids)
    grown = make_customers(62).tail(2).assign(income=[1.5, 2.5])
    model.add(grown if ids else grown.drop(columns="customer_id"))
    with pytest.raises(likewise.NotPromoted, match=r"lacks 2 rows .* `likewise retrain"):
        train(root, ids=ids)
    assert likewise.load(root).version == model.version
    assert incomes(train(root, pd.concat([grown, TABLE]), ids)) == incomes(root) == incomes(model)
    # Once they are given up on purpose, they hold nothing back.
    assert incomes(train(root, ids=ids, promote=True)) == incomes(train(root, ids=ids, seed=1))


def test_the_guard_notices_a_lost_correction_and_a_lost_copy(root, ids):
    model = train(root, ids=ids)
    model.add(record(id_of(4, ids)))
    model.add(TABLE[:1].assign(customer_id=7) if ids else TABLE[:1].drop(columns="customer_id"))
    with pytest.raises(likewise.NotPromoted, match="lacks 2 rows"):
        train(root, ids=ids)


def test_changes_made_during_a_training_are_kept(root, ids):
    model = train(root, TABLE[:55], ids)

    def write(stage, done):
        if stage == "Building the index":
            model.add(record(ids and "new", income=1.5))
            model.erase(id_of(0, ids))

    assert incomes(train(root, TABLE, ids, progress=write)) == sorted([*incomes_of(TABLE[1:]), 1.5])


@pytest.mark.parametrize("saved", [False, True])
def test_saving_elsewhere_keeps_the_changes_and_no_erased_row(tmp_path, saved):
    model = train(tmp_path / "first" if saved else None)
    assert model.add(record("a"))[0]["row"] == 61
    model.erase(50_001)
    expected, answers = rows_of(model), model.predict(TABLE)
    version = model.save(tmp_path / "second")
    assert rows_of(tmp_path / "second") == expected
    assert b"50001" not in (version / "records.npy").read_bytes()
    assert [each["neighbors"] for each in model.predict(TABLE)] == [each["neighbors"] for each in answers]
    assert model.add(record("b")) == [{"id": "b", "row": 62, "revision": 3}]
    assert len(rows_of(tmp_path / "second")) == 61


def test_a_file_is_read_as_the_training_file_was(root, tmp_path):
    train(root, TABLE[:40], show="joined", keep="joined").add(TABLE[40:50])
    TABLE[50:].to_csv(tmp_path / "more.csv", index=False, sep=";", decimal=",")
    likewise.load(root).add(tmp_path / "more.csv")
    assert rows_of(root) == rows_of(train(None, show="joined", keep="joined"))


def test_the_commands(root, tmp_path):
    TABLE[:50].to_csv(first := tmp_path / "first.csv", index=False)
    TABLE[48:].to_csv(more := tmp_path / "more.csv", index=False)
    version = train(root, first).version
    assert "Added 10 rows and corrected 2" in run("rows", "add", root, more).stdout
    assert "No row has the id 'x'" in run("rows", "erase", root, 50_001, "x", ok=False).stderr
    run("rows", "erase", root, 50_001)
    assert b"50001" not in (root / version / "records.npy").read_bytes()
    (entry,) = json.loads(run("versions", root, "--json").stdout)
    assert (entry["rows"], entry["changed"], entry["revision"], entry["retrain"]) == (59, 12, 2, True)
    training = ["train", first, "--target=bought", "--id=customer_id", "--out", root, *PINNED_FLAGS]
    assert "lacks 10 rows" in run(*training, ok=False).stderr
    assert not any(b"50001" in path.read_bytes() for path in root.glob("*/records.npy"))


def test_a_database_of_format_1_opens_whole(root):
    shutil.copytree(FORMATS / "1", root)
    shutil.copy(FORMATS / "database-1" / DATABASE, root)
    before, after = rows_of(likewise.load(root, changes=False)), rows_of(root)
    assert [row.row for row in after] == [1, 2, *range(4, 82)]
    assert after[1].features == before[4].features and after[2:-1] == before[3:]
    assert after[-1].features == json.loads((FORMATS / "1.json").read_text())["features"]
    stale = pd.DataFrame([row.features | row.info | {"bought": row.label} for row in before])
    trained = likewise.train(stale, "bought", out=root, show="customer_id", promote=True, **PINNED)
    assert [row.row for row in rows_of(trained)] == [1, 2, *range(4, 81)]


def test_erasing_an_added_copy_spares_the_original_in_a_purged_version(root):
    model = train(root, ids=False)
    copy = model.add(TABLE[:1].drop(columns="customer_id"))[0]["id"]
    model.erase(2)
    likewise.purge(root)
    likewise.retrain(root, keep_distance=True).erase(copy)
    assert incomes(root / model.version) == incomes(root) == incomes_of(TABLE.drop(1))
