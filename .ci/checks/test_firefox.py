"""The web page's main jobs in Firefox, driven over WebDriver. tests/server/ui has the rest, in Chromium."""

import base64
import io
import subprocess
import time

import httpx
import pytest
from programs import LIKEWISE, TOOLS, free_ports, make_table, serving
from pypdf import PdfReader

KEY = "write-key-0123456789abcdef"
ENTER, CLEAR = "\ue007", "\ue010" + "\ue003" * 20  # End, then Backspace
# Nothing may be reported or fetched: whatever is not for loopback goes to a closed port there.
PREFERENCES = {
    "toolkit.telemetry.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "network.proxy.type": 1,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.ssl": "127.0.0.1",
    "ui.prefersReducedMotion": 1,
    "browser.download.folderList": 2,
}


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


class Firefox:
    """Elements are named by XPath."""

    def __init__(self, http):
        self._http = http

    def call(self, path, **body):
        response = self._http.post(path, json=body)
        assert response.is_success, response.text
        return response.json()["value"]

    def _element(self, path):
        (reference,) = self.call("element", using="xpath", value=path).values()
        return f"element/{reference}"

    def type(self, path, text):
        self.call(f"{self._element(path)}/value", text=text)

    def click(self, text):
        usable = "[self::a or self::button or self::label][not(@aria-disabled or ancestor::*[@inert])]"
        path = f"//*{usable}[.='{text}']"
        self.call(f"{self._element(path)}/click")

    def text(self):
        return self.call("execute/sync", script="return document.body.innerText", args=[])

    def sees(self, text):
        assert eventually(lambda: text in self.text()), self.text()

    def printed(self):
        sheets = PdfReader(io.BytesIO(base64.b64decode(self.call("print")))).pages
        return " ".join(" ".join(sheet.extract_text() for sheet in sheets).split())


@pytest.fixture
def firefox(tmp_path):
    port, closed = free_ports(2)
    preferences = PREFERENCES | {"browser.download.dir": str(tmp_path)}
    preferences |= {"network.proxy.http_port": closed, "network.proxy.ssl_port": closed}
    options = {"binary": "/usr/bin/firefox-esr", "args": ["-headless"], "prefs": preferences}
    wanted = {"alwaysMatch": {"moz:firefoxOptions": options, "timeouts": {"implicit": 30_000}}}
    command = [TOOLS / "web_tools/bin/geckodriver", f"--port={port}", "--websocket-port=0"]
    transport = httpx.HTTPTransport(retries=6)  # until the driver listens
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as driver,
        httpx.Client(transport=transport, timeout=120, trust_env=False) as http,
    ):
        try:
            reply = http.post(f"http://127.0.0.1:{port}/session", json={"capabilities": wanted})
            assert reply.is_success, reply.text
            http.base_url = session = f"{reply.url}/{reply.json()['value']['sessionId']}"
            yield Firefox(http)
            http.delete(session)
        finally:
            driver.terminate()


def test_a_case_is_tried_decided_printed_and_learnt_and_a_file_scored(train, firefox, table_file, tmp_path):
    (port,) = free_ports(1)
    command = [*LIKEWISE, "serve", train(make_table()), f"--port={port}", "--log-decisions"]
    keys = {"LIKEWISE_API_KEY": "full-key-0123456789abcdef", "LIKEWISE_WRITE_KEY": KEY}
    with serving(command, port, tmp_path / "log", keys) as (_, http):
        http.headers["authorization"] = f"Bearer {KEY}"
        firefox.call("url", url=f"http://127.0.0.1:{port}/")
        firefox.type("//*[@id='key']", KEY + ENTER)
        firefox.click("For the analyst")
        firefox.sees("Neighbours, outlined")
        firefox.type("//*[@id='field-0']", CLEAR + "wide")
        firefox.sees("Enter a number")
        firefox.click("For the person")
        assert "Row " not in firefox.text()

        firefox.type("//*[@id='field-0']", CLEAR + "2,125")
        firefox.sees("Write 2125 or 2.125")
        firefox.type("//*[@id='field-0']", CLEAR + "2,5")
        firefox.click("Make decision…")
        firefox.type("//*[@id='case-id']", "in Firefox" + ENTER)
        firefox.sees("is recorded")
        (decision,) = http.get("/decisions").json()["decisions"]
        assert http.get(f"/decisions/{decision['decision']}").json()["features"]["length"] == 2.5
        paper = firefox.printed()
        assert decision["model"]["version"] in paper and "2.5" in paper and "Try a case" not in paper

        firefox.click("Open its record")
        firefox.type("//*[@id='truth']", "Drop")
        firefox.click("Let the model learn this case")
        firefox.click("Record outcome")
        firefox.sees("The model has learnt it.")
        firefox.click("Real scores")
        firefox.sees("of 1 decision")

        firefox.click("Score a file")
        firefox.type("//*[@type='file']", str(table_file))
        scored = tmp_path / "table-scored.csv"
        assert eventually(lambda: scored.exists() and len(scored.read_text().splitlines()) == 301)
