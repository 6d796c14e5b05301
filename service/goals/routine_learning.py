"""Learns each goal's routine, and its normal scenes, from labelled executions."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from service.goals.executions import Execution
from service.goals.normal import FEWEST_EXAMPLES, Normal, SceneMoments, duration_limit
from service.goals.routines import END, START, Routine, Step
from service.goals.scene import Scene
from service.recognition.labels import Label

_CONTEXT = 2
"""A step is known by this many activities: its own and those before it. More tells apart the
recurrences of an activity, and needs more examples."""


def learn_routines(executions: Sequence[Execution]) -> tuple[Routine, ...]:
    by_goal = defaultdict(list)
    for execution in executions:
        by_goal[execution.goal].append(execution)
    steps = {goal: sum(len(each.steps) for each in group) for goal, group in by_goal.items()}
    return tuple(_routine(goal, by_goal[goal], steps) for goal in sorted(by_goal))


def learn_scenes(executions: Sequence[Execution]) -> SceneMoments:
    normal = Normal()
    for execution in executions:
        track = execution.recording.track
        for step in execution.steps:
            row = max(0, int(np.searchsorted(track.t, step.start_s, "right")) - 1)
            evidence = Scene.of(track[row : row + 1]).evidence
            normal.add_scene(execution.goal, step.activity, evidence)
    return normal.scenes


def _routine(goal: str, executions: Sequence[Execution], step_counts: dict[str, int]) -> Routine:
    numbers: dict[tuple[str, ...], int] = {}
    following: defaultdict[int, Counter[int]] = defaultdict(Counter)
    examples: defaultdict[int, list[Label]] = defaultdict(list)
    for execution in executions:
        names = execution.activities
        contexts = (tuple(names[max(0, i + 1 - _CONTEXT) : i + 1]) for i in range(len(names)))
        path = [numbers.setdefault(context, len(numbers)) for context in contexts]
        for number, step in zip(path, execution.steps, strict=True):
            examples[number].append(step)
        for earlier, later in itertools.pairwise([START, *path, END]):
            following[earlier][later] += 1
    every_step = [step for execution in executions for step in execution.steps]
    parents = Counter(execution.parent for execution in executions)
    counts = [Counter(execution.activities) for execution in executions]
    occurrences = {
        name: (min(each[name] for each in counts), max(each[name] for each in counts))
        for name in dict.fromkeys(step.activity for step in every_step)
    }
    return Routine(
        name=goal,
        steps=tuple(
            _step(examples[number], every_step, following[number]) for number in numbers.values()
        ),
        first=_shares(following[START]),
        occurrences=occurrences,
        weight=max(0.05, parents[None] / len(executions)),
        interrupts={
            parent: min(0.5, count / step_counts[parent])
            for parent, count in parents.items()
            if parent is not None
        },
    )


def _step(examples: Sequence[Label], every_step: Sequence[Label], following: Counter[int]) -> Step:
    activity = examples[0].activity
    if len(examples) < FEWEST_EXAMPLES:
        examples = [step for step in every_step if step.activity == activity]
    durations = [step.end_s - step.start_s for step in examples]
    usual_s, longest_s = duration_limit(durations)
    enough = len(durations) >= FEWEST_EXAMPLES
    return Step(
        activities=(activity,),
        following=_shares(following),
        usual_s=round(usual_s, 2),
        # What was labelled is normal, however long it took.
        longest_s=round(max(longest_s, 1.5 * max(durations)), 2) if enough else None,
    )


def _shares(counts: Counter[int]) -> dict[int, float]:
    return {number: count / counts.total() for number, count in counts.items()}
