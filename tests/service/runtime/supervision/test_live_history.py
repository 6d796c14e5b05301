"""A camera's record under a wall clock that the test sets."""

from types import SimpleNamespace

import numpy as np
import pytest

from capture.runtime.messages import CrewUpdate
from capture.settings import CameraSettings, PoseSettings
from harness.stored_events import MONDAY_MS, segment
from service.domain.events import Gap, Segment, from_ms, to_ms
from service.runtime.supervision import live_history
from service.store import Store
from service.store.check import find_faults

HOUR, YEAR = 3600, 365 * 86400


class Box:
    """A frame a second; someone in view yields a segment a frame."""

    def __init__(self, store):
        self.store, self.wall_s, self.worker = store, MONDAY_MS / 1000, 0

    def start(self):
        self.t, self.history = 0, live_history.LiveHistory(self.store, "north")
        self.history.begin(CrewUpdate(0), None)
        self._frame([])

    def run(self, seconds, *, busy=False, blind=False, step_after=None):
        self.worker += busy
        for second in range(seconds):
            self.t += 1
            self.wall_s += 1 + (step_after[1] if step_after and second == step_after[0] else 0)
            start, end = (from_ms(self.history.epoch_ms + 1000 * t) for t in (self.t - 1, self.t))
            made = segment(self.t - 1, self.t, worker=self.worker)
            self._frame([made.model_copy(update={"start": start, "end": end})] * busy, blind)

    def _frame(self, events, blind=False):
        update = CrewUpdate(self.t)
        admitted, _ = self.history.follow(update, events, [], empty=not events, blind=blind)
        with self.store.writing() as transaction:
            transaction.append(admitted)
            self.history.save(transaction)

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
        monkeypatch.setattr(live_history, "time", SimpleNamespace(time=lambda: box.wall_s))
        box.start()
        yield box
        spans = sorted(box.spans(Segment))
        assert all(end - start == 1 for start, end in spans)
        assert len({start for start, _ in spans}) == len(spans), "segments overlap"
        assert find_faults(store) == []


def test_a_power_cut_becomes_a_gap(box):
    box.run(10, busy=True)
    box.wall_s += 100
    box.start()
    assert (box.spans(Gap), box.reasons()) == (
        [(10, 110)],
        ["The service stopped without warning."],
    )


def test_a_step_forward_in_the_middle_of_a_visit_stretches_no_segment(box):
    box.run(20, busy=True, step_after=(9, HOUR))
    assert box.spans(Segment)[-1] == (HOUR + 19, HOUR + 20)
    assert box.spans(Gap) == [(9, HOUR + 10)]
    assert "clock" in box.reasons()[0]


def test_a_step_back_is_absorbed_while_nobody_is_in_view(box):
    box.run(40, busy=True, step_after=(9, -30))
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
    box.wall_s = clock_s
    box.start()
    box.run(5, busy=True)
    assert box.spans(Segment)[-1] == (14, 15)


def test_a_clock_that_was_years_ahead_is_not_followed_for_ever(box):
    box.run(10, busy=True, step_after=(3, 10 * YEAR))
    box.run(10, step_after=(0, -10 * YEAR))
    box.run(1, busy=True)
    assert box.spans(Segment)[-1] == (20, 21)


def test_time_in_which_exclusion_failed_closed_is_a_gap(box):
    box.run(3)
    box.run(10, blind=True)
    box.run(1)
    assert box.spans(Gap) == [(3, 14)]
    assert "Exclusion" in box.reasons()[0]


@pytest.mark.parametrize("walls", [np.ones((2, 4)), np.ones((0, 4))])
def test_the_next_run_is_given_the_site_frame(box, walls):
    box.history.record.camera_to_site, box.history.record.walls = np.eye(4) / 3, walls
    box.run(1)
    box.start()
    job = box.history.plan(CameraSettings(source="realsense"), PoseSettings())
    assert np.array_equal(job.camera_to_site, np.eye(4) / 3)
    assert np.array_equal(job.walls, walls)
