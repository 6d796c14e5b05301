"""Training trials, rendered and passed through capture. This is the slow part of a build."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from capture.runtime.job import CaptureJob
from capture.runtime.observe_frames import observe_frames
from capture.settings import CameraSettings, PoseSettings
from capture.simulator.crews import ALL_TASKS
from capture.simulator.scene import Scene
from capture.simulator.source import SceneSource
from service.default_model import trials
from service.default_model.trials import VIEWS, Captured

TRIALS = 55
TASKS = replace(ALL_TASKS, chances=(0.22, 0.46, 0.26, 0.06))
"""Mostly work and waiting, since capture's errors matter most in telling those apart."""
TRIAL_S = 45.0
RATES_HZ = (10, 15, 10, 15, 10)

Validation = tuple[str, Callable[[], Scene]]


def scripted_trials() -> Iterator[Validation]:
    for seed in range(TRIALS):
        view, fps = VIEWS[seed % len(VIEWS)], RATES_HZ[seed % len(RATES_HZ)]
        yield f"script-{seed}", partial(trials.scripted_trial, seed, TRIAL_S, view, fps, TASKS)


def capture_trial(trial: Validation, cache: Path) -> list[Captured]:
    """Read from the folder `cache` if it is there."""
    name, make_scene = trial
    path = cache / f"{name}.pickle"
    if not path.exists():
        scene = make_scene()
        job = CaptureJob(CameraSettings(source=name), PoseSettings(threads=1, appearance_hz=0))
        tracks = trials.captured_tracks(observe_frames(job, source=SceneSource(scene)))
        path.write_bytes(pickle.dumps(trials.labelled(name, scene, tracks.values())))
    captured: list[Captured] = pickle.loads(path.read_bytes())
    return captured
