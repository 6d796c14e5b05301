"""What benchmark pages have in common."""

import contextlib
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import psutil

from harness.paths import DATA, ROOT

__all__ = [
    "DATA",
    "ROOT",
    "command_cost",
    "hardware",
    "median_ms",
    "peak_mb",
    "side_by_side",
    "table",
]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}"


def median_ms(job: Callable[[], object]) -> float:
    """Wall time of five runs, or of as many as start within half a second."""
    times, started = [], time.perf_counter()
    while len(times) < 5 and time.perf_counter() < started + 0.5:
        began = time.perf_counter()
        job()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def peak_mb(pid: int) -> float:
    """The most that a running process has had resident."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def side_by_side(header: Sequence[str], *columns: Mapping[str, float]) -> str:
    """A table with a row for each key, in whole numbers."""
    return table(header, [[key, *(f"{each[key]:,.0f}" for each in columns)] for key in columns[0]])


def command_cost(*arguments: object) -> tuple[float, float]:
    """A `workface` command's CPU seconds and peak megabytes, with those of its children."""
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
