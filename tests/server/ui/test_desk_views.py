"""A day at the desk, behind keys: decisions, review, outcomes, corrections, scores, files and the report."""
# ruff: noqa: F401, F811

import csv

import pytest
from page_helpers import (
    HOSTILE,
    answered,
    as_analyst,
    assert_accessible,
    button,
    enter_key,
    everything_held,
    field,
    paused,
    press_by_keyboard,
    saved_record,
    visit,
)
from playwright.sync_api import expect

import likewise
from browsers import browser, pdf_pages
from conftest import CASE, PINNED, make_customers

FULL, RESTRICTED, WRITE = (
    "full-kéy-0123456789abcdef",
    "restricted-key-0123456789",
    "write-key-0123456789abcdef",
)
KEYS = {"LIKEWISE_API_KEY": FULL, "LIKEWISE_RESTRICTED_KEY": RESTRICTED, "LIKEWISE_WRITE_KEY": WRITE}
UNUSUAL = CASE | {"income": 5e6}
MONTHS = {"2020-11": 0.9, "2020-12": 0.8, "2021-01": None, "2021-03": 0.6}
FIRST_ID = 2**60  # past what JavaScript's numbers hold exactly


def train(root, **options):
    table = make_customers().assign(customer_id=[FIRST_ID + row for row in range(240)])
    options = {
        "id": "customer_id",
        "cost": "no=3",
        "audit": "member",
        **PINNED,
        "no_report": False,
        **options,
    }
    return likewise.train(table, "bought", out=root, promote=True, **options)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    train(root := tmp_path_factory.mktemp("model"))
    return root


@pytest.fixture(scope="module")
def server(serve_for_module, root):
    server = serve_for_module(root, "--log-decisions", env=KEYS | {"LIKEWISE_RELOAD_INTERVAL": "0.02"})
    server.http.headers["authorization"] = f"Bearer {WRITE}"
    return server


def decide(server, id, case=UNUSUAL):
    return server.http.post("/predict", json={"features": case, "id": id}).raise_for_status().json()


def logged(server, **query):
    return server.http.get("/decisions", params={"limit": 100, **query}).json()["decisions"]


def tab(page, name):
    return page.get_by_role("navigation", name="Views").get_by_role("link", name=name)


def test_one_key_opens_the_report_and_the_page_and_is_stored_nowhere(server, visit):
    for path in ("/plot", "/score"):
        assert server.http.get(path, headers={"authorization": ""}).status_code == 401
        assert server.http.get(path, headers={"authorization": f"Bearer {RESTRICTED}"}).status_code == 403
    page = visit(server, "/report")
    for key, text in [
        ("   ", "Enter the key"),
        ("wrong", "not accepted"),
        (RESTRICTED, "needs the full key"),
    ]:
        enter_key(page, key)
        expect(page.locator("#key-problem")).to_contain_text(text)
    assert_accessible(page)
    enter_key(page, FULL)
    expect(page.locator("#report main")).to_be_visible()
    assert page.evaluate("report.shadowRoot.querySelector('[data-style]').style.length") > 0
    assert_accessible(page)
    press_by_keyboard(page, tab(page, "Try a case"))
    as_analyst(page)
    expect(page.get_by_role("button", name="Erase")).to_have_count(0)
    button(page, "Enter write key").click()
    enter_key(page, FULL)
    expect(page.locator("#key-problem")).to_contain_text("not the write key")
    enter_key(page, WRITE)
    expect(page.get_by_role("button", name="Erase").first).to_be_visible()
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0
    button(page, "Forget key").click()
    expect(page.get_by_label("API key")).to_be_focused()
    assert WRITE not in everything_held(page) and "income" not in everything_held(page)


def test_a_served_report_links_to_the_page(server):
    assert 'href="./"' in server.http.get("/report").text
    assert 'href="../"' in server.http.get("/report/").text


