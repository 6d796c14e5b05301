"""Training and decoding speed

Wall-clock time of the whole commands, start-up included, with numba's cache warm. The labels are
UW-IOM's (17 classes), repeated to make up an hour. `analyze` is held to one core and reads the same
tracks, resampled to 30 Hz. The cost of a sighting covers features, network and decoder, with
sightings given one at a time as they are on site. With goals, an hour of the sequences of
[six routines](goal_order.md), or of [CAD-120's ten](cad120.md), is one worker's track.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import cad120, goal_order
from benchmarks.page import table
from benchmarks.recognition import resampled
from benchmarks.recognition_sets import load, options_for, trained
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import Track, concatenate, write_track
from harness.gestures import save
from service.recognition.dataset import Recording
from service.recognition.model import Model, load_model, save_model
from service.recognition.recognizer import Recognizer


def timed(*arguments: object, one_core: bool = False) -> float:
    pin = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core else []
    command = [*pin, sys.executable, "-m", "service", *map(str, arguments)]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def minutes(recordings: list[Recording]) -> float:
    return sum(one.track.t[-1] - one.track.t[0] for one in recordings) / 60


def lasting(wanted_minutes: float) -> list[Recording]:
    chosen: list[Recording] = []
    for number, one in enumerate(itertools.cycle(load("uw_iom"))):
        labels = tuple(replace(label, sequence=f"take{number}") for label in one.labels)
        chosen.append(Recording(f"take{number}", one.track, labels))
        if minutes(chosen) >= wanted_minutes:
            break
    return chosen


def sighting_cost_us(model: Path, track: Track) -> float:
    stream, recognizer = FeatureStream(), Recognizer(load_model(model))
    recognizer.update(stream.update(track[:100]))
    start = time.perf_counter()
    for row in range(100, len(track)):
        recognizer.update(stream.update(track[row : row + 1]))
    return 1e6 * (time.perf_counter() - start) / (len(track) - 100)


def analysis(paths: list[Path], model: Path, length_minutes: float) -> str:
    seconds = min(timed("analyze", *paths, "--model", model, one_core=True) for _ in range(2))
    return f"{seconds:.1f} s, {60 * length_minutes / seconds:,.0f} times real time"


def with_goals() -> Iterator[tuple[str, Model, list[Recording]]]:
    examples, trials = goal_order.data("utkinect", goal_order.TEST)
    model = trained("order UTKinect, recognised 0", examples, options_for("utkinect"))
    yield "six routines", model, [trial.recording for trial in trials]
    yield "ten routines and object states", cad120.model_without("s4"), cad120.videos()["s4"]


def end_to_end(recordings: list[Recording], wanted_minutes: float) -> Track:
    tracks, end_s = [], 0.0
    for one in itertools.cycle(recordings):
        tracks.append(replace(one.track, t=one.track.t - one.track.t[0] + end_s))
        if (end_s := tracks[-1].t[-1] + 0.05) > 60 * wanted_minutes:
            break
    return concatenate(tracks).between(0, 60 * wanted_minutes)


def measure(hour: float = 60, effort: float = 1.0) -> str:
    small, large = lasting(4), lasting(hour)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model, fast = folder / "out" / "model.npz", folder / "fast"
        model.parent.mkdir()

        def train(recordings: list[Recording], effort: float) -> float:
            labels = save(folder, recordings)
            return timed("train", folder, "--labels", labels, "-o", model, "--effort", effort)

        train(small, 0.01)
        rows = [
            [f"`train`, {minutes(some):.0f} min of labels", f"{train(some, effort):.1f} s"]
            for some in (small, large)
        ]
        for one in large:
            write_track(fast / f"{one.name}.npz", resampled(one.track, 30))
        for some in (large[:1], large):
            paths = [fast / f"{one.name}.npz" for one in some]
            title = f"`analyze`, {minutes(some):.0f} min of tracks"
            rows.append([title, analysis(paths, model, minutes(some))])
        cost = sighting_cost_us(model, resampled(large[0].track, 15))
        rows.append(["one sighting at 15 Hz", f"{cost:.0f} µs"])
        for title, taught, tested in with_goals():
            save_model(model, taught)
            write_track(path := folder / "shift.npz", end_to_end(tested, hour))
            rows.append([f"`analyze`, an hour with {title}", analysis([path], model, hour)])
    return table(["job", "time"], rows)
