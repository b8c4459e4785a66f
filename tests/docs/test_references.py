"""Whatever a page names is there: files, headings, commands and options."""

import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
import typer
from pages import PAGES, ROOT, page_name, tokens

from likewise.cli import app

LIKEWISE = typer.main.get_command(app)
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
# `likewise` where a shell would run it, or as an image with a command; then the rest of that command.
CALL = re.compile(r"(?:^|[|&;(]|^docker run .*?\s)\s*(?:\$ )?likewise ([^|&;#\n]+)", re.MULTILINE)
# Options of Docker and of the benchmarks' scripts, which the text names apart from their commands.
OTHER_OPTIONS = {"--user", "--group-add"} | {
    option for script in (ROOT / "benchmarks").rglob("*.py") for option in OPTION.findall(script.read_text())
}

each_page = pytest.mark.parametrize("page", PAGES, ids=page_name)


def anchors(page):
    """As GitHub makes them from the headings."""
    titles = [title.content for opening, title in pairwise(tokens(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    for token in tokens(page):
        link = token.attrs.get("href") or token.attrs.get("src")
        if link and not (parts := urlsplit(unquote(link))).scheme:
            target = page.parent / parts.path if parts.path else page
            if not target.exists() or (parts.fragment and parts.fragment not in anchors(target)):
                yield link


def options(command):
    return {"--help"} | {name for option in command.params for name in (*option.opts, *option.secondary_opts)}


def all_options(command):
    return options(command).union(*map(all_options, getattr(command, "commands", {}).values()))


def unknown_in_call(call):
    command, words = LIKEWISE, call.split()
    while hasattr(command, "commands") and words and re.fullmatch(r"[a-z]+", words[0]):
        if words[0] not in command.commands:
            return [words[0]]
        command = command.commands[words.pop(0)]
    return [option for option in OPTION.findall(call) if option not in options(command)]


def unknown_names(page):
    known = all_options(LIKEWISE) | OTHER_OPTIONS
    for token in tokens(page):
        inline = token.type == "code_inline"
        if not inline and token.info not in ("sh", "console"):
            continue
        code = token.content.replace("\\\n", " ")
        if inline and code.split()[0] in LIKEWISE.commands:
            code = f"likewise {code}"
        for call in CALL.findall(code):
            yield from unknown_in_call(call)
        if inline and code.startswith("--"):
            yield from (option for option in OPTION.findall(code) if option not in known)


@each_page
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


@each_page
def test_commands_and_options_exist(page):
    assert list(unknown_names(page)) == []


def test_every_page_is_linked_from_the_readme():
    linked = {urlsplit(token.attrs.get("href", "")).path for token in tokens(ROOT / "README.md")}
    assert {page_name(page) for page in PAGES if page.parent != ROOT} - linked == set()


def test_mistakes_in_a_page_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `k`, again\n\n[a](#the-k-again) [b](#none) [c](page.md#the-k-again) ![d](gone.png)\n\n"
        "| `--k` | `--kk 3` | `serve --seed` | `likewise rows drop` |\n| - | - | - | - |\n\n"
        "```sh\ncat a | likewise train - --target b \\\n  --port 1 | jq --tab\nlikewise fit\n```\n"
    )
    assert list(broken_links(page)) == ["#none", "gone.png"]
    assert list(unknown_names(page)) == ["--kk", "--seed", "drop", "--port", "fit"]
