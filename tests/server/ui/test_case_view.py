"""Trying a case, in a real Chromium: the screen, the record and the notice agree, whatever goes wrong."""
# ruff: noqa: F401, F811

import pytest
from page_helpers import (
    PHONE,
    answered,
    as_analyst,
    assert_accessible,
    button,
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

QUICK = {"LIKEWISE_RELOAD_INTERVAL": "0.02"}


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model):
    return serve_for_module(customers_model)


@pytest.fixture
def page(server, visit):
    """On a case that is declined, and that a higher income would turn."""
    page = visit(server)
    field(page, "Age").fill("40")
    field(page, "Income").fill("25000")
    answered(page)
    expect(page.locator("#outcome")).to_have_text("No")
    return page


def first_change(page):
    return page.locator("#changes button").first


def test_the_page_opens_on_the_typical_case_and_offers_only_what_the_service_has(server, visit):
    page = visit(server)
    typical = {column["name"]: column["typical"] for column in server.http.get("/model").json()["columns"]}
    summary = server.http.post("/explain", json={"features": typical}).json()["summary"]
    expect(page.locator("#summary")).to_have_text(summary)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Try a case", "Score a file"])
    as_analyst(page)
    for absent in ("Make decision", "Erase", "Correct", "key"):
        expect(page.get_by_role("button", name=absent)).to_have_count(0)
    expect(page.locator("#plot .near")).to_have_count(5)
    assert_accessible(page)


def test_a_change_is_applied_undone_and_ruled_out_by_keyboard(page):
    press_by_keyboard(page, first_change(page))
    expect(field(page, "Income")).to_be_focused()
    expect(page.locator("#outcome")).to_have_text("Yes")
    press_by_keyboard(page, button(page, "Undo"))
    expect(field(page, "Income")).to_have_value("25000")
    press_by_keyboard(page, page.get_by_label("Fixed: Income"), "Space")
    answered(page)
    expect(first_change(page)).to_have_count(0)
    press_by_keyboard(page, page.get_by_label("For the person"), "ArrowRight")
    expect(page.locator("#neighbors")).to_be_visible()
    expect(page.get_by_label("For the analyst")).to_be_focused()


def test_a_double_click_applies_one_change(page):
    first_change(page).dblclick(delay=150)
    answered(page)
    button(page, "Undo").click()
    expect(field(page, "Income")).to_have_value("25000")
    expect(button(page, "Undo")).to_have_count(0)


def test_while_the_service_is_slow_the_old_answer_is_dimmed_and_cannot_be_used(page, server):
    with paused(server):
        page.get_by_label("Fixed: Income").check()
        expect(page.locator("#why")).to_contain_text(
            "Waiting for the service… The answer below is for an earlier case."
        )
        expect(page.locator("#answer > .stale")).to_have_css("opacity", "0.45")
        for name in ("Save record", "Print notice"):
            expect(button(page, name)).to_be_disabled()
        first_change(page).dispatch_event("click")
        expect(field(page, "Income")).to_have_value("25000")
        field(page, "Age").fill("41")
    record = saved_record(page)
    assert (record["features"]["age"], record["fixed"]) == (41, ["income"])
    expect(page.locator("#why")).to_be_empty()


def test_the_page_recovers_by_itself_from_an_absent_service(page):
    page.context.set_offline(True)
    field(page, "Income").fill("250000")
    expect(page.locator("#why")).to_contain_text("not answering")
    expect(page.locator("#problem")).to_be_visible()
    assert "no notice to print" in pdf_pages(page)[0]
    page.context.set_offline(False)
    expect(page.locator("#outcome")).to_have_text("Yes")
    expect(page.locator("#problem")).to_have_count(0)


def test_a_failed_plot_leaves_no_message_once_it_succeeds(page):
    page.route("**/plot*", lambda route: route.abort())
    as_analyst(page)
    expect(page.locator("#plot-card")).to_contain_text("not answering")
    answered(page)
    page.unroute("**/plot*")
    page.get_by_label("Across").select_option("region")
    expect(page.locator("#plot")).to_contain_text("north")
    expect(page.locator("#screen")).not_to_contain_text("not answering")


@pytest.mark.parametrize("trouble", ["none", "a bad value", "a late answer"])
def test_the_persons_view_holds_no_row(page, server, trouble):
    as_analyst(page)
    expect(page.locator("#plot")).to_be_visible()
    customer = str(saved_record(page)["neighbors"][0]["info"]["customer_id"])
    signs = [customer, '"neighbors"', '"points"']
    assert all(sign in everything_held(page) for sign in signs)
    if trouble == "a late answer":
        with paused(server):
            with page.expect_request("**/explain*"):
                field(page, "Age").fill("41")
            page.get_by_label("For the person").check()
            assert not any(sign in everything_held(page) for sign in signs)
        answered(page)
    else:
        field(page, "Age").fill("forty" if trouble == "a bad value" else "40")
        page.get_by_label("For the person").check()
    assert not any(sign in everything_held(page) for sign in signs)


