"""The `workface simulate` command."""

from pathlib import Path
from typing import Annotated

import typer

from capture.errors import InputError

MOST_WORKERS = 12


def simulate(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .bag to write.")],
    more_motion: Annotated[
        list[Path] | None, typer.Argument(metavar="[TRACK]...", help="More tracks for --motion.")
    ] = None,
    motion: Annotated[
        list[Path] | None,
        typer.Option(metavar="TRACK...", help="Recorded motion, one worker for each track."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=0, max=MOST_WORKERS, help="Scripted workers.  [default: 3]")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.5, max=3600, help="Its length.")] = 20.0,
    fps: Annotated[int, typer.Option(min=1, max=90, help="Frames a second.")] = 30,
    seed: Annotated[int, typer.Option(min=0, help="Picks bodies, scripts, room and camera.")] = 0,
) -> None:
    """Render a simulated crew into a .bag, with its ground truth in a folder beside it.

    Existing files are never overwritten.
    """
    import shutil
    import time
    from itertools import count

    import numpy as np

    from capture.simulator.crews import random_camera, recorded_crew, scripted_crew
    from capture.simulator.motion import whole_frames
    from capture.simulator.recording import truth_folder, write_recording
    from capture.skeleton.tracks import read_track
    from service.cli.progress import progress_bar

    paths = [*(motion or ()), *(more_motion or ())]
    if output.suffix.lower() != ".bag":
        raise InputError(f"{output} does not end in .bag, which is what simulate writes.")
    for taken in (output, truth_folder(output)):
        if taken.exists():
            raise InputError(f"{taken} already exists. Delete it, or choose another name.")
    if paths and workers is not None:
        raise InputError("--motion gives one worker for each track. Leave out --workers.")
    if len(paths) > MOST_WORKERS:
        raise InputError(f"{len(paths)} tracks are too many. Give at most {MOST_WORKERS}.")
    if np.isnan(seconds):
        raise InputError("--seconds is not a number. Give a length such as 20.")

    camera = random_camera(np.random.default_rng([seed, 1]), fps)
    if paths:
        tracks = [whole_frames(read_track(path), str(path)) for path in paths]
        scene = recorded_crew(seed, tracks, seconds, camera)
    else:
        scene = scripted_crew(seed, 3 if workers is None else workers, seconds, camera)
    done = count(1)
    try:
        with progress_bar() as show:
            write_recording(
                scene,
                output,
                lambda: show(next(done) / scene.frame_count, "Rendering"),
                time.time(),
            )
    except BaseException:
        # Half a recording has no truth, and would stand in the way of the next try.
        output.unlink(missing_ok=True)
        shutil.rmtree(truth_folder(output), ignore_errors=True)
        raise
    print(output, truth_folder(output), sep="\n")
