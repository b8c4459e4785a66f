"""The decision log's own promises: erasure to the byte, expiry, and reading by index."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa

from likewise.errors import DecisionNotFound
from likewise.storage.decision_log import DecisionLog
from likewise.storage.decisions import Entry, Layout, encode, id_hash

LAYOUT = Layout("v1", "label", ["note"], [])


def entry(id, size=10, review=0):
    return Entry(LAYOUT, review, id_hash(id), encode([id, ["x" * size], {}, None, None]), b"{}", b"")


@pytest.fixture(params=["sqlite", "postgresql"])
def log(request, tmp_path):
    place = (
        tmp_path / "decisions.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )
    with closing(DecisionLog(place, "a model" * isinstance(place, str))) as opened:
        yield opened


def test_no_byte_of_a_person_is_left_however_writes_erasures_and_expiry_mix(tmp_path):
    random, live, gone = np.random.default_rng(0), [], []
    with closing(DecisionLog(tmp_path / "decisions.db")) as log:
        for turn in range(12):
            ids = [f"<{turn}.{at}>" for at in range(400)]
            log.append(
                [entry(id, int(random.choice([5, 80, 700, 9000], p=[0.5, 0.3, 0.19, 0.01]))) for id in ids]
            )
            live += log.newest_of(ids).values()
            for _ in range(2):
                some = [live[at] for at in random.integers(len(live), size=100)]
                log.set_outcomes(
                    {each.number: {"label": each.id * int(random.integers(1, 30))} for each in some}
                )
            live.sort()
            if turn > 7:
                age = datetime.now(UTC) - live[len(live) // 3].time
                log.expire(age.total_seconds() / 86_400)
            erased = [live[at] for at in random.integers(len(live), size=150)]
            log.erase([each.number for each in erased])
            kept = {each.number for each in log.all()}
            gone += [each.id.encode() for each in live if each.number not in kept]
            live = [each for each in live if each.number in kept]
            found = set(re.findall(rb"<\d+\.\d+>", b"".join(map(Path.read_bytes, tmp_path.iterdir()))))
            assert live and found.isdisjoint(gone) and len(found) > len(live) * 0.9
    with closing(sqlite3.connect(tmp_path / "decisions.db")) as database:  # expiry gives room back
        assert database.execute("SELECT count(*) FROM likewise_decisions").fetchone()[0] < 12 * 400


def test_pages_outcomes_and_counts_agree_with_a_plain_list(log):
    names = log.append([entry(at % 7, review=int(at % 3 == 0)) for at in range(1200)])
    stored = log.named(names[:400])
    log.set_outcomes({stored[name].number: {"label": 1} for name in names[:400:2]})
    log.erase([stored[names[0]].number])
    for id, review, has_outcome in product([None, "3"], *[[None, True, False]] * 2):
        expected = [
            name
            for at, name in enumerate(names)
            if at and id in (None, str(at % 7)) and review in (None, at % 3 == 0)
            if has_outcome in (None, at < 400 and at % 2 == 0)
        ]
        assert [each.name for each in log.all(id=id, review=review, has_outcome=has_outcome)] == expected[
            ::-1
        ]
    assert sum(log.counts().values()) == 1199
    assert log.keep_explanation(names[1], {"html": "first"}) == log.keep_explanation(
        names[1], {"html": "second"}
    )
    with pytest.raises(DecisionNotFound):
        log.keep_explanation(names[0], {"html": "too late"})
    assert not log.expire(1)
    assert len(list(log.all())) == 1199


def test_no_query_scans_or_sorts_the_log(tmp_path):
    statements = []

    def note(connection, cursor, statement, parameters, *_):
        statements.append((statement, parameters))

    with closing(DecisionLog(tmp_path / "decisions.db")) as log:
        (name,) = log.append([entry("a")])
        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        try:
            for filters in (
                {},
                {"id": "a"},
                {"id": "a", "review": False},
                {"review": False, "has_outcome": False},
            ):
                assert log.page(10, **filters)
            log.set_outcomes({log.newest_of(["a"])["a"].number: {"label": 1}})
            assert log.counts() and not log.explanation(name) and not log.expire(1e-9)
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", note)
    with closing(sqlite3.connect(tmp_path / "decisions.db")) as database:
        plans = [
            step[3]
            for statement, parameters in statements
            if "WHERE" in statement
            for step in database.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)
        ]
    assert len(plans) > 10
    assert not [step for step in plans if "SCAN" in step or "TEMP" in step]
