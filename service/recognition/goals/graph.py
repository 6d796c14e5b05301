"""All the routines as one HMM, which takes one step for each of a worker's segments.

Switching is a move from the end of one routine to the start of the next. Composition is a copy of
a sub-goal's states for each step that it can interrupt, so that the state itself remembers where
to resume. Deviations are states and moves too, and so are weighed against errors of recognition.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hmm_core import Transitions
from service.recognition.arrays import Doubles, Flags
from service.recognition.dataset import UNKNOWN
from service.recognition.goals.routines import END, START, Routine

NO_GOAL = ""
"""The name under which the learned level speaks for time that serves no goal."""

# The chances of moves. A higher one reports that deviation on thinner evidence.
_SKIP = 0.02
_MOST_SKIPPED = 3
_ADD = 0.03
_MISPLACE = 0.1
_SWAP = 0.01
_ABANDON = 0.001
_JOIN_MIDWAY = 0.05
_PAUSE_BETWEEN_GOALS = 0.4
# Whoever does work that serves none of the goals tends to go on with it.
_TO_OTHER_WORK, _FROM_OTHER_WORK, _OTHER_WORK_AT_FIRST = 0.02, 0.1, 0.2

# A segment of the wrong activity passes for a step if it is much shorter than this. Work is full
# of short pauses and shuffles.
OVERLOOKED_S = {"waiting": 8.0, "travel": 2.0}
_OTHERWISE_OVERLOOKED_S = 0.7
_ANY_ZONE = 0.5
"""A state that accepts every zone but one predicts less than a step does."""
_HINT_FLOOR, _OUTLOOK_FLOOR = 0.1, 0.01
# A hint sums up the past, so most of it only repeats the one before and must not count twice.
_HINT_REPEATED = 0.9


class Kind(IntEnum):
    NO_GOAL = 0
    """Between goals, or at work that serves none."""
    STEP = 1
    MISPLACED = 2
    """The step's activity, in another zone than its own."""
    ADDED = 3
    """Something else, done after the step."""
    EARLY = 4
    """The step, done before the one that should precede it."""
    LATE = 5
    """That preceding step, made up for afterwards."""


class StepPosition(NamedTuple):
    routine: int
    step: int


class State(NamedTuple):
    kind: Kind
    routine: int = -1
    step: int = -1
    parent: StepPosition | None = None
    """Where the interrupted goal will resume."""


class Observation(NamedTuple):
    activity: str
    category: str
    zone: str | None
    seconds: float
    confidence: float
    hints: Mapping[str, float]
    """What the learned level thinks of each goal."""
    earlier_hints: Mapping[str, float]
    """What it thought one segment before."""


_Move = tuple[State, float, bool]
"""A target, its chance, and whether it begins a goal afresh."""
_BETWEEN_GOALS, _OTHER_WORK = _AIMLESS = State(Kind.NO_GOAL), State(Kind.NO_GOAL, step=0)


def activities_of(routine: Routine, state: State) -> set[str]:
    """Those that the state asks for."""
    if state.kind != Kind.LATE:
        return set(routine.steps[state.step].activities)
    preceding = (step for step in routine.steps if state.step in step.following)
    return {name for step in preceding for name in step.activities}


