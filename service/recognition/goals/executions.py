"""Finds each execution of a goal in labels, which say only what goal every row serves."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from service.recognition.dataset import LONGEST_GAP_IN_GOAL_S, UNKNOWN, Recording
from service.recognition.labels import Label

# Executions at least this alike are taken to be cycles of one routine.
_ALIKE = 0.85
_FEWEST_CYCLES = 3
_COMPARED_STEPS = 60
# A filler has been seen after this many activities and before as many, in this share of the gaps
# between steps, and in nearly as many kinds of gap as chance would put it in.
_FILLER_NEIGHBOURS, _FILLER_RATE, _FILLER_REACH = 3, 0.2, 0.8


@dataclass
class Execution:
    goal: str
    recording: Recording
    steps: list[Label]
    """Consecutive rows of one activity are one step."""
    parent: str | None = None
    pieces: list[tuple[float, float]] = field(default_factory=list)
    """When it was the worker's own goal: more than one stretch if it was interrupted."""

    @property
    def activities(self) -> list[str]:
        return [step.activity for step in self.steps]


def find_executions(recordings: Sequence[Recording], fillers: Collection[str]) -> list[Execution]:
    """Find the executions, whose steps leave the fillers out."""
    unjoined = [_runs(recording, fillers) for recording in recordings]
    plain = _surely_whole(unjoined)
    runs = [run for each in unjoined for run in _composed(each, plain)]
    by_goal = defaultdict(list)
    for run in runs:
        by_goal[run.goal].append(run)
    executions: list[Execution] = []
    for group in by_goal.values():
        cycles = [_cycles(run) for run in group]
        repeating = sum(len(run.steps) for run, cut in zip(group, cycles, strict=True) if cut[1:])
        # A goal such as stacking repeats its steps too, but not in most of its executions alike.
        cyclic = repeating > 0.6 * sum(len(run.steps) for run in group)
        executions += itertools.chain(*cycles) if cyclic else group
    return executions


def find_fillers(recordings: Sequence[Recording]) -> tuple[str, ...]:
    """Name the activities that may come between any two steps, such as a brief rest."""
    runs = [run.activities for one in recordings for run in _runs(one, ()) if run]
    fillers = {label.activity for one in recordings for label in one.labels if label.fills_gap}
    for name, _ in Counter(itertools.chain(*runs)).most_common():
        if _is_filler(name, [[each for each in run if each not in fillers] for run in runs]):
            fillers.add(name)
    return tuple(sorted(fillers))


def other_work_share(
    recordings: Sequence[Recording], fillers: Collection[str], executions: int
) -> float:
    """Estimate how often a piece of work serves no goal, by the rule of succession."""
    ignored = {*fillers, UNKNOWN}
    aimless = sum(
        not goal
        for one in recordings
        for goal, _ in itertools.groupby(x.goal for x in one.labels if x.activity not in ignored)
    )
    return (aimless + 1) / (aimless + executions + 2)


def _is_filler(name: str, runs: Sequence[list[str]]) -> bool:
    """A step has its own places among the others. A filler turns up in any gap alike."""
    gaps = Counter(x for run in runs for x in itertools.pairwise(a for a in run if a != name))
    triples = (x for run in runs for x in zip(run, run[1:], run[2:], strict=False))
    filled = Counter((before, after) for before, middle, after in triples if middle == name)
    rate = min(filled.total() / max(gaps.total(), 1), 1.0)
    by_chance = sum(count * (1 - (1 - rate) ** count) for count in gaps.values())
    return (
        min(len({pair[side] for pair in filled}) for side in (0, 1)) >= _FILLER_NEIGHBOURS
        and rate >= _FILLER_RATE
        and sum(gaps[pair] for pair in filled) >= _FILLER_REACH * by_chance
        and all(set(run) != {name} for run in runs)
    )


