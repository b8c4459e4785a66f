"""After any sequence of changes, answers equal a plain scan of the rows that should remain."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import likewise

K = 3
# Few whole numbers and no scaling: copies and ties abound, and distances are exact.
OPTIONS = {"k": K, "metric": "manhattan", "weights": "uniform", "scaler": "none", "no_report": True}
CELLS = st.integers(0, 3)
CONTENT = st.tuples(CELLS, CELLS, st.sampled_from(["a", "b"]))
CASES = [{"x": x, "y": y} for x, y in [(0, 0), (1, 2), (3, 3), (2, 0.5), (1.5, 1.5)]]


def first_table():
    random = np.random.default_rng(0)
    x, y = random.integers(0, 3, (2, 12))
    return pd.DataFrame({"name": [f"p{at}" for at in range(12)], "x": x, "y": y, "label": ["a", "b"] * 6})


class Changes(RuleBasedStateMachine):
    def __init__(self, trained, has_id):
        super().__init__()
        self.root = shutil.copytree(trained, Path(tempfile.mkdtemp(dir=trained.parent)) / "model")
        self.has_id = has_id
        self.writer, self.follower = likewise.load(self.root), likewise.load(self.root)
        self.versions = [self.writer.version]
        # Row number to id and content.
        self.rows = {
            number: (name if has_id else number, tuple(content))
            for number, (name, *content) in enumerate(first_table().itertuples(index=False), 1)
        }
        self.greatest, self.erased_ids, self.revision = len(self.rows), [], 0

    def teardown(self):
        shutil.rmtree(self.root.parent)

    def put(self, ids, contents):
        records = [
            {"features": {"x": x, "y": y}, "label": label} | ({"id": own} if own else {})
            for own, (x, y, label) in zip(ids, contents, strict=True)
        ]
        receipts = self.writer.add(records)
        self.revision += 1
        assert {receipt["revision"] for receipt in receipts} == {self.revision}
        for receipt, content in zip(receipts, contents, strict=True):
            self.rows[receipt["row"]] = (receipt["id"], content)
        return [receipt["row"] for receipt in receipts]

    def put_new(self, ids, contents):
        numbers = self.put(ids, contents)
        assert self.greatest < numbers[0] and numbers == sorted(set(numbers))
        self.greatest = numbers[-1]

    @rule(contents=st.lists(CONTENT, min_size=1, max_size=4))
    def add(self, contents):
        ids = [self.has_id and f"n{self.revision}-{at}" for at in range(len(contents))]
        self.put_new(ids, contents)

    @precondition(lambda self: self.has_id and self.erased_ids)
    @rule(content=CONTENT)
    def add_again(self, content):
        self.put_new([self.erased_ids.pop()], [content])

    @rule(data=st.data(), content=CONTENT)
    def correct(self, data, content):
        number = data.draw(st.sampled_from(sorted(self.rows)))
        assert self.put([self.rows[number][0]], [content]) == [number]

    @precondition(lambda self: len(self.rows) > 4)
    @rule(data=st.data())
    def erase(self, data):
        numbers = data.draw(st.lists(st.sampled_from(sorted(self.rows)), min_size=1, max_size=3, unique=True))
        ids = [self.rows.pop(number)[0] for number in numbers]
        assert [receipt["row"] for receipt in self.writer.erase(ids)] == numbers
        self.erased_ids += ids
        self.revision += 1

    @rule()
    def restart(self):
        self.writer = likewise.load(self.root)

    @rule()
    def follow(self):
        """Another process, which may be on an older version, catches up and takes over."""
        self.follower.refresh()
        self.writer, self.follower = self.follower, self.writer

    @rule()
    def purge(self):
        likewise.purge(self.root)
        self.restart()

    @precondition(lambda self: len(self.rows) >= K)
    @rule()
    def retrain(self):
        self.versions.append(likewise.retrain(self.root, keep_distance=True, promote=True).version)
        self.restart()

    @rule(data=st.data())
    def roll_back(self, data):
        version = data.draw(st.sampled_from(self.versions))
        if (self.root / version).exists():
            self.writer = likewise.load(self.root / version)

    @rule(low=CELLS, k=st.integers(1, 6))
    def filter(self, low, k):
        allowed = {number: row for number, row in self.rows.items() if row[1][0] >= low}
        options = {"where": {"x": {"min": low}}, "k": min(k, len(self.rows))}
        if allowed:
            self.check(self.writer.predict(CASES, **options), allowed, options["k"])
        else:
            with pytest.raises(likewise.InputError):
                self.writer.predict(CASES, **options)

    @invariant()
    def answers_equal_a_scan(self):
        assert self.writer.snapshot.rows.count == len(self.rows)
        self.check(self.writer.predict(CASES), self.rows, K)
        everyone = self.writer.kneighbors(CASES[0], k=len(self.rows))[1][0]
        assert sorted(everyone) == sorted(self.rows)

    def check(self, answers, rows, k):
        for case, answer in zip(CASES, answers, strict=True):
            nearest = sorted(
                (abs(x - case["x"]) + abs(y - case["y"]), number, label, own)
                for number, (own, (x, y, label)) in rows.items()
            )[:k]
            listed = [
                (n["distance"], n["row"], n["label"], n.get("id", n["row"])) for n in answer["neighbors"]
            ]
            assert listed == nearest
            assert answer["votes"]["a"] == pytest.approx(np.mean([row[2] == "a" for row in nearest]))
            assert answer["model"].get("revision", 0) == self.revision


@pytest.mark.parametrize("has_id", [False, True])
def test_answers_equal_a_plain_scan(tmp_path, has_id):
    naming = {"id": "name"} if has_id else {"drop": "name"}
    likewise.train(first_table(), "label", out=tmp_path / "trained", numeric=["x", "y"], **naming, **OPTIONS)
    run_state_machine_as_test(
        lambda: Changes(tmp_path / "trained", has_id),
        settings=settings(max_examples=20, stateful_step_count=25),
    )
