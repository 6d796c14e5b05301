"""Compiles written and learned routines into one HMM, whose paths are the ways that work can go.

Each node of `arcs.py` becomes a row of states, which gives a step phases and a least duration.
"""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from hmm_core import Transitions
from service.recognition.arrays import Doubles
from service.recognition.goals.arcs import (
    JUNCTION,
    PERFORMING,
    Arcs,
    Node,
    Role,
    StepPosition,
)
from service.recognition.goals.emissions import ANYTHING, Emissions, Expectation, Wants, exact
from service.recognition.goals.odds import HURRY, PAUSE, UNDER_WAY, UNFINISHED, Odds
from service.recognition.goals.routines import END, START, Routine
from service.recognition.goals.ticks import PHASES, ticks_in

MOST_STATES = 30_000
"""For learned routines. Written ones can take as many again, within the decoder's limit."""
_LONGEST_PHASED_S = 5.0
"""Longer work repeats itself, so that its beginning looks like its end."""
_SHORTEST_SHARE = 0.5
"""Of its usual duration: the least that a step is taken to last."""
_LONGEST_ROW = 9


def most_states(routines: Sequence[Routine]) -> int:
    """Bound the size of their graph, without building it."""
    sizes = {routine.name: len(routine.steps) for routine in routines}
    copies = sum(sizes[sub.name] * sizes[name] for sub in routines for name in sub.interrupts)
    swaps = sum(len(routine.swaps) for routine in routines)
    steps = sum(sizes.values())
    beside = 1 + len(ANYTHING)
    rows = (_LONGEST_ROW + beside) * (steps + 2 * swaps) + (PHASES + beside) * copies
    return rows + beside * (len(routines) + 2)


class StepGraph:
    """`labels` gives the node of each state. Goals are numbered as `routines`, and then no goal."""

    def __init__(self, routines: Sequence[Routine], activities: Sequence[str], odds: Odds) -> None:
        self.routines, self.activities = tuple(routines), tuple(activities)
        moves = Arcs(routines, len(activities), odds)
        arcs = moves.reachable()
        self.nodes = sorted(arcs, key=lambda node: (self.goal_of(node), node == JUNCTION))
        rows = [self._row(node) for node in self.nodes]
        self.labels = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
        firsts = np.searchsorted(self.labels, np.arange(len(rows))).tolist()
        self._states = {
            node: range(first, first + len(row))
            for node, first, row in zip(self.nodes, firsts, rows, strict=True)
        }
        self.emissions = Emissions([x for row in rows for x in row], activities, odds.tick_weight)
        goals = np.array([self.goal_of(node) for node in self.nodes])[self.labels]
        self._goal_firsts = np.searchsorted(goals, np.arange(len(routines) + 1))
        self.log_end = exact(np.where(goals == len(routines), 0.0, math.log(UNFINISHED)))
        """The scores of one more tick, after a visit's last."""
        self.transitions = self._link(arcs)
        self._start = moves.openings(UNDER_WAY)
        self._resuming = {Role.PAUSE: PAUSE, Role.EXTRA: moves.extra}
        self._next_activities = np.array([self._next(node) for node in self.nodes])

    def goal_of(self, node: Node) -> int:
        return node.routine if node.routine >= 0 else len(self.routines)

    def position(self, scores: Doubles) -> StepPosition | None:
        """Find the step that the best of the states' `scores` has reached, if any."""
        node = self.nodes[self.labels[scores.argmax()]]
        return node.parent or (StepPosition(node.routine, node.step) if node.step >= 0 else None)

    def log_start(self, waiting: Iterable[StepPosition]) -> Doubles:
        """Weigh a visit's first state. It may well carry on with a goal that is `waiting`."""
        start = np.full(len(self.labels), -np.inf)
        resumed = {Node(role, *at): p for at in waiting for role, p in self._resuming.items()}
        for node, chance in (self._start | resumed).items():
            start[self._states[node][0]] = math.log(chance)
        return exact(start)

    def goal_scores(self, scores: Doubles) -> Doubles:
        """Reduce the states' scores to the best of each goal. The junction, last, is of none."""
        return np.asarray(np.maximum.reduceat(scores[:-1], self._goal_firsts))

    def next_activity(self, scores: Doubles, goal_weights: Doubles, present: str) -> str | None:
        """Predict it from each goal's best state. None while no goal is likeliest."""
        if goal_weights[-1] > 0.5:
            return None
        bounds = itertools.pairwise(self._goal_firsts.tolist())
        best = [first + scores[first:stop].argmax() for first, stop in bounds]
        shares = goal_weights[:-1] @ self._next_activities[self.labels[best]]
        shares[[name == present for name in self.activities]] = 0.0
        return self.activities[shares.argmax()] if shares.any() else None

    def _row(self, node: Node) -> list[Expectation]:
        goal = self.goal_of(node)
        if node == JUNCTION:
            return [Expectation(Wants.NOTHING, goal)]
        if node.role in (Role.REST, Role.PAUSE):
            own_goal = node.routine >= 0 and node.parent is None
            may_end = own_goal and END in self.routines[node.routine].after(node.step)
            return [Expectation(Wants.LAST_FILLER if may_end else Wants.FILLER, goal)]
        if node.role not in PERFORMING:
            return [Expectation(wants, goal) for wants in ANYTHING]
        step = self.routines[node.routine].steps[node.performed]
        wants = Wants.STEP_ELSEWHERE if node.role == Role.MISPLACED else Wants.STEP
        expected = Expectation(wants, goal, step.activities, step.zone)
        if step.usual_s is None:
            return [expected] * PHASES
        # There are many copies of a sub-goal, so their rows are kept short.
        longest = PHASES if node.parent else _LONGEST_ROW
        length = min(max(ticks_in(_SHORTEST_SHARE * step.usual_s), PHASES), longest)
        if step.usual_s > _LONGEST_PHASED_S:
            return [expected] * length
        return [expected._replace(phase=int(PHASES * (n + 0.5) / length)) for n in range(length)]

    def _link(self, arcs: dict[Node, dict[Node, float]]) -> Transitions:
        moves: dict[tuple[int, int], float] = {}
        for node, row in self._states.items():
            for target, chance in arcs[node].items():
                # A step that is resumed has had its least duration already.
                resumed = node != target == node._replace(role=Role.STEP)
                moves[row[-1], self._states[target][-1 if resumed else 0]] = chance
            moves |= dict.fromkeys(itertools.pairwise(row), 1.0)
            if node.role in (Role.EXTRA, Role.OTHER_WORK):
                moves[row[0], row[2]] = moves[row[1], row[1]] = 1.0
            elif node != JUNCTION:
                moves |= {(state, state): 1.0 for state in row}
                if len(row) == PHASES:
                    moves[row[0], row[-1]] = HURRY
        sources, targets = np.array(list(moves)).T
        weights = exact(np.log(list(moves.values())))
        return Transitions.from_moves(len(self.labels), sources, targets, weights)

    def _next(self, node: Node) -> Doubles:
        """The probability of each activity as the next step's."""
        shares = np.zeros(len(self.activities))
        if node.routine >= 0:
            routine = self.routines[node.routine]
            for number, share in routine.after(node.step).items():
                if number == END and node.parent:
                    shares += share * self._next(Node(Role.STEP, *node.parent))
                    continue
                following = routine.steps[routine.due_after(START) if number == END else number]
                for name in following.activities:
                    shares[self.activities.index(name)] += share / len(following.activities)
        return shares
