import os
import pickle
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psycopg
import pytest
from hypothesis import HealthCheck, settings

import likewise

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

COMMAND = [sys.executable, "-m", "likewise"]
# With every setting pinned there is nothing to tune, so training is quick.
PINNED = {"k": 5, "metric": "euclidean", "weights": "uniform", "scaler": "standard", "no_report": True}
PINNED_FLAGS = ["--k=5", "--metric=euclidean", "--weights=uniform", "--scaler=standard", "--no-report"]
CASE = {"age": 41, "income": 52_000.5, "region": "north", "member": True, "joined": "2021-03-04"}


def make_customers(rows=240, seed=0):
    """A made-up table with every kind of column, and blanks."""
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, rows)
    income = random.lognormal(10.7, 0.5, rows).round(2)
    region = random.choice(["north", "south", "east", "west"], rows)
    pull = (age - 48) / 12 + np.log(income / 45_000) * 2 + (region == "north") + random.normal(0, 0.5, rows)
    table = pd.DataFrame(
        {
            "customer_id": np.arange(rows) + 50_001,
            "age": age,
            "income": income,
            "region": region,
            "member": random.random(rows) < 0.4,
            "joined": (np.datetime64("2018-01-01") + random.integers(0, 2000, rows)).astype(str),
            "bought": np.where(pull > 0, "yes", "no"),
        }
    )
    table.loc[3::37, "income"] = np.nan
    table.loc[5::41, "region"] = np.nan
    return table


TOPICS = {
    "billing": ["invoice", "refund", "charged"],
    "login": ["password", "locked", "username"],
    "delivery": ["parcel", "courier", "tracking"],
}


def make_tickets(rows, seed=0):
    """Made-up messages, in each of which one word tells the queue."""
    random = np.random.default_rng(seed)
    filler = re.findall(
        r"\w+", "hello could you please look at my the is today again thanks still since week"
    )
    queues = random.choice(list(TOPICS), rows)
    words = ([*random.choice(filler, 7), random.choice(TOPICS[queue])] for queue in queues)
    messages = [" ".join(random.permutation(own)) for own in words]
    return pd.DataFrame({"message": messages, "age": random.integers(18, 80, rows), "queue": queues})


def predictions(model, cases):
    return [answer["prediction"] for answer in model.predict(cases)]


def shares(model, cases):
    return [list(answer["votes"].values()) for answer in model.predict(cases)]


def predict_without_likewise(folder, cases):
    """The shares or values that a model folder's pipeline gives where Likewise cannot be imported."""
    script = (
        "import pickle, sys; sys.modules['likewise'] = None; import joblib;"
        "fitted = joblib.load(sys.argv[1]); answer = getattr(fitted, 'predict_proba', fitted.predict);"
        "pickle.dump(answer(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)"
    )
    command = [sys.executable, "-c", script, next(folder.glob("*/pipeline.joblib"))]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps(cases)))


def numbered(answers):
    """Answers as a file with no blank row gets them."""
    return [answer | {"input_row": row} for row, answer in enumerate(answers, 1)]


def clean_environment(extra=None):
    own = {name: value for name, value in os.environ.items() if not name.startswith("LIKEWISE_")}
    return own | (extra or {})


def run(*arguments, env=None, ok=True, **options):
    """Run the command line. A failure must be a message, never a traceback."""
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=clean_environment(env),
        timeout=600,
        **options,
    )
    assert (result.returncode == 0) == ok, result.stderr
    assert "Traceback" not in result.stderr
    return result


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path
    http: httpx.Client

    def stop(self):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=60)


def start_server(arguments, log, env=None):
    with log.open("w") as errors:
        process = subprocess.Popen(
            [*map(str, arguments), "--port", "0"],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=clean_environment(env),
        )
    address = re.search(r"http://[\d.]+:\d+", process.stdout.readline())
    if not address:
        process.communicate()
        pytest.fail(log.read_text())
    server = Server(address[0], process, log, httpx.Client(base_url=address[0], timeout=120, trust_env=False))
    server.http.get("/ready").raise_for_status()
    return server


def _servers(tmp_path_factory):
    started = []

    def serve(model, *arguments, env=None):
        log = tmp_path_factory.mktemp("server") / "log"
        started.append(start_server([*COMMAND, "serve", model, *arguments], log, env))
        return started[-1]

    yield serve
    for server in started:
        if server.process.returncode is None:
            server.stop()


@pytest.fixture
def serve(tmp_path_factory):
    """`serve(model, *arguments, env=...)` starts a real server, which lives for the test."""
    yield from _servers(tmp_path_factory)


@pytest.fixture(scope="module")
def serve_for_module(tmp_path_factory):
    yield from _servers(tmp_path_factory)


@pytest.fixture(scope="session")
def customers_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "customers.csv"
    make_customers().to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def customers_model(customers_file, tmp_path_factory):
    """A model folder that tests may read but not change."""
    root = tmp_path_factory.mktemp("models") / "customers"
    likewise.train(customers_file, "bought", out=root, show="customer_id", changeable="income", **PINNED)
    return root


@pytest.fixture(scope="session")
def postgres_server():
    """The URL of a real PostgreSQL: that of .ci/run, or else one that lives for the tests."""
    if url := os.environ.get("TEST_POSTGRES_URL"):
        yield url
        return
    if not (shutil.which("initdb") or Path("/usr/lib/postgresql").is_dir()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    script, folder = Path(__file__).parents[1] / "scripts" / "postgres", tempfile.mkdtemp()
    yield subprocess.check_output([script, "start", folder], text=True).strip()
    subprocess.run([script, "stop", folder], check=True)


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of an empty PostgreSQL database."""
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(postgres_server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield f"{postgres_server.rpartition('/')[0]}/{name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """The URL of an empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'shop.db'}"
    return request.getfixturevalue("postgres_url")