def test_trying_is_a_dry_run_and_deciding_is_deliberate(server, visit):
    before = len(logged(server))
    page = visit(server, key=FULL)
    field(page, "Income").fill("31000")
    trial = saved_record(page)
    chance = round(100 * trial["probabilities"]["no"])
    expect(page.locator("#chances")).to_contain_text(f"Probability of “no”{chance}% against a cut-off of 25%")
    expect(page.locator("#verdict")).to_contain_text("Trial, not recorded")
    press_by_keyboard(page, button(page, "Make decision…"))
    page.keyboard.press("Escape")
    expect(button(page, "Make decision…")).to_be_focused()
    assert len(logged(server)) == before

    page.keyboard.press("Enter")
    page.keyboard.type("by hand")
    assert_accessible(page)
    with paused(server):
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
    expect(page.locator("#recorded")).to_contain_text("This decision, for by hand, is recorded.")
    (stored,) = logged(server, id="by hand")
    assert saved_record(page)["decision"] == stored["decision"] and len(logged(server)) == before + 1
    expect(button(page, "Make decision…")).to_be_disabled()
    issued = pdf_pages(page)
    page.get_by_role("link", name="Open its record").click()
    expect(page.locator("#neighbors")).to_be_visible()
    expect(page.locator("#truth-card")).to_contain_text("needs the write key")
    assert pdf_pages(page) == issued


def test_a_case_is_reviewed_and_learnt_by_keyboard(server, visit):
    answer = decide(server, HOSTILE, UNUSUAL | {"age": 19})
    page = visit(server, "/#decisions", key=WRITE)
    expect(page.locator("#queue")).to_contain_text(HOSTILE)
    assert_accessible(page)
    press_by_keyboard(page, page.get_by_role("link", name=HOSTILE))
    expect(page.locator("#neighbors tbody th")).to_have_text(
        ["This case", *(str(row["id"]) for row in answer["neighbors"])]
    )
    expect(page.locator("#summary")).not_to_be_empty()
    press_by_keyboard(page, button(page, "Record outcome"))
    expect(page.locator("#truth-card")).to_contain_text("Give the outcome.")
    press_by_keyboard(page, page.get_by_label("What happened"), "n")
    press_by_keyboard(page, page.get_by_label("Let the model learn"), "Space")
    press_by_keyboard(page, button(page, "Record outcome"))
    expect(page.locator("#known")).to_contain_text("The model has learnt it.")
    assert_accessible(page)
    nearest = server.http.post("/predict", json={"features": UNUSUAL | {"age": 19}, "dry_run": True}).json()[
        "neighbors"
    ][0]
    assert (nearest["id"], nearest["label"], nearest["distance"]) == (HOSTILE, "no", 0)
    press_by_keyboard(page, page.get_by_role("link", name="← Decisions"))
    expect(page.locator("#queue-card .stack:not(.stale)")).not_to_contain_text(HOSTILE)
    assert page.evaluate("window.hacked") is None


def test_decisions_are_paged_and_found_by_either_id(server, visit):
    first, *_ = [decide(server, f"a/b {number}") for number in range(30)]
    page = visit(server, "/#decisions", key=FULL)
    page.get_by_label("All decisions").check()
    expect(page.locator("#queue tbody tr")).to_have_count(25)
    button(page, "Older").click()
    expect(page.get_by_role("link", name="a/b 0")).to_be_visible()
    for typed, found in [("a/b 17", "a/b 17"), (first["decision"], "a/b 0")]:
        page.get_by_label("Id of a case or a decision").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("#queue tbody th")).to_have_text([found])
    page.get_by_label("Id of a case or a decision").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.locator("#queue-card")).to_contain_text("No decision has the id “nobody”.")


def test_a_neighbour_is_corrected_or_erased_only_once_confirmed(server, visit):
    answer = decide(server, "with neighbours", CASE)
    wrong, gone = (str(row["id"]) for row in answer["neighbors"][:2])
    before = server.http.get(f"/rows/{wrong}").json()
    page = visit(server, f"/#decisions/{answer['decision']}", key=WRITE)
    press_by_keyboard(page, button(page, f"Erase {gone}"))
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    assert server.http.get(f"/rows/{gone}").is_success
    page.keyboard.press("Enter")
    press_by_keyboard(page, button(page, "Erase"))
    expect(page.locator("#neighbors")).to_contain_text("No longer held")
    assert server.http.get(f"/rows/{gone}").status_code == 404

    button(page, f"Correct {wrong}").click()
    age = page.get_by_role("dialog").get_by_label("Age")
    age.fill("old")
    button(page, "Save correction").click()
    expect(page.get_by_role("dialog")).to_contain_text("Age: Enter a number")
    assert_accessible(page)
    age.fill("77")
    button(page, "Save correction").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    after = server.http.get(f"/rows/{wrong}").json()
    assert (after["features"], after["label"]) == (before["features"] | {"age": 77}, before["label"])