def test_numbers_and_dates_are_read_as_typed(page):
    income = field(page, "Income")
    for typed, meant in [("2,5", 2.5), ("1,234,567.5", 1234567.5), ("0,125", 0.125), ("", None)]:
        income.clear()
        income.press_sequentially(typed)
        assert saved_record(page)["features"]["income"] == meant
    for typed, message in [
        ("2,500", "Write 2500 or 2.500"),
        ("1e", "Enter a number"),
        ("1e200", "no larger than"),
    ]:
        income.fill(typed)
        expect(page.locator("#field-1-fault")).to_contain_text(message)
        expect(page.locator("#why")).to_contain_text("Correct the marked value")
        expect(button(page, "Print notice")).to_be_disabled()
    income.fill("30000")
    income.hover()
    page.mouse.wheel(0, 120)
    field(page, "Joined").clear()
    features = saved_record(page)["features"]
    assert (features["income"], features["joined"]) == (30000, None)


def test_filters_and_k_choose_the_neighbours(page):
    as_analyst(page)
    press_by_keyboard(page, page.locator("#filters summary"))
    for name in ("region", "age"):
        page.get_by_label("Filter on", exact=True).select_option(name)
        press_by_keyboard(page, button(page, "Add"))
    page.locator("#filter-0").select_option("among")
    expect(page.locator("#filters")).to_contain_text("Choose a value.")
    page.get_by_label("Region: values").select_option(["east", "west"])
    page.locator("#filter-1").select_option("between")
    page.get_by_label("Age: lowest").fill("60")
    page.get_by_label("Number of neighbours").fill("9")
    rows = [row["features"] for row in saved_record(page)["neighbors"]]
    assert len(rows) == 9 and all(row["age"] >= 60 and row["region"] in ("east", "west") for row in rows)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#neighbors tbody").first.locator("tr")).to_have_count(10)
    assert_accessible(page)
    page.get_by_label("Age: lowest").fill("200")
    expect(page.locator("#why")).to_contain_text("No row")
    button(page, "Remove the filter on Age").click()
    assert saved_record(page)["where"] == {"region": ["east", "west"]}


def test_the_browsers_own_print_gives_the_persons_notice_just_after_an_edit(page):
    as_analyst(page)
    customer = str(saved_record(page)["neighbors"][0]["info"]["customer_id"])
    page.evaluate("() => { window.fetch = () => new Promise(() => {}); }")  # so no answer comes in time
    field(page, "Income").fill("26543")
    (sheet,) = pdf_pages(page)
    assert "26,543" in sheet and "Try a case" not in sheet and customer not in sheet
    assert saved_record(page)["features"]["income"] == 26543


def test_on_a_phone_the_bar_is_whole_and_a_change_comes_into_view(page):
    page.set_viewport_size(PHONE)
    first_change(page).click()
    expect(field(page, "Income")).to_be_in_viewport(ratio=1)
    field(page, "Income").fill("9000000")
    review = page.locator("#glance").get_by_text("Needs review")
    expect(review).to_be_in_viewport(ratio=1)
    page.evaluate("window.scrollTo(0, 1e6)")
    last = page.locator("#changes-card").bounding_box()
    assert last["y"] + last["height"] <= page.locator("#glance").bounding_box()["y"]
    assert_accessible(page)


def test_the_page_follows_new_rows_and_a_new_version(tmp_path, serve, visit):
    likewise.train(make_customers(), "bought", out=tmp_path, **PINNED)
    server = serve(tmp_path, "--log-decisions", env=QUICK)
    decision = server.http.post("/predict", json={"features": CASE}).json()["decision"]
    page = visit(server)
    field(page, "Region").select_option("west")
    field(page, "Age").fill("63")
    page.get_by_label("Fixed: Age").check()
    as_analyst(page)
    nearest = saved_record(page)["neighbors"][0]["row"]
    likewise.load(tmp_path).erase([nearest])
    expect(page.locator("#model-facts")).to_contain_text("revision 1 · 239 past cases")
    expect(page.get_by_role("rowheader", name=f"Row {nearest}", exact=True)).to_have_count(0)

    table = make_customers(seed=1).query("region != 'west'").drop(columns="member")
    version = likewise.train(table, "bought", out=tmp_path, promote=True, **PINNED).version
    expect(page.locator("#model-facts")).to_contain_text(version)
    field(page, "Income").fill("30000")
    record = saved_record(page)
    assert (record["model"]["version"], record["fixed"]) == (version, ["age"])
    assert (record["features"]["region"], record["features"]["age"]) == ("west", 63)
    expect(field(page, "Region")).to_contain_text("west (not in this version)")
    expect(page.locator("#summary")).to_have_text(record["summary"])
    assert version in pdf_pages(page)[-1]

    visit(server, f"/#decisions/{decision}")  # its neighbours' numbers now name other people
    expect(page.get_by_role("cell", name="In an earlier version")).to_have_count(5)
