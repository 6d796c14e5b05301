"""Logging in and out in a real browser."""

from playwright.sync_api import expect

from harness.serving import serve, write_crew_track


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
