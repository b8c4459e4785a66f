"""Prometheus metrics."""

import json

import likewise
from conftest import CASE, PINNED, make_customers
from server.helpers import metric


def test_metrics_count_what_drifts(tmp_path, serve):
    model = likewise.train(make_customers(), "bought", out=tmp_path, **PINNED | {"k": 2})
    rows = (
        json.loads(make_customers(90, seed=5).to_json(orient="records"))
        + [CASE | {"region": "moon", "age": 900}] * 2
    )
    answers = model.predict(rows)
    server = serve(tmp_path)
    server.http.post("/predict/batch", json={"rows": rows[:-1]})
    server.http.post("/predict", json={"features": rows[-1]})
    server.http.post("/predict", json={})
    assert metric(server, "ties_total") == sum(answer["tie"] for answer in answers) > 0
    assert metric(server, "unusual_total") == sum(answer["unusual"] for answer in answers) >= 2
    assert metric(server, "predictions_total", **{"class": "yes"}) == sum(
        a["prediction"] == "yes" for a in answers
    )
    assert (
        metric(server, "filled_values_total", column="income")
        == sum(row["income"] is None for row in rows)
        > 0
    )
    assert metric(server, "unseen_values_total", column="region") == 2
    assert metric(server, "requests_total", route="/predict", status="422") == 1
    assert metric(server, "request_duration_seconds_count", route="/predict") == 2
    server.http.post("/explain", json={"features": rows[-1]})
    assert metric(server, "unseen_values_total", column="region") == 3
