"""What all commands have in common."""

import pkgutil
from collections import defaultdict
from importlib.metadata import version

import pytest
import typer
from typer.testing import CliRunner

from capture.errors import InputError
from harness.serving import write_crew_track
from service.cli import commands
from service.cli.main import app
from service.cli.output import Format, check_row_file

COMMANDS = typer.main.get_command(app).commands


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_help_gives_every_command_with_its_whole_sentence():
    modules = {module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__)}
    assert modules == set(COMMANDS)
    shown = "".join(run("-h").stdout.split())
    for name, command in COMMANDS.items():
        summary, _, details = ("".join(part.split()) for part in command.help.partition("\n\n"))
        assert name + summary in shown and not (details and details in shown)
        assert details in "".join(run(name, "-h").stdout.split())


def test_version():
    assert run("--version").stdout == f"workface {version('workface')}\n"


def test_an_option_is_the_same_in_every_command():
    forms = defaultdict(set)
    for command in COMMANDS.values():
        for option in command.params:
            forms[option.name].add((*option.opts, option.envvar))
    shared = ("config", "data_dir", "model", "host", "port", "output", "start", "end", "seed")
    assert {name: len(forms[name]) for name in shared} == dict.fromkeys(shared, 1)


@pytest.mark.parametrize("command", ["analyze", "classify"])
def test_default_names_the_built_in_model(tmp_path, workface, command):
    track = write_crew_track(tmp_path / "bay.npz", 4)
    named = workface(command, track, "--model", "default", "--format", "csv", check=True)
    assert "waiting" in named.stdout or ",idle," in named.stdout


@pytest.mark.parametrize("command", ["erase", "report"])
def test_a_time_that_cannot_be_read_is_named(command):
    with pytest.raises(InputError, match="--to cannot be '1/2/27'"):
        run(command, "--from", "2027-01-04", "--to", "1/2/27")


def test_rows_never_replace_a_recording_or_pass_for_a_workbook(tmp_path):
    (tmp_path / "monday.bag").write_bytes(b"pixels")
    for name, format_ in [("monday.bag", None), ("monday.bag", Format.csv), ("new.xlsx", None)]:
        with pytest.raises(InputError, match=r"\.csv for a spreadsheet"):
            check_row_file(tmp_path / name, format_, ["tuesday.bag"])
    for name, format_ in [("a.CSV", None), ("a.txt", None), ("a", None), ("a.log", Format.jsonl)]:
        check_row_file(tmp_path / name, format_, [])