class StepGraph:
    def __init__(self, routines: Sequence[Routine]) -> None:
        self.routines = tuple(routines)
        self.names = [routine.name for routine in routines]
        self.states = [*_AIMLESS, *self._goal_states()]
        self._numbers = {state: number for number, state in enumerate(self.states)}
        self._link()
        self._tabulate()

    def begins(self, source: int, target: int) -> bool:
        return (source, target) in self._beginnings

    def predict(self, belief: Doubles) -> Doubles:
        """The weight of each state one segment later."""
        sources, targets, _ = self.transitions.moves
        return np.asarray(np.bincount(targets, belief[sources] * self._chances, len(self.states)))

    def likelihoods(self, seen: Observation) -> Doubles:
        if seen.activity == UNKNOWN:
            return np.ones(len(self.states))
        overlooked_s = OVERLOOKED_S.get(seen.category, _OTHERWISE_OVERLOOKED_S)
        wrong = 0.3 * math.exp(-seen.seconds / overlooked_s) + 0.1 * (1 - seen.confidence) + 0.001
        # A zone's edge cuts slivers off segments.
        astray = 0.5 * math.exp(-seen.seconds / 0.5) + 0.002
        right_place = self._in_place(seen.zone) != (self._kinds == Kind.MISPLACED)
        result = np.where(self._does(seen.activity), np.where(right_place, 1.0, astray), wrong)
        result[self._kinds == Kind.MISPLACED] *= _ANY_ZONE
        aimless = seen.category in OVERLOOKED_S
        result[self._kinds == Kind.ADDED] = 0.3 if aimless else 0.12
        result[:2] = (0.6, 0.3) if aimless else (0.04, 0.2)
        if seen.zone is not None and seen.zone in self._by_zone:
            result[1] *= _ANY_ZONE**2
        if seen.hints:
            news = self._hinted(seen.hints) / self._hinted(seen.earlier_hints) ** _HINT_REPEATED
            if NO_GOAL not in seen.hints and not aimless:
                news[-1] *= _HINT_FLOOR
            result *= news[self.goal_of]
        return result

    def goal_shares(self, belief: Doubles) -> Doubles:
        """One for each routine, then one for no goal."""
        return np.asarray(np.bincount(self.goal_of, belief, len(self.routines) + 1))

    def outlook(self, belief: Doubles, hints: Mapping[str, float]) -> Doubles:
        """The belief to show now. A guess can be taken back, so it trusts the hints in full."""
        weights = belief * self._hinted(hints, _OUTLOOK_FLOOR)[self.goal_of]
        return np.asarray(weights / weights.sum())

    def next_activity(self, belief: Doubles, present: str) -> str | None:
        """None while no goal is the likeliest state of affairs."""
        if belief[:2].sum() > 0.5:
            return None
        shares = belief @ self._next_activities
        shares[[name == present for name in self._activities]] = 0.0
        return self._activities[shares.argmax()] if shares.any() else None

    def _hinted(self, hints: Mapping[str, float], floor: float = _HINT_FLOOR) -> Doubles:
        """A written goal, of which the learned level knows nothing, is neither helped nor hurt."""
        neutral = max(hints.values(), default=1.0) / 2
        return np.array([hints.get(name, neutral) + floor for name in (*self.names, NO_GOAL)])

    def _does(self, activity: str) -> Flags:
        return self._by_activity.get(activity, self._nowhere)

    def _in_place(self, zone: str | None) -> Flags:
        return self._by_zone.get(zone, self._by_zone[None])

    def _goal_states(self) -> Iterator[State]:
        for number, routine in enumerate(self.routines):
            parents = [
                StepPosition(parent, step)
                for parent, other in enumerate(self.routines)
                if other.name in routine.interrupts
                for step in range(len(other.steps))
            ]
            for parent in (None, *parents):
                for index, step in enumerate(routine.steps):
                    for kind in (Kind.STEP, Kind.ADDED, Kind.EARLY, Kind.LATE):
                        yield State(kind, number, index, parent)
                    if step.zone:
                        yield State(Kind.MISPLACED, number, index, parent)

    def _link(self) -> None:
        total = sum(routine.weight for routine in self.routines)
        self._openings = [
            move
            for number, routine in enumerate(self.routines)
            for move in self._onward(number, START, None, routine.weight / total)
        ]
        chances: dict[tuple[int, int], float] = {}
        self._beginnings: set[tuple[int, int]] = set()
        for source, state in enumerate(self.states):
            for target, chance, begins in self._moves(state):
                move = source, self._numbers[target]
                if chance > chances.get(move, 0.0):
                    chances[move] = chance
                    (self._beginnings.add if begins else self._beginnings.discard)(move)
        sources, targets = np.array(list(chances)).T
        weights = np.log(list(chances.values()))
        self.transitions = Transitions.from_moves(len(self.states), sources, targets, weights)
        self._chances = np.exp(self.transitions.moves[2])

    def _moves(self, state: State) -> Iterator[_Move]:
        if state.kind == Kind.NO_GOAL:
            leaving = _FROM_OTHER_WORK if state == _OTHER_WORK else 0.5
            yield state, 1 - leaving, False
            yield _OTHER_WORK, _TO_OTHER_WORK, False
            yield from ((target, leaving * chance, True) for target, chance, _ in self._openings)
            return
        here = state._replace(kind=Kind.STEP)
        yield from ((target, _ABANDON, False) for target in _AIMLESS)
        if state.kind == Kind.ADDED:
            yield state, 0.5, False
            yield here, 0.15, False
            # Whatever follows a goal's last step is no part of that goal.
            yield from self._onward(state.routine, state.step, state.parent, 0.35, may_end=False)
            return
        if state.kind in (Kind.EARLY, Kind.LATE):
            yield state, 0.3, False
            if state.kind == Kind.EARLY:
                yield state._replace(kind=Kind.LATE), 0.7, False
            else:
                yield from self._onward(state.routine, state.step, state.parent, 0.7)
            return
        varied = len(self.routines[state.routine].steps[state.step].activities) > 1
        yield state, 0.6 if varied else 0.3, False
        yield here, 0.3, False
        yield state._replace(kind=Kind.ADDED), _ADD, False
        yield from self._onward(state.routine, state.step, state.parent, 0.7)
        if state.parent is None:
            for number, routine in enumerate(self.routines):
                if chance := routine.interrupts.get(self.names[state.routine]):
                    paused = StepPosition(state.routine, state.step)
                    yield from self._onward(number, START, paused, chance)

    def _onward(
        self,
        routine: int,
        step: int,
        parent: StepPosition | None,
        chance: float,
        may_end: bool = True,
    ) -> Iterator[_Move]:
        """The moves to the steps that come next, or next but a few."""
        reached = {step: chance}
        for skipped in range(_MOST_SKIPPED + 1):
            further: dict[int, float] = {}
            for earlier, so_far in reached.items():
                for later, share in self.routines[routine].after(earlier).items():
                    further[later] = max(further.get(later, 0.0), so_far * share)
            if (ending := further.pop(END, 0.0)) and may_end and step != START and skipped < 2:
                yield from self._after_goal(parent, ending)
            for later, share in further.items():
                target = State(Kind.STEP, routine, later, parent)
                yield target, share, step == START
                if skipped == 1:
                    yield target._replace(kind=Kind.EARLY), share * _SWAP / _SKIP, step == START
                if self.routines[routine].steps[later].zone:
                    yield target._replace(kind=Kind.MISPLACED), share * _MISPLACE, step == START
            # Whoever skips one step is likely to skip its neighbour too.
            cost = 0.2 if skipped else _SKIP
            reached = {later: share * cost for later, share in further.items()}

    def _after_goal(self, parent: StepPosition | None, chance: float) -> Iterator[_Move]:
        if parent is None:
            yield _BETWEEN_GOALS, chance * _PAUSE_BETWEEN_GOALS, False
            for target, share, _ in self._openings:
                yield target, chance * share * (1 - _PAUSE_BETWEEN_GOALS), True
        else:
            yield State(Kind.STEP, *parent), chance / 2, False
            yield from self._onward(*parent, None, chance / 2, may_end=False)

    def _tabulate(self) -> None:
        self._kinds = np.array([state.kind for state in self.states])
        aimed = self.states[len(_AIMLESS) :]
        self.goal_of = np.array(
            [*(len(self.routines) for _ in _AIMLESS), *(s.routine for s in aimed)]
        )
        steps = [self.routines[state.routine].steps[state.step] for state in aimed]
        self._activities = sorted({name for step in steps for name in step.activities})
        self.placed_activities = {name for step in steps if step.zone for name in step.activities}
        """Those whose zone matters to some step."""
        self._nowhere: Flags = np.zeros(len(self.states), np.bool_)
        wanted = [(), (), *(activities_of(self.routines[s.routine], s) for s in aimed)]
        self._by_activity: dict[str, Flags] = {
            name: np.array([name in names for names in wanted]) for name in self._activities
        }
        self._by_zone: dict[str | None, Flags] = {
            zone: np.array([True, True, *(step.zone in (None, zone) for step in steps)])
            | (self._kinds == Kind.LATE)
            for zone in {None, *(step.zone for step in steps)}
        }
        does = np.array(list(self._by_activity.values())).T & (self._kinds == Kind.STEP)[:, None]
        sources, targets, _ = self.transitions.moves
        onward = np.where(sources == targets, 0.0, self._chances)
        self._next_activities = np.array(
            [np.bincount(sources, onward * each[targets], len(self.states)) for each in does.T]
        ).T
        # A worker may come into view at any point of a goal.
        own_step = np.array([state.kind == Kind.STEP and not state.parent for state in self.states])
        self.start: Doubles = own_step * (_JOIN_MIDWAY / own_step.sum())
        self.start += self.predict(np.eye(1, len(self.states))[0])
        self.start[1] += _OTHER_WORK_AT_FIRST
        self.at_an_end: Flags = np.array([True, True, *(END in step.following for step in steps)])
        self.at_an_end &= [
            s.kind not in (Kind.ADDED, Kind.EARLY) and s.parent is None for s in self.states
        ]