def test_a_write_that_fails_after_its_dialog_was_left_is_still_reported(server, visit):
    page, held = visit(server, key=WRITE), []
    as_analyst(page)
    page.route("**/rows/*", lambda route: held.append(route))
    page.get_by_role("button", name="Erase").first.click()
    button(page, "Erase").click()
    button(page, "Cancel").click()
    held[0].abort()
    expect(page.locator("#late")).to_contain_text("check before you repeat it")


def test_real_scores_show_once_outcomes_arrive(server, visit):
    for case in make_customers(70, seed=5).dropna().to_dict("records"):
        decision = decide(server, case["customer_id"], {name: case[name] for name in CASE})["decision"]
        server.http.post(f"/decisions/{decision}/outcome", json={"label": case["bought"]}).raise_for_status()
    real = server.http.get("/monitor").json()
    page = visit(server, "/#scores", key=FULL)
    score, cost, outcomes = (
        page.locator("#totals strong").first,
        *(page.locator("#totals strong").nth(at) for at in (1, 2)),
    )
    expect(score).to_contain_text(f"{real['overall']['score']:.3g}")
    expect(cost).to_have_text(f"{real['overall']['cost']:.3g}")
    expect(outcomes).to_have_text(str(real["overall"]["outcomes"]))
    expect(page.locator("#by-month tbody th")).to_have_text([month["month"] for month in real["months"]])
    expect(page.locator("#months-card circle")).to_have_count(len(real["months"]))
    compared = real["groups"][0]
    expect(page.locator("#groups0 tbody th")).to_have_text([group["group"] for group in compared["groups"]])
    assert_accessible(page)

    earlier = [real["months"][0] | {"month": month, "score": score} for month, score in MONTHS.items()]
    page.route("**/monitor", lambda route: route.fulfill(json=real | {"months": earlier, "fallen": True}))
    tab(page, "Decisions").click()
    tab(page, "Real scores").click()
    expect(page.locator("#scores-view")).to_contain_text("worse than training expected")
    spots = page.locator(".trend").get_attribute("points").split()
    (x1, y1), (x2, y2), (x3, y3) = (map(float, spot.split(",")) for spot in spots)
    assert (x3 - x2, y3 - y2) == pytest.approx((3 * (x2 - x1), 2 * (y2 - y1))) and y1 < y2


def test_a_dropped_file_comes_back_scored_and_safe_for_a_spreadsheet(server, visit):
    before = logged(server)
    page = visit(server, "/#file", key=FULL)
    page.locator("[type=file]").set_input_files(
        {"name": "short.csv", "mimeType": "text/csv", "buffer": b"age\n3\n"}
    )
    expect(page.locator("#file-card .fault")).to_contain_text("income")
    page.locator("[type=file]").set_input_files({"name": "book.xlsx", "mimeType": "", "buffer": b"PK"})
    expect(page.locator("#file-card .fault")).to_contain_text("Save this file as CSV")
    text = (
        "note;age;income;region;joined\n=1+1;70;99000,5;north;2021-03-04\nplain;20;9000,5;south;2021-03-04\n"
    )
    dropped = page.evaluate_handle(
        "text => { const to = new DataTransfer(); to.items.add(new File([text], 'new.csv')); return to; }",
        text,
    )
    tab(page, "Try a case").click()
    with page.expect_download() as download:
        page.locator("#desk").dispatch_event("drop", {"dataTransfer": dropped})
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert download.value.suggested_filename == "new-scored.csv"
    assert [(row["note"], row["prediction"]) for row in rows] == [("'=1+1", "yes"), ("plain", "no")]
    expect(page.locator("#file-card .fault")).to_be_empty()
    assert logged(server) == before
    assert_accessible(page)


def test_a_record_keeps_its_notice_across_a_retraining(server, visit, root):
    answer = decide(server, "before retraining", CASE)
    page = visit(server, f"/#decisions/{answer['decision']}", key=FULL)
    answered(page)
    issued = pdf_pages(page)
    train(root, cost="no=9", no_report=True)
    expect(page.locator("#decision-view")).to_contain_text("no longer in service")
    assert saved_record(page)["model"]["version"] == answer["model"]["version"]
    expect(page.locator("#chances")).not_to_contain_text("cut-off")
    assert pdf_pages(page) == issued
