"""A whole study in a real browser, from pixels to a report. The crew is simulated."""

import re
import signal
from itertools import islice

import numpy as np
from playwright.sync_api import expect

from capture.simulator.camera import Camera
from capture.simulator.crews import scripted_crew
from harness.serving import serve, wait_until
from harness.studies import MORNING, write_clip
from tests.service.web.dashboard.actions import download

FPS, FIRST_S, SECOND_S = 5, 18, 6
CHEAPER = {"WORKFACE_POSE__APPEARANCE_HZ": "0"}


def two_clips(folder):
    scene = scripted_crew(3, 1, FIRST_S + SECOND_S, Camera(1.8, 11.0, 0.0, fps=FPS))
    images = (np.ascontiguousarray(frame.color) for frame, _ in scene.frames())
    return [
        write_clip(folder / "IMG_1.mp4", islice(images, FIRST_S * FPS), FPS, MORNING),
        write_clip(folder / "IMG_2.mp4", images, FPS, MORNING + FIRST_S),
    ]


def test_from_an_empty_folder_to_a_corrected_audited_report(page, errors, tmp_path):
    clips, folder = two_clips(tmp_path), tmp_path / "Block A"
    with serve(folder, command="study", env=CHEAPER) as server:
        page.goto(server.url)
        expect(page.locator("#footage-zone")).to_have_text("Asia/Tokyo")
        page.locator("#footage-files").set_input_files(clips)
        expect(page.locator(".recording")).to_have_count(2)
        wait_until(lambda: server.get("/api/v1/study")["recordings"][0]["analysed_s"], "a chunk")
        server.stop(signal.SIGKILL)
    stored = {path: path.stat().st_mtime_ns for path in folder.glob(".workface/*/1-0.*")}
    assert len(stored) == 2

    with serve(folder, "--port", server.port, command="study", env=CHEAPER) as server:
        expect(page.locator(".recording .pill")).to_have_text(["Analysed"] * 2)
        errors[:] = [error for error in errors if "net::ERR_" not in error]
        assert stored == {path: path.stat().st_mtime_ns for path in stored}
        expect(page.locator(".recording").last).to_contain_text("continues IMG_1")
        expect(page.locator(".recording input").first).to_have_value("2027-01-04T17:00")
        # One visit, across the kill and across the cut, with no second counted twice.
        segments = server.segments()
        assert {(each["source"], each["worker"]) for each in segments} == {("IMG_1", 1)}
        assert FIRST_S + SECOND_S - 2 < sum(s["end_s"] - s["start_s"] for s in segments) < 24

        def label(start_s, end_s, activity):
            at, until = ((MORNING + t) * 1000 for t in (start_s, end_s))
            page.goto(f"{server.url}/#review?source=IMG_1&worker=1&at={at}&until={until}")
            selection = page.locator("#review-selection")
            expect(selection).to_contain_text(f"0:{start_s:02}.0 to")
            page.get_by_label("Any activity").fill(activity)
            page.keyboard.press("Enter")
            expect(selection).to_contain_text(f"Labelled {activity.capitalize()}")

        label(1, 8, "measure")
        page.get_by_label("Measure counts as").select_option("preparatory_work")
        expect(page.locator("#review-unmapped")).to_be_hidden()
        label(15, 22, "walk")

        page.get_by_role("link", name="Teach").first.click()
        expect(page.locator("#teach-slot .player")).to_have_attribute("data-shown", re.compile("."))
        page.get_by_role("button", name="Train", exact=True).click()
        page.get_by_role("button", name="Switch to it").click()
        expect(page.get_by_role("button", name="Roll back")).to_be_visible()
        server.wait_finished()  # A new model's figures take a moment.
        assert server.segments(activity="measure")

        page.get_by_role("link", name="Audit").first.click()
        stage = page.locator("#audit-stage")
        for key in "dwdd":
            expect(stage).to_have_attribute("data-asking", re.compile("."))
            asked = stage.get_attribute("data-asking")
            page.keyboard.press(key if asked.split(" ")[1] else "Enter")
            expect(stage).not_to_have_attribute("data-asking", asked)
        expect(page.locator("#audit-progress")).to_contain_text("4 moments")
        # A page that saw them unfinished reloads Analysis, and its links, once they are done.
        expect(page.locator("#audit-view").get_by_text("still running")).to_be_hidden()

        page.get_by_role("link", name="See the figures").click()
        expect(page.locator("#categories")).to_contain_text("Preparatory work")
        report = download(page, "Download report").path().read_text(encoding="utf-8")
        summary = server.get("/api/v1/summary")
        page.goto("about:blank")
    measured = {each["activity"]: each["seconds"] for each in summary["activities"]}
    assert measured["measure"] >= 7 and measured["walk"] >= 7
    assert summary["audit"]["checks"] == 4
    for words in ("Block A", "Measure", "udited"):
        assert words in report
    assert "model was changed" not in report
