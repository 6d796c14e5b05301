import csv
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from capture.errors import InputError
from service.domain.checks import Footage
from service.domain.corrections import Edit
from service.domain.events import from_ms, to_ms
from service.reports.audit.vocabulary import Vocabulary
from service.reports.balance import crew_balance
from service.reports.export import segments_csv
from service.reports.labelling import label_edits
from service.reports.summary import floor_map
from service.store import SegmentFilter, Store, annotations, erasure
from service.store.backup import back_up
from service.store.corrections import (
    add_correction,
    read_corrections,
    seen_together,
    undo_correction,
)
from service.store.overlay import labelled
from service.store.scope import make_scope
from service.store.timeline import visits
from tests.service.reports.known import BERLIN, at, figures, segment, summary_of


def edit(kind, workers, start=None, end=None, source="north", **more):
    start, end = (at(each) if isinstance(each, str) else each for each in (start, end))
    return Edit(kind=kind, source=source, workers=workers, start=start, end=end, **more)


def correct(store, *edits):
    with store.writing() as transaction:
        return add_correction(transaction.connection, edits).id


def minutes(store, **place):
    return {each.category: each.seconds / 60 for each in summary_of(store, **place).categories}


def everything(store, **wanted):
    with store.reading() as connection:
        return make_scope(connection, SegmentFilter(**wanted))


def test_a_label_counts_in_every_figure_is_marked_and_can_be_undone(morning):
    before, published = summary_of(morning), morning.events_after(0)
    number = correct(morning, edit("relabel", [1], "08:35", "08:50", activity="idle"))
    after = summary_of(morning)
    assert minutes(morning) == {
        "direct_work": 65,
        "material_handling": 10,
        "travel": 5,
        "waiting": 40,
    }
    assert after.coverage.corrected_s == 900
    assert after.hours[0].categories["waiting"] == after.days[0].categories["waiting"] == 2400
    assert after.zones[1].categories == {"direct_work": 2100, "waiting": 1800}
    wait = after.longest_waits[0]
    assert (wait.start, wait.seconds, wait.corrected) == (at("08:20"), 1800, True)
    assert figures(crew_balance, morning).lanes[0].categories["waiting"] == 1800
    rows = csv.DictReader("".join(segments_csv(morning, everything(morning), BERLIN)).splitlines())
    assert [(r["activity"], r["seconds"]) for r in rows if r["corrected"]] == [("idle", "900.0")]
    assert morning.events_after(0) == published
    with morning.writing() as transaction:
        assert undo_correction(transaction.connection, number)
    assert summary_of(morning) == before


def test_a_later_edit_wins_and_no_activity_gives_time_back_to_the_model(morning):
    correct(morning, edit("relabel", [2], "08:05", "08:20", activity="personal"))
    correct(morning, edit("relabel", [2], "08:08", "08:17"))
    with morning.reading() as connection:
        pieces = labelled(connection, "north")
    assert [(p.start_ms, p.end_ms, p.zone, p.category) for p in pieces] == [
        (to_ms(at("08:05")), to_ms(at("08:08")), "stack", "personal"),
        (to_ms(at("08:17")), to_ms(at("08:20")), None, "personal"),
    ]


def test_a_dropped_worker_leaves_time_motion_floor_waits_and_cycles(morning):
    correct(morning, edit("drop", [1]), edit("drop", [2]))
    summary = summary_of(morning)
    assert minutes(morning) == {"direct_work": 30, "waiting": 10}
    assert summary.coverage.dropped_s == 80 * 60
    assert (summary.cycles, summary.deviations, summary.motion.walked_m) == ([], [], None)
    assert [wait.worker for wait in summary.longest_waits] == [3]
    assert figures(floor_map, morning, "north").cells == []


def test_joined_visits_are_one_worker_and_the_balance_goes_by_role(morning):
    correct(morning, edit("join", [3, 2]), edit("role", [3], role="labourer"))
    correct(
        morning, edit("role", [1], role="mason"), edit("role", [1], source="south", role="mason")
    )
    balance = figures(crew_balance, morning)
    assert [(lane.role, lane.number, lane.worker) for lane in balance.lanes] == [
        ("labourer", 1, 2),
        ("mason", 1, 1),
        ("mason", 2, 1),
    ]
    assert [(each.role, sum(each.categories.values()) / 60) for each in balance.roles] == [
        ("labourer", 45),
        ("mason", 75),
    ]
    joined = next(each for each in visits(morning, everything(morning)) if each.worker == 2)
    assert (joined.joined, joined.role, len(joined.stretches)) == ([3], "labourer", 4)
    assert [wait.worker for wait in summary_of(morning).longest_waits] == [1, 2]


