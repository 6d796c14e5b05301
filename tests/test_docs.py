"""What the manual names exists, and its samples are valid. test_docs_examples.py runs the rest."""

import json
import re
import subprocess
import tomllib
from typing import get_args

import pytest
from pydantic import TypeAdapter

from capture.networks.catalogue import HUB_NETWORKS
from service.domain.events import Segment, StreamEvent
from service.domain.site import Site
from service.domain.site_file import build_site
from service.recognition.labels import read_labels
from tests.manual import (
    COMMANDS,
    PAGES,
    ROOT,
    blocks,
    page_id,
    pages_with,
    parse,
    shell_lines,
    workface_arguments,
)

MANUAL = "\n".join(page.read_text() for page in PAGES)
# pycon is run by hmm_core/test_manual.py, and html by service/web/dashboard/test_live.py.
CHECKED_LANGUAGES = {"sh", "python", "pycon", "html", "toml", "json", "csv", "mermaid"}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=page_id)


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        yield (page.parent / name if name else page).resolve(), anchor


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in links(page):
            assert target.exists(), page
            assert not anchor or anchor in headings(target), (page, target)


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in (ROOT / "docs").glob("*.md")} <= linked


def test_every_network_is_credited():
    page = (ROOT / "docs/credits.md").read_text()
    assert HUB_NETWORKS and all(network.repository in page for network in HUB_NETWORKS)


def test_every_block_is_of_a_kind_that_is_checked():
    for page in PAGES:
        assert {language for language, _ in blocks(page)} <= CHECKED_LANGUAGES, page


def test_the_source_files_that_are_named_exist():
    folders = "hmm_core|capture|service|configs|docker|tests|benchmarks|harness"
    named = set(re.findall(rf"[` ]((?:{folders})/[\w./*-]*[\w/])[` \n]", MANUAL))
    assert len(named) > 10
    made_by_the_reader = {"docker/box.env", "docker/.env"}
    assert {name for name in named if not any(ROOT.glob(name))} <= made_by_the_reader


@each(pages_with("sh"))
def test_shell_blocks_parse(page):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for _, text in blocks(page, "sh"):
        subprocess.run(["bash", "-n"], input=text, text=True, check=True)
        assert set(re.findall(r"\S\[(\w+)\]", text)) <= extras["optional-dependencies"].keys()
        for words in shell_lines(text):
            arguments = workface_arguments(words)
            assert arguments or words[0] != "workface", words
            if arguments:
                parse(arguments)


def test_commands_in_running_text_exist_with_their_options():
    mentions = re.findall(r"`workface ([a-z]+)([^`]*)`", MANUAL)
    assert {name for name, _ in mentions} <= set(COMMANDS)
    for name, rest in mentions:
        known = {option for parameter in COMMANDS[name].params for option in parameter.opts}
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", rest)) <= known | {"--help"}, name


def test_every_command_is_in_the_manual():
    assert {name for name in COMMANDS if f"workface {name}" not in MANUAL} == set()


def test_every_key_of_the_site_file_is_in_the_manual():
    schema = Site.model_json_schema()
    tables = [schema, *schema["$defs"].values()]
    keys = {key for table in tables for key in table.get("properties", ())}
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.DOTALL))
    assert keys - set(re.findall(r"\w+", code)) == set()


def test_variables_name_real_settings():
    deployed = [ROOT / "Dockerfile", *(ROOT / "docker").glob("*.*")]
    text = MANUAL + "".join(path.read_text() for path in deployed)
    for table, key in re.findall(r"WORKFACE_([A-Z]+)__(?:[A-Z]+__)?([A-Z_]+)", text):
        shape = Site.model_fields[table.lower()].annotation
        shape = get_args(shape)[-1] if get_args(shape) else shape  # tables with names of their own
        assert key.lower() in shape.model_fields


@each(pages_with("toml"))
def test_site_files_load(page):
    square = [[0, 0], [1, 0], [1, 1], [0, 1]]
    # A sample may speak of places that another page draws.
    camera = {
        "source": "realsense",
        "zones": [{"name": name, "polygon": square} for name in ("bench", "stack", "wall")],
        "stations": [{"name": name, "polygon": square} for name in ("boards", "bin")],
    }
    for _, text in blocks(page, "toml"):
        written = tomllib.loads(text)
        site = build_site({"cameras": [camera]} | written, page)
        assert written.keys() <= site.model_fields_set


@each(pages_with("json"))
def test_json_samples_are_what_the_service_would_send(page):
    for _, text in blocks(page, "json"):
        sample = json.loads(text)
        shape = TypeAdapter(StreamEvent if "type" in sample else Segment)
        assert json.loads(shape.dump_json(shape.validate_json(text))) == sample


@each(pages_with("csv"))
def test_label_files_load(page, tmp_path):
    for _, text in blocks(page, "csv"):
        (tmp_path / "labels.csv").write_text(text)
        assert len(read_labels(tmp_path / "labels.csv")) == text.count("\n") - 1
