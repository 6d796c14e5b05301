"""Runs the manual's commands and Python examples, page by page, on small simulated input.

Lines that need a camera, a broker, Docker or root are only parsed, by test_docs.py.
"""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from typer.testing import CliRunner

from harness import gestures
from harness.serving import serve, write_crew_track
from harness.stored_events import segment
from service.cli.main import app
from service.recognition.labels import read_labels
from service.store import Store
from tests.manual import ROOT, blocks, page_id, pages_with, parse, shell_lines, workface_arguments

FIRST_STUDY = ROOT / "docs" / "first-study.md"
SMALLER = {
    "simulate": ["--seconds", "0.5", "--fps", "4"],
    "train": ["--effort", "0.02"],
    "evaluate": ["--effort", "0.02", "--folds", "2"],
}
NOT_RUN = {"demo", "hub", "record", "doctor", "study", "weights"}


def workface(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, (arguments, done.output)


class Reader:
    """Follows a page from top to bottom, in the current folder."""

    def __init__(self, cleanup, smaller=SMALLER):
        self.cleanup, self.smaller = cleanup, smaller
        self.server = None

    def follow(self, language, text):
        if language == "sh":
            for words in shell_lines(text):
                self.type(words)
        # test_outages.py runs the client's example, which never ends.
        elif language == "python" and "workface_client" not in text:
            exec(text, {})

    def type(self, words):
        if words[0] == "curl":
            self.fetch(urlsplit(next(word for word in words if "://" in word)))
        elif words[0] == "workface" and words[1] not in NOT_RUN and "&" not in words:
            self.command(workface_arguments(words))

    def command(self, arguments):
        values = parse(arguments)
        if arguments[0] != "serve":
            scores_a_model = arguments[0] == "evaluate" and values["model"]
            workface(*arguments, *(() if scores_a_model else self.smaller.get(arguments[0], ())))
            if arguments[0] == "audit":
                sheet = Path(values["output"])
                sheet.write_text(sheet.read_text().replace(",\n", ",waiting\n"))
        elif values["source"] and Path(values["source"]).is_file():
            self.start(*arguments[1:])

    def start(self, *arguments):
        # The service starts in another folder.
        located = [word if word[0] == "-" else Path(word).absolute() for word in arguments]
        self.server = self.cleanup.enter_context(serve(*located, "--speed", 0))
        self.server.wait_finished()

    def fetch(self, address):
        if self.server is None:
            self.start("walk.npz")
        assert self.server.http.get(f"{address.path}?{address.query}").status_code == 200


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKFACE_STORE__DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


def test_the_first_study_from_pixels_to_a_backup():
    with ExitStack() as cleanup:
        reader = Reader(cleanup, SMALLER | {"simulate": ["--seconds", "4", "--fps", "8"]})
        for language, text in blocks(FIRST_STUDY):
            if language == "toml":
                Path("site.toml").write_text(text)
            reader.follow(language, text)
            if "-o draft.csv" in text:
                shutil.copy("draft.csv", "labels.csv")
        served = reader.server.segments()
    assert {label.sequence for label in read_labels(Path("labels.csv"))} <= {
        f"shift_worker{each['worker']}" for each in served
    }
    assert len(served) >= 3
    assert "Europe/London" in Path("report.html").read_text()
    workface("check", "--data-dir", "study-copy")


@pytest.fixture(scope="module")
def materials(tmp_path_factory):
    """The files that the pages take for granted."""
    folder = tmp_path_factory.mktemp("materials")
    shifts = [gestures.shift(seed, rounds=1) for seed in range(3)]
    for name in ("tracks", "clips", "keypoints", "monday"):
        (folder / name).mkdir()
    labels = gestures.save(folder / "tracks", shifts).rename(folder / "labels.csv")
    shutil.copy(labels, folder / "few.csv")
    gestures.save_openpose(folder / "keypoints", "bay", [shifts[0].track])
    for name in ("walk", "hammer", "clips/lift", "monday/bay"):
        write_crew_track(folder / f"{name}.npz", 4)
    with Store(folder / "data") as store:
        days = [day * 86_400 for day in range(14)]
        store.append([segment(t, t + 60, worker=1 + t, zone="wall") for t in days])
    shutil.copytree(ROOT / "configs", folder / "configs")
    (folder / "site.toml").write_text('[[goals]]\nname = "fetch"\nsteps = ["walk", "carry"]\n')
    workface("simulate", "-o", folder / "pixels.bag", "--workers", 1, *SMALLER["simulate"])
    return folder


def stand_in_recordings(text):
    """Makes the recordings that a block reads. A track is far quicker where no pixel is needed."""
    lines = []
    for line in text.splitlines(keepends=True):
        needs_pixels = re.search("--annotate|repair|open_source|Settings", line)
        for stem in [] if "simulate" in line else re.findall(r"(\w+)\.bag", line.partition("#")[0]):
            if needs_pixels:
                shutil.copy("pixels.bag", f"{stem}.bag")
            else:
                write_crew_track(f"{stem}.npz", 4, seed=list(stem.encode()))
                line = line.replace(f"{stem}.bag", f"{stem}.npz")
        lines.append(line)
    return "".join(lines)


@pytest.mark.parametrize(
    "page", [page for page in pages_with("sh", "python") if page != FIRST_STUDY], ids=page_id
)
def test_the_examples_of_a_page_run(page, materials):
    shutil.copytree(materials, ".", dirs_exist_ok=True)
    with ExitStack() as cleanup:
        reader = Reader(cleanup)
        for language, text in blocks(page, "sh", "python"):
            reader.follow(language, stand_in_recordings(text).replace("/srv/workface", "data"))