def _runs(recording: Recording, fillers: Collection[str]) -> list[Execution | None]:
    """Unbroken stretches of one goal. None marks a break: no goal, or a long time unlabelled."""
    runs: list[Execution | None] = [None]
    for label in recording.labels:
        if label.activity == UNKNOWN or label.fills_gap:
            continue
        if runs[-1] and label.start_s - runs[-1].steps[-1].end_s > LONGEST_GAP_IN_GOAL_S:
            runs.append(None)
        if not label.goal:
            runs.append(None)
        elif runs[-1] and runs[-1].goal == label.goal:
            _append(runs[-1].steps, label)
        else:
            runs.append(Execution(label.goal, recording, [label]))
    for run in filter(None, runs):
        run.pieces = [(run.steps[0].start_s, run.steps[-1].end_s)]
        run.steps = [step for step in run.steps if step.activity not in fillers] or run.steps
    return runs


def _append(steps: list[Label], label: Label) -> None:
    """A step that goes on keeps its start, and gains only the time that was spent on it."""
    if steps[-1].activity == label.activity:
        steps[-1] = replace(steps[-1], end_s=steps[-1].end_s + label.end_s - label.start_s)
    else:
        steps.append(label)


def _surely_whole(recordings: Sequence[Sequence[Execution | None]]) -> dict[str, list[list[str]]]:
    """By goal, the activities of the runs that have no run of their own goal next but one."""
    whole = defaultdict(list)
    for runs in recordings:
        goals = [None, None, *(run and run.goal for run in runs), None, None]
        for index, run in enumerate(runs):
            if run and run.goal not in (goals[index], goals[index + 4]):
                whole[run.goal].append(run.activities)
    return whole


def _composed(
    runs: Sequence[Execution | None], whole: dict[str, list[list[str]]]
) -> list[Execution]:
    """In A, B, A, where the second A carries on rather than starts again, B is a sub-goal."""
    result: list[Execution] = []
    top: list[Execution] = []
    for run in runs:
        if run is None:
            top = []
        elif len(top) >= 2 and top[-2].goal == run.goal and _carries_on(top[-2], run, whole):
            top.pop().parent = run.goal
            for step in run.steps:
                _append(top[-1].steps, step)
            top[-1].pieces += run.pieces
        else:
            top.append(run)
            result.append(run)
    return result


def _carries_on(before: Execution, after: Execution, whole: dict[str, list[list[str]]]) -> bool:
    opening, resumed = before.activities, after.activities
    if len(known := whole[before.goal]) >= _FEWEST_CYCLES:
        finished = opening[-2:] in (each[-2:] for each in known)
        return not (finished and resumed[:2] in (each[:2] for each in known))
    if resumed[0] == opening[-1] != opening[0]:
        return True
    count = min(len(opening), len(resumed), 3)
    return _likeness(opening[:count], resumed[:count]) < 0.6


def _cycles(run: Execution) -> list[Execution]:
    """Cuts the run wherever its opening steps come again, if the parts are then alike."""
    names, best, best_likeness = run.activities, [0, len(run.steps)], _ALIKE
    for size in (1, 2, 3):
        cuts = [i for i in range(len(names)) if names[i : i + size] == names[:size]]
        parts = [names[a:b] for a, b in itertools.pairwise([*cuts, len(names)])]
        if len(parts) > 1 and len(parts[-1]) < len(parts[-2]):
            parts.pop()  # the labels may stop in the middle of a cycle
        if len(parts) >= _FEWEST_CYCLES:
            likeness = sum(map(_likeness, parts, parts[1:])) / (len(parts) - 1)
            if likeness > best_likeness + 1e-9:
                best, best_likeness = [*cuts, len(names)], likeness
    cycles = []
    for first, stop in itertools.pairwise(best):
        start_s = run.steps[first].start_s
        end_s = run.steps[stop].start_s if stop < len(names) else run.pieces[-1][1]
        pieces = [
            (max(a, start_s), min(b, end_s)) for a, b in run.pieces if a < end_s and b > start_s
        ]
        cycles.append(replace(run, steps=run.steps[first:stop], pieces=pieces))
    return cycles


def _likeness(one: Sequence[str], other: Sequence[str]) -> float:
    return SequenceMatcher(None, one[:_COMPARED_STEPS], other[:_COMPARED_STEPS]).ratio()
