"""Compose and a real Kubernetes API server read deploy/. No pod runs."""

import copy
import secrets
from pathlib import Path

import httpx
import pytest
import yaml
from programs import CLUSTER_TOOLS, ROOT, free_ports, run, started


@pytest.fixture(scope="module")
def apply(large_scratch):
    """`apply(objects)` offers them to a namespace that enforces the restricted level."""
    folder, token = large_scratch, secrets.token_hex(16)
    client_port, peer_port, port = free_ports(3)
    client, peer = (f"http://127.0.0.1:{each}" for each in (client_port, peer_port))
    address = f"https://127.0.0.1:{port}"
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "accounts.key", "2048")
    etcd = [
        *(CLUSTER_TOOLS / "etcd", "--data-dir=etcd", f"--initial-cluster=default={peer}"),
        *(f"--listen-client-urls={client}", f"--advertise-client-urls={client}"),
        *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
    ]
    server = [
        *(CLUSTER_TOOLS / "kube-apiserver", f"--etcd-servers={client}", f"--secure-port={port}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *("--cert-dir=certs", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
        *("--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"),
        *(f"--service-account-issuer={address}", "--service-cluster-ip-range=10.96.0.0/24"),
    ]
    kubectl = [
        *(CLUSTER_TOOLS / "kubectl", "--kubeconfig=/dev/null", f"--server={address}", f"--token={token}"),
        *(f"--certificate-authority={folder / 'certs/apiserver.crt'}", f"--cache-dir={folder / 'cache'}"),
    ]

    def is_ready():
        # Its certificate may not be written yet; kubectl checks it afterwards.
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.get(f"{address}/readyz", headers=headers, verify=False, trust_env=False).is_success

    def offer(objects, ok=True):
        # A Deployment that breaks the policy gets only a warning.
        options = ["--namespace=check", "--dry-run=server", "--validate=strict", "--warnings-as-errors"]
        return run(*kubectl, "apply", *options, "--filename=-", input=yaml.safe_dump_all(objects), ok=ok)

    with started(etcd, folder / "etcd.log"), started(server, folder / "server.log") as running:
        running.wait_until(is_ready, seconds=180)
        run(*kubectl, "create", "namespace", "check")
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        run(*kubectl, "label", "namespace", "check", *levels)
        yield offer


def test_the_api_server_accepts_the_manifests(apply, manifests):
    accepted = {line.split("/")[0] for line in apply(manifests).stdout.splitlines()}
    assert accepted == {
        *("deployment.apps", "job.batch", "service", "persistentvolumeclaim"),
        *("horizontalpodautoscaler.autoscaling", "poddisruptionbudget.policy"),
    }


def test_the_overlay_gives_all_pods_the_database_and_only_servers_the_key(apply, postgres_manifests):
    assert "cronjob.batch/likewise-purge" in apply(postgres_manifests).stdout
    specs = {each["kind"]: each["spec"] for each in postgres_manifests}
    pods = [specs["Deployment"], specs["Job"], specs["CronJob"]["jobTemplate"]["spec"]]
    containers = [pod["template"]["spec"]["containers"][0] for pod in pods]
    variables = [{each["name"] for each in container["env"]} for container in containers]
    assert all("LIKEWISE_DATABASE_URL" in names for names in variables)
    assert ["LIKEWISE_WRITE_KEY_FILE" in names for names in variables] == [True, False, False]
    assert len({container["image"] for container in containers}) == 1
    assert not specs["Service"]["selector"].items() <= pods[2]["template"]["metadata"]["labels"].items()


def test_the_api_server_would_refuse_a_pod_that_is_not_restricted(apply, manifests):
    (job,) = copy.deepcopy([each for each in manifests if each["kind"] == "Job"])
    del job["spec"]["template"]["spec"]["securityContext"]
    assert "violate PodSecurity" in apply([job], ok=False).stderr


def test_the_kserve_predictor_makes_a_restricted_pod(apply):
    predictor = yaml.safe_load((ROOT / "deploy/kserve/inference-service.yaml").read_text())["spec"][
        "predictor"
    ]
    del predictor["minReplicas"]  # the rest is a pod's specification
    template = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "predictor"}}
    assert "created" in apply([template | {"template": {"spec": predictor}}]).stdout


def test_traffic_and_the_budget_go_to_serving_pods_only(manifests):
    specs = {each["kind"]: each["spec"] for each in manifests}
    serving, training = (specs[kind]["template"] for kind in ("Deployment", "Job"))
    for selector in (specs["Service"]["selector"], specs["PodDisruptionBudget"]["selector"]["matchLabels"]):
        assert selector.items() <= serving["metadata"]["labels"].items()
        assert not selector.items() <= training["metadata"]["labels"].items()
    assert serving["spec"]["enableServiceLinks"] is False  # or LIKEWISE_PORT would hold a URL


def test_compose_publishes_on_loopback_and_monitors_on_request(compose):
    services = compose()["services"]
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    assert all(service["read_only"] for service in services.values())
    assert services["prometheus"]["profiles"] == ["monitoring"]
    assert Path(services["train"]["build"]["context"]) == ROOT
    assert services["serve"]["environment"].get("LIKEWISE_WRITE_KEY") is None


def test_the_decision_log_is_off_until_it_is_asked_for(compose, postgres_manifests):
    asked = {"LIKEWISE_LOG_DECISIONS": "1", "LIKEWISE_KEEP_DAYS": "30"}
    assert not any(map(compose()["services"]["serve"]["environment"].get, asked))
    assert asked.items() <= compose(**asked)["services"]["serve"]["environment"].items()
    (deployment,) = (each for each in postgres_manifests if each["kind"] == "Deployment")
    variables = deployment["spec"]["template"]["spec"]["containers"][0]["env"]
    assert [each["value"] for each in variables if each["name"] in asked] == ["0", ""]


def test_compose_with_postgres_keeps_the_database_and_training_off_the_outside_network(compose):
    resolved = compose("compose.postgres.yaml", POSTGRES_PASSWORD="secret")
    train, serve, postgres = (resolved["services"][name] for name in ("train", "serve", "postgres"))
    assert resolved["networks"]["database"]["internal"]
    assert list(train["networks"]) == list(postgres["networks"]) == ["database"]
    assert "network_mode" not in train
    assert "ports" not in postgres
    assert set(serve["networks"]) == {"database", "default"}
    for service in (train, serve):
        assert "@postgres/" in service["environment"]["LIKEWISE_DATABASE_URL"]
        assert service["environment"]["PGPASSWORD"] == postgres["environment"]["POSTGRES_PASSWORD"]
