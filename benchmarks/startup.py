"""Start-up

Wall seconds of each command. Its first run after an install starts with no compiled kernels; for
later runs, the figure is the median of five. For `serve` and `demo` the time runs from launch until
a WebSocket subscriber is told that the source is running, which takes a frame through the whole
pipeline. The recording is simulated.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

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


def first_run_s(job: Callable[[], float], cache_variable: str) -> float:
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, {cache_variable: empty}):
        return job()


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
            later_s = statistics.median(job() for _ in range(RUNS))
            rows.append([name, f"{first_run_s(job, 'NUMBA_CACHE_DIR'):.1f}", f"{later_s:.2f}"])
    weights_s = first_run_s(partial(command_s, "weights"), "XDG_CACHE_HOME")
    return (
        f"{table(['command', 'first run', 'later'], rows)}\n\n"
        f"The networks are also fetched and built once: `workface weights` took {weights_s:.0f} s. "
        "That time depends on the connection, which here was to a mirror."
    )
