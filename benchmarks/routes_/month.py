"""Dashboard speed

A constructed store holds five million segments, all in one month: four cameras, each with six
workers in three zones for ten hours a day. One day is made up and stored in the ordinary way; the
others are shifted copies, which keep single positions only round the periods' edges. Requests go
over HTTP to a real service that is replaying a track in real time. Periods start and end at 09:07,
off the quarter hours whose totals are kept. The store is cached in the system's temporary folder.

The live page is fed eight hours of made-up events for six workers at 2 Hz, in headless Chromium
with no GPU. Its frame rate is measured under events at 15 Hz in real time, before and after.
"""

import statistics
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.page import ROOT, table
from benchmarks.stores import Plan, cached_store, period
from harness.chromium import chromium
from harness.serving import serve, write_crew_track
from service.store import Store

BUSY_MONTH = Plan(days=30, cameras=4, lanes=6, shift_h=10, mean_segment_s=5.15)
DAY, MONTH = period(15, 1), period(0, 30)
REQUESTS = (
    ("A day's summary", "summary", DAY, 100),
    ("A month's summary", "summary", MONTH, 1000),
    (
        "A month's summary, one camera and zone",
        "summary",
        MONTH | {"source": "camera 2", "zone": "wall"},
        1000,
    ),
    ("500 segments, from the start", "segments", {}, 20),
    ("500 segments, after 4,900,000", "segments", {"after": 4_900_000}, 20),
    ("500 segments, of a day", "segments", DAY, 20),
    (
        "500 segments, of one activity and zone in a day",
        "segments",
        DAY | {"activity": "idle", "zone": "wall"},
        20,
    ),
    ("One worker's segments", "segments", {"worker": 28_003}, 20),
    ("Segments of an activity that has none", "segments", MONTH | {"activity": "weld"}, 20),
    ("The whole Analysis view, a day", "analysis.html", DAY, None),
    ("The whole Analysis view, a month", "analysis.html", MONTH, None),
    ("A day's segments as CSV", "export/segments.csv", DAY, None),
)


def timed(server, route, query, runs):
    times_ms = []
    for _ in range(runs):
        began = time.perf_counter()
        server.http.get(f"/api/v1/{route}", params=query).raise_for_status()
        times_ms.append(1000 * (time.perf_counter() - began))
    return statistics.median(times_ms)


def measure_requests(server):
    arrivals, done = [], threading.Event()

    def listen():
        with server.stream(pose=True) as events:
            for event in events:
                if done.is_set():
                    return
                if event["type"] == "pose":
                    arrivals.append((time.perf_counter(), event["pose"]["time_s"]))

    listener = threading.Thread(target=listen)
    listener.start()
    time.sleep(8)
    began = time.perf_counter()
    rows = [
        [name, f"{timed(server, route, query, 7 if target else 3):,.1f}", target or ""]
        for name, route, query, target in REQUESTS
    ]
    done.set()
    listener.join()
    # The replay is paced, so an event is late by as much as it trails the promptest one.
    promptest = min(arrived - t for arrived, t in arrivals)
    idle, busy = (
        np.percentile([1000 * (at - t - promptest) for at, t in arrivals if low < at < high], 99)
        for low, high in ((began - 5, began), (began, np.inf))
    )
    return (
        f"{table(['request', 'median, ms', 'target, ms'], rows)}\n\n"
        f"At the 99th percentile, live events were {busy:.0f} ms late during these requests, and "
        f"{idle:.0f} ms late before them."
    )


_FRAME_RATE = """async () => {
    const feeding = setInterval(() => playShift(1 / 15, 15), 1000 / 15);
    let frames = 0;
    for (const end = performance.now() + 4000; performance.now() < end; frames++) {
        await new Promise(requestAnimationFrame);
    }
    clearInterval(feeding);
    return frames / 4;
}"""


def measure_page(server):
    rows = []
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 800})
        page.add_init_script(path=ROOT / "harness/fake_shift.js")
        page.goto(server.url)
        page.get_by_text("Connected").wait_for()
        page.locator("#window").select_option("900")
        devtools = page.context.new_cdp_session(page)
        for name, halves in (("after half an hour", 1), ("after eight hours", 15)):
            for _ in range(halves):
                page.evaluate("playShift(1800, 2)")
            frame_rate = page.evaluate(_FRAME_RATE)
            devtools.send("HeapProfiler.collectGarbage")
            heap_mb = devtools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
            nodes = devtools.send("Memory.getDOMCounters")["nodes"]
            rows.append([name, f"{frame_rate:.0f}", f"{heap_mb:.1f}", nodes])
    return table(["live page", "frames a second", "script memory, MB", "DOM nodes"], rows)


def measure():
    folder = cached_store(BUSY_MONTH)
    with Store(folder, exclusive=False) as store, store.reading() as connection:
        (count,) = connection.execute("SELECT count(*) FROM segments").fetchone()
    with tempfile.TemporaryDirectory() as scratch:
        # A new recording each time, since the store would not replay one that it knows.
        track = write_crew_track(Path(scratch) / "live.npz", 600, seed=time.time_ns())
        with serve(track, "--data-dir", folder) as server:
            return f"{count:,} segments.\n\n{measure_requests(server)}\n\n{measure_page(server)}"
