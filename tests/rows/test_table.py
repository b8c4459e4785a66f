"""Changed and filtered rows in memory, against a plain scan."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import likewise
from conftest import CASE, PINNED, make_customers
from likewise.errors import InputError, TableError

COLUMNS = ["a", "b", "c"]


def revise(model, records, removed=(), numbers=None):
    snapshot = model.snapshot
    rows = [
        row._replace(row=number)
        for row, number in zip(snapshot.read_rows(records), numbers or [], strict=True)
    ]
    return model.with_snapshot(snapshot.revised(snapshot.revision + 1, rows, list(removed)))


@pytest.mark.parametrize(
    ("metric", "levels"), [("euclidean", 1000), ("manhattan", 4), ("chebyshev", 30), ("hamming", 9)]
)
def test_after_any_changes_the_neighbours_are_those_of_a_scan(metric, levels):
    random = np.random.default_rng(levels)
    start = pd.DataFrame(random.integers(levels, size=(5000, 3)) + 0.5, columns=COLUMNS)
    start["y"] = random.integers(2, size=5000)
    model = likewise.train(start, "y", **PINNED | {"metric": metric, "scaler": "none"})
    live, last = dict(enumerate(start[COLUMNS].to_numpy(), 1)), 5000
    for count in (1, 300, 0, 2, 40, 1, 700, 5, 1):
        picked = random.choice(sorted(live), 2 * count + 1, replace=False).tolist()
        numbers, removed = picked[:count] + list(range(last + 1, (last := last + count) + 1)), picked[count:]
        points = random.integers(levels, size=(len(numbers), 3)) + 0.5
        records = [{"features": dict(zip(COLUMNS, point, strict=True)), "label": 1} for point in points]
        earlier, queries = model, random.integers(levels, size=(40, 3)) + 0.5
        before = earlier.predict(queries)
        model = revise(earlier, records, removed, numbers)
        revise(earlier, records[::-1], removed, numbers)  # another future must not disturb this one
        live = {
            row: point
            for row, point in (live | dict(zip(numbers, points, strict=True))).items()
            if row not in removed
        }
        rows = np.array(sorted(live))
        stored = np.array([live[row] for row in rows])
        for low, k in ((0, 5), (levels * 0.3, 70), (levels * 0.8, 1)):
            kept = stored[:, 0] >= low
            distances = cdist(queries, stored[kept], metric.replace("manhattan", "cityblock"))
            nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
            answers = model.predict(queries, where={"a": {"min": low}} if low else None, k=k)
            assert [[each["row"] for each in one["neighbors"]] for one in answers] == rows[kept][
                nearest
            ].tolist()
            listed = [[list(each["features"].values()) for each in one["neighbors"]] for one in answers]
            assert listed == stored[kept][nearest].tolist()
        assert earlier.predict(queries) == before
    assert model.with_snapshot(model.snapshot.compacted()).predict(queries) == model.predict(queries)


def test_exact_matches_vote_wherever_they_are_stored():
    table = pd.DataFrame({"x": np.arange(3000) % 30, "y": np.arange(3000) // 30 % 4 == 0})
    model = likewise.train(table, "y", weights="uniform", scaler="none", metric="euclidean", no_report=True)
    added = [{"features": {"x": 7}, "label": True}] * 60
    (answer,) = revise(model, added, [38, 68], range(4000, 4060)).predict({"x": 7})
    assert answer["votes"]["true"] == pytest.approx(85 / 158)
    assert len(answer["neighbors"]) == 158


def test_a_changed_row_is_counted_once():
    model, row = likewise.train(make_customers(), "bought", **PINNED), {"features": CASE, "label": "no"}
    counts = []
    for numbers, removed in (([3], []), ([3], []), ([900], []), ([], [900, 4]), ([], [3]), ([4], [])):
        model = revise(model, [row] * len(numbers), removed, numbers)
        counts.append((model.snapshot.rows.changed, model.snapshot.rows.count))
    assert counts == [(1, 240), (1, 240), (2, 241), (2, 239), (2, 238), (2, 239)]


def test_rows_are_found_and_shown_by_id():
    table = make_customers().assign(customer_id=[f"{at:04}" for at in range(240)], note="7")
    model = likewise.train(table, "bought", id="customer_id", show="note", **PINNED)
    record = {
        "id": " 12 ",
        "features": CASE | {"region": " Isle  of Man"},
        "label": "YES",
        "info": {"note": "8"},
    }
    model = revise(model, [record], [13], [300])
    rows = model.snapshot.rows
    assert [rows.find(id) for id in ("0011", "0012", 12, "11")] == [11, None, 240, None]
    stored = (300, "12", CASE | {"region": "Isle of Man"}, "yes", {"note": 8})
    assert rows.get([240])[0][:5] == stored
    nearest = model.predict(record["features"])[0]["neighbors"][0]
    assert tuple(nearest[key] for key in ("row", "id", "features", "label", "info")) == stored
    table.loc[9, "customer_id"] = "0003"
    with pytest.raises(TableError, match="row 10 repeats '0003'"):
        likewise.train(table, "bought", id="customer_id", **PINNED)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"label": "maybe"}, "not a class"),
        ({"label": None}, "needs a label"),
        ({"id": 1}, "given twice"),
        ({"id": None}, "needs an id"),
        ({"features": CASE | {"age": "old"}}, "'age' must be a number"),
        ({"info": {"phone": 1}}, "not a --show column"),
        ({"lable": "no"}, "Did you mean 'label'"),
    ],
)
def test_a_faulty_row_is_named(fault, cause):
    model = likewise.train(make_customers(), "bought", id="customer_id", **PINNED)
    sound = {"id": 1, "features": CASE, "label": "no"}
    with pytest.raises(InputError, match=f"Row 2: .*{cause}"):
        model.snapshot.read_rows([sound, sound | {"id": 2} | fault])
