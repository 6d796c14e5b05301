"""The `workface extract` command."""

from pathlib import Path
from typing import Annotated

import typer

from service.cli.options import Fps, SiteFile, Start
from service.cli.output import check_folder


def extract(
    recordings: Annotated[
        list[str],
        typer.Argument(
            metavar="RECORDING...",
            help="Recordings, videos, folders of them, or realsense until Ctrl-C.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the track files.")
    ],
    config: SiteFile = None,
    start: Start = None,
    fps: Fps = None,
) -> None:
    """Write one track file for each worker, to label and train on.

    Inputs and zones are as for `analyze`, but each file is read alone, so that its labels count
    from its own first frame. With --start the tracks hold Unix times.
    """
    import sys
    from functools import partial

    from service.pipeline.extraction import extract_tracks
    from service.runtime.batch import plan_jobs, run_jobs, site_for

    # Each file is read by itself, so that its labels can count from its own first frame.
    jobs = plan_jobs(recordings, site_for(recordings, config), start=start, fps=fps, join=False)
    check_folder(output)
    outcome = run_jobs(jobs, partial(extract_tracks, folder=output, dated=start is not None))
    for paths in outcome.results:
        print("".join(f"{path}\n" for path in paths), end="", flush=True)
    outcome.raise_errors()
    if not any(outcome.results):
        print("Nobody was seen, so no track file was written.", file=sys.stderr)
