"""The Analysis view and its downloads in a real browser."""

import re

from playwright.sync_api import expect

from tests.service.reports.known import HOSTILE
from tests.service.web.dashboard.actions import download, downloaded_rows, fits_a_phone, held


def category_seconds(page):
    cells = page.locator("#categories [data-seconds]").all()
    return [float(cell.get_attribute("data-seconds")) for cell in cells]


def open_report(page, folder):
    download(page, "Download report").save_as(folder / "report.html")
    page.goto((folder / "report.html").as_uri())
    expect(page.locator("#balance .barlayer .point").first).to_be_attached()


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
        expect(page.locator("main img[src=x], .chart a, main a[href*='//x']")).to_have_count(0)
        assert page.title() != "run"

    page.goto(
        f"{known_server.url}/#analysis?period=Other dates&from=2026-03-02T08:30&to=2026-03-04T00:00"
    )
    check_page()
    row = downloaded_rows(page, "Segments CSV")[-2]
    assert [row[column] for column in ("source", "activity", "zone")] == [f"'{HOSTILE}"] * 3
    open_report(page, tmp_path)
    check_page()


def test_an_address_and_a_change_of_camera_keep_the_period(page, known_server):
    shown = page.locator("#period-shown")
    page.goto(f"{known_server.url}/#analysis")
    # The short recording is of today, and the latest day of `north` is long ago.
    expect(shown).to_contain_text("short")
    today = shown.get_attribute("data-from")
    assert "from=" in page.url and "Latest" not in page.url
    page.locator("[name=source]").select_option("north")
    expect(page.locator("#analysis")).to_contain_text("Nobody was seen")
    assert shown.get_attribute("data-from") == today

    # As it was saved when 2 March was the latest day.
    page.goto(
        f"{known_server.url}/#analysis?from=2026-03-02T00:00%2B01:00&to=2026-03-03T00:00%2B01:00"
    )
    expect(shown).to_contain_text("Mon 02 Mar 2026 (Europe/Berlin)")
    expect(page.locator("#headline")).to_contain_text("58.3% to 66.7%")

    page.get_by_text("Site name and quantities").click()
    page.get_by_label("Put in place").fill("35")
    page.get_by_label("Unit", exact=True).fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.locator(".productivity").first).to_contain_text(
        f"{HOSTILE} for each labour hour 15"
    )
    assert download(page, "Download report").suggested_filename == "report-2026-03-02.html"
    page.get_by_role("button", name="Remove").click()
    expect(page.locator(".productivity")).to_have_count(1)


def test_figures_that_arrive_late_do_not_undo_a_move_to_another_view(page, known_server):
    page.goto(f"{known_server.url}/#analysis?period=Everything&source=north")
    expect(page.locator("#headline")).to_contain_text("60.0%")
    with held(page, "dashboard"):
        page.get_by_role("link", name="Live", exact=True).click()
        page.locator("[name=zone]").select_option("wall")
        expect(page.locator("#period-shown")).to_contain_text("zone wall")
        assert page.url.endswith("#live")
    expect(page.locator("#live-view")).to_be_visible()


def test_a_period_that_cannot_be_gets_a_message_and_no_download(page, known_server, errors):
    wrong = {
        "ends before it starts": "from=2026-03-02T09:00&to=2026-03-02T08:00",
        "overlap": "baseline_from=2026-03-02T08:10&baseline_to=2026-03-02T08:20&period=Everything",
    }
    for message, query in wrong.items():
        page.goto(f"{known_server.url}/#analysis?{query}")
        expect(page.locator("#problem")).to_contain_text(message)
        expect(page.locator("#filters a[href]")).to_have_count(0)
    errors[:] = [each for each in errors if "status of 4" not in each]
