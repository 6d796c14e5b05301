"""The Set up view in a real browser."""

import tomllib

import pytest
from playwright.sync_api import expect

from harness.serving import serve, wait_until, write_crew_track
from tests.service.reports.known import HOSTILE
from tests.service.web.dashboard.actions import draw


def test_a_drawn_zone_and_a_changed_category_reach_the_site_file_and_the_segments(page, tmp_path):
    site_file = tmp_path / "site.toml"
    site_file.write_text("# Ours.\nmax_delay_s = 2.0\n")
    track = write_crew_track(tmp_path / "crew.npz", 12)
    with serve(track, "--config", site_file, "--loop", "--speed", 5) as server:
        page.goto(f"{server.url}/#setup")
        draw(page, "Draw a zone", [(0.1, 0.05), (0.9, 0.05), (0.9, 0.85), (0.1, 0.85)], HOSTILE)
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
