"""Adds the goal level to a model that has learned its activities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from capture.errors import InputError
from capture.skeleton.features import STEP_S
from capture.skeleton.tracks import select_evidence
from hmm_core import log
from hmm_core.factored import FactoredFit, FactoredHMM, LabelledSequence, fit_factored
from service.domain.goal_settings import MOST_GOALS
from service.recognition.arrays import Doubles, Flags, Indices
from service.recognition.dataset import UNLABELLED, Recording
from service.recognition.goals.executions import (
    Execution,
    find_executions,
    find_fillers,
    other_work_share,
)
from service.recognition.goals.graph import MOST_STATES, most_states
from service.recognition.goals.level import GoalLevel, GoalMetadata
from service.recognition.goals.routine_learning import learn_routines, learn_scenes
from service.recognition.goals.routines import NO_GOAL
from service.recognition.model import Model
from service.recognition.training.examples import LabelledRun, unbroken_runs
from service.recognition.training.options import Progress
from service.recognition.training.scene_network import GoalRun, learn_scene_network
from service.recognition.training.training_set import even_states

_FOUND_OBJECT_STATES = 6
# Goals x object states x manipulations squared: the work of one step, and the size of a table.
_MOST_MOVES = 1_000_000
_FEWEST_PAUSED_STEPS = 30
_OUT_OF_ORDER = 0.02
"""How readily an activity is entered or left halfway, or goes back to an earlier phase."""
_INTO_UNKNOWN, _UNKNOWN_STEPS = 0.02, 30


@dataclass(frozen=True)
class _Names:
    goals: tuple[str, ...]
    objects: tuple[str, ...]


def add_goals(model: Model, recordings: Sequence[Recording], progress: Progress) -> Model:
    """Recordings that name no goal at all are left out. In the others, a blank means no goal."""
    progress(0.0, "Learning goals")
    recordings = [one for one in recordings if any(label.goal for label in one.labels)]
    runs = unbroken_runs(recordings, model.activities)
    fillers = find_fillers(recordings)
    executions = find_executions(recordings, fillers)
    if not runs or not executions:
        raise InputError(
            "The worker is not in sight in any sequence that has a goal. Check those rows' times, "
            "or delete the `goal` column."
        )
    names = _names(model, recordings)
    routines = learn_routines(executions)
    _check_size(model, names, most_states(routines))
    fit, object_targets = _fit(model, runs, names)
    goal_runs = [
        GoalRun(run, _numbered(run, names)[0, run.steps.label], objects, _paused(run, executions))
        for run, objects in zip(runs, object_targets, strict=True)
    ]
    metadata = GoalMetadata(
        names=names.goals,
        object_states=names.objects,
        routines=routines,
        fillers=fillers,
        other_work=other_work_share(recordings, fillers, len(executions)),
        normal_scenes=learn_scenes(executions),
        pauses=sum(int(each.paused.sum()) for each in goal_runs) >= _FEWEST_PAUSED_STEPS,
    )
    network, weight = learn_scene_network(model, metadata, goal_runs, progress)
    metadata = metadata.model_copy(update={"scene_weight": weight})
    return _with_level(model, GoalLevel(metadata, fit.model, network, model.inputs))


def keep_goals(adapted: Model, base: Model) -> Model:
    """Gives an adapted model the goals of its base. A new activity may be done in any goal, is a
    step of none, and leaves the objects as `unknown` does."""
    level, count = base.goals, len(adapted.state_outcomes)
    if level is None:
        return adapted
    old, (goals, objects, _) = level.hmm, level.hmm.shape
    _check_size(adapted, _Names(level.metadata.names, level.metadata.object_states), 0)
    # New activities come after the old ones, and before `unknown`.
    kept = np.append(np.arange(len(base.state_outcomes) - 1), count - 1)
    like = np.minimum(np.arange(count), len(kept) - 1)
    moves = np.tile(log(_usual_moves(adapted)), (goals, objects, 1, 1))
    moves[:, :, kept[:, None], kept] = old.log_manipulation
    hmm = FactoredHMM(old.log_start[..., like], old.log_goal, moves, old.log_object[like])
    return _with_level(adapted, replace(level, hmm=hmm))


def _with_level(model: Model, level: GoalLevel) -> Model:
    goals = level.metadata.model_dump(mode="json")
    metadata = model.metadata.model_copy(update={"goals": goals})
    return replace(model, metadata=metadata, goal_arrays=level.to_arrays())


def _names(model: Model, recordings: Sequence[Recording]) -> _Names:
    labels = [label for recording in recordings for label in recording.labels]
    goals = sorted({label.goal or NO_GOAL for label in labels})
    objects = sorted({label.object_state for label in labels if label.object_state})
    if len(objects) < 2 and not all(label.object_state for label in labels):
        wanted = _FOUND_OBJECT_STATES if model.inputs.evidence_names else 1
        room = _MOST_MOVES // (len(goals) * len(model.state_outcomes) ** 2)
        objects += [f"state {n + 1}" for n in range(len(objects), max(1, min(wanted, room)))]
    return _Names(tuple(goals), tuple(objects))


def _check_size(model: Model, names: _Names, graph_states: int) -> None:
    manipulations, goals = len(model.state_outcomes), len(set(names.goals) - {NO_GOAL})
    states = len(names.goals) * len(names.objects) * manipulations
    if (
        goals > MOST_GOALS
        or max(states, graph_states) > MOST_STATES
        or states * manipulations > _MOST_MOVES
    ):
        raise InputError(
            f"There are {goals} goals, {len(names.objects)} object states and "
            f"{len(model.activities)} activities, which is too many to follow together. Check the "
            "`goal` and `object_state` columns, and merge some names."
        )


def _numbered(run: LabelledRun, names: _Names) -> Indices:
    """The goals and the object states of the labels, then a column that `UNLABELLED` picks."""
    labels = run.recording.labels
    goals = [names.goals.index(label.goal or NO_GOAL) for label in labels]
    objects = [names.objects.index(s) if (s := x.object_state) else UNLABELLED for x in labels]
    return np.array([[*goals, UNLABELLED], [*objects, UNLABELLED]])


def _fit(
    model: Model, runs: Sequence[LabelledRun], names: _Names
) -> tuple[FactoredFit, list[Doubles]]:
    """Also the probabilities of the object states at each step of each run."""
    sequences, places = [], []
    for number, run in enumerate(runs):
        steps, features = run.steps, run.steps.features
        evidence = select_evidence(
            len(features.t), features.evidence, features.evidence_names, model.inputs.evidence_names
        )
        goals, objects = _numbered(run, names)[:, steps.label]
        manipulations = even_states(steps, _phases(model))
        edges = np.flatnonzero(np.diff(steps.activity != UNLABELLED, prepend=False, append=False))
        for rows in map(slice, edges[::2], edges[1::2]):
            chains = goals[rows], manipulations[rows], objects[rows], evidence[rows]
            sequences.append(LabelledSequence(*chains))
            places.append((number, rows))
    fit = fit_factored(
        sequences,
        (len(names.goals), len(names.objects), len(model.state_outcomes)),
        log_usual_moves=log(_usual_moves(model)),
        seed=model.metadata.trained_on.seed,
    )
    targets = [np.zeros((len(run.steps.activity), len(names.objects))) for run in runs]
    for (number, rows), shares in zip(places, fit.object_probabilities, strict=True):
        targets[number][rows] = shares
    return fit, targets


def _phases(model: Model) -> int:
    return (len(model.state_outcomes) - 1) // len(model.activities)


def _usual_moves(model: Model) -> Doubles:
    """Where no label says otherwise: phases in order, then any other activity, or `unknown`."""
    seen, outcome, phases = model.metadata.trained_on, model.state_outcomes[:-1], _phases(model)
    steps = [seen.seconds[name] / STEP_S / max(seen.examples[name], 1) for name in model.activities]
    leave = (phases / np.maximum(steps, 2 * phases))[outcome]
    phase, same = np.arange(len(outcome)) % phases, outcome[:, None] == outcome
    enters, exits = (np.where(phase == end, 1.0, _OUT_OF_ORDER) for end in (0, phases - 1))
    within = np.where(phase == phase[:, None] + 1, 1.0, _OUT_OF_ORDER)
    onward = np.where(same, within, np.outer(exits, enters) / (len(model.activities) - 1))
    np.fill_diagonal(onward, 0.0)
    moves = np.pad(onward * leave[:, None], (0, 1))
    moves[:-1, -1] = _INTO_UNKNOWN * leave
    moves[-1, :-1] = 1 / _UNKNOWN_STEPS / len(outcome)
    moves += np.diag([*(1 - leave), 1 - 1 / _UNKNOWN_STEPS])
    return moves


def _paused(run: LabelledRun, executions: Sequence[Execution]) -> Flags:
    """`[N]`: the steps that lie within a goal and have no label."""
    name = run.recording.name
    pieces = [piece for each in executions if each.recording.name == name for piece in each.pieces]
    within = np.searchsorted(np.sort(np.ravel(pieces)), run.steps.features.t) % 2 == 1
    return np.asarray(within & (run.steps.label == UNLABELLED))
