"""Runs the examples of the README and the manual, page by page."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import rulenet
from conftest import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def squeezed(text):
    return " ".join(text.split())


def run_console(block, run):
    """Each line shown after a command must appear in what it prints."""
    for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        line, *shown = entry.splitlines()
        words, printed = shlex.split(line, comments=True), None
        if words[0] != "rulenet":
            continue
        for command in shlex.join(words).split(" '|' "):
            printed = run(*shlex.split(command)[1:], stdin=printed and printed.stdout, code=None)
        assert printed.exit_code != 2 or "error" in entry, printed.output
        for expected in set(map(squeezed, shown)) - {"...", "…"}:
            assert expected in squeezed(printed.output), f"{line}\n{printed.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run_and_its_links_lead_somewhere(page, run):
    shutil.copytree(EXAMPLES, "examples")
    text, namespace = page.read_text("utf-8"), {}
    for kind, block in BLOCK.findall(text):
        if kind == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif kind == "console":
            run_console(block, run)
        elif kind == "rules":
            rulenet.compile(block)
            if named := re.match(r"# (\S+\.rules)\n", block):
                Path(named[1]).write_text(block, "utf-8")
    for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", BLOCK.sub("", text)):
        assert (page.parent / link).exists(), link
