"""Training and decoding speed

Wall-clock time of the whole commands, start-up included, with numba's cache warm. The labels are
UW-IOM's (17 classes), repeated to make up an hour. `analyze` is held to one core and reads the same
tracks, resampled to 30 Hz. The cost of a sighting covers features, network and decoder, with
sightings given one at a time as they are on site.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.page import table
from benchmarks.recognition import resampled
from benchmarks.recognition_sets import load
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import Track, write_track
from harness.gestures import save
from service.recognition.dataset import Recording
from service.recognition.model import load_model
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
            [f"`train`, {minutes(some):.0f} min of labels", f"{train(some, effort):.1f} s", target]
            for some, target in ((small, ""), (large, "under 180 s"))
        ]
        for one in large:
            write_track(fast / f"{one.name}.npz", resampled(one.track, 30))
        for some, target in ((large[:1], ""), (large, "1,000 times real time")):
            paths = [fast / f"{one.name}.npz" for one in some]
            seconds = min(
                timed("analyze", *paths, "--model", model, one_core=True) for _ in range(2)
            )
            speed = f"{seconds:.1f} s, {60 * minutes(some) / seconds:,.0f} times real time"
            rows.append([f"`analyze`, {minutes(some):.0f} min of tracks", speed, target])
        cost = sighting_cost_us(model, resampled(large[0].track, 15))
        rows.append(["one sighting at 15 Hz", f"{cost:.0f} µs", ""])
    return table(["job", "time", "target"], rows)
