import csv
import tempfile
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.errors import InputError
from service.domain.events import from_ms, to_ms
from service.domain.samples import MotionSample
from service.domain.site import Site
from service.reports import balance, charts
from service.reports.export import segments_csv
from service.reports.periods import named_periods
from service.reports.shapes import FloorMap
from service.reports.summary import floor_map, summarize
from service.store import Store, erasure
from service.store.categories import OWN, CategoryMapping
from service.store.scope import Scope
from tests.service.reports.known import BERLIN, SITE, at, figures, segment, summary_of


def minutes(seconds_by_name):
    return {name: seconds / 60 for name, seconds in seconds_by_name.items()}


def test_the_whole_morning_matches_the_sums_by_hand(morning):
    summary = summary_of(morning)
    assert (summary.start, summary.end) == (at("08:00"), at("09:10"))
    assert summary.direct_work_rate == 70 / 110
    assert [(each.category, each.seconds / 60, each.share) for each in summary.categories] == [
        ("direct_work", 70, 70 / 110),
        ("material_handling", 10, 10 / 110),
        ("travel", 5, 5 / 110),
        ("waiting", 25, 25 / 110),
        ("unclassified", 10, None),
    ]
    assert [(each.activity, each.seconds / 60) for each in summary.activities[:3]] == [
        ("tool_work", 40),
        ("overhead_work", 20),
        ("low_work", 10),
    ]
    assert summary.coverage.model_dump() == {
        "in_view_s": 120 * 60,
        "classified_s": 110 * 60,
        "unclassified_s": 10 * 60,
        "classified_share": 110 / 120,
        "seen_twice_s": 0,
        "gap_s": 30 * 60,
        "scheduled_s": 140 * 60,
        "out_of_view_s": 20 * 60,
        "corrected_s": 0,
        "dropped_s": 0,
    }
    assert [(hour.start, hour.direct_work_rate) for hour in summary.hours] == [
        (at("08:00"), 55 / 95),
        (at("09:00"), 1.0),
    ]
    assert [(each.zone, each.direct_work_rate) for each in summary.zones] == [
        ("stack", 20 / 40),
        ("wall", 40 / 55),
        (None, 10 / 15),
    ]
    assert [(wait.worker, wait.seconds / 60) for wait in summary.longest_waits] == [
        (1, 15),
        (3, 10),
    ]
    [cycles] = summary.cycles
    assert (cycles.completed, cycles.unfinished, cycles.latest_s) == (3, 1, [240, 360, 660])
    assert (cycles.mean_s, cycles.median_s, cycles.fastest_s, cycles.slowest_s) == (
        420,
        360,
        240,
        660,
    )
    assert [(each.cause, each.count) for each in summary.deviations] == [("boards", 1)]
    assert summary.motion.model_dump() == {
        "walked_m": 50,
        "walked_m_per_hour": 1800,
        "bent": {"seconds": 30, "share": 0.3, "seen_s": 100},
        "kneeling": {"seconds": 10, "share": 0.25, "seen_s": 40},
        "overhead": {"seconds": 0, "share": 0, "seen_s": 100},
    }


def test_a_period_cuts_segments_waits_gaps_and_samples_at_its_edges(morning):
    summary = summary_of(morning, at("08:14:20"), at("08:33"))
    seconds = {each.category: each.seconds for each in summary.categories}
    assert seconds == {"direct_work": 680, "material_handling": 40, "travel": 300, "waiting": 780}
    assert [wait.seconds for wait in summary.longest_waits] == [780]
    assert summary.coverage.gap_s == 780
    assert (summary.motion.walked_m, summary.motion.bent.seconds) == (40, 10)
    assert summary.cycles[0].completed == 1
    cells = figures(floor_map, morning, "north", start=at("08:14:20"), end=at("08:33")).cells
    assert cells == [(-0.125, 3.125, 30), (1.125, 3.125, 50)]


def test_camera_and_zone_narrow_everything(morning):
    assert summary_of(morning, source="south").coverage.in_view_s == 600
    stack = summary_of(morning, zone="stack")
    assert (stack.coverage.in_view_s, stack.direct_work_rate) == (2400, 0.5)
    assert [wait.worker for wait in stack.longest_waits] == [3]
    assert summary_of(morning, zone="wall").motion.walked_m is None


def test_a_new_mapping_holds_for_past_time_in_every_figure_and_outlasts_a_restart(morning):
    mapping = CategoryMapping(
        categories={"idle": "personal", "carry": "waiting"},
        zone_categories={"stack": {"tool_work": "waiting"}},
    )
    morning.save_mappings({OWN: mapping})
    expected = {"direct_work": 50, "travel": 5, "waiting": 30, "personal": 25, "unclassified": 10}
    with Store(morning.path.parent, exclusive=False) as store:
        summary = summary_of(store)
        assert minutes({each.category: each.seconds for each in summary.categories}) == expected
        assert [wait.seconds / 60 for wait in summary.longest_waits] == [20, 10]
        lanes = figures(balance.crew_balance, store).lanes
        assert minutes(sum((Counter(lane.categories) for lane in lanes), Counter())) == expected
        rows = csv.DictReader("".join(segments_csv(store, Scope(0, 2**42), BERLIN)).splitlines())
        assert {row["category"] for row in rows} == expected.keys()
        assert store.events_after(1)[0][1].category == "personal"


