"""The manual's links lead somewhere, and its commands are ones that the program accepts."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from service.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
COMMANDS = typer.main.get_command(app).commands


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in headings(target), link


def test_commands_and_their_options_exist():
    text = "\n".join(page.read_text() for page in PAGES)
    lines = re.findall(r"(?:^|`)(?:workface|\./run) ([a-z]+[^`\n#|>]*)", text, re.MULTILINE)
    assert len(lines) > 30
    for line in lines:
        name, *words = shlex.split(line.rstrip("\\ "))
        if name != "test":
            known = {option for parameter in COMMANDS[name].params for option in parameter.opts}
            assert {word for word in words if re.match("--?[a-z]", word)} <= known | {"--help"}, (
                line
            )
