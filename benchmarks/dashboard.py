"""Dashboard speed

A constructed store holds five million segments, all in one month: four cameras, each with six
workers in three zones for ten hours a day. One day is made up and stored in the ordinary way; the
others are shifted copies, which keep single positions only round the periods' edges. Requests go
over HTTP to a real service that is replaying a track in real time. Periods start and end at 09:07,
off the quarter hours whose totals are kept. The store is cached in the system's temporary folder.

The live page is fed eight hours of made-up events for six workers at 2 Hz, in headless Chromium
with no GPU. Its frame rate is measured under events at 15 Hz in real time, before and after.
"""

import hashlib
import shutil
import statistics
import tempfile
import threading
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.page import ROOT, table
from service.config import DEFAULT_CATEGORIES
from service.events import Goal, Segment, from_ms, to_ms
from service.reports.motion import Sample
from service.store import Store
from service.store.rollup import DAY_MS, QUARTER_MS
from service.store.schema import MIGRATIONS
from tests.service.dashboard.chromium import chromium
from tests.service.serving import serve, write_crew_track

DAYS, SHIFT_S, MEAN_SEGMENT_S = 30, 36_000, 5.15
FIRST_DAY = datetime(2026, 6, 1, tzinfo=UTC)
EDGE = timedelta(hours=9, minutes=7)
ZONES = ("wall", "stack", "bench")
SITE_FILE = 'crew_size = 24\n[[shifts]]\nstart = "07:00"\nend = "17:00"\n'


def one_day():
    random = np.random.default_rng(0)
    start_ms, activities = to_ms(FIRST_DAY + timedelta(hours=7)), list(DEFAULT_CATEGORIES)
    events, samples = [], []
    for lane in range(24):
        source = f"camera {lane // 6 + 1}"
        lengths = 0.5 + random.exponential(MEAN_SEGMENT_S - 0.5, 2 * int(SHIFT_S / MEAN_SEGMENT_S))
        times = [t for t in (0, *lengths.cumsum().round(3).tolist()) if t < SHIFT_S]
        for number, (start_s, end_s) in enumerate(pairwise(times)):
            activity = activities[random.integers(len(activities))]
            common = {
                "id": f"{lane}:{start_s:09.3f}",
                "source": source,
                "worker": lane % 6 + 6 * (number // 200),
                "start": from_ms(start_ms + round(start_s * 1000)),
                "end": from_ms(start_ms + round(end_s * 1000)),
                "start_s": start_s,
                "end_s": end_s,
                "confidence": 0.9,
            }
            category, zone = DEFAULT_CATEGORIES[activity], ZONES[number // 8 % 3]
            events.append(Segment(activity=activity, category=category, zone=zone, **common))
            if number % 40 == 0:
                events.append(Goal(goal="hang_board", completed=True, **common))
        places = random.normal((lane % 6 - 2.5, 4), 0.4, (SHIFT_S, 2)).tolist()
        samples += [
            Sample(
                source,
                lane,
                start_ms + s * 1000,
                ZONES[lane % 3],
                x,
                z,
                0.2,
                s % 5 == 0,
                False,
                None,
            )
            for s, (x, z) in enumerate(places)
        ]
    return sorted(events, key=lambda event: event.end), samples


def build(folder):
    events, samples = one_day()
    edge_ms = to_ms(FIRST_DAY + EDGE)
    shifted = {"start_ms": DAY_MS, "end_ms": DAY_MS, "time_ms": DAY_MS, "worker": 1000}
    shifted |= {"quarter": DAY_MS // QUARTER_MS, "day": 1, "seq": len(events)}
    first_day = dict.fromkeys(("segments", "goals"), f"seq <= {len(events)}")
    first_day["samples"] = f"time_ms BETWEEN {edge_ms - QUARTER_MS} AND {edge_ms + QUARTER_MS}"
    for name in ("time_totals", "motion_totals", "floor_totals"):
        first_day[name] = f"quarter < {(to_ms(FIRST_DAY) + DAY_MS) // QUARTER_MS}"
    first_day["floor_days"] = f"day = {to_ms(FIRST_DAY) // DAY_MS}"
    with Store(folder, durable=False) as store:
        store.append(events, samples)
        for day in range(1, DAYS):
            with store.writing() as transaction:
                execute = transaction.connection.execute
                for name, rows in first_day.items():
                    special = {"id": f"'{day:02}/' || id", "n": "NULL"}
                    values = ", ".join(
                        special.get(
                            column,
                            f"{column} + {day * shifted[column]}" if column in shifted else column,
                        )
                        for _, column, *_ in execute(f"PRAGMA table_info({name})").fetchall()
                    )
                    execute(f"INSERT INTO {name} SELECT {values} FROM {name} WHERE {rows}")
                transaction.put("last_seq", (day + 1) * len(events))
    (folder / "site.toml").write_text(SITE_FILE)


def cached_store():
    version = hashlib.sha256("".join(MIGRATIONS).encode()).hexdigest()[:12]
    folder = Path(tempfile.gettempdir()) / f"workface-benchmark-store-{version}"
    if not (folder / "site.toml").exists():
        shutil.rmtree(folder, ignore_errors=True)
        build(folder)
    return folder


def period(first_day, days):
    start = FIRST_DAY + EDGE + timedelta(days=first_day)
    return {"from": start.isoformat(), "to": (start + timedelta(days=days)).isoformat()}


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
        page.add_init_script(path=ROOT / "tests/service/dashboard/fake_shift.js")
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
    folder = cached_store()
    with Store(folder, exclusive=False) as store, store.reading() as connection:
        (count,) = connection.execute("SELECT count(*) FROM segments").fetchone()
    with tempfile.TemporaryDirectory() as scratch:
        # A new recording each time, since the store would not replay one that it knows.
        track = write_crew_track(Path(scratch) / "live.npz", 600, seed=time.time_ns())
        with serve(track, "--data-dir", folder) as server:
            return f"{count:,} segments.\n\n{measure_requests(server)}\n\n{measure_page(server)}"
