"""Five million segments in a month

Four cameras see six workers each, in three zones, for ten hours a day. The service replays a track
in real time meanwhile. The live page gets eight hours of made-up events for six workers at 2 Hz,
and its frame rate is measured under events at 15 Hz.
"""

import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.page import ROOT, median_ms, table
from benchmarks.stores import Plan, cached_store, period
from harness.chromium import chromium
from harness.serving import serve, write_crew_track

BUSY_MONTH = Plan(days=30, cameras=4, lanes=6, shift_h=10, mean_segment_s=5.15)
DAY, MONTH = period(15, 1), period(0, 30)
REQUESTS = {
    "A day's summary (target 100)": [("summary", DAY)],
    "A month's summary (target 1,000)": [("summary", MONTH)],
    "The same, one camera and zone": [("summary", MONTH | {"source": "camera 2", "zone": "wall"})],
    "500 segments, the slowest of six filters (target 20)": [
        ("segments", query)
        for query in (
            *({}, {"after": 4_900_000}, {"worker": 28_003}, MONTH | {"activity": "weld"}),
            *(DAY, DAY | {"activity": "idle", "zone": "wall"}),
        )
    ],
    "The Analysis view, a day": [("analysis.html", DAY)],
    "The Analysis view, a month": [("analysis.html", MONTH)],
    "A day's segments as CSV": [("export/segments.csv", DAY)],
}


def timed(server, route, query):
    return median_ms(lambda: server.http.get(f"/api/v1/{route}", params=query).raise_for_status())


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
    time.sleep(5)
    began = time.perf_counter()
    rows = [
        [name, f"{max(timed(server, *each) for each in requests):,.0f}"]
        for name, requests in REQUESTS.items()
    ]
    done.set()
    listener.join()
    # The replay is paced, so an event is late by as much as it trails the promptest one.
    promptest = min(arrived - t for arrived, t in arrivals)
    idle, busy = (
        np.percentile([1000 * (at - t - promptest) for at, t in arrivals if low < at < high], 99)
        for low, high in ((began - 4, began), (began, np.inf))
    )
    return (
        f"{table(['request', 'ms'], rows)}\n\n"
        f"At the 99th percentile, live events were {busy:.0f} ms late during these requests, and "
        f"{idle:.0f} ms late before them."
    )


_FRAME_RATE = """async () => {
    const feeding = setInterval(() => playShift(1 / 15, 15), 1000 / 15);
    let frames = 0;
    for (const end = performance.now() + 2000; performance.now() < end; frames++) {
        await new Promise(requestAnimationFrame);
    }
    clearInterval(feeding);
    return frames / 2;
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
    with tempfile.TemporaryDirectory() as scratch:
        # A new recording each time, since the store would not replay one that it knows.
        track = write_crew_track(Path(scratch) / "live.npz", 600, seed=time.time_ns())
        with serve(track, "--data-dir", folder) as server:
            return f"{measure_requests(server)}\n\n{measure_page(server)}"
