"""Tables in a real SQLite and a real PostgreSQL."""

import json
import subprocess
import sys
import tracemalloc

import joblib
import polars as pl
import pytest
import sqlalchemy as sa
from sklearn.neighbors import KNeighborsClassifier

import likewise
from conftest import PINNED, PINNED_FLAGS, make_customers, run
from likewise.tables.options import ReadOptions
from likewise.tables.sources import open_source

TABLE = make_customers(80)


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        return [connection.execute(sa.text(statement)) for statement in statements]


@pytest.fixture
def shop(database_url):
    TABLE.to_sql("customers", sa.create_engine(database_url, poolclass=sa.NullPool), index=False)
    return database_url


def test_every_command_takes_a_url_and_keeps_its_password(shop, tmp_path):
    TABLE.to_csv(file := tmp_path / "customers.csv", index=False)
    fitted = KNeighborsClassifier().fit(TABLE[["age", "customer_id"]], TABLE["bought"])
    joblib.dump(fitted, tmp_path / "knn.joblib")
    table, model = [shop, "--table", "Customers"], "models/Customers"
    query = [shop, "--query", "SELECT * FROM customers WHERE bought LIKE '%s' AND ':x' = ':x'"]
    results = [
        run(*command, cwd=tmp_path)
        for command in [
            ["train", *table, "--target=bought", *PINNED_FLAGS[:-1]],
            ["predict", model, *query, "--out=scored.csv"],
            ["evaluate", model, *table, "--json"],
            ["sweep", *table, "--target=bought", *PINNED_FLAGS[:-1]],
            ["import", "knn.joblib", "--data", *table],
        ]
    ]
    trained = likewise.load(tmp_path / model)
    assert trained.version == likewise.train(file, "bought", **PINNED | {"no_report": False}).version
    assert trained.predict(shop, table="customers") == trained.predict(file)
    assert pl.read_csv(tmp_path / "scored.csv").height == (TABLE["bought"] == "yes").sum()
    assert json.loads(results[2].stdout)["rows"] == likewise.load(tmp_path / "models/knn").manifest.rows == 80
    kept = [f"{path} {path.read_bytes()}" for path in (tmp_path / "models").rglob("*") if path.is_file()]
    secret = sa.make_url(shop).password or "shop.db"
    assert secret not in "".join([*kept, *(result.stdout + result.stderr for result in results)])
    assert likewise.train(shop, "bought", query="SELECT * FROM customers", **PINNED).name == "model"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give --table or --query. Its tables are: 'customers'"),
        ({"table": "custmers"}, "no table 'custmers'. Did you mean 'customers'"),
        ({"table": "customers", "query": "SELECT 1"}, "not both"),
        ({"query": "SELECT nothing_here FROM customers"}, "nothing_here"),
        ({"query": "SELECT age, age, bought FROM customers"}, "both named 'age'"),
        ({"query": "SELECT * FROM customers WHERE age < 0"}, "0 rows"),
        ({"query": "DELETE FROM customers RETURNING *"}, "Cannot read the database"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(shop, options, message):
    with pytest.raises(likewise.LikewiseError, match=message):
        likewise.train(shop, "bought", **options)
    assert likewise.train(shop, "bought", table="customers", **PINNED).manifest.rows == 80


def test_a_mistyped_path_makes_no_file(tmp_path):
    with pytest.raises(likewise.TableError, match=r"no SQLite file .*shpo\.db"):
        likewise.train(f"sqlite:///{tmp_path}/shpo.db", "y", table="t")
    assert not list(tmp_path.iterdir())
    with pytest.raises(likewise.OptionError, match="need a database URL"):
        likewise.train(TABLE, "bought", table="t")


def test_no_error_repeats_a_password(postgres_url, customers_model):
    place = postgres_url.rpartition("@")[2]
    for url in [
        f"postgres://tester:hunter2@{place}",
        f"postgresql://tester@{place}?password=hunter2",
        f"postgresql://hunter2:hunter2@{place}",
        f"postgresql://tester:a@hunter2@{place}",
        "postgresql://tester:hunter2",
        f"postgresql+pg8000://tester:hunter2@{place}",
        f"postgrez://tester:hunter2@{place}",
    ]:
        with pytest.raises(likewise.TableError) as refusal:
            likewise.train(url, "y", table="t")
        assert "hunter2" not in str(refusal.value) and refusal.value.__cause__ is None
    url = f"postgresql://tester:hunter2@{place}"
    for misplaced in (["versions", url], ["evaluate", customers_model, "new.csv", url]):
        told = run(*misplaced, ok=False).stderr
        assert "hunter2" not in told and "***" in told


def test_rows_come_in_the_order_of_their_key_and_with_their_types(postgres_url):
    execute(
        postgres_url,
        "CREATE SCHEMA sales",
        'CREATE TABLE sales."Big Orders" (n int PRIMARY KEY, x numeric(6, 2), at timestamptz, y text)',
        """INSERT INTO sales."Big Orders" VALUES (2, 7.25, '2024-03-01 12:00+02', 'b'), (1, 3, NULL, 'a')""",
    )
    model = likewise.train(
        postgres_url, "y", table="sales.Big Orders", keep="at", drop="n", **PINNED | {"k": 1}
    )
    (nearest,) = model.predict({"x": 7, "at": None})[0]["neighbors"]
    assert (nearest["row"], nearest["features"]) == (2, {"x": 7.25, "at": "2024-03-01T10:00:00"})


def test_a_long_result_is_streamed_though_its_batches_differ_in_type(database_url, tmp_path):
    filler = ", ".join(f"n AS c{at}" for at in range(60))
    query = (
        "WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 20000) "
        f"SELECT CASE WHEN n > 15000 THEN n % 7 + 0.5 WHEN n > 5000 THEN n % 7 END AS x, "
        f"n % 2 AS y, {filler} FROM counted"
    )
    execute(database_url, "CREATE TABLE unused (n int)")
    tracemalloc.start()
    heights = [frame.height for frame in open_source(database_url, ReadOptions(query=query)).frames()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(heights) == 20_000 and len(heights) > 3 and peak < 30e6  # the whole takes over 45 MB
    model = likewise.train(database_url, "y", query=query, out=tmp_path / "model", **PINNED)
    assert [(each.name, each.high, each.missing) for each in model.manifest.columns] == [("x", 6.5, 5000)]
    run("predict", tmp_path / "model", database_url, "--query", query, "--out", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["x"].gather([0, 6000, 19_999]).to_list() == [
        None,
        2,
        1.5,
    ]


def test_serving_does_not_import_sqlalchemy(customers_model, customers_file):
    program = (
        "import sys, likewise; likewise.create_app(sys.argv[1])\n"
        "likewise.load(sys.argv[1]).predict(sys.argv[2])\n"
        "sys.exit('sqlalchemy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, customers_model, customers_file]).returncode == 0
