"""Memory

One service recognises 24 hours of up to three workers on visits of up to ten minutes, with no
capture child. Another loops `two_people.bag` through the SDK and the networks. Both run at full
speed, with a subscriber. Cells are medians of resident size in the second and the last sixth of the
run. The sum with capture counts twice the libraries that both processes map; the next column, once,
is what a box needs.
"""

import contextlib
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import psutil
from websockets.exceptions import ConnectionClosed

from benchmarks import scripted_crew
from benchmarks.page import DATA, table
from harness.serving import serve
from service.store import Store
from service.store.check import find_faults

HOURS, LOOPED_FRAMES = 24, 1200
COLUMNS = ("service, MB", "with capture", "shared pages once", "threads", "open files")


def footprint(server):
    """None if a child ended while it was being read."""
    service = psutil.Process(server.process.pid)
    with contextlib.suppress(psutil.Error):
        family = [service, *service.children()]
        resident = [member.memory_info().rss / 1e6 for member in family]
        threads = sum(member.num_threads() for member in family)
        files = sum(member.num_fds() for member in family)
        return resident[0], sum(resident), counted_once(family) / 1e6, threads, files


def counted_once(family):
    """Each process's own pages, plus the most that any of them has resident of each library."""
    own, libraries = 0, {}
    for member in family:
        for mapping in member.memory_maps():
            own += mapping.anonymous
            shared = mapping.rss - mapping.anonymous
            libraries[mapping.path] = max(libraries.get(mapping.path, 0), shared)
    return own + sum(libraries.values())


def watch(server, progress):
    """Return a row's cells and the numbers of the events, once `progress(source)` reaches 1."""
    sixths, seqs, before = [[] for _ in range(6)], [], 0

    def subscribe():
        with contextlib.suppress(ConnectionClosed), server.stream(after=0, pose=True) as events:
            seqs.extend(event["seq"] for event in events if "seq" in event)

    subscriber = threading.Thread(target=subscribe)
    subscriber.start()
    while (source := server.sources()[0])["state"] != "finished" and (done := progress(source)) < 1:
        assert source["error"] is None, server.log
        # Not while capture starts for another pass, when it is still small.
        if done > before and (held := footprint(server)):
            sixths[int(6 * done)].append(held)
        before = done
        time.sleep(0.3)
    server.stop()
    subscriber.join()
    early, late = (map(median, zip(*sixths[n], strict=True)) for n in (1, 5))
    return [f"{a:.0f} to {b:.0f}" for a, b in zip(early, late, strict=True)], seqs


def measure():
    with tempfile.TemporaryDirectory() as folder:
        with serve(folder, module=__name__) as server:
            day, seqs = watch(server, lambda source: (source["time_s"] or 0) / 3600 / HOURS)
        with Store(Path(folder)) as store, store.reading() as connection:
            assert (seqs, find_faults(store)) == ([*range(1, store.hello().newest_seq + 1)], [])
            (seconds,) = connection.execute("SELECT sum(end_s - start_s) FROM segments").fetchone()
            size_mb = store.path.stat().st_size / 1e6
    with serve(DATA / "recordings" / "two_people.bag", "--loop", "--speed", 0) as server:
        loop, _ = watch(server, lambda source: source["frames"] / LOOPED_FRAMES)
    rows = [[f"{HOURS} hours", *day], [f"{LOOPED_FRAMES:,} looped frames", *loop]]
    return (
        f"{table(['run', *COLUMNS], rows)}\n\nThe day's {seconds / 3600:.0f} worker-hours gave "
        f"{len(seqs):,} events, and {size_mb / seconds * 3600:.2f} MB of store each."
    )


if __name__ == "__main__":
    scripted_crew.serve_crew(lanes=3, hours=HOURS, step_s=10, speed=0)
