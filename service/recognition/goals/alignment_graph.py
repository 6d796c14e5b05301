"""The learned routines as one HMM over time, in which the normal ways compete with deviations.

A step is a row of states, which gives it phases and a least duration. A deviation is a move that
costs a fixed amount, so the best path takes it only if its likelihood ratio against every normal
path is greater than that. A few executions cannot show every normal way: doing one of the goal's
activities once more, or leaving out one that it does not always need, is only a variant.
"""

import math
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from capture.skeleton.features import STEP_S
from hmm_core import Transitions
from service.recognition.arrays import Doubles, Singles, log_softmax
from service.recognition.goals.routines import END, START, Routine

PHASES = 3
MOST_STATES = 20_000

# What moves cost, in nats. A lower cost reports that deviation on thinner evidence.
_SKIP, _ADD, _SWAP = 6.0, 7.0, 3.0
_VARIANT_LEFT_OUT, _VARIANT_ADDED = 3.0, 4.0
_BEGIN_GOAL, _JOIN_MIDWAY, _ABANDON, _NO_GOAL, _UNFINISHED = 4.0, 6.0, 14.0, 2.0, 4.0
# For each tick, so that a state that accepts many activities does not swallow the steps.
_VARIANT_TICK, _NO_GOAL_TICK = 0.4, 0.6
# Neighbouring ticks see much the same thing, and the network is sometimes sure and wrong.
_PHASE_WEIGHT, _STEP_WEIGHT, _FLOOR = 0.5, 0.2, 0.01
_SHORTEST_SHARE, _LONGEST_ROW = 0.4, 9


class Role(Enum):
    BETWEEN_GOALS = auto()
    STEP = auto()
    EARLY = auto()
    """The step, done before the one that should precede it."""
    LATE = auto()
    """That preceding step, made up for afterwards."""
    VARIANT = auto()
    """After the step, one more of the activities that the goal, or most goals, have."""
    ADDED = auto()
    """After the step, any other activity."""


class Part(NamedTuple):
    role: Role
    routine: int
    step: int
    states: range


class Ticks(NamedTuple):
    scores: Doubles
    """`[T, columns]`: log-likelihoods. `AlignmentGraph.columns` gives each state's column."""
    misfits: Doubles
    """`[T, columns]`: how much less likely than the likeliest phase of any activity."""
    pauses: Doubles
    """`[T]`: the chance that this is time that the labels leave out."""
    activities: Doubles
    """`[T, activities]`: log-likelihoods."""


class _Move(NamedTuple):
    target: Part | None
    """None ends the goal."""
    cost: float
    skipped: tuple[int, int] | None = None
    """The routine and the step that it leaves out, if that is a deviation."""


def network_outputs(routines: Sequence[Routine], activities: Sequence[str]) -> int:
    """Each phase of each activity, a pause, then each step of each routine."""
    return PHASES * len(activities) + 1 + sum(len(routine.steps) for routine in routines)


def most_states(routines: Sequence[Routine]) -> int:
    """A bound on the size of their graph, without building it."""
    sizes = {routine.name: len(routine.steps) for routine in routines}
    copies = sum(sizes[sub.name] * sizes[name] for sub in routines for name in sub.interrupts)
    swaps = sum(
        routine.needs_step(first) or routine.needs_step(second)
        for routine in routines
        for first, step in enumerate(routine.steps)
        for second in step.following.keys() - {END}
    )
    steps = sum(sizes.values())
    return 2 + _LONGEST_ROW * (steps + 2 * swaps) + PHASES * (2 * steps + len(sizes) + copies)


