"""The Audit view, and Analysis beside a source that is running, in a real browser."""

import pytest
from playwright.sync_api import expect

from harness.serving import serve, wait_until, write_crew_track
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
