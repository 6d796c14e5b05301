"""Each command on small input and on ten times as much

Every command runs once as a user runs it, with warm caches. Seconds are CPU time with start-up,
of the command and its capture processes together. Memory is the peak of their summed resident
sizes. A ratio of 10 or less means that cost grows no faster than the job.

The recordings repeat the real frames of `two_people.bag`, to and fro. Tracks, classes and OpenPose
files are scripted, since only their size matters here. Training runs at a tenth of its usual
effort; [recognition speed](recognition_speed.md) has the full cost.
"""

import contextlib
import dataclasses
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from benchmarks.page import DATA, table
from capture.settings import CameraSettings
from capture.skeleton.tracks import read_track, write_track
from capture.sources import open_source
from capture.sources.bag_writer import BagWriter
from harness.serving import write_crew_track

FPS = 6
ZONES = """
[[cameras]]
source = "{}"
zones = [
    {{ name = "wall", polygon = [[-3, 5], [3, 5], [3, 7], [-3, 7]] }},
    {{ name = "store", polygon = [[1, 3], [3, 3], [3, 5], [1, 5]] }},
    {{ name = "rest", polygon = [[-1, 1], [1, 1], [1, 2.2], [-1, 2.2]], exclude = true }},
]
"""


class Inputs:
    """Each is made at its first use."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        for name in ("bag", "track", "zones", "clips", "takes", "lessons", "keypoints"):
            setattr(self, name, cache(getattr(self, name)))

    def bag(self, seconds: int) -> Path:
        camera = CameraSettings(source=str(DATA / "recordings" / "two_people.bag"))
        with contextlib.closing(open_source(camera)) as source:
            frames = list(source)
        path, endless = self._folder / f"{seconds}.bag", itertools.cycle(frames + frames[-2:0:-1])
        with BagWriter(path, frames[0].calibration, FPS) as writer:
            for number, frame in zip(range(seconds * FPS), endless, strict=False):
                writer.write(dataclasses.replace(frame, t=number / FPS))
        return path

    def track(self, minutes: int) -> Path:
        return write_crew_track(self._folder / f"{minutes}.npz", 60 * minutes)

    def zones(self, minutes: int) -> Path:
        (path := self._folder / f"{minutes}.toml").write_text(ZONES.format(self.track(minutes)))
        return path

    def clips(self, count: int) -> Path:
        (folder := self._folder / f"clips{count}").mkdir()
        for number in range(count):
            write_crew_track(folder / f"{number}.npz", 30, seed=number)
        return folder

    def takes(self, count: int) -> Path:
        (folder := self._folder / f"takes{count}").mkdir()
        for number in range(count):
            shutil.copy(self.bag(1), folder / f"{number}.bag")
        return folder

    def lessons(self, classes: int) -> tuple[object, ...]:
        """Three people each hold the wrists in each class's own place for 8 s."""
        (folder := self._folder / f"lessons{classes}").mkdir()
        rows = ["sequence,subject,start_s,end_s,activity"]
        places = np.random.default_rng(0).uniform(-0.3, 0.3, (classes, 2, 3))
        for person in range(3):
            path = write_crew_track(folder / f"{person}.npz", 8 * classes, seed=person)
            track, order = read_track(path), np.random.default_rng(person).permutation(classes)
            track.joints[:, 5:7] += places[order[(track.t // 8).astype(int)]]
            write_track(path, track)
            rows += [f"{person},{person},{8 * n},{8 * n + 8},c{c}" for n, c in enumerate(order)]
        (folder / "labels.csv").write_text("\n".join(rows))
        return folder, "--labels", folder / "labels.csv"

    def model(self, classes: int) -> Path:
        return self._folder / f"model{classes}.npz"

    def keypoints(self, frames: int) -> Path:
        """Four people who sway."""
        (folder := self._folder / f"keypoints{frames}").mkdir()
        body = np.random.default_rng(0).uniform((0, 0, 0.5), (100, 300, 1), (25, 3))
        for number in range(frames):
            people = (body + np.array([300 * n + number % 20, 0, 0]) for n in range(4))
            listed = [{"pose_keypoints_2d": one.round(3).ravel().tolist()} for one in people]
            path = folder / f"video_{number:012}_keypoints.json"
            path.write_text(json.dumps({"people": listed}))
        return folder


def jobs(made: Inputs) -> Iterator[tuple[str, str, int, Callable[[int], tuple[object, ...]]]]:
    """The command, what is counted, the small count, and the arguments for a count."""
    bag, out, brief = "s of `.bag`", ("-o", "out"), ("--effort", 0.1)
    yield "analyze", bag, 6, lambda n: (made.bag(n),)
    yield "analyze --annotate", bag, 3, lambda n: ("out.webm", made.bag(n))
    yield "analyze", "`.bag` files of 1 s", 1, lambda n: (made.takes(n),)
    yield "analyze", "min of track", 48, lambda n: (made.track(n),)
    yield "analyze --config", "min of track, 3 zones", 48, lambda n: (made.zones(n), made.track(n))
    yield "analyze", "tracks of 30 s", 40, lambda n: (made.clips(n),)
    yield "extract", bag, 3, lambda n: (made.bag(n), *out)
    yield "record", bag, 6, lambda n: (made.bag(n), *out)
    yield "repair", bag, 6, lambda n: (made.bag(n), *out)
    yield "doctor", bag, 6, lambda n: (made.bag(n),)
    yield "import", "frames of 4 people", 1800, lambda n: (made.keypoints(n), "--fps", 30, *out)
    yield "train", "classes", 6, lambda n: (*made.lessons(n), "-o", made.model(n), *brief)
    yield "evaluate --model", "classes", 6, lambda n: (made.model(n), *made.lessons(n))
    yield "analyze --model", "classes, 48 min", 6, lambda n: (made.model(n), made.track(48))
    yield "classify", "tracks of 30 s", 40, lambda n: (made.clips(n),)


def cost(*arguments: object) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    before, peak = sum(os.times()[2:4]), 0
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "service", *map(str, arguments)]
        environment = os.environ | {"XDG_DATA_HOME": scratch}
        process = psutil.Popen(
            command, cwd=scratch, env=environment, stdout=subprocess.DEVNULL, stderr=log
        )
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{command} failed: {log.read()}")
    return sum(os.times()[2:4]) - before, peak / 1e6


def measure() -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        made = Inputs(Path(folder))
        cost("analyze", made.bag(1))
        for command, counted, small, arguments in jobs(made):
            counts = small, 10 * small
            seconds, memory = zip(
                *(cost(*command.split(), *arguments(count)) for count in counts), strict=True
            )
            rows.append(
                [
                    f"`{command}`",
                    "{:,} and {:,} {}".format(*counts, counted),
                    *(f"{each:.1f}" for each in (*seconds, seconds[1] / seconds[0])),
                    *(f"{each:.0f}" for each in memory),
                ]
            )
    header = ["command", "input", "small, s", "large, s", "ratio", "small, MB", "large, MB"]
    return table(header, rows)
