"""The page for each kind of model: regression, places, text, many classes, and markup in every name."""
# ruff: noqa: F401, F811

import math
import re
import string

import numpy as np
import pandas as pd
import pytest
from page_helpers import HOSTILE, as_analyst, assert_accessible, button, field, saved_record, visit
from playwright.sync_api import expect

import likewise
from browsers import browser, pdf_pages
from conftest import PINNED, make_tickets


def number_in(text):
    return float(re.sub(r"[^\d.-]", "", text.replace("\N{MINUS SIGN}", "-")) or 0)


def test_a_regression_has_units_a_grid_that_adds_up_and_a_map_to_scale(serve, visit, tmp_path):
    random = np.random.default_rng(0)
    size, age = random.integers(40, 200, 200), random.integers(0, 80, 200)
    table = pd.DataFrame({"size": [f"{each} m²" for each in size], "age": age})
    table["lat"], table["lon"] = 60 + random.random(200) / 10, 10 + random.random(200) / 5
    table["price"] = (
        2000 * size - 3000 * age + 4e5 * (table["lat"] - 59.7) + random.normal(0, 3000, 200)
    ).round()
    likewise.train(table, "price", out=tmp_path, adjust=True, location="lat,lon", **PINNED)
    page = visit(serve(tmp_path))
    field(page, "Size (m²)").fill("120")
    expect(page.locator("#chances-title")).to_have_text("Plausible range")
    as_analyst(page)
    record = saved_record(page)
    nearest = record["neighbors"][0]

    label, *_, adjusted, _ = page.locator("#comparables tbody td:nth-child(3)").all_inner_texts()
    steps = page.locator("#comparables td:nth-child(3) .step").all_inner_texts()
    assert number_in(label) == nearest["label"] and len(steps) > 1
    assert number_in(label) + sum(map(number_in, steps)) == pytest.approx(number_in(adjusted), abs=3)
    assert number_in(adjusted) == pytest.approx(nearest["adjusted"], abs=1)

    ring = page.locator(".map circle").first
    scale = float(ring.get_attribute("r")) / number_in(page.locator(".map text").first.text_content())
    for mark, row in zip(page.locator(".map .near").all(), record["neighbors"], strict=True):
        east, south = map(
            float, re.match(r"translate\((\S+) (\S+)\)", mark.get_attribute("transform")).groups()
        )
        assert math.hypot(east, south) / scale == pytest.approx(row["km"]["location"], rel=0.01)
        assert (south < 0) == (row["features"]["lat"] > record["features"]["lat"])
        assert (east > 0) == (row["features"]["lon"] > record["features"]["lon"])

    page.locator("#filters summary").click()
    button(page, "Add").click()
    assert saved_record(page)["where"] == {"location": {"within_km": 2}}
    assert_accessible(page)


@pytest.mark.parametrize("vectors", [False, True])
def test_the_words_that_mattered_are_marked(serve, visit, tmp_path, vectors):
    table = make_tickets(200).drop(columns="age")
    table["message"] += " " + HOSTILE
    if vectors:
        table["embedding"] = np.random.default_rng(0).normal(size=(200, 3)).tolist()
    likewise.train(table, "queue", out=tmp_path, text="message", no_report=True)
    page = visit(serve(tmp_path))
    expect(page.locator("#why")).to_have_text("Enter a value to get an answer.")
    field(page, "Message").fill("my password (again) is locked")
    if vectors:
        field(page, "Embedding").fill("[0.1, 0.2, 0.3]")
    as_analyst(page)
    assert "password" in page.locator("#reasons mark").all_inner_texts()
    expect(page.locator("#reasons blockquote")).to_have_text("my password (again) is locked")
    nearest = page.locator("#neighbors tbody tr").nth(1)
    expect(nearest).to_contain_text(HOSTILE)
    expect(page.locator("#neighbors tbody tr:not(.own) mark").first).to_have_text(
        re.compile("password|locked")
    )
    expect(page.locator("#plot-card")).to_have_count(0)
    assert_accessible(page)


def test_markup_in_names_and_cells_stays_text(serve, visit, tmp_path):
    random = np.random.default_rng(0)
    cell = "</script><style>* { display: none }</style><b style=color:red>"
    table = pd.DataFrame(
        {
            HOSTILE: random.choice([cell, "constructor"], 80),
            "__proto__": random.normal(size=80),
            "w" * 90: random.normal(size=80),
            "<i>note</i>": "<svg onload=window.hacked=1>",
        }
    )
    table["<u>y</u>"] = np.where(table[HOSTILE] == cell, "<marquee>yes", "toString")
    likewise.train(table, "<u>y</u>", out=tmp_path, show="<i>note</i>", changeable=HOSTILE, **PINNED)
    page = visit(serve(tmp_path))
    field(page, HOSTILE).select_option(cell)
    as_analyst(page)
    page.get_by_label("Across").select_option(HOSTILE)
    for part in ("#fields", "#reasons", "#changes", "#neighbors", "#paper"):
        expect(page.locator(part)).to_contain_text(HOSTILE)
    expect(page.locator("#paper")).to_contain_text(cell)
    expect(page.locator("#neighbors")).to_contain_text("<svg onload")
    expect(page.locator("#votes")).to_contain_text("<marquee>yes")
    assert "__proto__" in saved_record(page)["features"]
    assert page.locator("body :is(script, style, marquee, u, i, [onerror], [onload])").count() == 0
    assert page.evaluate("window.hacked") is None
    assert_accessible(page)


def test_26_classes_with_long_labels_fit_a_phone_and_print_whole(serve, visit, tmp_path):
    random = np.random.default_rng(0)
    opening = "Referred to the regional office that handles applications of kind"
    names = [f"The figure that the applicant gave in part {part} of the long form" for part in "ABC"]
    table = pd.DataFrame(random.normal(size=(390, 3)).round(2), columns=names)
    table["kind"] = [f"{opening} {letter}" for letter in string.ascii_uppercase * 15]
    likewise.train(table, "kind", out=tmp_path, **PINNED | {"k": 40, "no_report": False})
    page = visit(serve(tmp_path))
    record = saved_record(page)
    expect(page.locator(".vote")).to_have_count(5)
    expect(page.locator(".vote").first).to_contain_text(record["prediction"])
    paper = " ".join(pdf_pages(page))
    for text in [record["prediction"], *names, record["model"]["version"]]:
        assert text in paper
    assert_accessible(page)

    page.get_by_role("link", name="Report").click()
    expect(page.locator("#report main")).to_be_visible()
    paper = " ".join(pdf_pages(page))
    assert "Try a case" not in paper
    assert all(f"kind {letter}" in paper for letter in string.ascii_uppercase)
