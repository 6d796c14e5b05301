"""A camera's record under a wall clock that the test sets."""

from types import SimpleNamespace

import numpy as np
import pytest

from capture.runtime.messages import CrewUpdate
from capture.settings import CameraSettings, PoseSettings
from harness.stored_events import MONDAY_MS, sample, segment
from service.domain.events import Gap, Segment, from_ms, gap_between, to_ms
from service.pipeline.findings import Analysis, Blackout
from service.runtime.supervision import clock, live_history
from service.store import SegmentFilter, Store, check
from service.store.check import find_faults, find_wrong_dates
from service.store.redating import CLOCK_SET_FORWARD

HOUR, DAY, YEAR = 3600, 86400, 365 * 86400


class Box:
    """A frame a second; someone in view yields a segment and a position a frame."""

    def __init__(self, store):
        self.store, self.worker, self.boot = store, 0, "first"
        self.true_s, self.error_s = 0, 0

    @property
    def wall_s(self):
        return MONDAY_MS / 1000 + self.true_s + self.error_s

    def start(self):
        self.t, self.history = 0, live_history.LiveHistory(self.store, "north")
        self.history.begin(CrewUpdate(0), None)
        self._frame(Analysis())

    def run(self, seconds, *, busy=False, blackout=None, error_s=None):
        self.worker += busy
        self.error_s = self.error_s if error_s is None else error_s
        for _ in range(seconds):
            self.t, self.true_s = self.t + 1, self.true_s + 1
            start, end = (self.history.epoch_ms + 1000 * t for t in (self.t - 1, self.t))
            made = segment(self.t - 1, self.t, worker=self.worker)
            made = made.model_copy(update={"start": from_ms(start), "end": from_ms(end)})
            place = sample(0, worker=self.worker)._replace(time_ms=end)
            self._frame(Analysis([made] * busy, [place] * busy), blackout)

    def _frame(self, found, blackout=None):
        update = CrewUpdate(self.t)
        admitted = self.history.follow(update, found, empty=not found.events, blackout=blackout)
        with self.store.writing() as transaction:
            transaction.append(*admitted)
            self.history.save(transaction)
        self.history.saved()

    def spans(self, kind):
        return [
            tuple((to_ms(moment) - MONDAY_MS) / 1000 for moment in (event.start, event.end))
            for _, event in self.store.events_after(0)
            if isinstance(event, kind)
        ]

    def reasons(self):
        return [event.reason for _, event in self.store.events_after(0) if isinstance(event, Gap)]


@pytest.fixture
def box(tmp_path, monkeypatch):
    with Store(tmp_path, durable=False) as store:
        box = Box(store)
        for module in (clock, check):
            monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: box.wall_s))
        monkeypatch.setattr(clock, "uptime_ms", lambda: 1000 * box.true_s)
        monkeypatch.setattr(clock, "boot_id", lambda: box.boot)
        box.start()
        yield box
        spans = sorted(box.spans(Segment))
        assert all(end - start == 1 for start, end in spans)
        assert len({start for start, _ in spans}) == len(spans), "segments overlap"
        assert find_faults(store) == []


def test_a_power_cut_becomes_a_gap(box):
    box.run(10, busy=True)
    box.true_s += 100
    box.start()
    assert (box.spans(Gap), box.reasons()) == (
        [(10, 110)],
        ["The service stopped without warning."],
    )


def test_a_step_forward_in_the_middle_of_a_visit_stretches_no_segment(box):
    box.run(9, busy=True)
    box.run(11, busy=True, error_s=40)
    assert box.spans(Segment)[-1] == (59, 60)
    assert box.spans(Gap) == [(10, 50)]
    assert "clock" in box.reasons()[0]


def test_a_leap_is_followed_once_it_has_lasted_as_long_as_the_clock_before_it(box):
    box.run(100, busy=True)
    box.run(98, busy=True, error_s=HOUR)
    assert box.spans(Segment)[-1] == (197, 198)
    box.run(12, busy=True)
    assert box.spans(Segment)[-1] == (HOUR + 209, HOUR + 210)


@pytest.mark.parametrize(("lasts_s", "busy"), [(12, True), (100, True), (100, False)])
@pytest.mark.parametrize("error_s", [400 * DAY, 70, 20, -400 * DAY, -30 * YEAR])
def test_a_clock_that_is_set_wrong_and_back_leaves_no_trace(box, error_s, lasts_s, busy):
    box.run(10, busy=True)
    box.run(lasts_s - 5, busy=busy, error_s=error_s)
    box.run(5, busy=True)
    box.run(110, busy=busy, error_s=0)
    box.run(1, busy=True)
    watched = [*range(10), *range(5 + lasts_s, 10 + lasts_s), 120 + lasts_s]
    seconds = range(121 + lasts_s) if busy else watched
    assert box.spans(Segment) == [(s, s + 1) for s in seconds]
    assert box.spans(Gap) == []
    assert_all_on_monday(box)


