"""Feeds a tracker with segments that are written as text."""

import numpy as np
from pydantic import TypeAdapter

from capture.skeleton.tracks import Track
from service.domain.events import Deviation, Goal, Segment
from service.domain.goal_settings import WrittenGoals
from service.recognition.goals.tracker import GoalTracker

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


def written(*goals):
    return TypeAdapter(WrittenGoals).validate_python(goals)


def segment(what, start_s, end_s, worker=1):
    activity, _, zone = what.partition("@")
    return Segment(
        id="",
        source="north",
        worker=worker,
        activity=activity,
        category=CATEGORIES.get(activity, "direct_work"),
        start=None,
        end=None,
        start_s=start_s,
        end_s=end_s,
        confidence=0.95,
        zone=zone or None,
    )


class Shift:
    def __init__(self, *goals, learned=None):
        self.tracker = GoalTracker("north", written(*goals), learned, lambda t: None)
        self.t, self.events, self.segment_goals = 0.0, [], []
        self.scene = {"station:boards:occupied": 1.0, "station:bin:occupied": 1.0}

    def do(self, text, worker=1, at=(0.0, 4.0)):
        """`text` lists segments as `activity@zone seconds`."""
        for part in text.split(","):
            what, seconds = part.split()
            start_s, self.t = self.t, self.t + float(seconds)
            joints = np.tile(np.float32([at[0], 1, at[1]]), (1, 13, 1))
            evidence = np.float32([list(self.scene.values())])
            sighting = Track(
                np.array([start_s]), joints, np.ones((1, 13)), evidence, (*self.scene,)
            )
            self.tracker.observe(worker, sighting)
            goal, events = self.tracker.settle(segment(what, start_s, self.t, worker), {})
            self.segment_goals.append(goal)
            self.events += events
        return self

    def live(self, what, seconds=0.5):
        return self.tracker.live(segment(what, self.t, self.t + seconds), {})

    def leave(self, worker=1, for_s=10.0):
        self.t += for_s
        self.events += self.tracker.depart(worker) + self.tracker.advance(self.t)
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
