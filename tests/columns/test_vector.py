"""A list of numbers as one column."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.neighbors import NearestNeighbors

import likewise
from conftest import predict_without_likewise, shares
from likewise.errors import TableError


def make_items(rows, seed=0):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(rows, 6)).round(4)
    kind = np.where(vectors[:, 0] + vectors[:, 1] > 0, "a", "b")
    return pd.DataFrame({"embedding": vectors.tolist(), "size": random.integers(9, size=rows), "kind": kind})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    items = make_items(400)
    pl.DataFrame(items.to_dict("list")).write_parquet(root / "items.parquet")
    likewise.train(root / "items.parquet", "kind", out=root / "items")
    return root / "items"


def test_a_vector_alone_has_its_own_nearest_rows():
    items, cases = make_items(300).drop(columns="size"), make_items(20, seed=1)[["embedding"]]
    model = likewise.train(items, "kind", k=5, metric="euclidean", no_report=True)
    oracle = NearestNeighbors(n_neighbors=5).fit(items["embedding"].tolist())
    assert (model.kneighbors(cases)[1] - 1 == oracle.kneighbors(cases["embedding"].tolist())[1]).all()


def test_it_is_one_column_with_one_reason(folder):
    model, items = likewise.load(folder), make_items(400)
    assert model.manifest.scores.value > 0.85
    answer = model.explain({"embedding": np.array([2.0, 2, 0, 0, 0, 0]), "size": 3}, audience="analyst")
    assert [reason["column"] for reason in answer["reasons"]].count("embedding") == 1
    nearest = answer["neighbors"][0]
    assert nearest["gaps"].keys() == {"embedding", "size"}
    assert nearest["features"]["embedding"] == items["embedding"][nearest["row"] - 1]


def test_every_way_to_send_it_gives_one_answer(folder, serve):
    server, vector = serve(folder), [0.5, -1.25, 0, 3, 1e-3, 2]
    answer = server.http.post("/predict", json={"features": {"embedding": vector, "size": 3}}).json()
    text = f'embedding,size\n"{json.dumps(vector)}",3\n'
    from_csv = server.http.post("/predict/batch", content=text, headers={"content-type": "text/csv"})
    assert from_csv.json()["results"] == [answer | {"input_row": 1}]
    inputs = server.http.get("/v2/models/items").json()["inputs"]
    assert inputs[0] == {"name": "embedding", "datatype": "FP64", "shape": [-1, 6]}
    tensors = [inputs[0] | {"shape": [1, 6], "data": vector}, inputs[1] | {"shape": [1], "data": [3]}]
    outputs = server.http.post("/v2/models/items/infer", json={"inputs": tensors}).json()["outputs"]
    assert list(answer["votes"].values()) in [output["data"] for output in outputs]
    with likewise.Client(server.url) as client:
        assert client.predict({"embedding": np.array(vector), "size": 3}) == answer
    assert server.http.post("/predict", json={"features": {"embedding": None, "size": 3}}).status_code == 200
    for bad in (vector[:5], [*vector, 1], [], ["a"] * 6, [None] * 6, [[1]] * 6, 3, {"a": 1}):
        refused = server.http.post("/predict", json={"features": {"embedding": bad, "size": 3}})
        assert (refused.status_code, refused.json()["detail"][0]["loc"][-1]) == (422, "embedding")


def test_a_training_row_of_another_length_is_named():
    items = make_items(50)
    items.at[7, "embedding"] = [1.0, 2.0]
    with pytest.raises(TableError, match=r"(?i)row 8.*6 numbers, not of 2"):
        likewise.train(items, "kind")


def test_the_pipeline_gives_the_same_shares_without_likewise(folder):
    cases = make_items(30, seed=2).drop(columns="kind")
    ours = shares(likewise.load(folder), cases)
    np.testing.assert_allclose(predict_without_likewise(folder, cases), ours, atol=1e-6)
