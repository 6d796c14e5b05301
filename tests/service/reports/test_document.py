"""What the page and the report say."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest

from capture.errors import InputError
from service.domain.events import to_ms
from service.domain.samples import MotionSample
from service.reports.document import (
    ReportRequest,
    analysis_html,
    dated_name,
    findings_of,
    report_html,
)
from service.reports.productivity import Quantity, change_quantities, parse_quantity
from service.store import SegmentFilter
from tests.service.reports.known import SITE, at, segment, summary_of


def request_for(store, **wanted):
    site = SITE.model_copy(update={"name": "Block C"})
    return ReportRequest(store, site, {}, SegmentFilter(**wanted))


def text_of(html):
    body = html.partition("<script>")[0].rpartition("</style>")[2]
    return " ".join(re.sub(r"""<(?:'[^']*'|[^>])*>""", " ", body).split())


def test_unknown_time_stays_in_the_shares_and_makes_the_rate_a_range(morning):
    summary = summary_of(morning)
    assert [each.share_in_view * 120 for each in summary.categories] == [70, 10, 5, 25, 10]
    assert summary.direct_work_range.model_dump() == {"low": 70 / 120, "high": 80 / 120}
    page = text_of(analysis_html(request_for(morning)))
    assert "Direct-work rate, unchecked 58.3% to 66.7%" in page
    assert "Travel 4.2%" in page and "Unclassified 8.3%" in page
    assert "These figures are unchecked" in page and "Audit a few random moments" in page


def test_a_posture_that_was_hardly_seen_is_not_observed(store):
    start = to_ms(at("08:00"))
    samples = [
        MotionSample(
            "north", 1, start + 1000 * n, None, None, None, 0, False, False if n < 3 else None, None
        )
        for n in range(60)
    ]
    store.append([segment(1, "idle", "08:00", "08:01")], samples)
    page = text_of(analysis_html(request_for(store)))
    assert "Bent 0 s 0.0% of" in page
    assert "Kneeling Not observed" in page and "Hands overhead Not observed" in page


def test_the_largest_losses_say_where_and_when(morning):
    losses = findings_of(request_for(morning)).losses
    assert {(each.category, each.zone, each.seconds / 60) for each in losses} == {
        ("waiting", "wall", 15),
        ("waiting", "stack", 10),
        ("material_handling", "stack", 10),
    }
    assert (losses[0].worst_hour, losses[0].longest.start) == (at("08:00"), at("08:20"))


def test_steps_are_timed_within_cycles_and_a_lift_cut_in_two_is_one(morning):
    morning.append(
        [
            segment(7, "pick_up", "08:58", "08:59", "stack"),
            segment(7, "pick_up", "08:59", "09:01"),
            segment(7, "pick_up", "09:03", "09:04"),
        ]
    )
    findings = findings_of(request_for(morning))
    steps = [(s.activity, s.cycles, s.median_s, s.slowest_s) for s in findings.steps["hang_board"]]
    assert steps == [("tool_work", 3, 360, 600), ("idle", 1, 60, 60)]
    assert [(each.start, each.lifts) for each in findings.lifts] == [
        (at("08:00"), 1),
        (at("09:00"), 1),
    ]
    assert findings.lifts_per_worker_hour == pytest.approx(2 / (124 / 60))


def test_a_quantity_is_set_against_the_labour_of_its_own_period(morning):
    board = Quantity(amount=9, unit="m² of board", start=at("08:00"), end=at("08:30"))
    change_quantities(morning, board, keep=True)
    change_quantities(morning, board.model_copy(update={"amount": 12}), keep=True)
    entered, counted = findings_of(request_for(morning)).productivity
    assert (entered.per_labour_hour, entered.labour_s, entered.scheduled) == (12, 3600, True)
    assert (counted.unit, counted.per_labour_hour, counted.scheduled) == (
        "cycles of hang board",
        1.5,
        False,
    )
    later = findings_of(request_for(morning, from_ms=to_ms(at("08:15")))).productivity
    assert [each.counted for each in later] == [True]


def test_a_quantity_is_read_as_people_type_it():
    assert parse_quantity("42,5 m²") == (42.5, "m²")
    assert parse_quantity(" 1250blocks ") == (1250, "blocks")
    for unclear in ("1,250 blocks", "1 250 blocks", "42", "blocks", "0 m"):
        with pytest.raises(InputError, match="Write an amount"):
            parse_quantity(unclear)


def test_the_report_is_dated_shows_stills_and_gives_the_engineer_no_orders(morning):
    asked = []

    def still(*where):
        asked.append(where)
        return b"jpeg"

    request = replace(request_for(morning), still=still)
    html = report_html(request)
    assert asked[0] == ("north", to_ms(at("08:27:30")), 1)
    assert html.count('<img src="data:image/jpeg') == 3
    assert "Block C: activity report Mon 02 Mar 2026, 08:00 to 09:10" in text_of(html)
    assert not re.search(r"Choose|Teach|Audit a|site file|needs a|write the", text_of(html))
    assert "#review" not in html.partition("<script>")[0]
    assert dated_name(request, "report", ".html") == "block-c-report-2026-03-02.html"
    week = request_for(morning, to_ms=to_ms(at("00:00") + timedelta(days=7)))
    assert dated_name(week, "report", ".html") == "block-c-report-2026-03-02-to-2026-03-08.html"
