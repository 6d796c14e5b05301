"""The page in a real browser, against the real service. One file, so that one browser serves."""

import csv
import re
import tomllib
from pathlib import Path

import pytest
from playwright.sync_api import expect

from harness.serving import ROOT, serve, wait_until, write_crew_track
from service.recognition.labels import read_labels
from service.recognition.model import load_model
from tests.service.reports.known import HOSTILE

FAKE_SHIFT = Path(__file__).with_name("fake_shift.js")
SOME_SEGMENTS = re.compile(r": [1-9]\d* final segment")


def category_seconds(page):
    cells = page.locator("#categories [data-seconds]").all()
    return [float(cell.get_attribute("data-seconds")) for cell in cells]


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    return started.value


def downloaded_rows(page, name):
    with download(page, name).path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def open_report(page, folder):
    download(page, "Download report").save_as(folder / "report.html")
    page.goto((folder / "report.html").as_uri())
    expect(page.locator("#balance .barlayer .point").first).to_be_attached()


def fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 375")


def test_the_demo_shows_a_simulated_crew_its_segments_and_a_picture_on_request(page):
    with serve(command="demo") as server:
        # Not while the kernels compile, when an open page would only slow them.
        wait_until(server.segments, "a segment")
        page.goto(server.url)
        expect(page.locator("#simulated")).to_be_visible()
        expect(page.locator("#workers .worker")).to_have_count(3)
        expect(page.locator("#timeline")).to_have_attribute("aria-label", SOME_SEGMENTS)
        fits_a_phone(page)
        page.get_by_role("link", name="Set up").click()
        expect(page.locator("#preview")).to_be_hidden()
        page.get_by_role("button", name="Show the picture").click()
        page.wait_for_function("() => document.getElementById('preview').naturalWidth > 0")
        fits_a_phone(page)
        page.goto("about:blank")


def test_the_live_page_reconnects_and_fills_in_what_it_missed(page, errors, tmp_path):
    arguments = [write_crew_track(tmp_path / "crew.npz", 58), "--data-dir", tmp_path / "data"]
    with serve(*arguments) as server:
        page.goto(server.url)
        expect(page.locator("#workers .worker")).to_contain_text("sure")
        expect(page.locator("#timeline")).to_have_attribute("aria-label", SOME_SEGMENTS)
        expect(page.locator("#simulated")).to_be_hidden()
        assert errors == []
        page.route("**/api/**", lambda route: route.abort())
    expect(page.locator("#connection")).to_have_text("Reconnecting")
    with serve(*arguments, "--port", server.port, "--speed", 0) as server:
        server.wait_finished()
        page.unroute("**/api/**")
        every_segment = re.compile(f": {len(server.segments())} final segments")
        expect(page.locator("#timeline")).to_have_attribute("aria-label", every_segment)
        expect(page.locator("#live-notice")).to_contain_text("The recording has ended")
        page.reload()
        expect(page.locator("#timeline")).to_have_attribute("aria-label", every_segment)
        page.goto("about:blank")
    errors[:] = [error for error in errors if "net::ERR_" not in error]


def test_the_live_page_forgets_what_is_old_and_shows_names_as_text(page, known_server):
    remembered = """async (name) => {
        const { watch } = await import("./static/live/watch.js");
        const { visits, workers } = watch.crew(name);
        const segments = [...visits.values()].flatMap((v) => [...v.final, ...v.provisional]);
        const trails = [...workers.values()].flatMap((each) => each.trail);
        return [visits.size, segments.length, trails.length, watch.feed.length];
    }"""
    page.add_init_script(path=FAKE_SHIFT)
    page.goto(known_server.url)
    expect(page.locator("#connection")).to_have_text("Connected")
    page.evaluate("(name) => playShift(1900, 1, name)", HOSTILE)
    early = page.evaluate(remembered, HOSTILE)
    page.evaluate("(name) => playShift(7200, 1, name)", HOSTILE)
    assert page.evaluate(remembered, HOSTILE) == early
    for panel in ("#feed", "#workers", "#cameras"):
        expect(page.locator(panel)).to_contain_text(HOSTILE)
    expect(page.locator("#live-view img, #live-view a")).to_have_count(0)


