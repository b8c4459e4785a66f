"""Work on threads: its bounds, clients that leave, and failures."""

import asyncio
import os
import sys
from contextlib import ExitStack
from itertools import pairwise

import httpx
import pytest

from conftest import CASE, start_server
from likewise.server.work_queue import WorkQueue
from server.helpers import MANY, ONE, metric, request, sent, wait_until

# A server whose explanations wait for a file, and whose second slice of a batch fails.
RIGGED = """
import pathlib, sys, time
from likewise.server.version import Version
from likewise.cli import main
from likewise.explain.explainer import Explainer

signal, explain, answer = pathlib.Path(sys.argv.pop(1)), Explainer.explain, Version.answer

def held(*arguments, **options):
    while not signal.exists():
        time.sleep(0.01)
    return explain(*arguments, **options)

def failing(self, cases, *rest, **options):
    if cases.values[-1, 0] == 77:
        raise MemoryError
    return answer(self, cases, *rest, **options)

Explainer.explain, Version.answer = held, failing
main()
"""


@pytest.fixture
def rigged(customers_model, tmp_path):
    command = [sys.executable, "-c", RIGGED, tmp_path / "go", "serve", customers_model]
    server = start_server(command, tmp_path / "log", {"LIKEWISE_MAX_EXPLANATIONS": "200"})
    yield server
    (tmp_path / "go").touch()
    server.stop()


def test_explanations_queue_apart_within_a_bound_and_not_for_clients_that_left(rigged, tmp_path):
    with ExitStack() as stack:
        for _ in range(205):
            stack.enter_context(sent(rigged, request("/explain", ONE)))
        wait_until(lambda: metric(rigged, "requests_total", route="/explain", status="503") == 5)
        far = {"features": CASE | {"age": 1e9}}  # which is answered off the event loop
        assert rigged.http.post("/predict", json=far).status_code == 200
        assert rigged.http.post("/predict/batch", json=MANY).status_code == 200
    wait_until(lambda: metric(rigged, "requests_total", route="/explain", status="499") == 200)
    (tmp_path / "go").touch()
    assert rigged.http.post("/explain", json=ONE).status_code == 200
    assert metric(rigged, "predictions_total") - 10_002 <= os.cpu_count()  # those already begun


def test_a_batch_that_fails_part_way_counts_as_a_failure(rigged):
    with pytest.raises(httpx.RemoteProtocolError):
        rigged.http.post("/predict/batch", json={"rows": [CASE] * 9_999 + [CASE | {"age": 77}]})
    assert metric(rigged, "requests_total", route="/predict/batch") == 1
    assert metric(rigged, "requests_total", route="/predict/batch", status="500") == 1


def test_short_work_takes_turns_with_the_rest_of_the_loop_within_the_bound():
    queue, done = WorkQueue("explanations", threads=1, limit=3), []

    async def other():
        while done.count("work") < 3:
            done.append("other")
            await asyncio.sleep(0)

    async def together():
        waiting = [queue.run_on_loop(done.append, "work") for _ in range(4)]
        return await asyncio.gather(*waiting, other(), return_exceptions=True)

    assert [each.status_code for each in asyncio.run(together()) if each] == [503]
    assert ("work", "work") not in pairwise(done)
