"""The `workface study` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from service.cli.options import Fps, Host, Port, Start


def study(
    folder: Annotated[
        Path,
        Argument(help="Holds the recordings and all that the study makes. By default, this one."),
    ] = Path(),
    host: Host = None,
    port: Port = None,
    start: Start = None,
    fps: Fps = None,
) -> None:
    """Analyse a folder of videos, and review, teach and report in the browser.

    Run from a terminal, it opens the page. Results appear every 10 s of video. The folder keeps the
    pictures that the page plays: 10 a second, at most 960 pixels wide. --start and --fps apply to
    all the files in it.
    """
    from service.cli.startup.study import run_study

    run_study(folder, host=host, port=port, start=start, fps=fps)
