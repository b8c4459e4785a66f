"""A real Chromium, and the checks that the page and the report share."""

import io
import os
import shutil
import unicodedata
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright
from pypdf import PdfReader


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(path).exists() and not os.environ.get("CI"):
            pytest.skip("No Chromium is on PATH, and Playwright's own is not installed.")
        yield playwright.chromium.launch(executable_path=path)


def serious_faults(page):
    """What axe-core rates serious or critical, as (rule, element) pairs."""
    found = Axe().run(page).response["violations"]
    serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
    return [(fault["id"], node["html"][:200]) for fault in serious for node in fault["nodes"]]


def pdf_pages(page):
    """The text of each sheet when the page is printed on A4, with runs of white space as one space."""
    sheets = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    texts = (unicodedata.normalize("NFKC", sheet.extract_text()) for sheet in sheets)  # undoes ligatures
    return [" ".join(text.split()) for text in texts]
