"""The web page, in a real Chromium against real servers."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import likewise
from conftest import PINNED, make_customers, make_tickets

HOSTILE = '<img src=x onerror="window.hacked=1">'
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(path).exists() and not os.environ.get("CI"):
            pytest.skip("No Chromium is on PATH, and Playwright's own is not installed.")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a server's page. A script error, a breach of the policy or an outside request fails the test."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))

    def open_page(server):
        page.goto(server.url)
        return page

    yield open_page
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model):
    return serve_for_module(customers_model)


def field(page, name):
    return page.locator("#fields").get_by_label(name, exact=True)


def decline(page):
    field(page, "Age").fill("40")
    field(page, "Income").fill("25000")
    expect(page.locator("#changes")).to_contain_text("instead of 25,000")


def as_analyst(page):
    page.get_by_label("For the analyst").check()
    expect(page.locator("#plot > svg")).to_be_visible()


def test_the_shell_is_empty_and_its_policy_strict(server):
    response = server.http.get("/")
    assert "income" not in response.text
    assert "default-src 'none'; script-src 'self';" in response.headers["content-security-policy"]
    assert "unsafe" not in response.headers["content-security-policy"]
    assert "/plot" not in server.http.get("/openapi.json").json()["paths"]
    assert server.http.get("/plot", params={"x": "customer_id"}).status_code == 422


def test_the_answer_follows_the_form_and_a_change_applies_by_keyboard(server, visit):
    page = visit(server)
    typical = {column["name"]: column["typical"] for column in server.http.get("/model").json()["columns"]}
    summary = server.http.post("/explain", json={"features": typical}).json()["summary"]
    expect(page.locator("#summary")).to_have_text(summary)
    expect(field(page, "Joined")).to_have_value(typical["joined"])
    decline(page)
    expect(page.locator("#outcome")).to_have_text("No")
    page.get_by_role("button", name="Print notice").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_have_text("Yes")
    page.get_by_role("button", name="Undo").click()
    expect(field(page, "Income")).to_have_value("25000")
    page.get_by_label("Fixed: Income").check()
    expect(page.locator("#changes-note")).to_contain_text("No change is suggested")


def test_a_bad_value_is_shown_at_its_field(server, visit):
    page = visit(server)
    for typed, message in [("1e200", "no larger than"), ("1e", "Enter a number")]:
        field(page, "Age").clear()
        field(page, "Age").press_sequentially(typed)
        expect(page.locator("#fault-0")).to_contain_text(message)
        expect(page.get_by_role("button", name="Print notice")).to_be_disabled()
    field(page, "Age").clear()
    expect(page.locator("#warnings")).to_contain_text("'age' is missing")
    expect(page.locator("#status")).to_have_text("Needs review")


def test_only_the_analyst_sees_rows_and_they_are_never_printed(server, visit):
    page = visit(server)
    decline(page)
    as_analyst(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save record").click()
    record = json.loads(download.value.path().read_text())
    rows = [*record["neighbors"], record["counterexample"]]
    expect(page.locator("tbody th[scope=row]")).to_have_text(
        ["This case", *(f"Row {row['row']}" for row in rows)]
    )
    expect(page.locator("#plot > svg .near")).to_have_count(5)
    page.get_by_label("Across").select_option("region")
    expect(page.locator("#plot > svg")).to_contain_text("north")

    page.evaluate("() => { window.print = () => document.body.classList.add('printed'); }")
    page.get_by_role("button", name="Print notice").click()
    expect(page.locator("body.printed")).to_have_count(1)
    page.emulate_media(media="print")
    expect(page.get_by_role("heading", name="Notice of decision")).to_be_visible()
    expect(page.locator("#notice .outcome")).to_have_css("font-weight", "700")
    expect(page.locator("#neighbors")).to_be_hidden()
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) == 1

    page.emulate_media(media="screen")
    page.get_by_label("For the person").check()
    expect(page.locator("#evidence")).to_be_hidden()
    assert str(rows[0]["info"]["customer_id"]) not in page.content()


def test_hostile_text_stays_text_and_fits_a_phone(serve, visit, tmp_path):
    random = np.random.default_rng(0)
    cell = "</script><script>window.hacked=1</script>"
    table = pd.DataFrame(
        {
            HOSTILE: random.choice([cell, "constructor"], 80),
            "__proto__": random.normal(size=80),
            "w" * 90: random.normal(size=80),
            "<i>note</i>": "<svg onload=window.hacked=1>",
        }
    )
    table["<u>y</u>"] = np.where(table[HOSTILE] == cell, "<marquee>yes", "toString")
    likewise.train(table, "<u>y</u>", out=tmp_path / "m", show="<i>note</i>", changeable=HOSTILE, **PINNED)
    page = visit(serve(tmp_path / "m"))
    page.set_viewport_size({"width": 360, "height": 740})
    as_analyst(page)
    page.get_by_label("Across").select_option(HOSTILE)
    for part in ("#fields", "#reasons", "#changes", "#neighbors", "#notice"):
        expect(page.locator(part)).to_contain_text(HOSTILE)
    expect(page.locator("#neighbors")).to_contain_text("<svg onload")
    expect(page.locator("#votes")).to_contain_text("<marquee>yes")
    assert page.locator("body :is(script, marquee, u, i, [onerror], [onload])").count() == 0
    assert page.evaluate("window.hacked") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_page_asks_for_the_full_key_and_shows_a_regression(serve, visit, tmp_path):
    likewise.train(make_customers().dropna(), "income", out=tmp_path / "m", **PINNED)
    full, restricted = "full-key-0123456789abcdef", "restricted-key-0123456789"
    server = serve(tmp_path / "m", env={"LIKEWISE_API_KEY": full, "LIKEWISE_RESTRICTED_KEY": restricted})
    assert server.http.get("/plot").status_code == 401
    assert server.http.get("/plot", headers={"authorization": f"Bearer {restricted}"}).status_code == 403
    page = visit(server)
    for key, part, text in [
        ("wrong", "#key-problem", "not accepted"),
        (restricted, "#key-problem", "needs the full key"),
        (full, "#votes-title", "Plausible range"),
    ]:
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator(part)).to_contain_text(text)
    expect(page.locator("#outcome")).to_have_text(re.compile(r"^\d\d,\d00$"))
    as_analyst(page)
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0


def test_docs_need_nothing_from_outside(server):
    page = server.http.get("/docs").text
    assert "//" not in page
    assert all(server.http.get(f"/docs/{name}").is_success for name in ("swagger-ui-bundle.js", "start.js"))


def test_the_prefilled_request_of_the_docs_is_answered(server, browser):
    page = browser.new_page()
    page.goto(f"{server.url}/docs/")
    page.locator("#operations-default-predict .opblock-summary-control").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/predict") as reply:
        page.get_by_role("button", name="Execute").click()
    assert reply.value.status == 200 and "joined" in reply.value.request.post_data
    page.close()


@pytest.mark.parametrize("others", [False, True])
def test_texts_vectors_and_places_can_be_entered_and_compared(visit, serve, tmp_path, others):
    table, random = make_tickets(200).drop(columns="age"), np.random.default_rng(0)
    table["message"] += " " + HOSTILE
    if others:
        table["embedding"] = random.normal(size=(200, 3)).tolist()
        table["lat"], table["lon"] = 50 + (table["queue"] == "login") + random.random(200), random.random(200)
    likewise.train(table, "queue", out=tmp_path / "model", text="message", no_report=True)
    page = visit(serve(tmp_path / "model"))
    page.get_by_label("Message", exact=True).fill("my password is locked")
    if others:
        page.get_by_label("Embedding", exact=True).fill("[0.1, 0.2, 0.3]")
    page.locator("#audience [value=analyst]").check()
    expect(page.locator("#reasons")).to_contain_text("“password”")
    expect(page.locator("#neighbors tbody tr").nth(1)).to_contain_text(HOSTILE)
    expect(page.locator("#plot svg").first).to_be_visible(visible=others)
    expect(page.locator("#problem")).to_be_hidden()


def test_the_page_follows_a_change_of_rows(tmp_path, serve, visit):
    likewise.train(make_customers(), "bought", out=tmp_path, **PINNED)
    page = visit(serve(tmp_path))
    as_analyst(page)
    likewise.load(tmp_path).erase(range(1, 41))
    with page.expect_response(re.compile("/plot")) as plotted:
        field(page, "Age").fill("63")
    assert len(plotted.value.json()["points"]) == 200
    expect(page.locator("#model-facts")).to_contain_text("revision 1 · 200 past cases")
    expect(field(page, "Age")).to_have_value("63")