def test_an_empty_store_has_no_rate_and_a_reversed_period_is_refused(store):
    summary = summary_of(store)
    assert (summary.direct_work_rate, summary.coverage.in_view_s, summary.hours) == (None, 0, [])
    with pytest.raises(InputError, match="ends before it starts"):
        summary_of(store, at("09:00"), at("08:00"))


def test_an_outage_that_is_still_going_on_is_a_gap(morning):
    with morning.writing() as transaction:
        transaction.connection.execute(
            "INSERT INTO sources (name, seen_until_ms, outage) VALUES ('north', ?, 'Unplugged.')",
            (to_ms(at("09:10")),),
        )
    assert summary_of(morning, at("09:00"), at("10:00")).coverage.gap_s == 50 * 60


def test_erasing_a_period_takes_it_out_of_the_totals(morning):
    erasure.erase(morning, to_ms(at("08:00")), to_ms(at("08:45")))
    summary = summary_of(morning, at("08:00"), at("10:00"))
    rows = csv.DictReader("".join(segments_csv(morning, Scope(0, 2**42), BERLIN)).splitlines())
    assert summary.coverage.in_view_s == sum(float(row["seconds"]) for row in rows) < 3600
    assert summary.motion.walked_m is None


@pytest.mark.parametrize(("night", "hours"), [(date(2026, 3, 28), 7), (date(2026, 10, 24), 9)])
def test_a_night_shift_through_a_clock_change_is_one_day_of_the_right_length(store, night, hours):
    site = Site(time_zone=BERLIN, crew_size=2, shifts=[{"start": "22:00", "end": "06:00"}])
    start, end = at("22:00", night), at("06:00", night + timedelta(days=1))
    store.append([segment(1, "tool_work", start, end)])
    summary = summary_of(store, site=site)
    assert [minutes(hour.categories) for hour in summary.hours] == [{"direct_work": 60}] * hours
    assert [(day.day, day.categories["direct_work"]) for day in summary.days] == [
        (night, hours * 3600)
    ]
    assert summary.coverage.scheduled_s == 2 * summary.coverage.out_of_view_s == 2 * hours * 3600
    labels = [text.split("<")[0] for text in charts.by_hour(summary)["data"][0]["hovertext"]]
    assert len(set(labels)) == hours


def test_a_night_shift_may_end_at_any_minute(store):
    site = Site(time_zone=BERLIN, shifts=[{"start": "22:00", "end": "06:10", "days": ["sun"]}])
    store.append([segment(1, "walk", "05:00", "07:00")])
    days = [(day.day.day, minutes(day.categories)) for day in summary_of(store, site=site).days]
    assert days == [(1, {"travel": 70}), (2, {"travel": 50})]


def test_hours_follow_a_zone_that_is_off_the_hour(store):
    start = datetime(2026, 3, 2, 2, 0, tzinfo=UTC)  # 07:45 in Kathmandu
    store.append([segment(1, "walk", start, start + timedelta(hours=1))])
    summary = summary_of(store, site=Site(time_zone="Asia/Kathmandu"))
    assert [minutes(hour.categories) for hour in summary.hours] == [{"travel": 15}, {"travel": 45}]


def test_visits_are_packed_into_concurrent_lanes(morning):
    lanes = figures(balance.crew_balance, morning).lanes
    assert [(lane.source, lane.visits, lane.direct_work_rate) for lane in lanes] == [
        ("north", 1, 40 / 55),
        ("north", 2, 20 / 45),
        ("south", 1, 1.0),
    ]


def test_a_crowded_chart_is_thinned_to_its_latest_part_and_keeps_exact_totals(store, monkeypatch):
    monkeypatch.setattr(balance, "MOST_WORKER_HOURS", 1)
    monkeypatch.setattr(balance, "LATEST_WORKER_HOURS", 0.55)
    start, step = at("08:00"), timedelta(seconds=1)
    busy = [
        segment(2, "walk" if n % 4 == 0 else "tool_work", start + n * step, start + (n + 1) * step)
        for n in range(2000)
    ]
    store.append([segment(1, "idle", at("08:00", "2026-02-02"), at("09:00", "2026-02-02")), *busy])
    chart = figures(balance.crew_balance, store)
    [lane] = chart.lanes
    assert (chart.whole_period, chart.start, chart.slot_s) == (False, start, 5)
    assert lane.categories == {"direct_work": 1500, "travel": 500}
    assert [(each.activity, each.seconds) for each in lane.stretches] == [("tool_work", 2000)]


