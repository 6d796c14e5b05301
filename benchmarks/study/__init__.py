"""A study of 48 minutes, and one of eight hours

The study is synthetic: stored tracks of three scripted workers, in visits of ten minutes. Each 10 s
of pictures is the same file, made from `six_visitors.mp4` at the largest stored size. It has 100
corrections and 200 audit checks, or ten times as many. Times are median milliseconds, over loopback
and in headless Chromium, where they end with the drawn frame. Commands are in CPU time.
"""

import statistics
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.page import command_cost, median_ms, peak_mb, side_by_side
from benchmarks.study.folder import VISIT_S, fill
from benchmarks.study.uploads import time_uploads
from harness.chromium import chromium
from harness.serving import serve
from harness.studies import MORNING
from service.domain.checks import Answer, Footage
from service.domain.corrections import Edit
from service.store import Store
from service.store.audits import add_round, save_check, workers_in_view
from service.store.corrections import add_correction
from workface_client import Client

SEEKS = QUESTIONS = 20
_ZONE = {"name": "wall", "polygon": [[0.6, 0], [1, 0], [1, 1], [0.6, 1]], "on": "picture"}
_SEEK = """async (share) => {
    const { editor } = await import("./static/review/controls.js");
    const { canvas, clip } = editor.player;
    const began = performance.now();
    await editor.act(() => editor.seek(share * clip.end_s));
    const { time } = editor.player;
    while (Number(canvas.dataset.shown) !== time) await new Promise(requestAnimationFrame);
    return performance.now() - began;
}"""
_ANSWER = """async () => {
    const stage = document.getElementById("audit-stage").dataset;
    const picture = document.querySelector("#audit-player canvas").dataset;
    const instant = () => stage.asking.split(" ")[0];
    const [asked, began] = [instant(), performance.now()];
    while (instant() === asked) {
        const key = stage.asking.endsWith(" ") ? "Enter" : "dwt"[Math.floor(3 * Math.random())];
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    }
    while (!instant() || picture.shown !== instant()) await new Promise(requestAnimationFrame);
    return performance.now() - began;
}"""


def once_ms(job):
    began = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - began)


def relabel(t):
    """Seven seconds of the first worker in view."""
    start, end = (datetime.fromtimestamp(MORNING + each, UTC) for each in (t, t + 7))
    where = {"source": "day", "workers": [1 + 3 * int(t // VISIT_S)], "start": start, "end": end}
    return Edit(kind="relabel", activity="idle", **where)


def annotate(folder, seconds, corrections):
    random = np.random.default_rng(0)
    with Store(folder) as store, store.writing() as transaction:
        connection, footage = (
            transaction.connection,
            Footage("day", 1000 * MORNING, 1000 * (MORNING + seconds - 1)),
        )
        for t in random.uniform(0, seconds - 10, corrections):
            add_correction(connection, [relabel(t)])
        number = add_round(connection, [footage])
        for ms in random.integers(*footage[1:], 2 * corrections).tolist():
            crew = workers_in_view(connection, "day", ms)
            names = random.choice(["walk", "idle", "tool_work"], len(crew))
            answers = [
                Answer(worker=w.worker, activity=a) for w, a in zip(crew, names, strict=True)
            ]
            save_check(connection, number, "day", ms, answers)


def time_requests(server, seconds):
    def send(method, path, **content):
        return server.http.request(method, f"/api/v1/{path}", **content).raise_for_status()

    def correct_and_undo():
        body = {"edits": [relabel(seconds / 2).model_dump(mode="json")]}
        send("DELETE", f"corrections/{send('POST', 'corrections', json=body).json()['id']}")

    random, client = np.random.default_rng(1), Client(server.url)
    reads = ["study", "timeline", "summary", "audit", "analysis.html", "report.html"]
    reads += ["export/segments.csv", "export/audit.csv"]
    jobs = {f"GET {path}": lambda p=path: send("GET", p) for path in reads} | {
        "GET review/frame": lambda: send(
            "GET", "review/frame", params={"source": "day", "t": random.uniform(0, seconds)}
        ),
        "POST audit/questions": lambda: send("POST", "audit/questions"),
        "POST and DELETE corrections": correct_and_undo,
        "Python client, every segment": lambda: [*client.segments()],
    }
    return {name: median_ms(job) for name, job in jobs.items()}


def time_page(browser, server, seconds):
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        page, t = context.new_page(), seconds // 2

        def open_review():
            page.goto(f"{server.url}/#review?source=day&t={t}&worker={relabel(t).workers[0]}")
            page.wait_for_selector(f'.player[data-shown="{t}"]')

        def press_a_label():
            page.keyboard.press("2")
            page.wait_for_selector("#review-selection:has-text('Labelled')")

        times = {"Open Review, with an empty cache": once_ms(open_review)}
        times["Relabel a stretch"] = once_ms(press_a_label)
        shares = np.random.default_rng(0).random(SEEKS)
        times["Seek"] = statistics.median(page.evaluate(_SEEK, share) for share in shares)
        page.goto(f"{server.url}/#audit")
        page.wait_for_selector("#audit-player [data-shown]:not([data-shown=''])")
        waits = [page.evaluate(_ANSWER) for _ in range(QUESTIONS)]
    return times | {
        "The next audit question, answering at once": statistics.median(waits),
        f"The slowest of {QUESTIONS}": max(waits),
    }


def time_study(browser, folder, hours, corrections):
    sizes, seconds = fill(folder, hours), round(hours * 3600)
    with serve(folder, command="study") as server:
        plan = {"name": "day", "zones": [_ZONE], "stations": []}
        server.http.timeout = None
        while server.sources()[0]["state"] != "finished":
            time.sleep(0.2)
        redo = once_ms(lambda: server.http.put("/api/v1/setup/plan", json=plan).raise_for_status())
        memory = peak_mb(server.process.pid)
    annotate(folder, seconds, corrections)
    began = time.perf_counter()
    with serve(folder, command="study") as server:
        server.wait_finished()
        times = {"`study`, started again, in wall time": 1000 * (time.perf_counter() - began)}
        times |= time_requests(server, seconds) | time_page(browser, server, seconds)
        memory = max(memory, peak_mb(server.process.pid))
    times |= {f"`{name}`": 1000 * command_cost(name, folder)[0] for name in ("report", "audit")}
    return times | {"Redo all figures for a new zone": redo, "Peak memory, MB": memory}, sizes


def measure():
    with (
        tempfile.TemporaryDirectory() as a,
        tempfile.TemporaryDirectory() as b,
        chromium() as browser,
    ):
        short, _ = time_study(browser, Path(a), 0.8, 100)
        long, (tracks_mb, pictures_mb) = time_study(browser, Path(b), 8, 1000)
    uploads = side_by_side(["upload", "ms", "ten times as much"], *map(time_uploads, (1, 10)))
    return (
        f"{side_by_side(['step', '48 minutes', '8 hours'], short, long)}\n\nAn hour takes "
        f"{tracks_mb:.0f} MB of tracks and, from this fixed camera, {pictures_mb:.0f} of pictures."
        f"\n\n{uploads}"
    )
