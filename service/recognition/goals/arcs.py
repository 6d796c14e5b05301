"""The nodes of the step graph, and the probability of each move between them.

Switching is a move through the junction between goals. Composition is a copy of a sub-goal for each
step that it can interrupt, so that the node itself remembers where to resume. Skips, swaps and
extra work are edit arcs, which the best path takes only if the scores outweigh their odds.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from service.recognition.goals import odds
from service.recognition.goals.routines import END, START, Routine

_MOST_SKIPPED = 2


class Role(IntEnum):
    JUNCTION = 0
    """The one tick through which every goal is entered and left."""
    REST = 1
    """A filler between goals."""
    OTHER_WORK = 2
    STEP = 3
    MISPLACED = 4
    """The step's activity, in another zone than its own."""
    EARLY = 5
    """The step, done before the one that should precede it."""
    LATE = 6
    """That preceding step, made up for afterwards."""
    PAUSE = 7
    """A filler after the step, or amid other work."""
    EXTRA = 8
    """Anything else after the step: an error of recognition, a variant or added work."""


PERFORMING = (Role.STEP, Role.MISPLACED, Role.EARLY, Role.LATE)


class StepPosition(NamedTuple):
    routine: int
    step: int


class Node(NamedTuple):
    role: Role
    routine: int = -1
    step: int = START
    """The furthest step that has been reached."""
    parent: StepPosition | None = None
    """Where the interrupted goal will resume."""
    overtaken: int | None = None
    """During a swap, the step that should have come first."""

    @property
    def performed(self) -> int:
        return (
            self.overtaken if self.role == Role.LATE and self.overtaken is not None else self.step
        )


_Arc = tuple[Node, float]
JUNCTION, _REST, _OTHER = Node(Role.JUNCTION), Node(Role.REST), Node(Role.OTHER_WORK)


class Arcs:
    def __init__(self, routines: Sequence[Routine], activities: int, learned: odds.Odds) -> None:
        self._routines, self._other_work = routines, learned.other_work
        self._any = 1 / activities
        """The chance that work which may be anything is one given activity."""
        self.extra = learned.error * self._any

    def reachable(self) -> dict[Node, dict[Node, float]]:
        """Return every node, with the probability of each of its moves."""
        arcs: dict[Node, dict[Node, float]] = {}
        unvisited = [JUNCTION]
        while unvisited:
            if (node := unvisited.pop()) not in arcs:
                opens = node == JUNCTION
                arcs[node] = self.openings(odds.JOIN_MIDWAY) if opens else _best(self._from(node))
                unvisited += arcs[node]
        return arcs

    def openings(self, midway: float) -> dict[Node, float]:
        """What may begin between goals. `midway` is the chance of joining one at any step."""
        arcs = [(_REST, odds.PAUSE), (_OTHER, self._other_work * self._any)]
        total = max(sum(routine.weight for routine in self._routines), 1.0)
        for number, routine in enumerate(self._routines):
            ways = list(self._onward(number, START, None))
            if any(self._onward(number, START, None, misread=True)):
                ways.append((Node(Role.EXTRA, number), self.extra))
            ways += [(Node(Role.STEP, number, step), midway) for step in range(len(routine.steps))]
            arcs += _scaled(ways, (1 - self._other_work) * routine.weight / total)
        return _best(arcs)

    def _from(self, node: Node) -> Iterator[_Arc]:
        role, number, step, parent, overtaken = node
        if role == Role.REST:
            yield JUNCTION, 1.0
        elif number < 0:
            yield JUNCTION, 1 - odds.MORE_OTHER_WORK
            yield _OTHER, odds.MORE_OTHER_WORK * self._any
            yield Node(Role.PAUSE), odds.PAUSE
        elif overtaken is not None and role != Role.LATE:
            yield node._replace(role=Role.LATE), 1.0
            yield node._replace(role=Role.PAUSE), odds.PAUSE
        elif step == START:
            # Other work is a goal's only if it was the first step, misread.
            yield from self._onward(number, START, None, misread=True)
        else:
            here = Node(Role.STEP, number, step, parent)
            yield from self._onward(number, step, parent, misread=role == Role.EXTRA)
            yield here._replace(role=Role.PAUSE), odds.PAUSE
            yield here._replace(role=Role.EXTRA), self.extra
            yield from [(here, odds.RESUME), (JUNCTION, odds.ABANDON)]
            for other, sub_goal in enumerate(self._routines if parent is None else ()):
                if chance := sub_goal.interrupts.get(self._routines[number].name):
                    yield from _scaled(
                        self._onward(other, START, StepPosition(number, step)), chance
                    )

    def _onward(
        self, number: int, step: int, parent: StepPosition | None, misread: bool = False
    ) -> Iterator[_Arc]:
        """The moves to the steps that come next, or next but a few.

        After extra work the next step is passed for nothing, since that work may be it, `misread`.
        """
        routine, reached = self._routines[number], {step: 1.0}
        for skipped in range(_MOST_SKIPPED + 1):
            skipping = (1.0, 1.0 if misread else odds.SKIP, odds.SKIP_NEXT_TOO)[skipped]
            further: dict[int, float] = {}
            for earlier, so_far in reached.items():
                for later, share in routine.after(earlier).items():
                    if skipped == 1 and parent is None and routine.can_swap(step, earlier, later):
                        early = Node(Role.EARLY, number, later, None, earlier)
                        yield early, so_far * share * odds.SWAP
                    further[later] = max(further.get(later, 0.0), so_far * share * skipping)
            # Extra work before a goal's first step, or after its last, is no part of that goal.
            outside = misread and not skipped
            if (ending := further.pop(END, 0.0)) and step != START and not outside:
                yield from _scaled(self._after_goal(parent), ending)
            for later, chance in () if outside and step == START else further.items():
                yield Node(Role.STEP, number, later, parent), chance
                if routine.steps[later].zone:
                    yield Node(Role.MISPLACED, number, later, parent), chance * odds.MISPLACE
            reached = further

    def _after_goal(self, parent: StepPosition | None) -> Iterator[_Arc]:
        if parent is None:
            yield JUNCTION, 1.0
        else:
            yield Node(Role.PAUSE, *parent), odds.PAUSE
            yield Node(Role.STEP, *parent), odds.RESUME
            yield from (arc for arc in self._onward(*parent, None) if arc[0] != JUNCTION)


def _scaled(arcs: Iterable[_Arc], factor: float) -> list[_Arc]:
    return [(node, chance * factor) for node, chance in arcs]


def _best(arcs: Iterable[_Arc]) -> dict[Node, float]:
    best: dict[Node, float] = {}
    for node, chance in arcs:
        best[node] = max(best.get(node, 0.0), chance)
    return best
