import json
import shutil

import pytest
import yaml
from programs import CLUSTER_TOOLS, LIKEWISE, QUICKLY, ROOT, make_table, run


@pytest.fixture(scope="module")
def large_scratch(tmp_path_factory):
    """A folder that is removed afterwards, since pytest would keep its gigabytes."""
    folder = tmp_path_factory.mktemp("large")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def table_file(tmp_path):
    path = tmp_path / "data" / "table.csv"
    path.parent.mkdir()
    make_table().to_csv(path, index=False)
    return path


@pytest.fixture
def train(tmp_path):
    """`train(table)` gives a model folder named "model", trained outside any container."""

    def train_on(table):
        table.to_csv(tmp_path / "table.csv", index=False)
        run(*LIKEWISE, "train", "table.csv", "--target=label", "--out=model", *QUICKLY, cwd=tmp_path)
        return tmp_path / "model"

    return train_on


def _kustomized(name):
    rendered = run(CLUSTER_TOOLS / "kubectl", "kustomize", ROOT / "deploy" / name).stdout
    return list(yaml.safe_load_all(rendered))


@pytest.fixture(scope="session")
def manifests():
    return _kustomized("kubernetes")


@pytest.fixture(scope="session")
def postgres_manifests():
    return _kustomized("kubernetes-postgres")


@pytest.fixture
def compose(table_file):
    """`compose(*overrides, **variables)` gives the Compose file, as Compose checks and resolves it."""
    usual = {"DATA": str(table_file), "TARGET": "label", "MODEL": "parts", "PORT": "8000", "WORKERS": "2"}

    def resolve(*overrides, **variables):
        files = [f"--file={ROOT / 'deploy/compose' / name}" for name in ("compose.yaml", *overrides)]
        program = [CLUSTER_TOOLS / "docker-compose", "--env-file=/dev/null", "--profile=monitoring"]
        return json.loads(run(*program, *files, "config", "--format=json", env=usual | variables).stdout)

    return resolve
