"""The service's commands, small and large

Wall time from launch, start-up included, and the command's peak resident memory without its capture
child. The stores are those of the benchmark of every route: a day, or a year of 60 activities. The
tracks are scripted, of one worker at 15 Hz for five minutes or eight hours. `serve` and `hub` are
timed until they print their address, or until the track is stored. `erase` works on the backup.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.page import table
from benchmarks.routes import DAY, YEAR, peak_mb, process_status
from benchmarks.stores import cached_store, period
from harness.fleet import Broker, fleet_environment
from harness.serving import serve, write_crew_track

# The kernel's own account of a child starts from its parent's size.
_TELLING_ITS_MEMORY = """
import atexit, service.cli.main
atexit.register(lambda: print(open("/proc/self/status").read()))
service.cli.main.main()
"""


def command(*arguments):
    started = time.perf_counter()
    line = [sys.executable, "-c", _TELLING_ITS_MEMORY, *map(str, arguments)]
    status = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - started, peak_mb(status)


def service(*arguments, to_the_end=False, **options):
    started = time.perf_counter()
    with serve(*arguments, **options) as server:
        if to_the_end:
            server.wait_finished()
        return time.perf_counter() - started, peak_mb(process_status(server))


def time_commands(plan, track_s, erased_days, scratch):
    folder, copy, page = cached_store(plan), scratch / "copy", scratch / "report.html"
    shutil.rmtree(folder / "teach", ignore_errors=True)
    track = write_crew_track(scratch / "track.npz", track_s)
    short = write_crew_track(scratch / "short.npz", 5)
    erased = [f"--{side}={moment}" for side, moment in period(0, erased_days).items()]
    with Broker(scratch / "broker") as broker:
        fleet = fleet_environment(broker.address)
        return {
            "`serve` a track at `--speed 0`": service(track, "--speed", 0, to_the_end=True),
            "`report` a track": command("report", track, "-o", page),
            "`report` a store": command("report", folder, "-o", page),
            "`check`": command("check", "--data-dir", folder),
            "`backup`": command("backup", "--data-dir", folder, "-o", copy),
            "`token`": command("token", "--data-dir", copy),
            "`erase` a day, or 30 days": command("erase", "--data-dir", copy, "--yes", *erased),
            "`serve` on a store, to its address": service(short, "--data-dir", copy),
            "`hub`, to its address": service("--data-dir", copy, command="hub", env=fleet),
        }


def measure():
    sizes = []
    for size in ((DAY, 300, 1), (YEAR, 8 * 3600, 30)):
        with tempfile.TemporaryDirectory() as scratch:
            sizes.append(time_commands(*size, Path(scratch)))
    rows = [
        [name, *(f"{size[name][0]:.2f}" for size in sizes), *(f"{s[name][1]:.0f}" for s in sizes)]
        for name in sizes[0]
    ]
    return table(["command", "small, s", "large, s", "small, MB", "large, MB"], rows)
