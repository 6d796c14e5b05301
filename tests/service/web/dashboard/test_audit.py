"""The Audit view, and Analysis beside a source that is running, in a real browser."""

import re

import cv2
import pytest
from playwright.sync_api import expect

from harness.serving import serve, wait_until, write_crew_track
from harness.studies import LENS, add_analysed, clock_picture, standing_at
from tests.service.web.dashboard.actions import download, downloaded_rows, fits_a_phone


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    track = write_crew_track(tmp_path_factory.mktemp("running") / "bay.npz", 1500, rate_hz=10)
    with serve(track, "--speed", 3) as server:
        wait_until(lambda: len(server.segments()) > 2)
        yield server


def test_downloads_are_of_the_period_on_screen_however_long_it_has_been_open(page, running):
    page.goto(f"{running.url}/#analysis")
    expect(page.locator("#headline")).to_be_visible()
    cells = page.locator("#categories [data-seconds]").all()
    on_screen = [float(cell.get_attribute("data-seconds")) for cell in cells]
    seen = len(running.segments())
    wait_until(lambda: len(running.segments()) > seen + 1)
    rows = downloaded_rows(page, "Segments CSV")
    assert sum(float(row["seconds"]) for row in rows) == pytest.approx(sum(on_screen))
    report = download(page, "Download report").path().read_text()
    assert all(f'data-seconds="{seconds}"' in report for seconds in on_screen)


def test_an_audit_on_the_spot_from_the_first_question_to_the_report(page, running):
    page.add_init_script("Math.random = () => 0.03")  # a wait of 0.3 s
    page.goto(f"{running.url}/#analysis")
    page.get_by_role("link", name="Audit a few random moments").click()
    page.get_by_label("Ask about every").select_option("10")
    page.get_by_label("Judge from").select_option("What I see on the spot")
    fits_a_phone(page)
    page.get_by_role("button", name="Start").click()
    for count, keys in enumerate(["d", "wd", "t", "c"], 1):
        expect(page.locator("#audit-prompt")).to_contain_text("just now")
        for key in ["h", "Backspace", *keys, "Enter"]:
            page.keyboard.press(key)
        expect(page.locator("#audit-progress")).to_contain_text(f"at {count} moment")
    page.get_by_role("button", name="Stop").click()
    answers = [row["activity"] for row in downloaded_rows(page, "Answers CSV")]
    assert answers == ["direct_work", "waiting", "direct_work", "travel", "cannot_tell"]

    page.get_by_role("link", name="See the figures").click()
    expect(page.locator("#provenance")).to_contain_text("4 random moments (5 answers)")
    assert "Direct-work rate, audited" in download(page, "Download report").path().read_text()
    page.locator("[name=period]").select_option("Everything")
    expect(page.locator("#provenance")).to_contain_text("An audit of 4 moments covers only")


def test_a_live_audit_shows_the_cameras_pictures_or_says_at_once_that_it_has_none(
    page, errors, running
):
    page.goto(f"{running.url}/#audit")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("To go on without pictures")).to_be_visible(timeout=15_000)
    errors.clear()

    # A track file has no pictures, so these stand in for a camera's.
    jpeg = cv2.imencode(".jpg", clock_picture(0))[1].tobytes()
    page.route("**/preview?*", lambda route: route.fulfill(body=jpeg, content_type="image/jpeg"))
    page.evaluate("() => { Math.random = () => 0.001; }")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#audit-picture")).to_have_js_property("naturalWidth", LENS.width)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#audit-picture")).to_be_hidden()


def test_an_audit_of_footage_from_the_first_question_to_the_report(page, tmp_path):
    crew = [standing_at(lambda t, x=x: x, 30, seed=n) for n, x in enumerate((0.2, 0.5))]
    add_analysed(tmp_path, "bay.mp4", 40, crew)
    stage, prompt = page.locator("#audit-stage"), page.locator("#audit-prompt")

    def asking():
        expect(stage).to_have_attribute("data-asking", re.compile(r"\d"))
        time_s, worker = stage.get_attribute("data-asking").split(" ")
        return float(time_s), worker

    with serve(tmp_path, command="study") as server:
        server.wait_finished()
        page.goto(f"{server.url}/#audit")
        first = asking()
        page.wait_for_selector(f'#audit-player [data-shown="{first[0]:g}"]')
        page.reload()
        assert asking() == first
        # Whoever comes from Review finds each activity under the same digit.
        slots = [name for name, _ in server.get("/api/v1/review/activities")]
        for digit, name in enumerate(slots, 1):
            expect(page.locator(f"[data-answer={name}] kbd")).to_have_text(str(digit))
        expect(page.locator("[data-answer=tools_equipment]")).to_have_text("Tools and equipmentE")

        # Each time, someone whom the tracker missed is carrying at the right of the picture.
        canvas, given = page.locator("#audit-player canvas"), {}
        while len(given) < 8:
            time_s, worker = asking()
            width, height = (canvas.bounding_box()[side] for side in ("width", "height"))
            canvas.click(position={"x": 0.8 * width, "y": 0.5 * height})
            expect(prompt).to_contain_text("who was missed")
            page.keyboard.press("h")
            for key in ["d", "n"] if worker else ["Enter"]:
                page.keyboard.press(key)
            given[time_s] = [
                "material_handling",
                *(["direct_work", "not_a_worker"] if worker else []),
            ]
        page.keyboard.press("Backspace")
        expect(stage).to_have_attribute("data-asking", re.compile(f"^{given.popitem()[0]:g} "))
        expect(page.locator("#audit-progress")).to_contain_text("at 7 moments. About")
        rows = [
            (float(row["time_s"]), row["activity"]) for row in downloaded_rows(page, "Answers CSV")
        ]
        assert rows == [(time_s, name) for time_s, names in given.items() for name in names]
        fits_a_phone(page)

        page.get_by_role("link", name="See the figures").click()
        expect(page.locator("#confusions")).to_contain_text("The tracker missed")
        report = download(page, "Download report").path().read_text()
        assert "Direct-work rate, audited" in report and 'src="data:image/jpeg' in report
        wait = server.get("/api/v1/summary")["longest_waits"][0]
        page.locator("#waits a").first.click()
        expect(page).to_have_url(re.compile(f"#review.*worker={wait['worker']}"))
        expect(page.locator("#review-view")).to_be_visible()
        page.go_back()
        # The earlier chart stays on screen until the new one is drawn.
        expect(page.locator("#analysis[aria-busy=false]")).to_be_visible()
        bar = page.locator("#balance .barlayer .point").first
        bar.hover(force=True)
        expect(page.locator("#balance .hovertext")).to_be_visible()
        bar.click(force=True)
        expect(page.locator("#review-view")).to_be_visible()
