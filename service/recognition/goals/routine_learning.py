"""Learns each goal's routine, and its normal scenes, from labelled executions."""

import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from service.recognition.goals.executions import Execution
from service.recognition.goals.normal import (
    FEWEST_EXAMPLES,
    Normal,
    SceneMoments,
    far_too_long,
    spread,
)
from service.recognition.goals.routines import END, START, Routine, Step
from service.recognition.goals.scene import Sighting

_CONTEXT = 2
"""A step is known by this many activities: its own and those before it. More tells apart the
recurrences of an activity, and needs more examples."""
_MOST_IF_ESSENTIAL = 2.1
"""On average. Nobody misses one of many like steps."""
_PRIOR_EXAMPLES = 2
"""What the wider group is worth in a usual duration."""
_PAST_THE_LONGEST = 1.2

_Place = tuple[str, str, int]
"""An activity, a goal and a step."""


def learn_routines(executions: Sequence[Execution]) -> tuple[Routine, ...]:
    paths = _step_paths(executions)
    by_goal: defaultdict[str, list[tuple[Execution, list[int]]]] = defaultdict(list)
    seconds: defaultdict[_Place, list[float]] = defaultdict(list)
    for execution, path in zip(executions, paths, strict=True):
        by_goal[execution.goal].append((execution, path))
        for label, number in zip(execution.steps, path, strict=True):
            seconds[label.activity, execution.goal, number].append(label.end_s - label.start_s)
    timings = _timings(seconds)
    steps = {goal: sum(len(path) for _, path in group) for goal, group in by_goal.items()}
    return tuple(_routine(goal, by_goal[goal], timings, steps) for goal in sorted(by_goal))


def _step_paths(executions: Sequence[Execution]) -> list[list[int]]:
    """For each execution, the numbers that its steps have in its goal's routine."""
    numbers: defaultdict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    paths = []
    for execution in executions:
        names, known = execution.activities, numbers[execution.goal]
        contexts = (tuple(names[max(0, i + 1 - _CONTEXT) : i + 1]) for i in range(len(names)))
        paths.append([known.setdefault(context, len(known)) for context in contexts])
    return paths


def learn_scenes(executions: Sequence[Execution]) -> SceneMoments:
    normal = Normal()
    for execution in executions:
        track = execution.recording.track
        for step in execution.steps:
            row = max(0, int(np.searchsorted(track.t, step.start_s, "right")) - 1)
            evidence = Sighting(track, row).evidence
            normal.add_scene(execution.goal, step.activity, evidence)
    return normal.scenes


def _routine(
    goal: str,
    executions: Sequence[tuple[Execution, list[int]]],
    timings: dict[_Place, tuple[float, float | None]],
    step_counts: dict[str, int],
) -> Routine:
    following: defaultdict[int, Counter[int]] = defaultdict(Counter)
    activities: dict[int, str] = {}
    for execution, path in executions:
        activities |= zip(path, execution.activities, strict=True)
        for earlier, later in itertools.pairwise([START, *path, END]):
            following[earlier][later] += 1
    parents = Counter(execution.parent for execution, _ in executions)
    counts = [Counter(execution.activities) for execution, _ in executions]
    return Routine(
        name=goal,
        steps=tuple(
            Step(
                activities=(activity,),
                following=_shares(following[number]),
                usual_s=timings[activity, goal, number][0],
                longest_s=timings[activity, goal, number][1],
            )
            for number, activity in activities.items()
        ),
        first=_shares(following[START]),
        essential=tuple(
            name
            for name in counts[0]
            if all(name in each for each in counts)
            and statistics.fmean(each[name] for each in counts) <= _MOST_IF_ESSENTIAL
        ),
        weight=max(0.05, parents[None] / len(executions)),
        interrupts={
            parent: min(0.5, count / step_counts[parent])
            for parent, count in parents.items()
            if parent is not None
        },
    )


def _timings(seconds: dict[_Place, list[float]]) -> dict[_Place, tuple[float, float | None]]:
    """Each step's usual duration, and its longest. A step with few examples leans on its activity
    in that goal, and that on the activity in all goals, which also says how much durations vary."""
    logs: defaultdict[tuple[str | int, ...], list[float]] = defaultdict(list)
    for place, durations in seconds.items():
        for size in (1, 2, 3):
            logs[place[:size]] += [math.log(max(each, 0.1)) for each in durations]
    middles: dict[tuple[str | int, ...], float] = {}
    for group, values in sorted(logs.items(), key=lambda item: len(item[0])):
        prior = middles.get(group[:-1], statistics.fmean(values))
        middles[group] = (sum(values) + _PRIOR_EXAMPLES * prior) / (len(values) + _PRIOR_EXAMPLES)
    residuals: defaultdict[str, list[float]] = defaultdict(list)
    for place in seconds:
        residuals[place[0]] += [value - middles[place] for value in logs[place]]
    spreads = {name: spread(each) for name, each in residuals.items()}

    def timing(place: _Place) -> tuple[float, float | None]:
        usual_s = math.exp(middles[place])
        # What was labelled is normal, however long it took.
        labelled_s = _PAST_THE_LONGEST * max(seconds[place])
        longest_s = max(far_too_long(usual_s, spreads[place[0]]), labelled_s)
        enough = len(residuals[place[0]]) >= FEWEST_EXAMPLES
        return round(usual_s, 2), round(longest_s, 2) if enough else None

    return {place: timing(place) for place in seconds}


def _shares(counts: Counter[int]) -> dict[int, float]:
    return {number: count / counts.total() for number, count in counts.items()}
