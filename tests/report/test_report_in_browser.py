"""The report in a real Chromium: on paper, on a phone and by keyboard."""

import io
import re

import numpy as np
import pytest
from pypdf import PdfReader
from report_pages import PLAIN, loans, noise, report

from browsers import browser, serious_faults  # noqa: F401

LONG = "Complaint about a delayed international transfer, escalated to the regional office of type {}"


def classes(labels, rows):
    table = noise(rows, 2)
    codes = np.arange(rows) % len(labels)
    table["x0"] += 3 * codes
    return table.assign(y=np.array(labels)[codes])


def long_labels():
    table = classes([LONG.format(at) for at in range(12)], 120).drop(columns="x1")
    table["unbroken_" * 12] = [LONG.format(at // 30) for at in range(120)]
    return table.assign(office=[LONG.format(at % 3) for at in range(120)])


def prices():
    table = noise(300, 2)
    return table.assign(age=np.arange(300) % 60 + 18, y=3e6 + 9e5 * table["x0"] + 3e5 * table["x1"] ** 2)


TABLES = {
    "costs": (lambda: loans(400), {"cost": "bad=5", "favourable": "good"}),
    "26 classes": (lambda: classes([chr(65 + at) for at in range(26)], 260), {}),
    "long labels": (long_labels, {"audit": "unbroken_" * 12}),
    "large numbers": (prices, {"audit": "age"}),
}


@pytest.fixture(scope="module", params=TABLES)
def page(request, browser):  # noqa: F811
    make, options = TABLES[request.param]
    opened = browser.new_page()
    opened.set_content(report(make(), **PLAIN | options).html)
    yield opened
    opened.close()


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def squeezed(text):
    return re.sub(r"\s", "", text).casefold().replace("ﬁ", "fi").replace("ﬀ", "ff").replace("ﬂ", "fl")


def test_it_prints_whole_on_a4(page):
    sheets = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    assert all(sheet.mediabox.width == pytest.approx(595, abs=1) for sheet in sheets)
    footer = r"Version [0-9a-f]{12}|Page \d+ of \d+"
    printed = [re.sub(footer, "", sheet.extract_text()) for sheet in sheets]
    whole = squeezed("".join(printed))
    shown = texts(page, "h1, h2, h3, p:not(.sideways), li, dd, tbody tr")
    assert [text for text in shown if squeezed(text) not in whole] == []
    numbers = set(re.findall(r"\d+(?:[,.]\d+)+", " ".join(texts(page, "td, th, p:not(.sideways), li, dd"))))
    assert [number for number in numbers if number not in "\n".join(printed)] == []
    headings = tuple(map(squeezed, texts(page, "h2, h3, thead tr")))
    assert not [text[-80:] for text in printed if squeezed(text).endswith(headings)]


# What sticks out of the page, or out of a box that hides it. A table's scroller may on a screen.
CUT_OFF = """scrolls => [...document.querySelectorAll("main *:not(svg, svg *)")].filter(each => {
    const hides = getComputedStyle(each).overflowX != "visible" && each.scrollWidth > each.clientWidth + 1;
    const outside = each.getBoundingClientRect().right > innerWidth + 0.5;
    return (hides || outside) && !(scrolls && each.closest(".scroll"));
}).map(each => each.outerHTML.slice(0, 100))"""


def test_nothing_is_wider_than_the_paper(page):
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 less its margins
    page.emulate_media(media="print")
    cut = page.evaluate(CUT_OFF, False)
    page.emulate_media(media="null")
    assert cut == []


def test_on_a_phone_only_tables_scroll_and_they_say_so(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(CUT_OFF, True) == []
    tables = page.locator(".sheet").evaluate_all(
        """sheets => sheets.map(({children: [hint, table]}) =>
            [table.ariaLabel, table.scrollWidth > table.clientWidth + 1, hint.offsetHeight > 0])"""
    )
    assert any(scrolls for _, scrolls, _ in tables)
    assert [name for name, scrolls, hinted in tables if scrolls != hinted] == []
    assert serious_faults(page) == []


def test_the_keyboard_reaches_a_section_and_scrolls_its_table(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("navigation").get_by_text("Would other settings").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.wait_for_function("document.querySelector('#trials .scroll').scrollLeft > 0")
    links = page.locator("a").evaluate_all("links => links.map(a => document.querySelector(a.hash)?.id)")
    assert all(links)


def test_bars_start_at_one_place_and_labels_stay_apart(page):
    page.set_viewport_size({"width": 1200, "height": 800})
    for section in ("#baselines", "#columns"):
        assert len({bar.bounding_box()["x"] for bar in page.locator(f"{section} .bar").all()}) == 1
    for selector in (".matrix tbody th", ".matrix thead tr + tr th", "#boundaries .legend li"):
        assert len(labels := texts(page, selector)) == len(set(labels))
    assert page.locator("dt", has_text="Known weaknesses").bounding_box()["y"] < 700