def assert_all_on_monday(box):
    monday = SegmentFilter(source="north", from_ms=MONDAY_MS, to_ms=MONDAY_MS + 1000 * HOUR)
    assert len(box.store.segments(monday)) == len(box.spans(Segment))
    with box.store.reading() as connection:
        for table in ("time_totals", "motion_totals", "floor_totals"):
            quarters = connection.execute(f"SELECT DISTINCT quarter FROM {table}").fetchall()
            assert quarters == [(MONDAY_MS // 900_000,)]
    assert find_wrong_dates(box.store) == []


@pytest.mark.parametrize("how", ["set while running", "wrong at the start", "set, then rebooted"])
def test_a_clock_that_is_put_right_between_runs_corrects_the_record(box, how):
    box.run(10, busy=True)
    if how == "wrong at the start":
        box.error_s = 400 * DAY
        box.start()
    box.run(50, busy=True, error_s=400 * DAY)
    box.true_s, box.error_s, box.boot = 100, 0, "second" if "rebooted" in how else "first"
    assert "north has time dated up to 2028-02-08" in find_wrong_dates(box.store)[0]
    box.start()
    box.run(1, busy=True)
    assert [start for start, _ in box.spans(Segment)] == pytest.approx([*range(60), 100], abs=1)
    assert sum(end - start for start, end in box.spans(Gap)) == pytest.approx(40, abs=1)
    assert_all_on_monday(box)


def test_a_false_gap_that_version_0_1_stored_is_taken_back(box):
    """That version's gap began a frame early."""
    ahead_s, box.boot = 400 * DAY, "second"
    gap = gap_between("north", MONDAY_MS + 800, MONDAY_MS + 1000 * (ahead_s + 1), CLOCK_SET_FORWARD)
    box.store.append([segment(0, 1), gap, segment(ahead_s + 1, ahead_s + 2)])
    box.true_s = 100
    box.start()
    assert box.spans(Segment) == [(0, 1), (1, 2)]
    assert find_wrong_dates(box.store) == []


def test_the_check_notices_a_false_gap_even_after_its_year_has_passed(box):
    box.run(10, busy=True)
    box.store.append([gap_between("box/south", MONDAY_MS, 2 * MONDAY_MS, CLOCK_SET_FORWARD)])
    box.store.append([segment(20, 21, source="box/south")])
    box.error_s = MONDAY_MS / 1000 + YEAR
    assert ["box/south" in each for each in find_wrong_dates(box.store)] == [True]


def test_no_gap_covers_the_record_after_a_run_with_the_clock_far_behind(box):
    box.run(10, busy=True)
    for box.error_s, box.boot in (-400 * DAY, "second"), (0, "third"):
        box.start()
        box.run(5)
    assert box.spans(Gap) == [(10, 15)]


def test_a_box_that_forgets_the_time_does_not_drag_a_good_record_back(box):
    box.run(40, error_s=30 * DAY)
    box.run(200, busy=True)
    good = box.spans(Segment)
    box.true_s, box.error_s, box.boot = 50, 0, "second"
    box.start()
    assert box.spans(Segment) == good


def test_a_step_back_is_absorbed_while_nobody_is_in_view(box):
    box.run(9, busy=True)
    box.run(31, busy=True, error_s=-30)
    assert box.spans(Segment)[-1] == (39, 40)
    box.run(6)
    box.run(5, busy=True)
    box.run(60)
    box.run(1, busy=True)
    assert box.spans(Segment)[-1][1] == box.wall_s - MONDAY_MS / 1000
    assert box.spans(Gap) == []


@pytest.mark.parametrize("clock_s", [0, MONDAY_MS / 1000 - HOUR])
def test_a_clock_that_starts_behind_carries_on_from_the_record(box, clock_s):
    box.run(10, busy=True)
    box.error_s = clock_s - box.wall_s
    box.start()
    box.run(5, busy=True)
    assert box.spans(Segment)[-1] == (14, 15)


@pytest.mark.parametrize("off_s", [20, 600])
@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("error_s", [-50 * YEAR, -400 * DAY])
def test_work_after_a_boot_with_no_time_moves_to_its_date(box, error_s, restarted, off_s):
    box.run(10, busy=True)
    box.true_s, box.error_s, box.boot = 10 + off_s, error_s, "second"
    box.start()
    box.run(30, busy=True)
    if restarted:
        box.true_s += 7
        box.start()
    box.run(70, busy=True, error_s=0)
    resumed_s = 40 + off_s + 7 * restarted
    seconds = [*range(10), *range(10 + off_s, 40 + off_s), *range(resumed_s, resumed_s + 70)]
    assert box.spans(Segment) == [(s, s + 1) for s in seconds]
    assert sorted(box.spans(Gap)) == [(10, 10 + off_s), *[(40 + off_s, resumed_s)] * restarted]
    assert len(box.store.samples_after(0)) == len(seconds)
    assert_all_on_monday(box)


def test_an_audit_round_across_a_false_gap_loses_the_gap(box):
    box.run(10, busy=True)
    box.run(50, busy=True, error_s=400 * DAY)
    with box.store.writing() as transaction:
        round_ = MONDAY_MS, round(1000 * box.wall_s)
        transaction.connection.execute("INSERT INTO audit_rounds VALUES (1, 'north', ?, ?)", round_)
    box.run(70, error_s=0)
    with box.store.reading() as connection:
        (length_ms,) = connection.execute("SELECT end_ms - start_ms FROM audit_rounds").fetchone()
    assert length_ms == 60_000


def test_a_frozen_picture_is_a_gap_from_its_last_good_frame(box):
    box.run(6)
    box.run(7, blackout=Blackout(3, "The picture is frozen."))
    box.run(1)
    assert (box.spans(Gap), box.reasons()) == ([(3, 14)], ["The picture is frozen."])


@pytest.mark.parametrize("fingerprint", [np.ones((2, 4)), np.ones((0, 4))])
def test_the_next_run_is_given_the_site_frame(box, fingerprint):
    box.history.record.camera_to_site, box.history.record.fingerprint = np.eye(4) / 3, fingerprint
    box.run(1)
    box.start()
    job = box.history.plan(CameraSettings(source="realsense"), PoseSettings())
    assert np.array_equal(job.camera_to_site, np.eye(4) / 3)
    assert np.array_equal(job.fingerprint, fingerprint)
