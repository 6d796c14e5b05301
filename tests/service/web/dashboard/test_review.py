"""The editor and the zones of a study, in a real browser, on stored tracks."""

import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from capture.crew import Sighting
from capture.runtime.messages import Picture
from harness.serving import serve
from harness.studies import LENS, MORNING, add_analysed, clock_picture, standing_at
from service.default_model import DEFAULT_MODEL
from service.pipeline.annotated_video import AnnotatedVideo
from service.pipeline.segmenter import Segmenter
from service.recognition.model import load_model
from tests.service.reports.known import HOSTILE
from tests.service.web.dashboard.actions import draw, fits_a_phone, held


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Workers 1 and 3 are one person, and worker 2 stands to the right of them."""
    folder = tmp_path_factory.mktemp("study")
    places = [(0.2, 20, 0), (0.8, 40, 0), (0.3, 16, 24)]
    crew = [standing_at(lambda t, x=x: x, seconds, 0, start_s) for x, seconds, start_s in places]
    add_analysed(folder, "bay.mp4", 40, crew)
    with serve(folder, command="study") as server:
        server.wait_finished()
        yield server


def visits(server):
    return {each["worker"]: each for each in server.get("/api/v1/timeline")["visits"]}


def labelled(server, worker):
    """From when to when the worker's time is labelled, and as what."""
    own = [each for each in visits(server)[worker]["stretches"] if each[-1]]
    start_s, end_s = (round(ms / 1000 - MORNING, 1) for ms in (own[0][0], own[-1][1]))
    return [(start_s, end_s, activity) for activity in {each[2] for each in own}]


def settle(page):
    """An edit reads back only its surroundings, which must give what reading everything does."""
    shown, whole = page.evaluate("""async () => {
        const { editor } = await import("./static/review/controls.js");
        await editor.act(() => {});
        const shown = editor.sheet.visits;
        await editor.sheet.reload();
        return [shown, editor.sheet.visits];
    }""")
    assert shown == whole


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def test_every_correction_by_keyboard_or_mouse_and_its_undo(page, server):
    before = visits(server)
    page.goto(f"{server.url}/#review?source=bay&worker=1&at={(MORNING + 6) * 1000}")
    expect(page.locator(".player")).to_have_attribute("data-shown", "6")
    selection = page.locator("#review-selection")
    expect(selection).to_contain_text(re.compile("Worker 1, .*The model says Walk"))
    [(_, end_ms, *_)] = (s for s in before[1]["stretches"] if s[0] < (MORNING + 6) * 1000 < s[1])
    end_s = round(end_ms / 1000 - MORNING, 1)

    press(page, "s", "/")
    page.keyboard.type(HOSTILE)
    press(page, "Enter")
    assert labelled(server, 1) == [(6, end_s, HOSTILE)]
    press(page, "Shift+ArrowLeft", "[")
    assert labelled(server, 1) == [(5, end_s, HOSTILE)]

    timeline = page.locator("#review-timeline").bounding_box()
    span_s = server.get("/api/v1/review/clip", source="bay")["end_s"]

    def move_to(t):
        page.mouse.move(
            timeline["x"] + 92 + t / span_s * (timeline["width"] - 94), timeline["y"] + 60
        )

    move_to(end_s)
    page.mouse.down()
    move_to(9)
    page.mouse.up()
    settle(page)
    assert labelled(server, 1) == [(5, pytest.approx(9, abs=0.11), HOSTILE)]

    press(page, "r")
    page.keyboard.type("mason")
    press(page, "Enter", "j", "Enter")
    expect(page.locator("#review-visit-name")).to_have_text("Mason 1")
    assert [visits(server)[1][key] for key in ("joined", "role")] == [[3], "mason"]

    picture = page.locator(".player").bounding_box()
    page.mouse.click(picture["x"] + 0.8 * picture["width"], picture["y"] + picture["height"] / 2)
    expect(selection).to_contain_text("Worker 2")
    page.get_by_role("button", name="Not a worker").dblclick()
    expect(selection).to_contain_text("Nothing is selected")
    assert list(visits(server)) == [1]
    page.get_by_role("button", name="Confirm").click(force=True)
    expect(page.locator("#hint")).to_contain_text("Select a stretch")

    page.reload()
    expect(selection).to_contain_text("Mason 1")
    corrected = visits(server)
    press(page, *"zzzzzz")
    assert visits(server) == before
    press(page, *"yyyyyy")
    assert visits(server) == corrected
    press(page, *"zzzzzz")
    fits_a_phone(page)


