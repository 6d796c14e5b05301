"""Reads the examples out of the README and the pages under docs/."""

import re
import shlex
from pathlib import Path

import typer

from service.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
COMMANDS = typer.main.get_command(app).commands


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, *languages):
    """Each fenced block's language and text, in the page's order."""
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    return [block for block in found if not languages or block[0] in languages]


def pages_with(*languages):
    return [page for page in PAGES if blocks(page, *languages)]


def shell_lines(text):
    """The words of each line, less those in square brackets, which a synopsis makes optional."""
    lines = re.sub(r" \[[^]]*\]", "", text.replace("\\\n", " ")).splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def workface_arguments(words):
    """What follows the program's name, also after sudo, docker or a variable; else None."""
    for place, word in enumerate(words[:-1]):
        if Path(word).name in ("workface", "run") and words[place + 1] in COMMANDS:
            return [word for word in words[place + 1 :] if word != "&"]
    return None


def parse(arguments):
    """The values that the real command line makes of them."""
    name, *rest = arguments
    return COMMANDS[name].make_context(name, rest).params
