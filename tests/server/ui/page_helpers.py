"""What the tests of the web page share."""

import json
import signal
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from browsers import serious_faults

HOSTILE = '<img src=x onerror="window.hacked=1">'
PHONE = {"width": 360, "height": 740}
expect.set_options(timeout=30_000)

_STATE_AS_TEXT = """async () => {
    const { state } = await import("./static/state.js");
    return JSON.stringify(state, (_, each) => (each instanceof Map ? [...each] : each));
}"""


@pytest.fixture
def visit(browser):
    """Opens a server's page. A script error, a breach of the policy or an outside request fails the test."""
    context, faults = browser.new_context(reduced_motion="reduce"), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda note: "Content Security Policy" in note.text and faults.append(note.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))

    def open_page(server, path="/", key=None):
        page.goto(server.url + path)
        if key:
            enter_key(page, key)
            expect(page.get_by_role("navigation", name="Views")).to_be_visible()
        return page

    yield open_page
    context.close()
    assert faults == []


def enter_key(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def field(page, name):
    return page.locator("#fields").get_by_label(name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def answered(page):
    expect(button(page, "Save record")).to_be_enabled()


def as_analyst(page):
    page.get_by_label("For the analyst").check()
    expect(page.locator("#neighbors")).to_be_visible()


def saved_record(page):
    with page.expect_download() as download:
        button(page, "Save record").click()
    return json.loads(download.value.path().read_text())


def everything_held(page):
    """The page's elements, its notice and its state, as text."""
    return page.content() + page.evaluate("paper.shadowRoot.innerHTML") + page.evaluate(_STATE_AS_TEXT)


def press_by_keyboard(page, target, key="Enter"):
    """Reaches `target` with Tab alone."""
    expect(target).to_be_visible()
    for _ in range(150):
        if target.evaluate("node => node === document.activeElement"):
            return page.keyboard.press(key)
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def assert_accessible(page):
    """No serious fault, and nothing wider than a phone. The page is left at a phone's size."""
    assert serious_faults(page) == []
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert serious_faults(page) == []


@contextmanager
def paused(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)