def test_a_zone_on_the_picture_and_a_goal_from_the_timeline_redo_the_figures(page, errors, server):
    page.goto(f"{server.url}/#setup")
    draw(page, "Draw a zone", [(0.6, 0.5), (0.7, 0.5), (0.8, 0.5)], "line")
    expect(page.locator("#problem")).to_contain_text("“line” has no area")
    errors.clear()
    page.get_by_role("button", name="Discard changes").first.click()
    draw(page, "Draw a zone", [(0.6, 0.5), (0.99, 0.5), (0.99, 0.99), (0.6, 0.99)], "wall")
    expect(page.locator("#plan-state")).to_have_text("Saved")
    assert {each["worker"] for each in server.segments(zone="wall")} == {2}

    period = f"at={(MORNING + 1) * 1000}&until={(MORNING + 9) * 1000}"
    page.goto(f"{server.url}/#review?source=bay&worker=2&{period}")
    expect(page.locator("#review-selection")).to_contain_text("stretches")
    page.get_by_role("button", name="Make a goal").click()
    expect(page.get_by_label("Goal's name")).to_be_focused()
    page.keyboard.type("fix a board\n")
    expect(page.locator("#goals-state")).to_have_text("Saved")
    [goal] = server.get("/api/v1/setup/goals")["goals"]
    assert ["walk"] in [step["activity"] for step in goal["steps"]]
    assert "fix a board" in {each["goal"] for each in server.segments()}

    page.get_by_label("Keep what the original model knows").uncheck()
    expect(page.locator("#afresh-lacks")).to_contain_text(re.compile("goals use .*walk"))
    fits_a_phone(page)


def test_unsaved_settings_outlast_a_change_of_view(page, server):
    page.goto(f"{server.url}/#setup")
    page.get_by_label("Walk", exact=True).select_option("personal")
    page.get_by_role("button", name="Add a shift").click()
    for day in ("Mon", "Tue", "Wed", "Thu", "Fri"):
        page.get_by_label(day, exact=True).uncheck()
    page.get_by_role("link", name="Footage").first.click()
    expect(page.locator("#footage-list")).to_contain_text("Analysed")
    fits_a_phone(page)
    page.get_by_role("link", name="Set up").first.click()
    expect(page.get_by_label("Walk", exact=True)).to_have_value("personal")
    page.get_by_role("button", name="Save hours").click()
    expect(page.locator("#problem")).to_contain_text("from 07:00 to 15:30 has no days")


def test_teach_takes_no_press_until_it_knows_how_things_stand(page, server):
    with held(page, "teach"):
        page.goto(f"{server.url}/#teach")
        expect(page.locator("#train")).to_be_visible()
        page.locator("#train").click(force=True)
        expect(page.locator("#problem")).to_be_hidden()
    expect(page.locator("#tracks")).to_contain_text("bay")
    # The editor pushes the button down as it opens, and a forced click does not wait for that.
    expect(page.locator("#review-selection")).to_be_visible()
    expect(page.locator("#review-selection")).to_contain_text("Worker")
    page.locator("#train").click(force=True)
    expect(page.locator("#hint")).to_contain_text("Label at least two")


def test_a_dropped_file_that_is_no_recording_is_refused_by_name(page, errors, server):
    page.goto(f"{server.url}/#review")
    expect(page.locator("#review-selection")).to_be_visible()
    dropped = """() => {
        const transfer = new DataTransfer();
        transfer.items.add(new File(["x".repeat(2e6)], "notes.txt"));
        return transfer;
    }"""
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(dropped)})
    expect(page.locator("#problem")).to_contain_text("notes.txt is not a recording")
    expect(page.locator(".recording")).to_have_count(1)
    errors.clear()


def test_a_live_store_is_reviewed_by_the_time_of_day_with_no_footage(page, known_server):
    page.goto(f"{known_server.url}/#review?source=north&worker=1")
    expect(page.locator("#review-selection")).to_contain_text(re.compile(r"Worker 1, 08:\d\d:\d\d"))


@pytest.mark.parametrize("suffix", [".webm", ".mp4"])
def test_an_annotated_video_plays_and_hides_a_head_that_was_found_late(page, tmp_path, suffix):
    path, segmenter = (
        tmp_path / f"out{suffix}",
        Segmenter("a", load_model(DEFAULT_MODEL), None, epoch=None),
    )
    nowhere, box = np.full((13, 3), np.nan), np.array([0.4, 0.05, 0.6, 0.95])
    late = tuple(
        Sighting(1, n / 10, nowhere, np.zeros(13), nowhere[:, :2], None, box) for n in range(10)
    )
    with AnnotatedVideo(path, 2.0) as video:
        for n in range(10):
            video.watch(Picture(n / 10, clock_picture(0), late * (n == 9), LENS), segmenter, [])
    first = cv2.VideoCapture(str(path)).read()[1][..., 0]
    assert first[22:32, 70:90].std() < 30 < first[22:32, 120:150].std()
    page.goto(path.as_uri())
    page.wait_for_function("() => document.querySelector('video').currentTime > 0")
