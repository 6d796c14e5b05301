"""Shifts, named periods and the figures that depend on them."""

from datetime import timedelta

import pytest

from capture.errors import InputError
from service.domain.site import Site
from service.reports import balance_chart
from service.reports.balance import crew_balance
from service.reports.comparison import compare
from service.reports.periods import named_periods, selected, selected_baseline
from service.store.scope import make_scope
from tests.service.reports.known import BERLIN, SITE, at, figures, segment, summary_of

NEXT_DAY = "2026-03-03"


def site_with(*shifts, crew_size=3):
    hours = [dict(zip(("start", "end"), shift.split("-"), strict=True)) for shift in shifts]
    return Site(time_zone=BERLIN, crew_size=crew_size, shifts=hours)


def periods_of(store, site):
    with store.reading() as connection:
        return {each.name: (each.start, each.end) for each in named_periods(connection, site)}


@pytest.mark.parametrize(
    ("second", "scheduled_h", "out_of_view_h"),
    [("15:30-00:30", 52.5, 27), ("15:00-00:30", 54, 26.5)],
)
def test_each_shift_is_counted_by_itself(store, second, scheduled_h, out_of_view_h):
    store.append(segment(n, "tool_work", "07:00", "15:30") for n in range(4))
    site = site_with("07:00-15:30", second)
    coverage = summary_of(store, at("06:00"), at("06:00", NEXT_DAY), site).coverage
    assert (coverage.scheduled_s / 3600, coverage.out_of_view_s / 3600) == (
        scheduled_h,
        out_of_view_h,
    )


def test_the_latest_shift_is_whole_when_all_leave_early(store):
    store.append(segment(n, "tool_work", "07:10", "14:00") for n in range(3))
    site = site_with("07:00-15:30")
    start, end = periods_of(store, site)["Latest shift"]
    assert (start, end) == (at("07:00"), at("15:30"))
    assert summary_of(store, start, end, site).coverage.out_of_view_s == 3 * 100 * 60


@pytest.mark.parametrize("shifts", [["22:00-06:00"], ["22:00-06:00", "06:00-14:00"]])
def test_a_night_shift_that_overruns_is_still_the_latest_day_and_shift(store, shifts):
    store.append([segment(1, "tool_work", at("22:00"), at("06:04", NEXT_DAY))])
    periods = periods_of(store, site_with(*shifts))
    assert next(iter(periods.items())) == (
        "Latest day, Mon 02 Mar",
        (at("06:00"), at("06:04", NEXT_DAY)),
    )
    assert periods["Latest shift"] == (at("22:00"), at("06:00", NEXT_DAY))
    store.append([segment(2, "walk", at("08:00", NEXT_DAY), at("08:01", NEXT_DAY))])
    assert next(iter(periods_of(store, site_with(*shifts)))) == "Latest day, Tue 03 Mar"


def test_whom_another_camera_saw_is_not_out_of_view(store):
    store.append(segment(1, "walk", "08:00", "09:00", source=name) for name in ("north", "south"))
    coverage = summary_of(store, site=site_with("08:00-09:00"), source="north").coverage
    assert (coverage.in_view_s, coverage.out_of_view_s) == (3600, 3600)


def test_a_weeks_crew_balance_is_the_week(store):
    days = [at("07:00") + timedelta(days=n) for n in range(5)]
    store.append(
        segment(10 * n + worker, "tool_work", day, day + timedelta(hours=8))
        for n, day in enumerate(days)
        for worker in range(6)
    )
    balance = figures(crew_balance, store)
    assert (balance.whole_period, balance.start, len(balance.lanes)) == (True, days[0], 6)
    assert sum(lane.categories["direct_work"] for lane in balance.lanes) == 240 * 3600


def test_a_baseline_inside_the_period_is_refused_and_an_open_one_stops_at_the_period(morning):
    def compared(start, end):
        wanted = selected(SITE, at("08:30"), at("09:00"), None, None)
        filters = selected_baseline(SITE, start, end, wanted), wanted
        with morning.reading() as connection:
            return compare(connection, *(make_scope(connection, each) for each in filters), SITE)

    with pytest.raises(InputError, match="overlap"):
        compared(at("08:40"), at("08:50"))
    assert compared(at("08:00"), None).before.end == at("08:30")
    assert compared(None, at("09:10")).before.start == at("09:00")


def test_clips_that_lie_years_apart_both_fill_the_chart(store):
    second = timedelta(seconds=1)
    clips = [at("08:00", "2021-07-28"), at("08:00")]
    store.append(
        segment(worker, "walk" if n % 9 else "idle", clip + n * second, clip + (n + 1) * second)
        for worker, clip in enumerate(clips)
        for n in range(600)
    )
    balance = figures(crew_balance, store)
    assert balance.spans == [(clip, clip + 600 * second) for clip in clips]
    assert [(each.start, each.seconds) for each in balance.lanes[0].stretches] == [
        (clip, 600) for clip in clips
    ]
    chart = balance_chart.crew_balance(balance, BERLIN)
    assert sum(chart["data"][0]["x"]) > 0.98 * chart["layout"]["xaxis"]["range"][1]
