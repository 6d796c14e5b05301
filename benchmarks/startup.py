"""Start-up

Wall time of each command with warm caches, the median of five runs. For `serve` and `demo` it runs
from launch until a WebSocket subscriber is told that the source is running, which takes a frame
through the whole pipeline. The recording is simulated.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.page import table
from harness.serving import serve, write_crew_track

RUNS = 5


def command_s(*arguments: object) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "service", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def first_frame_s(command: str, *arguments: object) -> float:
    started = time.perf_counter()
    with serve(*arguments, command=command) as server, server.stream() as events:
        for event in events:
            sources = event["status"]["sources"] if "status" in event else []
            if any(each["state"] == "running" and each["time_s"] is not None for each in sources):
                return time.perf_counter() - started
    raise RuntimeError(f"{command} never ran")


def measure() -> str:
    with tempfile.TemporaryDirectory() as folder:
        bag, track = Path(folder, "crew.bag"), write_crew_track(Path(folder, "visit.npz"))
        command_s("simulate", "-o", bag, "--seconds", 3)
        jobs: dict[str, Callable[[], float]] = {
            "`workface --help`": partial(command_s, "--help"),
            "`analyze`, a 30 s track, to the end": partial(command_s, "analyze", track),
            "`serve`, a `.bag`, to the first frame": partial(first_frame_s, "serve", bag),
            "`demo`, to the first frame": partial(first_frame_s, "demo"),
        }
        rows = []
        for name, job in jobs.items():
            job()
            rows.append([name, f"{statistics.median(job() for _ in range(RUNS)):.2f}"])
    return table(["command", "seconds"], rows)
