"""Unmodified Open Inference Protocol clients get the answers of /predict."""

import json
from pathlib import Path

import pytest
from programs import LIKEWISE, TOOLS, free_ports, make_table, predict, run, serving

ASK = [TOOLS / "clients/bin/python", Path(__file__).with_name("ask_with_client.py")]
TABLES = {
    "mixed": lambda table: table,
    "numeric": lambda table: table.drop(columns="colour").assign(label=(table.label == "keep") * 7),
    "regression": lambda table: table.assign(label=table.length.abs() + table.width**2),
}


def as_outputs(answers):
    outputs = {
        "prediction": [answer["prediction"] for answer in answers],
        "neighbor_rows": [[each["row"] for each in answer["neighbors"]] for answer in answers],
        "neighbor_distances": [[each["distance"] for each in answer["neighbors"]] for answer in answers],
    }
    if "votes" in answers[0]:
        for name in ("votes", "probabilities"):
            outputs[name] = [list(answer[name].values()) for answer in answers]
    else:
        outputs["interval"] = [answer["interval"] for answer in answers]
    return outputs


@pytest.mark.parametrize("kind", TABLES)
def test_both_clients_get_the_answers_of_predict(kind, train, tmp_path):
    model = train(TABLES[kind](make_table()))
    cases = TABLES[kind](make_table(rows=25, seed=1)).drop(columns="label")
    layouts = [{name: ("BYTES" if name == "colour" else "FP64", cases[name].tolist()) for name in cases}]
    if kind == "numeric":
        layouts.append({"features": ("FP64", cases.to_numpy().tolist())})
    (port,) = free_ports(1)
    with serving([*LIKEWISE, "serve", model, f"--port={port}"], port, tmp_path / "log") as (_, http):
        expected = as_outputs([predict(http, case) for case in cases.to_dict("records")])
        for client in ("tritonclient", "kserve"):
            for tensors in layouts:
                asked = run(*ASK, client, port, input=json.dumps(tensors), env={"OTEL_SDK_DISABLED": "true"})
                assert json.loads(asked.stdout) == expected, client
