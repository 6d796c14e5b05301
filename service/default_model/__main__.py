"""Rebuilds the default model: `python -m service.default_model TRACKS`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from rich.progress import Progress

from capture.errors import InputError
from service.default_model import DEFAULT_MODEL, public, rendered
from service.default_model.calibration import calibrate
from service.default_model.corpus import corpus
from service.default_model.fitting import fit
from service.default_model.footage import observations
from service.default_model.photo_poses import find_poses
from service.default_model.photos import read_photos
from service.recognition.model import save_model


def build(
    tracks: Annotated[
        Path,
        typer.Argument(
            help="The folder of uw_iom and cmu_mocap, with photos and footage beside it."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o")] = DEFAULT_MODEL,
    cache: Annotated[
        Path | None,
        typer.Option(help="Keeps captured tracks between builds. Empty it when capture changes."),
    ] = None,
) -> None:
    uw_iom, cmu_mocap = (
        [recording for recording in read(tracks) if not public.is_held_out(recording)]
        for read in (public.uw_iom, public.cmu_mocap)
    )
    trials = list(rendered.scripted_trials())
    with Progress() as progress, TemporaryDirectory() as scratch:
        cache = cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor() as pool:
            results = pool.map(partial(rendered.capture_trial, cache=cache), trials)
            shown = progress.track(results, len(trials), description="Rendering")
            captured = [one for result in shown for one in result]
        observed = list(observations(tracks.parent / "footage", cache))
        poses = list(find_poses(read_photos(tracks.parent / "photos")))
        task = progress.add_task("Training", total=1)
        model = fit(
            list(corpus(captured, uw_iom, cmu_mocap, poses)),
            progress=lambda fraction, _: progress.update(task, completed=fraction),
        )
    save_model(output, calibrate(model, observed))


if __name__ == "__main__":
    try:
        typer.run(build)
    except InputError as error:
        sys.exit(str(error))
