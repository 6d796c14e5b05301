"""Adds the goal level to a model that has learned its activities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from capture.errors import InputError
from capture.features import MAX_GAP_S, STEP_S, FeatureStream
from capture.tracks import select_evidence
from hmm_core.arrays import log
from hmm_core.factored import FactoredFit, LabelledSequence, fit_factored
from service.goals.executions import find_executions
from service.goals.graph import NO_GOAL
from service.goals.level import GoalLevel, GoalMetadata
from service.goals.routine_learning import learn_routines, learn_scenes
from service.goals.routines import Routine
from service.goals.settings import MOST_GOALS, MOST_STEP_PAIRS
from service.recognition.arrays import Doubles, Indices
from service.recognition.augmentation import Variation, varied
from service.recognition.dataset import UNLABELLED, Recording
from service.recognition.examples import Run, Steps, unbroken_runs
from service.recognition.lesson import even_states
from service.recognition.model import Model
from service.recognition.network import Network
from service.recognition.network_training import Example, Schedule, fit_network, new_network
from service.recognition.options import Progress

_FOUND_OBJECT_STATES = 6
# Goals x object states x manipulations squared: the work of one step, and the size of a table.
_MOST_MOVES = 1_000_000
_MOST_STATES = 20_000
_CHANNELS = 48
_BLOCKS = ((1, 0), (4, 0), (16, 0))
_BATCH_STEPS, _STRETCH_S = 1024, 8.0
_SMOOTHING = 0.05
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
    executions = find_executions(recordings)
    if not runs or not executions:
        raise InputError(
            "The worker is not in sight in any sequence that has a goal. Check those rows' times, "
            "or delete the `goal` column."
        )
    names = _names(model, recordings)
    routines = learn_routines(executions)
    _check_size(model, names, routines)
    fit, object_targets = _fit(model, runs, names)
    network = _learn_network(model, runs, names, object_targets, progress)
    metadata = GoalMetadata(
        names=names.goals,
        object_states=names.objects,
        routines=routines,
        normal_scenes=learn_scenes(executions),
    )
    level = GoalLevel(metadata, fit.model, network, model.inputs, model.state_outcomes)
    described = model.metadata.model_copy(update={"goals": metadata.model_dump(mode="json")})
    return replace(model, metadata=described, extras=level.to_arrays())


def _names(model: Model, recordings: Sequence[Recording]) -> _Names:
    labels = [label for recording in recordings for label in recording.labels]
    goals = sorted({label.goal or NO_GOAL for label in labels})
    objects = sorted({label.object_state for label in labels if label.object_state})
    if len(objects) < 2 and not all(label.object_state for label in labels):
        wanted = _FOUND_OBJECT_STATES if model.inputs.evidence_names else 1
        room = _MOST_MOVES // (len(goals) * len(model.state_outcomes) ** 2)
        objects += [f"state {n + 1}" for n in range(len(objects), max(1, min(wanted, room)))]
    return _Names(tuple(goals), tuple(objects))


def _check_size(model: Model, names: _Names, routines: Sequence[Routine]) -> None:
    manipulations = len(model.state_outcomes)
    states = len(names.goals) * len(names.objects) * manipulations
    steps = {routine.name: len(routine.steps) for routine in routines}
    pairs = sum(steps[r.name] * (1 + sum(steps[p] for p in r.interrupts)) for r in routines)
    if (
        len(routines) > MOST_GOALS
        or states > _MOST_STATES
        or states * manipulations > _MOST_MOVES
        or pairs > 5 * MOST_STEP_PAIRS
    ):
        raise InputError(
            f"The labels name {len(routines)} goals, {len(names.objects)} object states and "
            f"{len(model.activities)} activities, which is too many to follow together. Check the "
            "`goal` and `object_state` columns, and merge some names."
        )


def _numbered(run: Run, steps: Steps, names: _Names) -> tuple[Indices, Indices]:
    """The goal and the object state of each step, or `UNLABELLED`."""
    labels = run.recording.labels
    goals = [names.goals.index(label.goal or NO_GOAL) for label in labels]
    objects = [names.objects.index(s) if (s := x.object_state) else UNLABELLED for x in labels]
    by_label = np.array([[*goals, UNLABELLED], [*objects, UNLABELLED]])
    return by_label[0, steps.label], by_label[1, steps.label]


def _fit(model: Model, runs: Sequence[Run], names: _Names) -> tuple[FactoredFit, list[Doubles]]:
    """Also the probabilities of the object states at each step of each run."""
    phases = (len(model.state_outcomes) - 1) // len(model.activities)
    sequences, places = [], []
    for number, run in enumerate(runs):
        steps, features = run.steps, run.steps.features
        evidence = select_evidence(
            len(features.t), features.evidence, features.evidence_names, model.inputs.evidence_names
        )
        goals, objects = _numbered(run, steps, names)
        manipulations = even_states(steps, phases)
        edges = np.flatnonzero(np.diff(steps.activity != UNLABELLED, prepend=False, append=False))
        for rows in map(slice, edges[::2], edges[1::2]):
            chains = goals[rows], manipulations[rows], objects[rows], evidence[rows]
            sequences.append(LabelledSequence(*chains))
            places.append((number, rows))
    fit = fit_factored(
        sequences,
        (len(names.goals), len(names.objects), len(model.state_outcomes)),
        log_usual_moves=log(_usual_moves(model, phases)),
        seed=model.metadata.trained_on.seed,
    )
    targets = [np.zeros((len(run.steps.activity), len(names.objects))) for run in runs]
    for (number, rows), shares in zip(places, fit.object_probabilities, strict=True):
        targets[number][rows] = shares
    return fit, targets


def _usual_moves(model: Model, phases: int) -> Doubles:
    """Where no label says otherwise: phases in order, then any other activity, or `unknown`."""
    seen, outcome = model.metadata.trained_on, model.state_outcomes[:-1]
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


def _learn_network(
    model: Model,
    runs: Sequence[Run],
    names: _Names,
    object_targets: Sequence[Doubles],
    progress: Progress,
) -> Network:
    """One softmax covers both kinds of output, and each kind is given half of every target."""
    rng = np.random.default_rng(model.metadata.trained_on.seed)
    times = [run.steps.features.t[run.steps.activity != UNLABELLED] for run in runs]
    # Goals are to be told apart, not ranked by how long they take.
    seconds = np.zeros(len(names.goals))
    goals = [_numbered(run, run.steps, names)[0] for run in runs]
    for each in goals:
        seconds += np.bincount(each[each != UNLABELLED], minlength=len(seconds))
    odds = np.cumsum(np.concatenate([seconds[each[each != UNLABELLED]] ** -0.5 for each in goals]))
    run_of, t_of = np.repeat(np.arange(len(runs)), list(map(len, times))), np.concatenate(times)

    def example() -> Example:
        pick = np.searchsorted(odds, rng.random() * odds[-1])
        run, start_s = runs[run_of[pick]], t_of[pick] - rng.random() * _STRETCH_S
        track = run.recording.track.between(start_s - MAX_GAP_S, start_s + _STRETCH_S + MAX_GAP_S)
        changed = varied(track, Variation(), rng)
        features = FeatureStream().update(changed)
        recorded_t = np.interp(features.t, changed.t, track.t)
        goal = _numbered(run, run.labelled(features, recorded_t), names)[0]
        recorded = np.searchsorted(run.steps.features.t, recorded_t - STEP_S / 2)
        objects = object_targets[run_of[pick]].take(recorded, axis=0, mode="clip")
        targets = np.hstack([_smoothed(objects), _smoothed(np.eye(len(names.goals))[goal])])
        targets[goal == UNLABELLED] = 0.0
        return model.inputs(features), (targets / 2).astype(np.float32)

    def next_batch() -> list[Example]:
        batch = [example()]
        while sum(len(inputs) for inputs, _ in batch) < _BATCH_STEPS:
            batch.append(example())
        return batch

    outputs = len(names.objects) + len(names.goals)
    network = new_network(model.inputs.width, outputs, _CHANNELS, _BLOCKS, rng)
    schedule = Schedule(max(20, round(min(2.5 * len(t_of) ** 0.5, 600))), input_dropout=0.2)
    return fit_network(
        network, next_batch, schedule, rng, lambda share: progress(share, "Learning goals")
    )


def _smoothed(shares: Doubles) -> Doubles:
    return (1 - _SMOOTHING) * shares + _SMOOTHING / int(shares.shape[1])
