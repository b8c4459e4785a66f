"""promtool reads a live /metrics page, the scrape configuration and the alert rules."""

import re
from pathlib import Path

import pytest
import yaml
from programs import CASE, LIKEWISE, ROOT, free_ports, make_table, predict, run, serving

RULES = ROOT / "deploy/prometheus/alerts.yml"
SCENARIOS = Path(__file__).with_name("alert_scenarios.yml")


@pytest.mark.parametrize("workers", [1, 2])
def test_live_metrics_pass_and_hold_what_the_rules_ask_for(workers, train, tmp_path):
    (port,) = free_ports(1)
    command = [*LIKEWISE, "serve", train(make_table()), f"--port={port}", f"--workers={workers}"]
    with serving([*command, "--log-decisions"], port, tmp_path / "log") as (running, http):
        running.wait_until(lambda: running.log.read_text().count("startup complete") == workers)
        predict(http, CASE)
        predict(http, {"length": None, "width": 1e6, "colour": "mauve"})
        page = http.get("/metrics").raise_for_status().text
    run("promtool", "check", "metrics", input=page)
    asked_for = set(re.findall(r"(?<!:)likewise_\w+", RULES.read_text()))
    assert asked_for
    assert asked_for <= set(re.findall(r"^\w+", page, re.MULTILINE))


def test_the_rules_fire_when_they_should_and_only_then():
    run("promtool", "check", "rules", RULES)
    run("promtool", "test", "rules", SCENARIOS)
    alerts = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    assert alerts == set(re.findall(r'alertname="(\w+)"', SCENARIOS.read_text()))


def test_prometheus_scrapes_the_compose_service_with_the_restricted_key(compose):
    path = ROOT / "deploy/prometheus/prometheus.yml"
    run("promtool", "check", "config", "--syntax-only", path)
    (job,) = yaml.safe_load(path.read_text())["scrape_configs"]
    services = compose()["services"]
    (secret,) = services["prometheus"]["secrets"]
    assert job["authorization"]["credentials_file"] == secret["target"]
    (port,) = services["serve"]["ports"]
    assert job["static_configs"] == [{"targets": [f"serve:{port['target']}"]}]
