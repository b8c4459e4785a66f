"""Each guide's commands, typed into one shell, print what the guide shows."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import pytest
from pages import ROOT, tokens

from conftest import clean_environment

GUIDES = ROOT / "docs" / "guides"
ADDRESS = "127.0.0.1:8000"  # the one thing not run as typed: the server takes a free port
FINISHED = "The block has finished."
SERVER_LOG = re.compile(r'\{"time":"[^"]+","level":.*\n')
NUMBER = r"(?<![\d.])\d+(?:,\d{3})*(?:\.\d+)?"
# What changes from run to run: a version or decision, a time, the port.
VARYING = r"\b[0-9a-f]{12,}\b|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\dZ?|(?<=127\.0\.0\.1:)\d+"
# Names and days, which hold digits but are not figures.
EXACT = r"[A-Z]-?\d+|\d{4}-\d\d-\d\d"
PARTS = re.compile(
    rf"(?P<gap> ?\.\.\. ?)|(?P<varying>{VARYING})|{EXACT}|(?P<number>{NUMBER})|(?P<space>\s+)|."
)


def is_close(shown, printed):
    """Learning can end a little differently on another processor. Small whole numbers are counts."""
    expected, found = (float(number.replace(",", "")) for number in (shown, printed))
    if "." in shown:
        return abs(found - expected) <= 0.05
    return abs(found - expected) <= (0.1 * expected if expected >= 5 else 0)


def line_matches(shown, printed):
    parts = list(PARTS.finditer(shown.strip()))
    patterns = {"gap": ".*", "varying": f"(?:{VARYING})", "number": f"({NUMBER})", "space": r"\s+"}
    match = re.fullmatch(
        "".join(patterns.get(p.lastgroup) or re.escape(p[0]) for p in parts), printed.strip()
    )
    return bool(match) and all(map(is_close, (p[0] for p in parts if p["number"]), match.groups()))


def lines_not_printed(shown, printed):
    """A guide may leave out lines, and put `...` for part of one, but keeps their order."""
    rest = iter(printed.splitlines())
    lines = [line for line in shown.splitlines() if line.strip(". ")]
    return [line for line in lines if not any(line_matches(line, other) for other in rest)]


class Terminal:
    def __init__(self, shell):
        self.shell, self.address = shell, None
        # Stop at the first failure, with any server, which would keep the output open.
        self.type("set -e -o pipefail; trap 'kill 0' EXIT")

    def type(self, commands):
        """What the commands print, up to their end or, for a server, until it listens."""
        if ADDRESS in commands:
            commands = commands.replace(ADDRESS, self.address)
        serves = commands.rstrip().endswith("&")
        # In braces, the shell reads the whole block, and no command can take the rest as its input.
        ending = "" if serves else f"echo; echo {FINISHED}"
        print(f"{{ {commands}\n}} </dev/null; {ending}", file=self.shell.stdin, flush=True)
        printed = ""
        for line in self.shell.stdout:
            if FINISHED in line:
                return SERVER_LOG.sub("", printed)
            printed += line
            if serves and (address := re.search(r"http://([\d.]+:\d+)", line)):
                self.address = address[1]
                return printed
            if line.startswith(("Error", "Usage", "Traceback")) and serves:
                break
        pytest.fail(f"{commands}\nfailed:\n{printed}")


@contextmanager
def terminal(folder):
    if missing := [tool for tool in ("curl", "openssl") if not shutil.which(tool)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Not installed: {', '.join(missing)}")
    shutil.copy(GUIDES / "make_data.py", folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        ["bash"],
        cwd=folder,
        env=clean_environment({"PATH": path, "LIKEWISE_PORT": "0", "no_proxy": "127.0.0.1"}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
    ) as shell:
        try:
            yield Terminal(shell)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def follow(guide, folder):
    """Run each `sh` block, and hold it to any block of output that follows. Gives commands and output."""
    blocks = [token for token in tokens(GUIDES / guide) if token.type == "fence"]
    steps = []
    with terminal(folder) as session:
        for block, after in pairwise([*blocks, None]):
            if block.info == "sh":
                printed = session.type(block.content)
                print(block.content, printed, sep="\n")
                if after and after.info != "sh":
                    assert lines_not_printed(after.content, printed) == []
                steps.append((block.content, printed))
        session.type("kill %1; wait")
    return steps


def printed_by(steps, command):
    return [printed for commands, printed in steps if command in commands]


def test_lending(tmp_path):
    steps = follow("lending.md", tmp_path)
    answer = json.loads(*printed_by(steps, "/explain"))
    (notice,) = printed_by(steps, "decisions show")
    assert answer["decision"] in notice and answer["summary"] in notice
    assert set(re.findall(r"A-\d+", notice)) == {"A-2001"}
    assert not re.search("sex|female", notice, re.IGNORECASE)


def test_valuing(tmp_path):
    steps = follow("valuing.md", tmp_path)
    values, comparables = [], []
    for printed in printed_by(steps, "python value.py"):
        sales = re.findall(r"^(S-\d+) +(\S+) +\d+ +(\d+) +([\d.]+)$", printed, re.MULTILINE)
        value = int(re.search(r"^Value: (\d+)", printed, re.MULTILINE)[1])
        assert len(sales) == 5 and all(day >= "2025-01-01" for _, day, _, _ in sales)
        assert value == pytest.approx(
            sum(int(price) * float(weight) for *_, price, weight in sales), rel=0.003
        )
        values.append(value)
        comparables.append([sale for sale, *_ in sales])
    assert ["S-1401" in sales for sales in comparables] == [False, True, True, False]
    assert values[1] < 0.9 * values[2]
    files = [file for file in (tmp_path / "models").rglob("*") if file.is_file()]
    assert [file for file in files if b"S-1401" in file.read_bytes()] == []


def test_routing(tmp_path):
    steps = follow("routing.md", tmp_path)
    before, after = printed_by(steps, "route.py T-605")
    assert "T-605: billing" not in before and "T-605: billing" in after
    (queue,) = printed_by(steps, "decisions list")
    assert re.findall(r"T-\d+", queue) == ["T-605", "T-604", "T-603", "T-602"]


@pytest.mark.parametrize(
    ("shown", "agrees"),
    [
        ("S-17 sold at 310,000 ... 0.52\n...\nVersion 0123456789ab", True),
        ("S-18 sold at 300,000 ...", False),
        ("S-17 sold at 240,000 ...", False),
        ("S-17 sold at ... 0.6", False),
        ("S-17 sold", False),
        ("Version 0123456789ab\nS-17 ...", False),
    ],
)
def test_output_is_compared_loosely_but_not_blindly(shown, agrees):
    printed = "S-17  sold at 300,000 with a weight of 0.5\nanother line\nVersion ba9876543210\n"
    assert (lines_not_printed(shown, printed) == []) == agrees