def test_filtered_totals_agree_between_page_api_csv_and_report(page, known_server, tmp_path):
    page.goto(f"{known_server.url}/#analysis?period=Everything&source=north")
    expect(page.locator("#headline")).to_contain_text("60.0%")
    page.get_by_label("From", exact=True).fill("2026-03-02T08:10")
    page.get_by_label("To", exact=True).fill("2026-03-02T09:00")
    page.locator("[name=zone]").select_option("wall")
    expect(page.locator("#period-shown")).to_contain_text(
        re.compile(r"09:00.*zone wall", re.DOTALL)
    )
    page.reload()
    expect(page.locator("#headline")).to_contain_text("62.5%")
    by_hand = [1500, 900, 600]
    assert category_seconds(page) == by_hand

    period = {"from": "2026-03-02T07:10Z", "to": "2026-03-02T08:00Z"}
    summary = known_server.get("/api/v1/summary", zone="wall", source="north", **period)
    assert [each["seconds"] for each in summary["categories"]] == by_hand
    segments = downloaded_rows(page, "Segments CSV")
    assert (segments[0]["start"], segments[-1]["end"]) == (
        "2026-03-02 08:10:00",
        "2026-03-02 09:00:00",
    )
    for rows in (segments, downloaded_rows(page, "Shares CSV")):
        assert by_hand == [
            sum(float(row["seconds"]) for row in rows if row["category"] == category)
            for category in ("direct_work", "waiting", "unclassified")
        ]

    page.locator("[name=baseline]").select_option("Other dates")
    page.get_by_label("Baseline to").fill("2026-03-02T08:10")
    expect(page.locator("#comparison")).to_contain_text("\N{MINUS SIGN}37.5")
    fits_a_phone(page)
    open_report(page, tmp_path)
    assert category_seconds(page) == by_hand
    expect(page.locator("#provenance")).to_contain_text("not been evaluated")


def test_hostile_names_stay_text_in_the_analysis_the_report_and_the_csv(
    page, known_server, tmp_path
):
    def check_page():
        expect(page.locator("#balance .ytick text").first).to_contain_text(HOSTILE)
        for part in ("#activities", "#zones", "#cycles", "#waits", ".floor >> nth=0"):
            expect(page.locator(part)).to_contain_text(HOSTILE)
        expect(page.locator("main img[src=x], .chart a, .card:not(form):visible a")).to_have_count(
            0
        )
        assert page.title() != "run"

    page.goto(
        f"{known_server.url}/#analysis?period=Other dates&from=2026-03-02T08:30&to=2026-03-04T00:00"
    )
    check_page()
    row = downloaded_rows(page, "Segments CSV")[-2]
    assert [row[column] for column in ("source", "activity", "zone")] == [f"'{HOSTILE}"] * 3
    open_report(page, tmp_path)
    check_page()


def test_a_drawn_zone_and_a_changed_category_reach_the_site_file_and_the_segments(page, tmp_path):
    site_file = tmp_path / "site.toml"
    site_file.write_text("# Ours.\nmax_delay_s = 2.0\n")
    track = write_crew_track(tmp_path / "crew.npz", 12)
    with serve(track, "--config", site_file, "--loop", "--speed", 5) as server:
        page.goto(f"{server.url}/#setup")
        page.get_by_role("button", name="Draw a zone").click()
        editor = page.locator("#editor")
        box = editor.bounding_box()
        for x, y in [(0.1, 0.05), (0.9, 0.05), (0.9, 0.85), (0.1, 0.85), (0.1, 0.05)]:
            editor.click(position={"x": x * box["width"], "y": y * box["height"]})
        page.keyboard.type(HOSTILE)
        page.keyboard.press("Enter")
        expect(page.locator("#plan-state")).to_have_text("Saved")

        page.locator("#category-zone").select_option(HOSTILE)
        page.get_by_label("Walk", exact=True).select_option("personal")
        page.get_by_role("button", name="Save categories").click()
        expect(page.locator("#categories-state")).to_have_text("Saved")
        page.get_by_label("Time zone").fill("Europe/Berlin")
        page.get_by_role("button", name="Add a shift").click()
        page.get_by_role("button", name="Save hours").click()
        expect(page.locator("#hours-state")).to_have_text("Saved")
        page.reload()
        expect(page.locator("#shapes input")).to_have_value(HOSTILE)
        page.goto("about:blank")

        def walks():
            return {each["category"] for each in server.segments(zone=HOSTILE, activity="walk")}

        wait_until(lambda: "personal" in walks(), "a walk in the new zone")
    saved = tomllib.loads(site_file.read_text())
    assert site_file.read_text().startswith("# Ours.")
    assert (saved["time_zone"], len(saved["shifts"])) == ("Europe/Berlin", 1)
    (left, far), (right, _), (_, near), _ = saved["cameras"][0]["zones"][0]["polygon"]
    assert left == pytest.approx(-right, abs=0.1)
    assert left > 3 and far > 6 > near


