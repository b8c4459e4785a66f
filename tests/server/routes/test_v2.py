"""The Open Inference Protocol, on the wire."""

import json
import struct

import numpy as np
import pytest
from sklearn.datasets import load_wine

import likewise
from conftest import CASE, PINNED

INFER = "/v2/models/customers/infer"
CASES = [CASE, CASE | {"age": 20, "region": "größe", "member": False}]
TYPES = {"age": "INT32", "income": "FP64", "region": "BYTES", "member": "BOOL", "joined": "BYTES"}


@pytest.fixture(scope="module")
def http(serve_for_module, customers_model):
    return serve_for_module(customers_model).http


def inputs():
    return [
        {"name": name, "datatype": kind, "shape": [2], "data": [case[name] for case in CASES]}
        for name, kind in TYPES.items()
    ]


def packed(kind, cells):
    if kind == "BYTES":
        return b"".join(struct.pack("<I", len(cell.encode())) + cell.encode() for cell in cells)
    return struct.pack(
        "<" + {"INT32": "i", "INT64": "q", "FP64": "d", "BOOL": "?"}[kind] * len(cells), *cells
    )


def outputs_of(answers):
    return {
        "prediction": [answer["prediction"] for answer in answers],
        "votes": [share for answer in answers for share in answer["votes"].values()],
        "neighbor_rows": [neighbor["row"] for answer in answers for neighbor in answer["neighbors"]],
        "neighbor_distances": [
            neighbor["distance"] for answer in answers for neighbor in answer["neighbors"]
        ],
        "probabilities": [chance for answer in answers for chance in answer["probabilities"].values()],
    }


def test_json_tensors_give_the_answers_of_predict(http):
    expected = outputs_of(http.post("/predict/batch", json={"rows": CASES}).json()["results"])
    reply = http.post(INFER, json={"id": "r1", "inputs": inputs()}).json()
    assert reply["id"] == "r1" and {each["name"]: each["data"] for each in reply["outputs"]} == expected
    metadata = http.get(f"/v2/models/customers/versions/{reply['model_version']}").json()
    assert [(o["name"], o["datatype"], [2, *o["shape"][1:]]) for o in metadata["outputs"]] == [
        (o["name"], o["datatype"], o["shape"]) for o in reply["outputs"]
    ]


def test_binary_tensors_in_and_out(http):
    tensors = inputs()
    blobs = [packed(tensor["datatype"], tensor.pop("data")) for tensor in tensors]
    for tensor, blob in zip(tensors, blobs, strict=True):
        tensor["parameters"] = {"binary_data_size": len(blob)}
    header = json.dumps({"inputs": tensors, "parameters": {"binary_data_output": True}}).encode()
    reply = http.post(
        INFER, content=header + b"".join(blobs), headers={"Inference-Header-Content-Length": str(len(header))}
    )
    split = int(reply.headers["inference-header-content-length"])
    expected = outputs_of(http.post("/predict/batch", json={"rows": CASES}).json()["results"])
    outputs = json.loads(reply.content[:split])["outputs"]
    assert reply.content[split:] == b"".join(
        packed(each["datatype"], expected[each["name"]]) for each in outputs
    )


def test_one_features_tensor_flat_or_nested(tmp_path, serve):
    wine = load_wine(as_frame=True)
    model = likewise.train(wine.frame, "target", out=tmp_path / "wine", **PINNED)
    rows = np.asarray(wine.data[::20] * 1.01)
    http = serve(tmp_path / "wine").http
    for data in (rows.tolist(), rows.ravel().tolist()):
        tensor = {"name": "features", "datatype": "FP64", "shape": rows.shape, "data": data}
        reply = http.post(
            "/v2/models/wine/infer", json={"inputs": [tensor], "outputs": [{"name": "votes"}]}
        ).json()
        assert [each["data"] for each in reply["outputs"]] == [outputs_of(model.predict(rows))["votes"]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "aeg"}, "Did you mean 'age'"),
        ({"shape": [3]}, "does not fit the shape"),
        ({"shape": [1], "data": [1]}, "must have the shape"),
        ({"datatype": "FP128"}, "unknown datatype"),
        ({"data": [1, "old"]}, "Row 2: 'age'"),
        ({"parameters": {"binary_data_size": 8}}, "shorter"),
    ],
)
def test_errors_have_the_protocols_shape(http, change, message):
    first, *rest = inputs()
    reply = http.post(INFER, json={"inputs": [first | change, *rest]})
    assert reply.status_code == 400 and message in reply.json()["error"]


def test_health_and_unknown_models(http):
    assert http.get("/v2/health/live").json() == {"live": True, "ready": True}
    assert http.get("/v2/models/customers/ready").json()["ready"]
    for reply in (
        http.get("/v2/models/other"),
        http.post("/v2/models/other/infer", json={"inputs": inputs()}),
    ):
        assert reply.status_code == 404 and "customers" in reply.json()["error"]


def test_a_bare_nan_is_a_missing_value(http):
    tensors = inputs()
    tensors[1]["data"][0] = tensors[2]["data"][0] = float("nan")
    rows = [CASE | {"income": None, "region": None}, CASES[1]]
    expected = outputs_of(http.post("/predict/batch", json={"rows": rows}).json()["results"])
    reply = http.post(INFER, content=json.dumps({"id": "NaN", "inputs": tensors})).json()
    assert reply["id"] == "NaN" and {each["name"]: each["data"] for each in reply["outputs"]} == expected
    assert http.post(INFER, content=json.dumps({"id": "\ud800", "inputs": tensors})).status_code == 400
    tensors[1]["data"][1] = float("inf")
    assert "'income'" in http.post(INFER, content=json.dumps({"inputs": tensors})).json()["error"]


def test_unknown_routes_and_methods_have_the_protocols_shape(http):
    for reply, status in ((http.get("/v2/repository/index"), 404), (http.post("/v2/health/live"), 405)):
        assert (reply.status_code, list(reply.json())) == (status, ["error"])
    assert list(http.get("/repository").json()) == ["detail"]
