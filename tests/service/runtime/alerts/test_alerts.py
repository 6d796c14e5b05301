"""Rules against scripted segments, and their timers against a real store."""

from types import SimpleNamespace

import numpy as np
import pytest

from capture.errors import InputError
from capture.runtime.messages import CrewUpdate, WorkerUpdate
from capture.skeleton.tracks import Track
from harness.stored_events import MONDAY_MS, segment
from service.domain.events import Alert, Goal, SourceStatus, from_ms, to_ms
from service.domain.site_file import build_site
from service.runtime.alerts.conditions import ConditionReader
from service.runtime.alerts.monitor import AlertMonitor
from service.store import Store, erasure
from service.store.backup import back_up
from service.store.check import find_faults

SQUARE = [[0, 0], [1, 0], [1, 1]]
CAMERA = {
    "source": "realsense",
    "name": "north",
    "zones": [{"name": name, "polygon": SQUARE} for name in ("wall", "stack")],
    "stations": [{"name": "boards", "polygon": SQUARE}],
}
HANG = {"name": "hang", "steps": ["pick_up", "carry", "overhead_work"]}


def site_with(rule, **rest):
    rule = {"name": "rule", "minutes": 1} | rule
    return build_site({"cameras": [CAMERA], "goals": [HANG], "alerts": [rule]} | rest, None)


def waits(start_s, end_s, worker, zone="wall"):
    return segment(start_s, end_s, worker=worker, activity="idle", zone=zone)


def steps(*rows):
    made = (segment(a, b, activity=activity) for activity, a, b in rows)
    return [each.model_copy(update={"goal": "hang"}) for each in made]


def play(store, site, script, start_s, end_s, *, step_s=1, stocked=None):
    """One run of the service. Each event of the script is final at its end."""
    t, monitor = start_s, AlertMonitor(store)
    segments = [each for each in script if not isinstance(each, Goal)]
    segmenter = SimpleNamespace(
        number=int,
        stamp=lambda s: from_ms(MONDAY_MS + 1000 * s),
        open_segments=lambda: [each for each in segments if each.start_s <= t < each.end_s],
    )
    reader = ConditionReader(segmenter, 2.0)
    for t in range(start_s, end_s + 1, step_s):
        events = [each for each in script if t - step_s < each.end_s <= t]
        update = CrewUpdate(t, (sighting(t, step_s, stocked),) if stocked else ())
        for second, readings in reader.read(site, site.alerts, update, events):
            monitor.observe("north", MONDAY_MS + 1000 * second, readings)
        for rule, goal in reader.missed_overruns(site.alerts, events):
            monitor.report("north", rule, to_ms(goal.start), to_ms(goal.end))
    monitor.save()
    return monitor


def sighting(t, step_s, stocked):
    times = np.arange(t - step_s, t) + 1.0
    joints, seen = np.zeros((step_s, 13, 3), np.float32), np.ones((step_s, 13), np.float32)
    evidence = np.float32([[stocked(each)] for each in times])
    track = Track(times, joints, seen, evidence, ("station:boards:occupied",))
    return WorkerUpdate(1, track, (None,) * step_s, None)


def told(store):
    def seconds(moment):
        return moment and (to_ms(moment) - MONDAY_MS) / 1000

    alerts = (event for _, event in store.events_after(0) if isinstance(event, Alert))
    return [(each.state, seconds(each.start), seconds(each.end)) for each in alerts]


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "data", durable=False) as store:
        yield store
        assert find_faults(store) == []


@pytest.mark.parametrize("step_s", [1, 60])
def test_a_crew_that_waits_raises_one_alert_through_a_flicker(store, step_s):
    script = [waits(10, 200, 1), waits(30, 100, 2), waits(105, 180, 2)]
    # Too short, alone, and elsewhere.
    script += [waits(300, 340, 3), waits(300, 500, 4), waits(300, 500, 5, "stack")]
    play(store, site_with({"kind": "waiting", "zone": "wall"}), script, 0, 600, step_s=step_s)
    assert told(store) == [("raised", 30, None), ("cleared", 30, 179)]
    assert "worker" not in Alert.model_fields


@pytest.mark.parametrize("stopped_s", [40, 100])
def test_a_timer_and_a_raised_alert_outlast_a_restart(store, stopped_s):
    site, script = site_with({"kind": "waiting"}), [waits(0, 200, 1), waits(0, 200, 2)]
    play(store, site, script, 0, stopped_s)
    assert len(play(store, site, script, stopped_s + 5, stopped_s + 45).open) == 1
    assert play(store, site, script, stopped_s + 50, 300).open == ()
    assert told(store) == [("raised", 0, None), ("cleared", 0, 199)]


def test_trouble_that_began_under_a_clock_that_was_ahead_gets_its_right_date(store):
    monitor, (rule,) = AlertMonitor(store), site_with({"kind": "waiting"}).alerts
    for second in range(1, 62):
        error_ms = 400 * 86_400_000 * (second < 30)
        monitor.observe("north", MONDAY_MS + 1000 * second + error_ms, {rule: 0.0})
    assert [to_ms(alert.start) for alert in monitor.open] == [MONDAY_MS]


def test_waits_on_either_side_of_a_long_outage_are_not_one(store):
    site, script = site_with({"kind": "waiting"}), [waits(0, 9000, 1), waits(0, 9000, 2)]
    play(store, site, script, 0, 104)
    play(store, site, script, 5000, 5100)
    assert told(store) == [("raised", 0, None), ("cleared", 0, 100), ("raised", 5000, None)]


