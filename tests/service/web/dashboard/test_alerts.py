"""An alert from its rule in the Set up view to the stream, in a real browser."""

import tomllib

from playwright.sync_api import expect

from harness.serving import serve, wait_until, write_crew_track
from tests.service.reports.known import HOSTILE
from tests.service.web.dashboard.actions import fits_a_phone


def test_a_rule_set_in_the_page_raises_an_alert_and_deleting_it_clears_that(page, tmp_path):
    (site_file := tmp_path / "site.toml").write_text(
        '[[cameras]]\nsource = "crew.npz"\n'
        'zones = [{ name = "gate", polygon = [[20, 20], [21, 20], [21, 21]] }]\n'
    )
    write_crew_track(tmp_path / "crew.npz", 900, rate_hz=5)
    with serve("--config", site_file, "--speed", 5) as server:
        page.goto(f"{server.url}/#setup")
        card = page.locator("#alerts-form")
        expect(card).to_contain_text("None yet")
        card.get_by_role("button", name="Add an alert").click()
        card.get_by_label("Alert", exact=True).fill(HOSTILE)
        card.get_by_label("When").select_option("empty")
        card.get_by_label("Where").select_option(label="Nobody in gate")
        card.get_by_label("minutes").fill("0.05")
        card.get_by_role("button", name="Save alerts").click()
        expect(page.locator("#alerts-state")).to_have_text("Saved")
        rule = {"name": HOSTILE, "kind": "empty", "minutes": 0.05, "zone": "gate"}
        assert tomllib.loads(site_file.read_text())["alerts"] == [rule]

        (raised,) = wait_until(lambda: server.get("/api/v1/status")["alerts"])
        assert (raised["message"], raised["end"]) == ("Nobody in gate for over 0.05 min.", None)
        page.reload()
        expect(card.get_by_label("Alert", exact=True)).to_have_value(HOSTILE)
        fits_a_phone(page)
        card.get_by_role("button", name="Delete").click()
        card.get_by_role("button", name="Save alerts").click()
        wait_until(lambda: not server.get("/api/v1/status")["alerts"])
        first, last = (e["alert"] for e in server.stored_events() if e["type"] == "alert")
        assert (first, last["state"]) == (raised, "cleared")
        assert raised["start"] == last["start"] < last["end"]
