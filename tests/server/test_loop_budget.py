"""What may run on the event loop. A made-up clock stands in for slow searches."""

import asyncio
import json
import threading
import time

import httpx
import pytest

import likewise
from conftest import CASE
from likewise.predict.snapshot import Snapshot
from likewise.server.metrics import Metrics
from likewise.server.version import Version


@pytest.fixture
def on_loop(customers_model, monkeypatch):
    """`on_loop(case, ...)`: whether the case is searched on the loop, given what searches cost."""
    model = likewise.load(customers_model)
    stored = {row.tobytes() for row in model.snapshot.values}
    decide = Snapshot.decide

    def ask(case, *, usual=1e-4, other=1e-4, tick=1e-9):
        threads, spent = [], [0.0]

        def costly(snapshot, values, **options):
            threads.append(threading.current_thread())
            spent[0] += usual if values.tobytes() in stored else other
            return decide(snapshot, values, **options)

        async def post(app):
            async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as http:
                (await http.post("http://localhost/predict", json={"features": case})).raise_for_status()

        monkeypatch.setattr(Snapshot, "decide", costly)
        monkeypatch.setattr(time, "thread_time", lambda: spent[0] // tick * tick)
        asyncio.run(post(likewise.create_app(model)))
        return threads[-1] is threading.current_thread()

    return ask


@pytest.mark.parametrize("tick", [1e-9, 0.0156])
def test_only_quick_models_answer_on_the_loop_however_coarse_the_clock(on_loop, tick):
    assert on_loop(CASE, tick=tick)
    assert not on_loop(CASE, usual=0.002, other=0.002, tick=tick)
    assert not on_loop(CASE, other=0.05, tick=tick)


@pytest.mark.parametrize("far", [{"income": 1e30}, {"age": -500}, {"joined": "2900-01-01"}])
def test_a_far_away_case_leaves_the_loop_free(on_loop, customers_model, far):
    assert not on_loop(CASE | far)
    bodies = Version(likewise.load(customers_model), Metrics()).decoder  # the shortcut's reader
    assert bodies.single(json.dumps({"features": CASE}).encode())
    assert bodies.single(json.dumps({"features": CASE | far}).encode()) is None
