"""Assembles the commands, and turns a user's mistake into one message."""

import errno
import importlib
import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from capture.errors import InputError, describe_os_error

# Each is a function of its own name, in the module of that name under `commands`.
SECTIONS = {
    "Study a crew": ("study", "demo", "serve", "analyze", "audit", "report"),
    "Teach your own activities": ("extract", "import_", "train", "evaluate", "classify"),
    "Cameras and recordings": ("doctor", "record", "repair", "simulate"),
    "Look after a box": ("backup", "check", "erase", "token", "weights", "hub"),
}
_REMEDIES = {
    errno.EACCES: " Name a place that this user may use.",
    errno.EROFS: " Name a place on a disk that can be written.",
    errno.ENOSPC: " Free some space, or name a place on another disk.",
}


class _InSections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, functions in SECTIONS.items():
            names = [function.rstrip("_") for function in functions]
            rows = [(f"{n:8}", (self.commands[n].help or "").partition("\n\n")[0]) for n in names]
            with formatter.section(title):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_InSections,
    help="Time-stamped worker activities from a RealSense camera or a recording.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"workface {version('workface')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


for _name in (name for names in SECTIONS.values() for name in names):
    _module = importlib.import_module(f"service.cli.commands.{_name}")
    app.command(_name.rstrip("_"))(getattr(_module, _name))


def main() -> None:
    # NumPy reads this on import. Its threads would spin for 0.2 s, and no command needs them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names may be in any script, whatever the locale says.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="workface")
    except InputError as error:
        sys.exit(f"workface: {error}")
    except OSError as error:
        sys.exit(f"workface: {describe_os_error(error)}{_REMEDIES.get(error.errno or 0, '')}")
