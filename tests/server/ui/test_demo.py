"""The demo's first minute."""
# ruff: noqa: F401, F811

import json
import re
from pathlib import Path

from page_helpers import as_analyst, saved_record, visit
from playwright.sync_api import expect

from browsers import browser
from conftest import COMMAND, start_server


def test_the_demo_opens_on_a_clear_case_in_plain_words_and_takes_the_readmes_request(visit, tmp_path):
    readme = (Path(__file__).parents[3] / "README.md").read_text("utf-8")
    server = start_server([*COMMAND, "demo"], tmp_path / "log")
    try:
        body = json.loads(re.search(r"curl '?localhost:8000/predict[^{]*(\{.*?\}\})'", readme, re.S)[1])
        assert server.http.post("/predict", json=body).json()["prediction"] == "class_0"
        page = visit(server)
        record = saved_record(page)
        assert not record["review"] and len(record["reasons"]) > 1 and len(record["changes"]) > 1
        expect(page.locator("#outcome")).to_have_text("Grignolino")
        page.locator("#changes button").first.click()
        expect(page.locator("#outcome")).to_have_text(re.compile("Barolo|Barbera"))
        as_analyst(page)
        assert "_" not in page.locator("#desk").inner_text()
    finally:
        server.stop()