def test_a_slot_shows_its_main_categorys_main_activity_and_nothing_where_nobody_was(
    morning, monkeypatch
):
    monkeypatch.setattr(balance, "SLOTS", 3)
    day = [("walk", 0, 9), ("low_work", 9, 16), ("tool_work", 16, 24), ("idle", 40, 60)]
    minute = timedelta(minutes=1)
    morning.append(
        segment(9, name, at("12:00") + a * minute, at("12:00") + b * minute) for name, a, b in day
    )
    [lane] = figures(balance.crew_balance, morning, start=at("12:00")).lanes
    assert [(each.activity, each.start, each.seconds) for each in lane.stretches] == [
        ("low_work", at("12:00"), 1200),
        ("idle", at("12:40"), 1200),
    ]


def test_named_periods_count_back_from_the_latest_segment(morning):
    morning.append([segment(9, "walk", at("08:00", "2026-03-03"), at("10:00", "2026-03-03"))])
    with morning.reading() as connection:
        periods = {each.name: (each.start, each.end) for each in named_periods(connection, SITE)}
    assert periods["Latest day, Tue 03 Mar"] == (
        at("00:00", "2026-03-03"),
        at("00:00", "2026-03-04"),
    )
    assert periods["Latest shift"] == (at("08:00", "2026-03-03"), at("09:10", "2026-03-03"))
    assert periods["Mon 02 Mar"] == (at("00:00"), at("00:00", "2026-03-03"))


ORIGIN_MS = to_ms(at("22:00"))
MOMENTS = st.integers(0, 4 * 3_600_000) | st.integers(0, 16).map(lambda n: n * 900_000)
SPANS = st.tuples(MOMENTS, MOMENTS).map(lambda pair: sorted(ORIGIN_MS + each for each in pair))
ZONES = st.sampled_from([None, "wall"])


@given(
    st.lists(
        st.tuples(SPANS, st.sampled_from(["idle", "walk", "unknown"]), ZONES, st.booleans()),
        max_size=15,
    ),
    SPANS,
    ZONES,
)
def test_any_period_adds_up_as_the_segments_do_in_summary_chart_and_csv(made, period, zone):
    made = [each for each in made if each[0][0] < each[0][1]]
    expected, waits = Counter(), []
    segments = {True: [], False: []}
    for worker, ((start, end), activity, its_zone, is_open) in enumerate(made):
        segments[is_open].append(segment(worker, activity, from_ms(start), from_ms(end), its_zone))
        if (inside := min(end, period[1]) - max(start, period[0])) > 0 and zone in (None, its_zone):
            expected[activity] += inside
            waits += [inside / 1000] * (activity == "idle")
    scope = Scope(*period, zone=zone)
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder), durable=False) as store:
        with store.writing() as transaction:
            transaction.append(segments[False])
            transaction.set_open_segments("north", segments[True])
        with store.reading() as connection:
            summary = summarize(connection, scope, SITE)
            lanes = balance.crew_balance(connection, scope).lanes
        rows = list(csv.DictReader("".join(segments_csv(store, scope, BERLIN)).splitlines()))

    assert {each.activity: round(each.seconds * 1000) for each in summary.activities} == expected
    assert [wait.seconds for wait in summary.longest_waits] == sorted(waits, reverse=True)[:10]
    total = pytest.approx(expected.total() / 1000)
    assert sum(float(row["seconds"]) for row in rows) == total
    for splits in (summary.hours, summary.days, summary.zones, lanes):
        assert sum(sum(each.categories.values()) for each in splits) == total


DAYS_OF_MOMENTS = st.integers(0, 3 * 96).map(lambda quarter: ORIGIN_MS + quarter * 900_000)
ANY_MOMENT = DAYS_OF_MOMENTS | DAYS_OF_MOMENTS.map(lambda moment: moment + 70_000)


@given(
    st.dictionaries(ANY_MOMENT, st.sampled_from([-0.25, -0.1, 0.1]), max_size=30),
    st.lists(ANY_MOMENT, min_size=4, max_size=4),
)
def test_the_floor_map_counts_each_second_once_over_any_period_and_after_erasure(places, moments):
    (start, end), erased = sorted(moments[:2]), range(*sorted(moments[2:]))
    samples = [
        MotionSample("north", 1, ms, None, x, 1.0, 1.0, True, None, None)
        for ms, x in places.items()
    ]
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder), durable=False) as store:
        store.append([], samples)
        erasure.erase(store, erased.start, erased.stop)
        with store.reading() as connection:
            cells = floor_map(connection, Scope(start, end), "north").cells
            motion = summarize(connection, Scope(start, end), SITE).motion
    kept = [x for ms, x in places.items() if start <= ms < end and ms not in erased]
    assert {x: seconds for x, _, seconds in cells} == Counter(
        0.125 if x > 0 else -0.125 for x in kept
    )
    assert motion.bent.seconds == len(kept)


def test_a_far_position_makes_the_floor_chart_coarser_not_larger():
    floor = FloorMap(
        source="north", cell_m=0.25, cells=[(0.125, 0.125, 5), (90_000.125, 90_000.125, 1)]
    )
    grid = charts.floor_map(floor, None)["data"][0]["hovertext"]
    assert len(grid) < 200
    assert [cell for row in grid for cell in row if cell] == ["5 s", "1 s"]
