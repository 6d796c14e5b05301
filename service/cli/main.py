"""Assembles the commands, and turns a user's mistake into one message."""

import importlib
import io
import pkgutil
import sys

import typer

from capture.errors import InputError, describe_os_error
from service.cli import commands

app = typer.Typer(
    help="Time-stamped worker activities from a RealSense camera or a recording.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _root() -> None:
    pass


for _module in pkgutil.iter_modules(commands.__path__):
    _command = getattr(importlib.import_module(f"{commands.__name__}.{_module.name}"), _module.name)
    app.command(_module.name.rstrip("_"))(_command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names may be in any script, whatever the locale says.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except InputError as error:
        sys.exit(f"workface: {error}")
    except OSError as error:
        sys.exit(f"workface: {describe_os_error(error)}")
