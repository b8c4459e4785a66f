"""The real Dockerfile, built on a stand-in base and run as the docs, Compose and Kubernetes run it."""

import os
import re
import shutil
from pathlib import Path

import psutil
import pytest
from containers import build_image, copy_checkout
from programs import CASE, QUICKLY, ROOT, WINE, free_ports, make_table, predict, run, serving

KEYS = {"api-key": "full-key", "restricted-key": "lesser-key", "write-key": "greater-key"}
PRIVATE = ["models/churn/rows.npy", "customers.csv", "service/customers.csv", "deploy/compose/secrets/key"]
SHOW_CACHE = {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}


@pytest.fixture(scope="module")
def sources(large_scratch):
    names = copy_checkout(large_scratch / "context")
    for name in PRIVATE:
        (path := large_scratch / "context" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("private")
    return names


@pytest.fixture(scope="module")
def image(large_scratch, sources):
    return build_image(large_scratch, large_scratch / "context")


@pytest.fixture
def port():
    return free_ports(1)[0]


@pytest.fixture
def loopback(port):
    return {"LIKEWISE_HOST": "127.0.0.1", "LIKEWISE_PORT": port}


@pytest.fixture
def volumes(image, table_file, tmp_path):
    """Folders by volume name. Like Docker, give the models' volume the owner that the image has there."""
    folders = {"data": table_file.parent, "models": tmp_path / "models", "keys": tmp_path / "keys"}
    folders["models"].mkdir()
    folders["keys"].mkdir()
    owner = (image.root / "models").stat()
    os.chown(folders["models"], owner.st_uid, owner.st_gid)
    for name, key in KEYS.items():
        (folders["keys"] / name).write_text(f"{key}\n")
    return folders


def assert_nothing_was_compiled(output):
    assert "[cache] data loaded" in output
    assert "[cache] data saved" not in output


def test_the_image_has_the_whole_package_compiled_to_bytecode(image, sources):
    (installed,) = image.root.glob("opt/likewise/lib/python3*/site-packages")
    package = [name.removeprefix("service/") for name in sources if name.startswith("service/likewise/")]
    assert package
    assert [name for name in package if not (installed / name).exists()] == []
    trace = run(*image.command("/opt/likewise/bin/python", "-v", "-c", "import likewise.cli, numba")).stderr
    origins = [line.rstrip("'") for line in trace.splitlines() if line.startswith("# code object from")]
    assert origins
    assert [line for line in origins if not line.endswith(".pyc")] == []


def test_no_table_model_or_key_reaches_the_build(image, large_scratch):
    container = image.buildah("from", "scratch")
    context = large_scratch / "context"
    image.buildah("copy", f"--contextdir={context}", container, context, "/")
    sent = Path(image.buildah("mount", container))
    assert (sent / "service/likewise/model.py").exists()
    assert [name for name in PRIVATE if (sent / name).exists()] == []


def test_the_demo_answers_as_the_images_user_and_is_healthy(image, port, loopback, tmp_path):
    assert run(*image.command("id", "-u")).stdout.strip() == "10001"
    assert image.config["User"] == "10001:10001"
    health_check = image.command(*image.config["Healthcheck"]["Test"][1:], env=loopback)
    assert "Not ready" in run(*health_check, ok=False).stderr
    demo = image.command(*image.config["Entrypoint"], "demo", env=loopback | SHOW_CACHE)
    with serving(demo, port, tmp_path / "log") as (running, http):
        assert predict(http, WINE)["prediction"] == "class_0"
        http.post("/explain", json={"features": WINE}).raise_for_status()
        for page in ("/", "/report", "/docs"):
            assert "<title>" in http.get(page).raise_for_status().text
        run(*health_check)
    assert_nothing_was_compiled(running.log.read_text())


def test_the_image_has_postgresqls_driver(image):
    run(*image.command("/opt/likewise/bin/python", "-c", "import psycopg"))


def test_the_default_command_needs_a_key(image):
    assert "0.0.0.0 needs a key" in run(*image.confined(), ok=False).stderr


def test_the_documented_two_lines_bake_a_version_in(image, train, port, loopback, tmp_path):
    lines = re.search(r"<<'END'\n(.*?)END", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
    (tmp_path / "Dockerfile").write_text(lines)
    model = train(make_table())
    version = (model / "current").read_text().strip()
    baked = image.derive("baked", model / version, f"--file={tmp_path / 'Dockerfile'}")
    command = baked.confined(env=loopback | {"LIKEWISE_NO_AUTH": "1"})
    with serving(command, port, tmp_path / "log") as (_, http):
        assert predict(http, CASE)["model"]["version"] == version


def test_the_root_is_read_only(image, volumes):
    training = ["train", "/data/table.csv", "--target=label", *QUICKLY]
    result = run(*image.confined(*training, mounts=[(volumes["data"], "/data", True)]), ok=False)
    assert "Read-only file system" in result.stderr


def test_one_user_trains_and_the_images_user_serves_across_a_swap(image, volumes, port, loopback, tmp_path):
    models = volumes["models"]
    os.chown(models, 2345, 2345)

    def train_as_other_user(seed):
        make_table(seed=seed).to_csv(volumes["data"] / "table.csv", index=False)
        training = ["train", "/data/table.csv", "--target=label", "--out=/models/parts", "--promote"]
        mounts = [(volumes["data"], "/data", True), (models, "/models", False)]
        result = run(*image.confined(*training, *QUICKLY, user="2345:2345", mounts=mounts, env=SHOW_CACHE))
        assert_nothing_was_compiled(result.stdout)
        return (models / "parts/current").read_text().strip()

    first = train_as_other_user(seed=1)
    options = {
        "mounts": [(models / "parts", "/model", True)],
        "env": loopback | SHOW_CACHE | {"LIKEWISE_API_KEY": "key"},
    }
    assert "owner and group only" in run(*image.confined(**options), ok=False).stderr
    command = image.confined(groups=[2345], **options)
    with serving(command, port, tmp_path / "log", key="key") as (running, http):
        assert predict(http, CASE)["model"]["version"] == first
        second = train_as_other_user(seed=2)
        assert second != first
        running.wait_until(lambda: predict(http, CASE)["model"]["version"] == second, seconds=60)
        assert_stops_cleanly(running)
    assert_nothing_was_compiled(running.log.read_text())


def assert_stops_cleanly(running):
    (entrypoint,) = psutil.Process(running.process.pid).children()
    entrypoint.terminate()
    assert running.process.wait(60) == 0


def assert_the_keys_guard(http):
    assert predict(http, CASE)["prediction"] == "keep"
    http.post("/explain", json={"features": CASE}).raise_for_status()
    assert http.get("/metrics", headers={"Authorization": ""}).status_code == 401
    assert http.get("/metrics", headers={"Authorization": f"Bearer {KEYS['restricted-key']}"}).is_success


def test_the_compose_services_train_and_serve(image, compose, volumes, port, loopback, tmp_path):
    def command(service):
        mounts = [
            (volumes.get(each["source"], tmp_path / each["source"]), each["target"], "read_only" in each)
            for each in service["volumes"]
        ]
        keys = [(volumes["keys"] / key["source"], key["target"], True) for key in service.get("secrets", [])]
        given = service.get("environment", {})  # Compose leaves out a variable that is not set
        variables = {name: text for name, text in given.items() if text is not None} | loopback | SHOW_CACHE
        return image.confined(*service["command"], mounts=mounts + keys, env=variables)

    services = compose(LIKEWISE_WRITE_KEY=KEYS["write-key"])["services"]
    assert_nothing_was_compiled(run(*command(services["train"])).stdout)
    with serving(command(services["serve"]), port, tmp_path / "log", key=KEYS["api-key"]) as (running, http):
        assert_the_keys_guard(http)
        assert http.delete("/rows/1", headers={"Authorization": f"Bearer {KEYS['write-key']}"}).is_success
        assert predict(http, CASE)["model"]["revision"] == 1
        running.wait_until(lambda: running.log.read_text().count("startup complete") == 2)
        assert_stops_cleanly(running)
    assert_nothing_was_compiled(running.log.read_text())


def test_the_kubernetes_pods_train_and_serve(image, manifests, volumes, port, loopback, tmp_path):
    pods = {
        each["kind"]: each["spec"]["template"]["spec"] for each in manifests if "template" in each["spec"]
    }

    def command(pod, user):
        (container,) = pod["containers"]
        mounts = [
            (volumes[each["name"]], each["mountPath"], each.get("readOnly", False))
            for each in container["volumeMounts"]
            if each["mountPath"] != "/tmp"
        ]
        assert len(mounts) == len(container["volumeMounts"]) - 1
        variables = {each["name"]: each["value"] for each in container.get("env", [])} | loopback
        groups = [pod["securityContext"]["fsGroup"]]
        return image.confined(*container["args"], user=user, groups=groups, mounts=mounts, env=variables)

    # What fsGroup does to a volume. The two users then have nothing else in common.
    shutil.chown(volumes["models"], 0, pods["Job"]["securityContext"]["fsGroup"])
    volumes["models"].chmod(0o2770)
    run(*command(pods["Job"], "3456:3456"))
    serve = command(pods["Deployment"], "4567:4567")
    with serving(serve, port, tmp_path / "log", key=KEYS["api-key"]) as (running, http):
        assert_the_keys_guard(http)
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            path = pods["Deployment"]["containers"][0][probe]["httpGet"]["path"]
            assert http.get(path, headers={"Authorization": ""}).is_success
        assert_stops_cleanly(running)