class AlignmentGraph:
    def __init__(self, routines: Sequence[Routine], activities: Sequence[str]) -> None:
        self.routines, self._activities = routines, activities
        steps = [step for routine in routines for step in routine.steps]
        self.stride = max(1, int(np.quantile([step.usual_s or 0 for step in steps], 0.25)))
        """Feature steps in a tick. Short steps last about ten ticks, whatever the trade."""
        self._first_step = np.cumsum([0, *(len(routine.steps) for routine in routines)])[:-1]
        self._activity_of = np.array([activities.index(step.activities[0]) for step in steps])
        self._same_activity = np.eye(len(activities))[self._activity_of]
        own = np.maximum.reduceat(self._same_activity, self._first_step) > 0
        self._familiar = own | (own.mean(axis=0) > 0.5)
        self._step_columns = PHASES * len(steps)

        self.part_of: list[Part] = []
        """For each state."""
        self._columns: list[int] = []
        self._costs: dict[tuple[int, int], float] = {}
        self.skips: dict[tuple[Part, Part], tuple[int, int] | None] = {}
        self._link()
        self.columns = np.array(self._columns)

    @cached_property
    def transitions(self) -> Transitions:
        sources, targets = np.array(list(self._costs)).T
        costs = np.array(list(self._costs.values()))
        return Transitions.from_moves(len(self.columns), sources, targets, -costs)

    def ticks(self, logits: Singles) -> Ticks:
        """From the step network's outputs."""
        count = PHASES * self._familiar.shape[1] + 1
        firsts = np.arange(0, len(logits), self.stride)
        sizes = np.diff(firsts, append=len(logits))[:, None]
        phases, steps = (
            np.add.reduceat(np.exp(log_softmax(group.astype(float))), firsts) / sizes
            for group in (logits[:, :count], logits[:, count:])
        )
        by_phase = np.log(phases[:, :-1] + phases[:, -1:] + _FLOOR).reshape(len(firsts), -1, PHASES)
        by_phase -= by_phase.max(axis=(1, 2), keepdims=True)
        by_activity = by_phase.max(axis=2)[:, None]
        fits = np.hstack(
            [
                by_phase[:, self._activity_of].reshape(len(firsts), -1),
                np.where(self._familiar, by_activity, math.log(_FLOOR)).max(axis=2),
                np.where(self._familiar, math.log(_FLOOR), by_activity).max(axis=2),
                np.zeros((len(firsts), 1)),
            ]
        )
        # Which of its activity's steps this is, as told by the objects and the place.
        totals = (steps @ self._same_activity)[:, self._activity_of] + 1e-300
        which = _STEP_WEIGHT * np.log(steps / totals + _FLOOR)
        variants = np.maximum.reduceat(which, self._first_step, axis=1)
        scores = _PHASE_WEIGHT * fits
        scores[:, : self._step_columns] += which.repeat(PHASES, axis=1)
        scores[:, self._step_columns : -len(self.routines) - 1] += variants - _VARIANT_TICK
        scores[:, -1] -= _NO_GOAL_TICK
        misfits = -fits
        misfits[:, self._step_columns : -len(self.routines) - 1] += 2 * _VARIANT_TICK
        misfits[:, -1] += 2 * _NO_GOAL_TICK
        return Ticks(scores, misfits, phases[:, -1], by_activity[:, 0])

    def foreign_activity(self, routine: int, likelihoods: Doubles) -> str:
        foreign = np.where(self._familiar[routine], -np.inf, likelihoods)
        return self._activities[int(foreign.argmax())]

    def _link(self) -> None:
        anything = self._step_columns + 2 * len(self.routines)
        hub, aimless = (self._part(Role.BETWEEN_GOALS, -1, -1, [anything]) for _ in range(2))
        del self._costs[0, 0]
        self._join(hub, aimless, _NO_GOAL)
        self._join(aimless, hub, 0.0)
        starts = {aimless: _NO_GOAL}
        for number, routine in enumerate(self.routines):
            steps = self._steps(number, _LONGEST_ROW)
            swaps = self._swaps(number, steps, hub)
            for step in (START, *range(len(steps))):
                moves = list(self._onward(number, steps, step, swaps))
                moves += self._extras(number, step, moves, hub)
                if step != START:
                    self._leave(steps[step], [*moves, _Move(aimless, _ABANDON)], hub)
                    self._interrupt(steps[step], moves)
                    starts.setdefault(steps[step], _JOIN_MIDWAY)
                    continue
                rarity = -math.log(routine.weight)
                self._leave(hub, moves, hub, _BEGIN_GOAL + rarity)
                starts |= {x.target: x.cost + rarity for x in moves if x.target and not x.skipped}
        self.log_start = np.full(len(self._columns), -np.inf)
        self.log_start[[part.states[0] for part in starts]] = [-cost for cost in starts.values()]
        to_hub = (self._costs.get((state, 0), math.inf) for state in range(len(self._columns)))
        self.log_end = -np.minimum(list(to_hub), _UNFINISHED)

    def _steps(self, routine: int, longest_row: int) -> list[Part]:
        steps = range(len(self.routines[routine].steps))
        return [self._step(Role.STEP, routine, step, longest_row) for step in steps]

    def _step(self, role: Role, routine: int, step: int, longest_row: int = _LONGEST_ROW) -> Part:
        ticks = (self.routines[routine].steps[step].usual_s or 0) / STEP_S / self.stride
        row = min(max(round(_SHORTEST_SHARE * ticks), PHASES), longest_row)
        first = PHASES * (self._first_step[routine] + step)
        columns = [first + int(PHASES * (n + 0.5) / row) for n in range(row)]
        return self._part(role, routine, step, columns)

    def _onward(
        self, number: int, steps: Sequence[Part], step: int, swaps: dict[tuple[int, int], Part]
    ) -> Iterator[_Move]:
        """The moves to the steps that come next, or next but one."""
        routine = self.routines[number]
        for following, share in routine.after(step).items():
            yield _Move(None if following == END else steps[following], -math.log(share))
            if following == END:
                continue
            needed = routine.needs_step(following)
            for later, later_share in routine.after(following).items():
                cost, target = (
                    -math.log(share * later_share),
                    None if later == END else steps[later],
                )
                if needed:
                    yield _Move(target, cost + _SKIP, (number, following))
                else:
                    yield _Move(target, cost + _VARIANT_LEFT_OUT)
                if (following, later) in swaps:
                    yield _Move(swaps[following, later], cost + _SWAP)

    def _swaps(self, number: int, steps: Sequence[Part], hub: Part) -> dict[tuple[int, int], Part]:
        """For each pair of neighbours whose order matters, the second one done early."""
        routine, swaps = self.routines[number], {}
        for first, step in enumerate(routine.steps):
            for second in step.following:
                if second != END and (routine.needs_step(first) or routine.needs_step(second)):
                    early = swaps[first, second] = self._step(Role.EARLY, number, second)
                    late = self._step(Role.LATE, number, first)
                    self._join(early, late, 0.0)
                    self._leave(late, _plain(self._onward(number, steps, second, {})), hub)
        return swaps

    def _extras(self, number: int, step: int, onward: Sequence[_Move], hub: Part) -> list[_Move]:
        """The moves to whatever else might be done after a step."""
        column = self._step_columns + number
        variant = self._part(Role.VARIANT, number, step, [column] * PHASES)
        moves = [_Move(variant, _VARIANT_ADDED)]
        if step != START and not self._familiar[number].all():
            added = self._part(Role.ADDED, number, step, [column + len(self.routines)] * PHASES)
            self._leave(added, [*_plain(onward), *moves], hub)
            moves.append(_Move(added, _ADD))
        # A variant in place of a step is more often that step misread than a skip.
        self._leave(variant, [*_plain(onward), *moves[1:]], hub)
        return moves

    def _interrupt(self, paused: Part, onward: Sequence[_Move]) -> None:
        """A copy of each sub-goal, so that the state remembers where to resume."""
        resuming = [x for x in _plain(onward) if x.target and x.target.role == Role.STEP]
        for number, routine in enumerate(self.routines):
            if chance := routine.interrupts.get(self.routines[paused.routine].name):
                steps = self._steps(number, PHASES)
                for step, source in [(START, paused), *enumerate(steps)]:
                    cost = -math.log(chance) if step == START else 0.0
                    for move in self._onward(number, steps, step, {}):
                        if move.target:
                            self._join(source, move.target, cost + move.cost, move.skipped)
                        elif step != START:
                            for back in (*resuming, _Move(paused, _VARIANT_LEFT_OUT)):
                                assert back.target
                                self._join(source, back.target, move.cost + back.cost, move.skipped)

    def _part(self, role: Role, routine: int, step: int, columns: Sequence[int]) -> Part:
        states = range(len(self._columns), len(self._columns) + len(columns))
        self._columns += columns
        self._costs |= {(state, state): 0.0 for state in states}
        self._costs |= {(state - 1, state): 0.0 for state in states[1:]}
        self.part_of += [Part(role, routine, step, states)] * len(states)
        return self.part_of[-1]

    def _leave(self, source: Part, moves: Sequence[_Move], hub: Part, cost: float = 0.0) -> None:
        for move in moves:
            if (target := move.target or hub) != source:
                self._join(source, target, cost + move.cost, move.skipped)

    def _join(
        self, source: Part, target: Part, cost: float, skipped: tuple[int, int] | None = None
    ) -> None:
        move = source.states[-1], target.states[0]
        if cost < self._costs.get(move, math.inf):
            self._costs[move], self.skips[source, target] = cost, skipped


def _plain(moves: Iterator[_Move] | Sequence[_Move]) -> list[_Move]:
    return [move for move in moves if not move.skipped]
