"""An alert from its rule to the stream, and two people in Set up at once, in a real browser."""

import tomllib

import pytest
from playwright.sync_api import expect

from harness.serving import serve, wait_until, write_crew_track
from tests.service.reports.known import HOSTILE
from tests.service.web.dashboard.actions import fits_a_phone


@pytest.fixture(scope="module")
def site_file(tmp_path_factory):
    far_away = "polygon = [[20, 20], [21, 20], [21, 21]]"
    zones = ", ".join(f'{{ name = "{name}", {far_away} }}' for name in ("gate", "wc", "x"))
    path = tmp_path_factory.mktemp("alerts") / "site.toml"
    path.write_text(f'[[cameras]]\nsource = "crew.npz"\nzones = [{zones}]\n')
    return path


@pytest.fixture(scope="module")
def server(site_file):
    write_crew_track(site_file.with_name("crew.npz"), 900, rate_hz=5)
    with serve("--config", site_file, "--speed", 2) as server:
        yield server


def test_a_rule_set_in_the_page_raises_an_alert_and_deleting_it_clears_it(page, server, site_file):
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


def test_a_door_saved_in_one_page_keeps_what_another_has_excluded(page, server, site_file):
    other = page.context.new_page()
    for each in (page, other):
        each.goto(f"{server.url}/#setup")
        expect(each.locator("#shapes li")).to_have_count(3)
    page.locator("#shapes li").nth(1).get_by_label("Kind").select_option("excluded")
    other.locator("#shapes li").nth(2).get_by_label("Name").fill("door")
    for each in (page, other):
        each.locator("#shapes-form .primary").click()
        expect(each.locator("#plan-state")).to_contain_text("Saved")
    zones = tomllib.loads(site_file.read_text())["cameras"][0]["zones"]
    assert [(z["name"], "exclude" in z) for z in zones[1:]] == [("wc", True), ("door", False)]
