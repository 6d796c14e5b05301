"""Every route, small and large

Median wall time over HTTP on loopback, from a real service. Each store has two cameras with three
workers each, for eight hours a day; its segments are made up. The small one holds a day of 8
activities, and the large one a year of 60. Figures are of everything, unless a row says otherwise.
Teach holds two one-minute tracks with 30 labels, or 200 of them with 10,000 labels and one track of
an hour. The page's views are timed in headless Chromium, from the address to the drawn content. The
hub's store has 50 boxes, one with its clock a year behind. The preview and Teach's capture are
timed on the simulated demo.
"""

import shutil
import statistics
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks.page import table
from benchmarks.stores import Plan, cached_store, period
from harness.chromium import chromium
from harness.serving import serve, wait_until, write_crew_track
from workface_client import Client

DAY = Plan(days=1, cameras=2, lanes=3, shift_h=8, mean_segment_s=30)
YEAR = Plan(days=365, cameras=2, lanes=3, shift_h=8, mean_segment_s=30, classes=60)
HUB = Plan(days=10, cameras=50, lanes=1, shift_h=8, mean_segment_s=30, wrong_clock=True)
STREAMED = 100_000
VIEWS = {
    "live": "#connection:text('Connected')",
    "analysis?period=Everything": "#days .barlayer, #hours .barlayer",
    "teach": "#tracks button",
    "setup": "#mapping select",
}


def median_ms(job):
    """Of five runs, or as many as start within a second."""
    times, started = [], time.perf_counter()
    while len(times) < 5 and time.perf_counter() < started + 1:
        began = time.perf_counter()
        job()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def process_status(server):
    return Path(f"/proc/{server.process.pid}/status").read_text()


def peak_mb(status):
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def fill_teach(folder, tracks, labels, longest_s):
    (folder / "tracks").mkdir(parents=True)
    write_crew_track(folder / "tracks" / "long.npz", longest_s)
    short = write_crew_track(folder / "tracks" / "0.npz", 60)
    for number in range(1, tracks):
        shutil.copy(short, short.with_stem(str(number)))
    each = labels // tracks
    rows = (f"{n // each},{n % each},{n % each + 1},task_{n % 7}" for n in range(labels))
    (folder / "labels.csv").write_text("\n".join(["sequence,start_s,end_s,activity", *rows]))


