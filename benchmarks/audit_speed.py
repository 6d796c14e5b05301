"""The next question of an audit

Times are Chromium's in the synthetic eight-hour study of `benchmarks/study.py`, from an instant's
answers until the next question's frame is drawn. Answers follow one another at once, far faster
than a person's.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.page import table
from benchmarks.study import fill
from harness.chromium import chromium
from harness.serving import serve

QUESTIONS = 150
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
    return (performance.now() - began) / 1000;
}"""


def measure() -> str:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        fill(Path(folder))
        with serve(folder, command="study") as server:
            server.wait_finished()
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.goto(f"{server.url}/#audit")
            page.wait_for_selector("#audit-player [data-shown]:not([data-shown=''])")
            seconds = [page.evaluate(_ANSWER) for _ in range(QUESTIONS)]
    figures = [f"{each:.2f}" for each in np.percentile(seconds, [50, 95, 100])]
    header = ["seconds", "median", "95th percentile", "slowest"]
    return table(header, [[f"Next question, {QUESTIONS} in a row", *figures]])
