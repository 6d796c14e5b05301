"""Groups the decoded path into stays in the step graph's nodes, and those into attempts."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from service.recognition.arrays import Doubles
from service.recognition.goals.arcs import Node, Role, StepPosition
from service.recognition.goals.graph import StepGraph
from service.recognition.goals.scene import Sighting

_HIDDEN_S = 0.3
_MOST_STAYS = 500
"""A goal that never ends is told in parts, so that memory stays bounded."""


@dataclass
class Context:
    """What the ticks of one segment share."""

    worker: int
    zone: str | None
    known: bool
    """Whether it names an activity."""
    goals: Doubles = field(init=False)
    """The probability of each goal at its end, which is set before its ticks are grouped."""


class Tick(NamedTuple):
    start_s: float
    end_s: float
    seconds: Doubles
    """`[A + 2]`: the time that shows each activity, an unlabelled pause, and nothing."""
    sighting: Sighting
    context: Context


@dataclass(eq=False)
class Stay:
    """Consecutive ticks in one node."""

    node: Node
    worker: int
    start_s: float
    end_s: float
    sighting: Sighting
    """Just before it began."""
    seconds: Doubles
    """The sum of its ticks' own."""
    zones: defaultdict[str | None, float] = field(default_factory=lambda: defaultdict(float))
    confidence: float = 0.0
    """The highest probability that its goal had meanwhile."""
    known_s: tuple[float, float] | None = None
    """Its start and its end, without any `unknown` time at either."""

    def extend(self, ticks: Sequence[Tick], goal: int) -> None:
        for start_s, self.end_s, seconds, _, context in ticks:
            self.seconds += seconds
            if context.known:
                self.known_s = self.known_s[0] if self.known_s else start_s, self.end_s
            self.zones[context.zone] += self.end_s - start_s
            self.confidence = max(self.confidence, float(context.goals[goal]))

    @property
    def zone(self) -> str | None:
        return max(self.zones, key=self.zones.__getitem__, default=None)

    @property
    def hidden(self) -> bool:
        """Whether enough of it went unseen to hide a step."""
        return bool(self.seconds[-1] >= _HIDDEN_S)


@dataclass(eq=False)
class Attempt:
    """One go at one goal."""

    routine: int
    parent: StepPosition | None
    start_seen: bool
    """False if it may have been under way when the worker came into view."""
    stays: list[Stay] = field(default_factory=list)
    over: bool = False
    end_seen: bool = False
    told: set[str] = field(default_factory=set)
    """The ids of the deviations that have been published."""

    def ended(self) -> Self:
        """Note that the worker was seen to go on to something else."""
        self.over = self.end_seen = True
        return self


class AttemptBuilder:
    """Takes one worker's path, a piece at a time."""

    def __init__(self, graph: StepGraph) -> None:
        self._graph = graph
        self._junction: list[Tick] = []
        self._start_seen = False
        self._stay: Stay | None = None
        self._goal: Attempt | None = None
        self._sub_goal: Attempt | None = None

    def add(self, path: Sequence[int], ticks: Sequence[Tick]) -> list[Attempt]:
        """Take the node of each tick, and return the attempts that gained a stay or ended."""
        changed: list[Attempt | None] = []
        done = 0
        for number, group in itertools.groupby(path):
            node, own = self._graph.nodes[number], ticks[done : (done := done + len(list(group)))]
            if self._stay is None or self._stay.node != node:
                before = self._stay
                changed.append(self._end_stay())
                if self._sub_goal and node.parent is None:
                    changed.append(self._sub_goal.ended())
                    self._sub_goal = None
                if node.role == Role.JUNCTION:
                    changed.append(self._goal and self._goal.ended())
                    self._goal, self._junction = None, list(own)
                    self._start_seen = before is not None and not before.hidden
                    continue
                # The junction's tick belongs to what follows it.
                own, self._junction = [*self._junction, *own], []
                self._stay = self._begin_stay(node, own[0])
            self._stay.extend(own, self._graph.goal_of(node))
        return _each_once(changed)

    def close(self, following: int) -> list[Attempt]:
        """End the path. If the node `following` it is a goal's, that is returned not `over`."""
        self._end_stay()
        if self._sub_goal:
            self._sub_goal.over = True
        if self._goal:
            self._goal.over = self._graph.nodes[following].routine < 0
        return _each_once([self._sub_goal, self._goal])

    def _begin_stay(self, node: Node, first: Tick) -> Stay:
        if node.parent is not None:
            self._sub_goal = self._sub_goal or Attempt(node.routine, node.parent, True)
        elif node.routine >= 0:
            self._goal = self._goal or Attempt(node.routine, None, self._start_seen)
        times = first.start_s, first.start_s
        return Stay(node, first.context.worker, *times, first.sighting, 0 * first.seconds)

    def _end_stay(self) -> Attempt | None:
        stay, self._stay = self._stay, None
        attempt = self._sub_goal or self._goal
        if stay is None or attempt is None:
            return None
        attempt.stays.append(stay)
        if len(attempt.stays) >= _MOST_STAYS:
            attempt.over, self._start_seen = True, False
            self._goal, self._sub_goal = self._goal if self._sub_goal else None, None
        return attempt


def _each_once(attempts: Sequence[Attempt | None]) -> list[Attempt]:
    """In the order of their latest change, so that a sub-goal comes before its goal."""
    return list(dict.fromkeys(filter(None, attempts[::-1])))[::-1]