def requests(server, plan, teach):
    """Each row's name, with its method, path and content."""
    latest, month = period(plan.days - 2, 1), period(max(0, plan.days - 31), 30)
    halves = {
        "from": period(plan.days // 2, 0)["to"],
        "baseline_to": period(plan.days // 2, 0)["to"],
    }
    label = {"start_s": 0.5, "end_s": 2, "activity": "walk"}
    reads = {
        **dict.fromkeys(["/", "/docs", "/openapi.json", "/healthz", "/metrics"], None),
        "/static/plotly.min.js": None,
        **dict.fromkeys(["status", "workers", "model", "session", "dashboard", "choices"], None),
        **dict.fromkeys(["segments", "summary", "crew-balance", "analysis.html"], None),
        **dict.fromkeys(["report.html", "export/shares.csv"], None),
        "segments, one activity and zone": {"activity": "idle", "zone": "wall"},
        "segments, a day": latest,
        "segments, 30 days as CSV": month | {"format": "csv"},
        "export/segments.csv, 30 days": month,
        "events": None,
        "events, a day's goals": latest | {"type": "goal"},
        "events, one camera's newest": {"type": "goal,alert", "source": "camera 1", "newest": True},
        "export/cycles.csv, 30 days": month,
        "summary, a day": latest,
        "analysis.html, a day": latest,
        **dict.fromkeys(["findings, a day", "timeline, a day", "audit, a day"], latest),
        "floor-map": {"source": "camera 1"},
        "comparison, of the two halves": halves,
        **dict.fromkeys(["setup/categories", "setup/hours", "teach", "teach/labels.csv"], None),
        "teach/track": {"name": "long"},
        "teach/track.npz": {"name": "long"},
        "teach/frames": {"name": "long", "from_s": 30, "to_s": 36},
        "teach/models/0/file": None,
    }
    square = {"name": "wall", "polygon": [[0, 1], [1, 1], [1, 2]]}
    writes = {
        "POST login": {"json": {"token": ""}},
        "POST logout": {},
        "PUT setup/categories": {"json": server.get("/api/v1/setup/categories")},
        "PUT setup/hours": {"json": server.get("/api/v1/setup/hours")},
        "PUT setup/plan": {"json": {"name": "live", "zones": [square], "stations": []}},
        "PUT teach/track": {
            "params": {"name": "long"},
            "content": (teach / "tracks" / "long.npz").read_bytes(),
        },
        "PUT teach/labels.csv": {"content": (teach / "labels.csv").read_bytes()},
        "PATCH teach/labels": {"params": {"name": "0"}, "json": label | {"labels": [label]}},
        "POST teach/models/0/use": {},
    }
    for name, content in ({f"GET {n}": {"params": q} for n, q in reads.items()} | writes).items():
        method, path = name.partition(",")[0].split()
        yield name, method, path if path.startswith("/") else f"/api/v1/{path}", content


def time_service(plan, browser, *teaching):
    folder, times = cached_store(plan), {}
    site_file = (folder / "site.toml").read_text()
    shutil.rmtree(folder / "teach", ignore_errors=True)
    fill_teach(folder / "teach", *teaching)
    with tempfile.TemporaryDirectory() as scratch:
        (site := Path(scratch, "site.toml")).write_text(site_file)
        # In the store's last day, so that it does not stretch "everything".
        start_s = 1_748_764_800 + (plan.days - 1) * 86_400
        track = write_crew_track(Path(scratch, "live.npz"), 5, start_s=start_s)
        with serve(track, "--data-dir", folder, "--config", site, "--speed", 0) as server:
            server.wait_finished()
            for name, method, path, content in requests(server, plan, folder / "teach"):
                call = server.http.build_request(method, path, **content)
                times[name] = median_ms(lambda r=call: server.http.send(r).raise_for_status())
            times |= time_undoing(server, track) | time_stream(server) | time_views(server, browser)
            times["The service's peak memory, MB"] = peak_mb(process_status(server))
    return times


def time_undoing(server, track):
    def there_and_back(method, path, **content):
        for each in (method, "DELETE"):
            server.http.request(each, f"/api/v1/teach/{path}", **content).raise_for_status()

    upload = {"params": {"name": "new"}, "content": track.read_bytes()}
    return {
        "PUT and DELETE teach/track": median_ms(lambda: there_and_back("PUT", "track", **upload)),
        "POST and DELETE teach/training": median_ms(
            lambda: there_and_back("POST", "training", json={"adapt": True})
        ),
    }


def time_stream(server):
    def greeting():
        with server.stream() as events:
            return next(events)["hello"]

    def catch_up():
        assert sum(1 for _ in islice(Client(server.url).events(after=0), count)) == count

    count = min(STREAMED, greeting()["newest_seq"])
    return {
        "The stream, to `hello`": median_ms(greeting),
        "The Python client from `seq` 0, each 1000 events": median_ms(catch_up) * 1000 / count,
    }


def time_views(server, browser):
    def show(view):
        page.goto("about:blank")
        page.goto(f"{server.url}/#{view}")
        page.locator(VIEWS[view]).first.wait_for(state="attached", timeout=120_000)

    with browser.new_context() as context:
        page = context.new_page()
        return {f"The page, #{view}": median_ms(lambda v=view: show(v)) for view in VIEWS}


def time_hub_pages():
    filters = {
        "a day": period(5, 1),
        "a day, one activity": period(5, 1) | {"activity": "idle"},
        "a day, one zone": period(5, 1) | {"zone": "wall"},
        "a day, one worker number": period(5, 1) | {"worker": 5001},
        "a day of the wrong clock": period(-360, 1),
        "a day of the wrong clock, one zone": period(-360, 1) | {"zone": "wall"},
        "up to the first day, one zone, a late page": {
            "to": period(0, 0)["to"],
            "zone": "wall",
            "after": 60_000,
        },
        "one zone": {"zone": "wall"},
    }
    with tempfile.TemporaryDirectory() as scratch:
        track = write_crew_track(Path(scratch, "live.npz"), 5)
        with serve(track, "--data-dir", cached_store(HUB), "--speed", 0) as server:
            server.wait_finished()
            return [
                [name, f"{median_ms(lambda q=query: server.get('/api/v1/segments', **q)):.1f}"]
                for name, query in filters.items()
            ]


def time_frames():
    with serve("demo") as server:
        wait_until(lambda: server.get("/api/v1/workers"))

        def send(method, path, **content):
            server.http.request(method, f"/api/v1/{path}", **content).raise_for_status()

        def preview():
            send("GET", "preview", params={"source": "demo"})

        def once_ms(job):
            started = time.perf_counter()
            job()
            return 1000 * (time.perf_counter() - started)

        times = {"GET preview, the first": once_ms(preview), "GET preview": median_ms(preview)}
        order = {"source": "demo", "seconds": 60}
        times["POST teach/capture"] = once_ms(lambda: send("POST", "teach/capture", json=order))
        time.sleep(5)
        times["DELETE teach/capture, saving 5 s"] = once_ms(lambda: send("DELETE", "teach/capture"))
        assert server.get("/api/v1/teach")["tracks"]
        return [[name, f"{ms:.1f}"] for name, ms in times.items()]


def measure():
    with chromium() as browser:
        small = time_service(DAY, browser, 1, 30, 60)
        large = time_service(YEAR, browser, 200, 10_000, 3600)
    rows = [[name, f"{small[name]:,.1f}", f"{large[name]:,.1f}"] for name in small]
    return (
        f"{table(['request', 'small, ms', 'large, ms'], rows)}\n\n"
        f"{table(['with a camera', 'ms'], time_frames())}\n\n"
        f"{table(['500 segments at the hub', 'ms'], time_hub_pages())}"
    )
