"""The Teach view in a real browser."""

import re
import signal

from playwright.sync_api import expect

from harness.serving import serve, wait_until, write_crew_track
from service.recognition.labels import read_labels
from service.recognition.model import load_model
from tests.service.reports.known import HOSTILE
from tests.service.web.dashboard.actions import download, fits_a_phone


def test_labelling_leads_to_a_model_that_is_switched_in_and_rolled_back(page, errors, tmp_path):
    tracks = [write_crew_track(tmp_path / f"day{n}.npz", 36, seed=n) for n in (1, 2)]
    teach = tmp_path / "data" / "teach"
    live = [write_crew_track(tmp_path / "live.npz", 3000), "--data-dir", teach.parent, "--speed", 3]
    with serve(*live) as server:
        page.goto(f"{server.url}/#teach")
        expect(page.locator("#tracks")).to_contain_text("No tracks yet")
        (tmp_path / "labels.csv").write_text("sequence,start_s,end_s,activity\nday1,0,x,walk")
        page.locator("#track-files").set_input_files([*tracks, tmp_path / "labels.csv"])
        expect(page.locator("#tracks [aria-pressed=true]")).to_contain_text("day2")
        sheet = server.get("/api/v1/teach/track", name="day2")
        worth_a_look = [
            each for each in sheet["suggestions"] if each["end_s"] - each["start_s"] >= 0.3
        ]
        doubtful = min(worth_a_look, key=lambda each: each["confidence"])
        expect(page.locator("#review-selection")).to_contain_text(
            f"0:{doubtful['start_s']:04.1f} to"
        )

        page.keyboard.press("1")
        expect(page.locator("#labelled")).to_contain_text("Labelled:")
        [label] = read_labels(teach / "labels.csv")
        assert (label.sequence, label.start_s, label.end_s) == (
            "day2",
            doubtful["start_s"],
            doubtful["end_s"],
        )
        expect(page.locator("#problem")).to_contain_text("row 2")
        errors.clear()
        page.keyboard.press("z")
        expect(page.locator("#labelled")).to_contain_text("Label several")

        # The first day comes from a label file. On the second, overhead work gets a new name.
        rows = [
            f"day1;{t};{t + (2 if t % 12 == 8 else 4)};{('idle', 'walk', HOSTILE)[t // 4 % 3]}"
            for t in range(0, 36, 4)
        ]
        (tmp_path / "labels.csv").write_text("\n".join(["sequence;start_s;end_s;activity", *rows]))
        page.locator("#track-files").set_input_files(tmp_path / "labels.csv")
        expect(page.locator("#review-palette")).to_contain_text(HOSTILE)
        new_key = page.locator("#review-palette kbd").last.inner_text()
        expect(page.locator("#problem")).to_be_hidden()
        for _ in worth_a_look:
            expect(page.locator("#review-selection")).to_contain_text(" to ")
            said = page.locator("#review-selection").inner_text()
            page.keyboard.press(new_key if re.search("Overhead|cannot tell", said) else "Enter")
            expect(page.locator("#review-selection")).not_to_have_text(said)
        page.reload()
        expect(page.locator("#review-selection")).to_contain_text("Nothing is selected")
        assert {label.activity for label in read_labels(teach / "labels.csv")} >= {"walk", HOSTILE}

        # An arrow selects one label of the file, and a key changes that one alone.
        page.get_by_role("button", name="day1").click()
        imported = [each for each in read_labels(teach / "labels.csv") if each.sequence == "day1"]
        expect(page.locator("#review-selection")).to_contain_text("The model")
        for key in ("Escape", "Home", "ArrowDown"):
            page.keyboard.press(key)
        expect(page.locator("#review-selection")).to_have_text("0:00.0 to 0:04.0. Labelled Idle.")
        page.keyboard.press("ArrowDown")
        page.keyboard.press(new_key)
        expect(page.locator("#review-selection")).to_contain_text(f"Labelled {HOSTILE}")
        first, changed = read_labels(teach / "labels.csv")[:2]
        assert (first, changed.start_s, changed.activity) == (imported[0], 4, HOSTILE)
        page.keyboard.press("z")
        expect(page.locator("#review-selection")).to_contain_text("Labelled Walk")
        swatches = page.locator("#review-palette .swatch")
        colors = swatches.evaluate_all("(all) => all.map((each) => each.style.background)")
        assert len(set(colors)) == len(colors) > 8

        page.get_by_role("button", name="Train", exact=True).dblclick()
        expect(page.locator("#training-progress")).to_be_visible()
        expect(page.locator("#training-progress")).to_be_hidden()
        expect(page.locator("#training-state")).to_contain_text("Done")
        expect(page.locator("#models table")).to_contain_text("Built-in model")
        check = server.get("/api/v1/teach")["models"][0]["check"]
        assert check["recall"][HOSTILE] > 0.5 > check["rival"]["recall"][HOSTILE]

        page.get_by_role("button", name="Switch to it").click()
        wait_until(lambda: server.segments(activity=HOSTILE), "the new activity, with no restart")
        assert server.sources()[0]["restarts"] == 0
        analysis = server.http.get("/api/v1/analysis.html").text
        assert f"right {check['accuracy']:.1%} of the time" in analysis
        assert f"right {check['rival']['accuracy']:.1%} of the time" in analysis
        assert "not been evaluated" not in analysis
        assert HOSTILE in load_model(download(page, "Download Model 1").path()).activities
        page.get_by_role("button", name="Roll back").click()
        expect(page.get_by_role("button", name="Switch to it")).to_be_visible()
        assert HOSTILE not in server.get("/api/v1/model")["activities"]

        page.get_by_role("button", name="Capture", exact=True).click()
        expect(page.locator("#capture-state")).to_contain_text("Capturing 1 worker")
        page.route("**/api/**", lambda route: route.abort())
        with page.expect_event("requestfailed"):
            pass
        page.unroute("**/api/**")
        # It is saved as it goes, and the page has gone on asking.
        expect(page.locator("#tracks")).to_contain_text("live-")
        expect(page.locator("#capture-state")).to_contain_text("to go")
        fits_a_phone(page)
        page.goto("about:blank")
        server.stop(signal.SIGKILL)
    errors[:] = [error for error in errors if "net::ERR_" not in error]
    with serve(*live) as server:
        overview = server.get("/api/v1/teach")
    assert re.search("cut short.* [1-9] tracks? kept", overview["capture"]["outcome"])
    assert overview["tracks"][-1]["seconds"] > 2
