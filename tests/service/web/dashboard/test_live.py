"""The Live view in a real browser, against the real service."""

import re

from playwright.sync_api import expect

from harness.serving import ROOT, serve, wait_until, write_crew_track
from tests.service.reports.known import HOSTILE
from tests.service.web.dashboard.actions import fits_a_phone

FAKE_SHIFT = ROOT / "harness/fake_shift.js"
SOME_SEGMENTS = re.compile(r": [1-9]\d* final segment")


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
        expect(page.locator("#editor")).to_have_attribute("data-ready", "floor")
        page.get_by_role("button", name="Picture", exact=True).click()
        expect(page.locator("#editor")).to_have_attribute("data-ready", "picture")
        page.get_by_role("button", name="Save hours").click()
        expect(page.locator("#hours-state")).to_contain_text("until this run stops, but not kept")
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
        const { visits, workers, feed } = watch.crew(name);
        const segments = [...visits.values()].flatMap((v) => [...v.final, ...v.provisional]);
        const trails = [...workers.values()].flatMap((each) => each.trail);
        return [visits.size, segments.length, trails.length, feed.length];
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
    expect(page.locator("#live-view img, #live-view a:not([href^='#live?'])")).to_have_count(0)


def test_the_manuals_own_page_works_from_an_allowed_origin(page, known_server, other_site):
    example = re.search(r"```html\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.DOTALL)[1]
    assert len(example.splitlines()) == 10
    folder, origin = other_site
    (folder / "index.html").write_text(example.replace(":8000", f":{known_server.port}"))
    page.goto(origin)
    expect(page.locator("li")).to_have_count(len(known_server.segments()))
    expect(page.locator("li").first).to_have_text("Worker 1: tool_work")
