"""Feeds a tracker with segments that are written as text."""

from types import SimpleNamespace

import numpy as np
from pydantic import TypeAdapter

from capture.skeleton.tracks import Track
from service.domain.events import Deviation, Goal, Segment
from service.domain.goal_settings import WrittenGoals
from service.recognition.goals.tracker import GoalTracker, ModelParts

ACTIVITIES = (
    *("walk", "idle", "pick_up", "carry"),
    *("put_down", "overhead_work", "tool_work", "low_work"),
)
CATEGORIES = {"walk": "travel", "idle": "waiting"}
HANG = {
    "name": "hang_board",
    "needs": ["boards"],
    "steps": [
        {"activity": "pick_up", "zone": "stack"},
        "carry",
        {"activity": "put_down", "optional": True},
        {"activity": "overhead_work", "zone": "wall"},
        {"activity": ["tool_work", "low_work"], "zone": "wall"},
    ],
}
FETCH = {
    "name": "fetch_screws",
    "interrupts": ["hang_board"],
    "restocks": ["bin"],
    "steps": ["walk", {"activity": "pick_up", "zone": "bench"}, "carry"],
}
SWEEP = {
    "name": "sweep",
    "steps": [{"activity": "low_work", "zone": "floor"}, "pick_up", "put_down"],
}
BOARD = "walk 3, pick_up@stack 2, carry 4, overhead_work@wall 6, tool_work@wall 5"


def category(activity, zone):
    return CATEGORIES.get(activity, "direct_work")


def written(*goals):
    return TypeAdapter(WrittenGoals).validate_python(goals)


def segment(what, start_s, end_s, worker=1):
    activity, _, zone = what.partition("@")
    return Segment(
        id="",
        source="north",
        worker=worker,
        activity=activity,
        category=category(activity, zone),
        start=None,
        end=None,
        start_s=start_s,
        end_s=end_s,
        confidence=0.95,
        zone=zone or None,
    )


class Shift:
    def __init__(self, *goals):
        model = ModelParts(ACTIVITIES, np.arange(len(ACTIVITIES) + 1), None, None)
        self.tracker = GoalTracker("north", written(*goals), model, category, lambda t: None)
        self.t, self.events, self.segment_goals, self.logs = 0.0, [], [], {}
        self.scene = {"station:boards:occupied": 1.0, "station:bin:occupied": 1.0}

    def do(self, text, worker=1, at=(0.0, 4.0)):
        """`text` lists segments as `activity@zone seconds`."""
        for part in text.split(","):
            what, seconds = part.split()
            start_s, self.t = self.t, round(self.t + float(seconds), 3)
            joints = np.tile(np.float32([at[0], 1, at[1]]), (1, 13, 1))
            evidence = np.float32([list(self.scene.values())])
            sighting = Track(
                np.array([start_s]), joints, np.ones((1, 13)), evidence, (*self.scene,)
            )
            done = segment(what, start_s, self.t, worker)
            steps = self._score(done)
            self.logs[worker].settle(steps)
            self.tracker.observe(worker, sighting)
            goal, events = self.tracker.settle(done)
            self.segment_goals.append(goal)
            self.events += events
        return self

    def live(self, what, seconds=0.5):
        so_far = segment(what, self.t, self.t + seconds)
        self._score(so_far)
        result = self.tracker.live(1, so_far.activity, so_far.zone, self.t)
        self.logs[1].begin_run(None)
        return result

    def _score(self, done):
        """As a recogniser would that gives the segment's activity about 95%."""
        if done.worker not in self.logs:
            self.logs[done.worker] = self.tracker.arrive(done.worker, done.start_s)
            self.logs[done.worker].begin_run(None)
        t = np.arange(done.start_s + 0.05, done.end_s, 0.1)
        row = np.where(np.array([*ACTIVITIES, "unknown"]) == done.activity, 0.0, -1.7)
        self.logs[done.worker].add(SimpleNamespace(t=t), np.tile(row, (len(t), 1)))
        return len(t)

    def leave(self, worker=1, for_s=10.0):
        self.t += for_s
        if self.logs.pop(worker, None):
            self.events += self.tracker.depart(worker)
        self.events += self.tracker.advance(self.t)
        return self

    def finish(self):
        self.events += self.tracker.finish()
        assert len({event.id for event in self.events}) == len(self.events)
        return self

    @property
    def goals(self):
        return [event for event in self.events if isinstance(event, Goal)]

    @property
    def deviations(self):
        return [event for event in self.events if isinstance(event, Deviation)]