def test_edits_that_cannot_be_meant_are_refused_whole(morning):
    fine = edit("drop", [3])
    for message, wrong in {
        "has no worker 9": edit("drop", [9]),
        "in view at the same time": edit("join", [1, 2]),
        "lies outside": edit("relabel", [1], "15:00", "16:00", activity="idle"),
    }.items():
        with pytest.raises(InputError, match=message):
            correct(morning, fine, wrong)
    assert summary_of(morning).coverage.dropped_s == 0
    with pytest.raises(ValidationError, match="an end that is later"):
        edit("relabel", [1], "08:10", "08:00", activity="idle")


def test_corrections_outlast_another_model_and_follow_a_new_start_time(store):
    def analyse(start, activity):
        with store.writing() as transaction:
            transaction.set_open_segments("north", [segment(1, activity, start, start + hour)])
            footage = Footage("north", to_ms(start), to_ms(start + hour))
            annotations.note_recording(transaction.connection, footage, to_ms(start))

    hour = timedelta(hours=1)
    analyse(at("08:00"), "walk")
    correct(store, edit("relabel", [1], "08:45", "23:00", activity="idle"))
    analyse(at("13:00"), "carry")
    assert minutes(store) == {"material_handling": 45, "waiting": 15}
    assert summary_of(store).longest_waits[0].start == at("13:45")


def test_corrections_are_backed_up_and_erased_with_their_time(morning, tmp_path_factory):
    correct(morning, edit("relabel", [1], "08:01", "08:02", activity="idle"))
    correct(morning, edit("role", [2], role="labourer"), edit("drop", [3]))
    back_up(morning, copy := tmp_path_factory.mktemp("backup") / "copy")
    with Store(copy) as restored:
        assert summary_of(restored) == summary_of(morning)
    erasure.erase(morning, to_ms(at("08:00")), to_ms(at("08:45")))
    with morning.reading() as connection:
        [kept] = read_corrections(connection, SegmentFilter())
    assert kept.edits == (edit("drop", [3]),)


ORIGIN_MS, MINUTES = to_ms(at("08:00")), 60
SPANS = st.lists(st.integers(0, MINUTES), min_size=2, max_size=2, unique=True).map(sorted)
NAMES = ["idle", "walk", "tool_work"]


@settings(max_examples=40, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(1, 12), st.sampled_from([*NAMES, None])), max_size=8),
    st.lists(st.tuples(SPANS, st.sampled_from([*NAMES, None, "drop"])), min_size=1, max_size=5),
    SPANS,
)
def test_any_edits_add_up_as_painting_minute_by_minute_does(runs, edits, period):
    def moment(minute):
        return from_ms(ORIGIN_MS + 60_000 * int(minute))

    runs = [(1, "walk"), *runs]
    ends = np.cumsum([length for length, _ in runs])
    published = [name for length, name in runs for _ in range(length)] + [None] * MINUTES
    painted = list(published)
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder), durable=False) as store:
        store.append(
            segment(1, name, moment(end - length), moment(end), "wall" if end % 2 else None)
            for (length, name), end in zip(runs, ends, strict=True)
            if name
        )
        for (a, b), name in edits:
            kind, activity = ("drop", None) if name == "drop" else ("relabel", name)
            correct(store, edit(kind, [1], moment(a), moment(b), activity=activity))
            painted[a:b] = [activity] * (b - a) if name else published[a:b]
        start, end = map(moment, period)
        summary = summary_of(store, start, end)
        lanes = figures(crew_balance, store, start=start, end=end).lanes
        timeline = visits(store, everything(store, from_ms=to_ms(start), to_ms=to_ms(end)))
    expected = Counter(filter(None, painted[slice(*period)]))
    assert {each.activity: each.seconds / 60 for each in summary.activities} == expected
    assert sum(sum(lane.categories.values()) for lane in lanes) == 60 * expected.total()
    drawn = [row[2] for v in timeline for row in v.stretches for _ in range(*row[:2], 60_000)]
    assert drawn == list(filter(None, painted[slice(*period)]))


def test_a_brief_visit_between_two_does_not_hide_that_they_overlap():
    assert seen_together({1: (0, 60_000), 2: (5000, 5500), 3: (9000, 20_000)}) == (1, 3)
    assert seen_together({1: (0, 60_000), 2: (5000, 5500), 3: (59_500, 70_000)}) is None


def test_a_label_of_time_with_nobody_tracked_is_pointed_out(store, tmp_path_factory):
    start, path = to_ms(at("08:00")), tmp_path_factory.mktemp("labels") / "labels.csv"
    path.write_text("sequence,start_s,end_s,activity\nnorth,0,60,walk\nnorth,600,660,walk\n")
    with store.writing() as transaction:
        transaction.append([segment(1, "idle", at("08:00"), at("08:05"), None, "north")])
        footage = Footage("north", start, to_ms(at("09:00")))
        annotations.note_recording(transaction.connection, footage, start)
    with store.reading() as connection:
        edits, notes = label_edits(connection, path, Vocabulary([]))
    assert len(edits) == 1 and "1 of the labels, first in row 3" in notes[0]