def test_an_empty_zone_counts_only_during_a_shift(store):
    site = site_with({"kind": "empty", "zone": "wall"}, shifts=[{"start": "22:00", "end": "08:10"}])
    play(store, site, [waits(0, 100, 1), waits(0, 900, 2, "stack")], 0, 900)
    assert told(store) == [("raised", 100, None), ("cleared", 100, 599)]


@pytest.mark.parametrize("step_s", [1, 60])
def test_an_empty_station_keeps_its_reading_while_it_is_hidden(store, step_s):
    def stocked(t):
        return np.nan if 120 < t < 150 else not 100 <= t < 200

    site = site_with({"kind": "empty", "station": "boards"})
    play(store, site, [], 0, 300, step_s=step_s, stocked=stocked)
    assert told(store) == [("raised", 100, None), ("cleared", 100, 199)]


def cycle(start_s, end_s):
    return Goal(**segment(start_s, end_s).model_dump() | {"goal": "hang"}, completed=True)


def test_a_cycle_that_is_stuck_raises_an_alert_while_it_runs_and_only_one(store):
    site = site_with({"kind": "overrun", "goal": "hang"})
    script = steps(("pick_up", 0, 5), ("idle", 5, 150), ("overhead_work", 150, 170))
    assert len(play(store, site, script, 0, 70).open) == 1
    with Store(store.path.parent.with_name("whole"), durable=False) as whole:
        play(whole, site, [*script, cycle(0, 170)], 0, 300)
        assert told(whole) == [("raised", 0, None), ("cleared", 0, 149)]


def test_quick_cycles_and_a_rest_after_them_are_no_overrun(store):
    rows = [("pick_up", 0, 10), ("carry", 10, 30), ("overhead_work", 30, 55)]
    script = steps(*((name, a + n, b + n) for n in (0, 55, 110) for name, a, b in rows))
    script += steps(("idle", 165, 400))
    play(store, site_with({"kind": "overrun", "goal": "hang"}), script, 0, 500)
    assert told(store) == []


def test_an_overrun_in_the_last_step_is_told_when_the_cycle_is(store):
    script = [*steps(("pick_up", 0, 5), ("overhead_work", 5, 90)), cycle(0, 90)]
    play(store, site_with({"kind": "overrun", "goal": "hang"}), script, 0, 200)
    assert told(store) == [("raised", 0, None), ("cleared", 0, 90)]


def watch(monitor, rules, start_s, end_s, **states):
    sources = [
        SourceStatus(name=name.replace("_", "/"), state=state, live=True)
        for name, state in states.items()
    ]
    for t in range(start_s, end_s):
        monitor.watch_sources(rules, sources, MONDAY_MS + 1000 * t, 1.0)
    return {alert.source for alert in monitor.open}


def test_a_hub_tells_a_silent_camera_from_a_silent_box_through_a_restart(store):
    rules, monitor = site_with({"kind": "silent"}).alerts, AlertMonitor(store)
    states = {"a_one": "running", "a_two": "failed", "b_one": "stalled", "b_two": "stalled"}
    assert watch(monitor, rules, 0, 60, **states) == set()
    assert watch(monitor, rules, 60, 62, **states) == {"a/two", "b"}
    monitor = AlertMonitor(store)
    assert watch(monitor, rules, 900, 920, a_one="running", a_two="running", b="stalled") == {"b"}
    assert watch(monitor, (), 920, 921, b="stalled") == set()
    assert [state for state, *_ in told(store)] == ["raised"] * 2 + ["cleared"] * 2


def test_alerts_wait_for_a_full_disk_and_follow_backup_retention_and_erasure(store, tmp_path):
    def allow(pages):
        with store.writing() as transaction:
            transaction.connection.execute(f"PRAGMA max_page_count = {pages}")

    rules, monitor = site_with({"kind": "silent"}).alerts, AlertMonitor(store)
    many = {f"camera{number}": "failed" for number in range(60)}
    allow(1)
    assert watch(monitor, rules, 0, 62, **many) == set()
    allow(100_000)
    assert len(watch(monitor, rules, 62, 63, **many)) == 60
    watch(monitor, rules, 63, 80, **many | {"camera0": "running"})
    back_up(store, tmp_path / "copy")
    with Store(tmp_path / "copy") as copy:
        assert len(AlertMonitor(copy).open) == 59
    assert erasure.expire(store, 1, MONDAY_MS + 9 * 86_400_000) == 2
    assert erasure.erase(store, MONDAY_MS + 70_000, MONDAY_MS + 71_000) == 59
    assert watch(monitor, rules, 80, 100, camera1="running") == set()
    assert told(store) == []


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"kind": "waiting", "zone": "wal"}, "unknown zone 'wal'; choose from stack, wall"),
        ({"kind": "silent", "source": "south"}, "unknown source 'south'"),
        ({"kind": "silent", "zone": "wall"}, "takes no `zone`"),
        ({"kind": "empty"}, "either a `station` or a `zone`"),
        ({"kind": "overrun"}, "needs the `goal`"),
        ({"kind": "waiting", "worker": 3}, "Did you mean workers"),
    ],
)
def test_a_rule_that_could_never_fire_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        site_with(rule)
