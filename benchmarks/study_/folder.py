"""An eight-hour study in the browser

The study is synthetic: a cheap video of eight hours, with stored tracks of three scripted workers
who are always in view, in visits of ten minutes. Each 10 s of stored pictures is the same file,
made from `recordings/six_visitors.mp4` at the largest stored size. Times are Chromium's, on the
same machine. Opening runs from the address to the first frame with its timeline. A seek runs from
a jump to a random time until that frame is drawn.
"""

import os
import statistics
import tempfile
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.page import DATA, table
from harness.chromium import chromium
from harness.recordings import opened
from harness.serving import serve
from harness.studies import add_analysed, standing_at
from service.runtime.study.chunks import PICTURE_PX, PictureFile, pictures_path

HOURS, VISIT_S, SEEKS = 8, 600, 40
_ZONE = {"name": "wall", "polygon": [[0.6, 0], [1, 0], [1, 1], [0.6, 1]], "on": "picture"}
_SEEK = """async (share) => {
    const { editor } = await import("./static/review/controls.js");
    const { canvas, clip } = editor.player;
    const began = performance.now();
    await editor.act(() => editor.seek(share * clip.end_s));
    const { time } = editor.player;
    while (Number(canvas.dataset.shown) !== time) await new Promise(requestAnimationFrame);
    return (performance.now() - began) / 1000;
}"""


def fill(folder):
    visits = [standing_at(lambda t, x=x: x, VISIT_S - 5, n) for n, x in enumerate((0.2, 0.5, 0.8))]
    starts = range(0, HOURS * 3600, VISIT_S)
    crew = [replace(visit, t=visit.t + start) for start in starts for visit in visits]
    blank = np.zeros((2, 2, 3), np.uint8)
    add_analysed(folder, "day.mp4", HOURS * 3600, crew, picture=lambda _: blank)
    real = folder / ".workface" / "real"
    pictures = PictureFile(real)
    with opened(DATA / "recordings" / "six_visitors.mp4") as frames:
        for frame in islice(frames, 80, 180):
            pictures.add(cv2.resize(frame.color, (PICTURE_PX, PICTURE_PX * 9 // 16)))
    pictures.close()
    for path in folder.glob(".workface/*/*.avi"):
        path.unlink()
        os.link(pictures_path(real), path)
    tracks = sum(path.stat().st_size for path in folder.glob(".workface/*/*.npz"))
    return tracks / HOURS / 1e6, pictures_path(real).stat().st_size * 360 / 1e6


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def browse(browser, server):
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        page = context.new_page()

        def open_review():
            page.goto(f"{server.url}/#review?source=day&t={HOURS * 1800}&worker=73")
            page.wait_for_selector(f'.player[data-shown="{HOURS * 1800}"]')

        def relabel():
            page.keyboard.press("2")
            page.wait_for_selector("#review-selection:has-text('Labelled')")

        opening, labelling = timed(open_review), timed(relabel)
        seeks = [page.evaluate(_SEEK, share) for share in np.random.default_rng(0).random(SEEKS)]
    return opening, labelling, seeks


def measure():
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = Path(name)
        tracks_mb, pictures_mb = fill(folder)
        with serve(folder, command="study") as server:
            server.wait_finished()
            plan = {"name": "day", "zones": [_ZONE], "stations": []}
            redo = timed(
                lambda: server.http.put("/api/v1/setup/plan", json=plan).raise_for_status()
            )
            segments = len(server.segments())
        began = time.perf_counter()
        with serve(folder, command="study") as server:
            server.wait_finished()
            start = time.perf_counter() - began
            opening, labelling, seeks = browse(browser, server)
    rows = [
        ["Start the command again, until it answers", start],
        ["Open Review, with an empty cache", opening],
        [f"Seek, median of {SEEKS}", statistics.median(seeks)],
        ["Seek, slowest", max(seeks)],
        ["Relabel a stretch", labelling],
        ["Redo all figures for a new zone", redo],
    ]
    return (
        table(["step", "seconds"], [[step, f"{seconds:.2f}"] for step, seconds in rows])
        + f"\n\nThe study has {segments:,} segments. An hour takes {tracks_mb:.0f} MB of tracks "
        f"and, from this fixed camera, {pictures_mb:.0f} MB of pictures."
    )
