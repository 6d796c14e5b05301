"""A day and a year

Two cameras see three workers each for eight hours a day. The day has 8 activities, and Teach has
two one-minute tracks with 30 labels. The year has 60 activities, and 200 tracks, one of an hour,
with 10,000 labels. Requests are for everything, unless said. A view is timed from its address to
its drawn content. The hub has 50 boxes, one with its clock a year behind.
"""

import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.page import median_ms, peak_mb, side_by_side
from benchmarks.stores import DAY, YEAR, Plan, cached_store, period
from harness.chromium import chromium
from harness.serving import serve, wait_until, write_crew_track
from workface_client import Client

HUB = Plan(days=10, cameras=50, lanes=1, shift_h=8, mean_segment_s=30, wrong_clock=True)
QUICK_MS = 25
VIEWS = {
    "live": "#connection:text('Connected')",
    "analysis?period=Everything": "#days .barlayer, #hours .barlayer",
    "teach": "#tracks button",
    "setup": "#mapping select",
}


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
        **dict.fromkeys(["setup/alerts", "setup/goals", "quantities", "findings"], None),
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
            times |= (
                time_undoing(server, track)
                | time_stream(server, plan)
                | time_views(server, browser)
            )
            times["The service's peak memory, MB"] = peak_mb(server.process.pid)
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


def time_stream(server, plan):
    client, day = (
        Client(server.url),
        dict(zip(("start", "end"), period(plan.days - 2, 1).values(), strict=True)),
    )

    def greeting():
        with server.stream() as events:
            return next(events)["hello"]

    return {
        "The stream, to `hello`": median_ms(greeting),
        "Python client, a day's segments": median_ms(lambda: [*client.segments(**day)]),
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
    wall, day, wrong_day = {"zone": "wall"}, period(5, 1), period(-360, 1)
    filters = [day, day | wall, day | {"activity": "idle"}, day | {"worker": 5001}, wall]
    filters += [wrong_day, wrong_day | wall, {"to": period(0, 0)["to"], "after": 60_000} | wall]
    with tempfile.TemporaryDirectory() as scratch:
        track = write_crew_track(Path(scratch, "live.npz"), 5)
        with serve(track, "--data-dir", cached_store(HUB), "--speed", 0) as server:
            server.wait_finished()
            return [median_ms(lambda q=q: server.get("/api/v1/segments", **q)) for q in filters]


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

        first_preview = once_ms(preview)
        send("POST", "teach/capture", json={"source": "demo", "seconds": 60})
        began_s = server.sources()[0]["time_s"]
        wait_until(lambda: server.sources()[0]["time_s"] > began_s + 5)
        saving = once_ms(lambda: send("DELETE", "teach/capture"))
        assert server.get("/api/v1/teach")["tracks"]
        return first_preview, saving


def measure():
    with chromium() as browser:
        small = time_service(DAY, browser, 1, 30, 60)
        large = time_service(YEAR, browser, 200, 10_000, 3600)
    slow = {name: ms for name, ms in small.items() if max(ms, large[name]) >= QUICK_MS}
    hub, (preview, saving) = time_hub_pages(), time_frames()
    return (
        f"{side_by_side(['request', 'a day', 'a year'], slow, large)}\n\n"
        f"The other {len(small) - len(slow)} requests take under {QUICK_MS} ms. At the hub, a page "
        f"of 500 segments takes {min(hub):.0f} to {max(hub):.0f} ms under {len(hub)} filters. "
        f"The demo's first preview takes {preview:.0f} ms, and saving 5 s of it {saving:.0f} ms."
    )