def test_labelling_leads_to_a_model_that_is_switched_in_and_rolled_back(page, tmp_path):
    tracks = [write_crew_track(tmp_path / f"day{n}.npz", 36, seed=n) for n in (1, 2)]
    teach = tmp_path / "data" / "teach"
    with serve(
        write_crew_track(tmp_path / "live.npz", 3000), "--data-dir", teach.parent, "--speed", 3
    ) as server:
        page.goto(f"{server.url}/#teach")
        expect(page.locator("#tracks")).to_contain_text("No tracks yet")
        page.locator("#track-files").set_input_files(tracks)
        expect(page.locator("#tracks [aria-pressed=true]")).to_contain_text("day2")
        sheet = server.get("/api/v1/teach/track", name="day2")
        worth_a_look = [
            each for each in sheet["suggestions"] if each["end_s"] - each["start_s"] >= 0.3
        ]
        doubtful = min(worth_a_look, key=lambda each: each["confidence"])
        expect(page.locator("#selection")).to_contain_text(f"0:{doubtful['start_s']:04.1f} to")

        page.keyboard.press("1")
        expect(page.locator("#labelled")).to_contain_text("Labelled:")
        [label] = read_labels(teach / "labels.csv")
        assert (label.sequence, label.start_s, label.end_s) == (
            "day2",
            doubtful["start_s"],
            doubtful["end_s"],
        )
        page.keyboard.press("z")
        expect(page.locator("#labelled")).to_contain_text("Label several")

        # The first day comes from a label file. On the second, overhead work gets a new name.
        rows = [
            f"day1;{t};{t + (2 if t % 12 == 8 else 4)};{('idle', 'walk', HOSTILE)[t // 4 % 3]}"
            for t in range(0, 36, 4)
        ]
        (tmp_path / "labels.csv").write_text("\n".join(["sequence;start_s;end_s;activity", *rows]))
        page.locator("#track-files").set_input_files(tmp_path / "labels.csv")
        expect(page.locator("#palette")).to_contain_text(HOSTILE)
        for _ in worth_a_look:
            expect(page.locator("#selection")).to_contain_text(" to ")
            said = page.locator("#selection").inner_text()
            page.keyboard.press("9" if re.search("Overhead|cannot tell", said) else "Enter")
            expect(page.locator("#selection")).not_to_have_text(said)
        page.reload()
        expect(page.locator("#selection")).to_contain_text("Nothing is selected")
        assert {label.activity for label in read_labels(teach / "labels.csv")} >= {"walk", HOSTILE}

        page.get_by_role("button", name="Train", exact=True).click()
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
        enough_s = server.sources()[0]["time_s"] + 5
        wait_until(lambda: server.sources()[0]["time_s"] > enough_s, "a few seconds of skeletons")
        page.get_by_role("button", name="Stop and keep").click()
        expect(page.locator("#tracks")).to_contain_text("live-")
        fits_a_phone(page)
        page.goto("about:blank")


def test_a_viewer_logs_in_to_a_replay_from_years_ago(page, errors, tmp_path):
    track, data = write_crew_track(tmp_path / "old.npz", 5, start_s=1.5e9), tmp_path / "data"
    with serve(track, "--data-dir", data, "--speed", 0, "--host", "0.0.0.0") as server:
        page.goto(server.url)
        page.get_by_label("Token").fill(next(data.rglob("viewer.token")).read_text().strip())
        page.keyboard.press("Enter")
        expect(page.locator("#live-notice")).to_contain_text("The recording has ended")
        expect(page.locator("#live-clock")).to_contain_text("14 Jul 2017")
        expect(page.locator("#workers")).to_have_text("Not being watched.")
        expect(page.locator("nav a:visible")).to_have_text(["Live", "Analysis"])
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
    errors[:] = [error for error in errors if "401" not in error]


def test_the_manuals_own_page_works_from_an_allowed_origin(page, known_server, other_site):
    example = re.search(r"```html\n(.*?)```", (ROOT / "docs/dashboard.md").read_text(), re.DOTALL)[
        1
    ]
    assert len(example.splitlines()) == 10
    folder, origin = other_site
    (folder / "index.html").write_text(example.replace(":8000", f":{known_server.port}"))
    page.goto(origin)
    expect(page.locator("li")).to_have_count(len(known_server.segments()))
    expect(page.locator("li").first).to_have_text("Worker 1: tool_work")
