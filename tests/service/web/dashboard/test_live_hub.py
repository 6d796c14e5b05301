"""The Live view of a real hub, fed through a real broker by simulated boxes, on a phone."""

import contextlib
import re
import signal
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from capture.sources.stream import SourceLost
from harness.fleet import Broker, SimulatedBox, publishing, run_hub, wait_until_held
from harness.recordings import opened
from harness.rtsp import PASSWORD, network_camera
from harness.stored_events import MONDAY_MS, alert, goal, segment
from service.domain.events import SourceStatus, from_ms
from service.store.categories import OWN, CategoryMapping
from service.store.erasure import erase
from tests.service.web.dashboard.actions import fits_a_phone, held, strict_page

NOW_S = 600
GUTTER, LANE = 72, 36
HAS_COLOR = """([id, color]) => {
    const canvas = document.getElementById(id);
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const wanted = [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
    let count = 0;
    for (let at = 0; at < data.length; at += 4) count += wanted.every((v, n) => data[at + n] === v);
    return count > 100;
}"""


def camera(name, **fields):
    now = from_ms(MONDAY_MS + 1000 * NOW_S)
    return SourceStatus(**{"name": name, "state": "running", "live": True, "time": now} | fields)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Six visitors have passed north/door, and one worker stands before south/cam."""
    folder = tmp_path_factory.mktemp("site")
    north, south = (SimulatedBox(name, folder / name) for name in ("north", "south"))
    north.sources = [camera("door"), camera("line"), camera("wall")]
    visits = [(worker, NOW_S - 70 + 10 * worker) for worker in range(1, 7)]
    north.store.append(segment(t, t + 8, source="door", worker=n) for n, t in visits)
    south.show_open_segment()
    south.in_view = [south.in_view[0].model_copy(update={"position": (3.3, 6.3)})]
    south.sources = [camera("cam", workers=[1])]
    with contextlib.ExitStack() as cleanup:
        broker = cleanup.enter_context(Broker(folder / "broker"))
        cleanup.enter_context(publishing([north, south], broker.address, heartbeat_s=0.25))
        site = SimpleNamespace(north=north, south=south, broker=broker)

        def start_hub(port=0):
            site.hub = cleanup.enter_context(run_hub(folder / "hub", broker.address, port))
            wait_until_held(site.hub, [north, south])

        site.start_hub = start_hub
        start_hub()
        yield site


@pytest.fixture(scope="module")
def errors():
    return []


@pytest.fixture(scope="module")
def phone(browser, errors, site):
    """One page for all these tests, since opening it costs more than any of them."""
    with strict_page(
        browser, errors, viewport={"width": 375, "height": 700}, has_touch=True
    ) as page:
        yield page


@pytest.fixture
def page(phone, errors):
    phone.evaluate("scrollTo(0, 0)")
    yield phone
    found, errors[:] = errors[:], []
    assert found == []


def watch(page, site, source):
    page.goto(f"{site.hub.url}/#live?source={source}")
    expect(page.locator("#cameras")).to_contain_text(f"{source}Running")


def wait_for_color(page, site, canvas, category):
    color = site.hub.get("/api/v1/dashboard")["category_colors"][category]
    page.wait_for_function(HAS_COLOR, arg=[canvas, color], polling=200)


def test_each_visitor_has_a_lane_and_a_tap_on_a_phone_names_the_bar(page, site):
    watch(page, site, "north/door")
    lanes = "".join(f". Worker {number}" for number in range(6, 0, -1))
    timeline = page.locator("#timeline")
    expect(timeline).to_have_attribute("aria-label", re.compile(f"6 final segments{lanes}$"))
    width = timeline.bounding_box()["width"] - GUTTER
    for worker in (1, 4):
        x, y = GUTTER + width * (10 * worker - 6) / 60, (6.5 - worker) * LANE
        timeline.tap(position={"x": x, "y": y})
        since = f"08:09:{10 * worker - 10:02}"
        said = f"Worker {worker}: Walk (travel), 90% sure, from {since} for 8.0 s."
        expect(page.locator("#timeline-caption")).to_have_text(said)
    fits_a_phone(page)


def error_after_a_power_cut(folder):
    with network_camera(folder) as mock:
        address = f"rtsp://admin:{PASSWORD}@{mock.host}/main"
        with opened(address) as source:
            next(iter(source))
    with pytest.raises(SourceLost) as lost, opened(address):
        pass
    return str(lost.value)


def test_a_camera_that_loses_power_is_named_at_the_top_while_another_is_chosen(
    page, site, tmp_path
):
    watch(page, site, "south/cam")
    expect(page.locator("#connection")).to_have_text("Connected")
    well, error = site.north.sources, error_after_a_power_cut(tmp_path)
    site.north.sources = [*well[:2], camera("wall", state="failed", error=error)]
    try:
        banner = page.locator("#live-trouble")
        expect(banner).to_have_text(f"No frames from north/wall. {error}")
        expect(banner).to_contain_text("Check the camera's power and its network cable")
        expect(banner).not_to_contain_text("password")
        expect(banner).to_be_in_viewport()
        expect(page.locator("#connection.bad")).to_have_text("1 camera down")
        expect(page.locator("#live-sources .pill")).to_have_text(
            ["Running", "Running", "Failed", "Running"]
        )
        page.get_by_role("link", name="north/wall").click()
        expect(page.locator("#cameras")).to_contain_text("north/wallFailed")
    finally:
        site.north.sources = well
    expect(page.locator("#live-trouble")).to_be_hidden()


def test_a_worker_far_from_the_camera_is_on_the_hubs_floor_plan(page, site):
    watch(page, site, "south/cam")
    wait_for_color(page, site, "plan", "travel")


def test_a_changed_category_and_an_erasure_redraw_the_open_timeline(page, site):
    store = site.north.store
    store.append(segment(t, t + 20, source="wall", activity="carry") for t in (550, 575))
    watch(page, site, "north/wall")
    wait_for_color(page, site, "timeline", "material_handling")
    store.save_mappings(
        {OWN: CategoryMapping(categories={"carry": "personal"}, zone_categories={})}
    )
    wait_for_color(page, site, "timeline", "personal")
    expect(page.locator("#live-legend")).to_have_text("PersonalProvisional")
    store.append([goal(549, 549.5, source="wall")])
    expect(page.locator("#feed")).to_contain_text("Fetch")
    erase(store, MONDAY_MS + 549_000, MONDAY_MS + 549_900)
    expect(page.locator("#feed")).not_to_contain_text("Fetch")
    store.append([segment(548.2, 549.8, source="wall")])
    expect(page.locator("#timeline")).to_have_attribute("aria-label", re.compile("3 final"))
    erase(store, MONDAY_MS + 549_000, MONDAY_MS + 549_900)
    expect(page.locator("#timeline")).to_have_attribute("aria-label", re.compile("2 final"))


def test_each_camera_keeps_its_own_goals_in_time_order(page, site):
    watch(page, site, "north/door")
    late, early = (
        goal(300, 310, source="door", name="late"),
        goal(200, 210, source="door", name="early"),
    )
    site.north.store.append([late, early, *(goal(t, t + 1, source="line") for t in range(60))])
    wait_until_held(site.hub, [site.north])
    expect(page.locator("#feed b")).to_have_text(["Late", "Early"])
    page.reload()  # they came from the stream, and now come from the store
    expect(page.locator("#feed b")).to_have_text(["Late", "Early"])
    page.get_by_role("link", name="north/line").click()
    expect(page.locator("#feed li")).to_have_count(50)
    expect(page.locator("#feed li").first).to_contain_text("08:01:00")


def test_an_alert_of_any_box_shows_until_it_is_cleared(page, site):
    watch(page, site, "north/door")
    site.south.store.append([alert(240, source="cam")])
    expect(page.locator("#live-trouble")).to_contain_text(
        re.compile("south/cam.*08:04:00.*has waited")
    )
    expect(page.locator("#connection")).to_have_text("1 alert")
    page.get_by_role("link", name="south/cam").click()
    site.south.store.append([alert(240, 590, source="cam")])
    expect(page.locator("#live-trouble")).to_be_hidden()
    expect(page.locator("#feed .pill")).to_have_text(["Cleared", "Alert"])


def test_a_camera_that_is_starting_is_not_said_to_have_stopped(page, site, monkeypatch):
    watch(page, site, "south/cam")
    with monkeypatch.context() as box:
        box.setattr(site.south, "sources", [SourceStatus(name="cam", state="starting", live=True)])
        expect(page.locator("#live-tiles")).to_contain_text("the camera is starting")
        expect(page.locator("#live-view")).not_to_contain_text("stopped")
    expect(page.locator("#live-tiles")).to_contain_text("in view now")


def test_a_camera_and_a_time_chosen_in_quick_succession_both_hold(page, site):
    watch(page, site, "north/door")
    with held(page, "dashboard"):
        page.get_by_role("link", name="south/cam").click()
        page.get_by_label("Time shown").select_option("900")
        assert page.url.endswith("#live?source=south%2Fcam&window=900")
    expect(page.locator("#live-sources [aria-current]")).to_contain_text("south/cam")
    expect(page.get_by_label("Time shown")).to_have_value("900")
    page.get_by_label("Time shown").select_option("60")
    page.get_by_role("link", name="north/door").click()
    expect(page.locator("#live-sources [aria-current]")).to_contain_text("north/door")
    expect(page.get_by_label("Time shown")).to_have_value("60")


def test_a_killed_service_marks_its_facts_and_the_address_outlasts_its_restart(page, errors, site):
    watch(page, site, "north/door")
    page.get_by_role("link", name="south/cam").click()
    page.get_by_label("Time shown").select_option("300")
    page.reload()
    expect(page.locator("#live-tiles")).to_contain_text("1in view now")
    site.hub.stop(signal.SIGKILL)
    expect(page.locator("#live-trouble")).to_contain_text(
        "No link to the hub. What is shown below is from"
    )
    expect(page.locator("#live-view")).not_to_contain_text(
        re.compile("in view|Running|last hour|sure,")
    )
    expect(page.locator("#live-view")).to_have_class(re.compile("stale"))
    site.start_hub(site.hub.port)
    expect(page.locator("#live-tiles")).to_contain_text("1in view now")
    expect(page.locator("#live-sources [aria-current]")).to_contain_text("south/cam")
    expect(page.get_by_label("Time shown")).to_have_value("300")
    assert page.url.endswith("#live?source=south%2Fcam&window=300")
    errors[:] = [error for error in errors if "net::ERR_" not in error]


def test_a_broker_that_is_down_is_no_camera_and_the_silent_boxes_are_named(page, site):
    watch(page, site, "south/cam")
    site.broker.kill()
    try:
        expect(page.locator("#live-trouble li").first).to_contain_text("The broker nats://")
        expect(page.locator("#live-trouble")).to_contain_text("The box north has been silent")
        expect(page.locator("#live-sources li")).to_have_count(4)
        expect(page.locator("#live-sources")).not_to_contain_text("broker")
        expect(page.locator("#workers")).to_have_text("Not being watched.")
    finally:
        site.broker.start()
    expect(page.locator("#connection")).to_have_text("Connected")
