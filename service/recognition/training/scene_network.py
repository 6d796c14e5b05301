"""Trains the scene network, which reads the object state, the goal and pauses at each moment.

It sees the labelled steps shuffled. The order of steps is for the step graph to judge.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from capture.skeleton.features import MAX_GAP_S, STEP_S
from service.recognition.arrays import Doubles, Flags, Indices, log_softmax
from service.recognition.dataset import UNLABELLED
from service.recognition.goals.decoder import SCENE_FLOOR
from service.recognition.goals.level import GoalMetadata
from service.recognition.goals.ticks import ticks_in
from service.recognition.model import Model
from service.recognition.network import TemporalNetwork
from service.recognition.training.augmentation import Variation
from service.recognition.training.backpropagation import Example, Optimiser, Schedule, new_network
from service.recognition.training.batches import shuffled
from service.recognition.training.examples import LabelledRun, varied_features
from service.recognition.training.options import Progress

_CHANNELS = 48
_BLOCKS = ((1, 0), (4, 0), (16, 0))
_BATCH_STEPS, _EXCERPT_S = 1024, 12.0
_SMOOTHING = 0.05
_PILOT_SHARE = 0.3
"""Of the updates, made before the held-out runs are added."""
_UNTESTED_WEIGHT, _MOST_WEIGHT = 0.02, 0.5


class GoalRun(NamedTuple):
    """A labelled run, and its other targets at each of its N steps."""

    run: LabelledRun
    goals: Indices
    """`[N]`, or `UNLABELLED`."""
    objects: Doubles
    """`[N, O]` probabilities."""
    paused: Flags
    """`[N]`: whether the step is within a goal and has no label."""


def learn_scene_network(
    model: Model, metadata: GoalMetadata, runs: Sequence[GoalRun], progress: Progress
) -> tuple[TemporalNetwork, float]:
    """Return the network, and the weight that its view of the goal has earned on held-out runs."""
    rng = np.random.default_rng(model.metadata.trained_on.seed)
    network = new_network(model.inputs.width, sum(metadata.outputs), _CHANNELS, _BLOCKS, rng)
    steps = sum(int((each.goals != UNLABELLED).sum()) for each in runs)
    updates = max(40, round(min(3.5 * steps**0.5, 800)))

    def fitted(
        start: TemporalNetwork, chosen: Sequence[GoalRun], first: float, stop: float
    ) -> TemporalNetwork:
        count, batches = round((stop - first) * updates), _Batches(model, metadata, chosen, rng)
        optimiser = Optimiser(start, Schedule(count, input_dropout=0.2), rng)
        for update in range(count):
            optimiser.update(batches.draw())
            progress(first + update / updates, "Learning goals")
        return optimiser.network

    kept, held = _held_out(runs)
    if not held:
        return fitted(network, runs, 0, 1), _UNTESTED_WEIGHT
    network = fitted(network, kept, 0, _PILOT_SHARE)
    weight = _scene_weight(model, metadata, network, kept, held)
    return fitted(network, runs, _PILOT_SHARE, 1), weight


def _held_out(runs: Sequence[GoalRun]) -> tuple[list[GoalRun], list[GoalRun]]:
    """Hold out every fourth subject, or else sequence, whole."""
    labels = [each.run.recording.labels[0] for each in runs]
    groups = [label.subject or "" for label in labels]
    if len(set(groups)) < 2:
        groups = [label.sequence for label in labels]
    chosen = set(sorted(set(groups))[1::4])
    kept = [each for each, group in zip(runs, groups, strict=True) if group not in chosen]
    return kept, [each for each, group in zip(runs, groups, strict=True) if group in chosen]


def _scene_weight(
    model: Model,
    metadata: GoalMetadata,
    network: TemporalNetwork,
    kept: Sequence[GoalRun],
    held: Sequence[GoalRun],
) -> float:
    """Fit, by maximum likelihood, what a tick of the network adds to knowing the activity.

    Where goals differ only in the order of their steps that is nothing, whatever the network has
    memorised, and the order then decides alone.
    """
    counts = np.zeros((len(model.activities), len(metadata.names)))
    for each in kept:
        for activity, rows in each.run.steps.segments():
            counts[activity, each.goals[rows.start]] += 1
    priors, evidence, truth = [], [], []
    for each in held:
        logits = network(model.inputs(each.run.steps.features))[0].astype(float)
        logits = logits[:, len(metadata.object_states) : sum(metadata.outputs[:2])]
        odds = np.log(np.exp(logits - logits.max(axis=1, keepdims=True)) + SCENE_FLOOR)
        for activity, rows in each.run.steps.segments():
            if counts[:, goal := each.goals[rows.start]].any():
                priors.append(np.log(counts[activity] + 0.01))
                evidence.append(odds[rows].mean(axis=0) * ticks_in(STEP_S * len(odds[rows])))
                truth.append(goal)
    if not truth:
        return _UNTESTED_WEIGHT
    known, seen = np.array(priors), np.array(evidence)

    def loss(weight: float) -> float:
        return -float(log_softmax(known + weight * seen)[np.arange(len(truth)), truth].sum())

    best = minimize_scalar(loss, bounds=(0, _MOST_WEIGHT), method="bounded")
    return round(float(best.x), 3)


class _Batches:
    """Draws augmented excerpts, cuts them between labels, and joins the pieces at random."""

    def __init__(
        self,
        model: Model,
        metadata: GoalMetadata,
        runs: Sequence[GoalRun],
        rng: np.random.Generator,
    ) -> None:
        self._inputs, self._metadata, self._runs, self._rng = model.inputs, metadata, runs, rng
        labelled = [np.flatnonzero(each.goals != UNLABELLED) for each in runs]
        self._run = np.repeat(np.arange(len(runs)), list(map(len, labelled)))
        self._row = np.concatenate(labelled)
        goals = np.concatenate(
            [each.goals[rows] for each, rows in zip(runs, labelled, strict=True)]
        )
        # Goals are to be told apart, not ranked by how long they take.
        self._odds = np.cumsum(np.bincount(goals)[goals] ** -0.5)

    def draw(self) -> list[Example]:
        examples, labels = list[Example](), list[Indices]()
        while sum(map(len, labels)) < _BATCH_STEPS:
            example, label = self._excerpt()
            examples.append(example)
            labels.append(label)
        return shuffled(examples, labels, self._rng)

    def _excerpt(self) -> tuple[Example, Indices]:
        rng = self._rng
        pick = np.searchsorted(self._odds, rng.random() * self._odds[-1])
        run, goals, objects, paused = self._runs[self._run[pick]]
        times = run.steps.features.t
        start_s = times[self._row[pick]] - rng.random() * _EXCERPT_S
        track = run.recording.track.between(start_s - MAX_GAP_S, start_s + _EXCERPT_S + MAX_GAP_S)
        features, recorded_t = varied_features(track, Variation(), rng)
        rows = np.searchsorted(times, recorded_t - STEP_S / 2).clip(max=len(times) - 1)
        count = len(self._metadata.names)
        groups = [objects[rows], np.eye(count + 1, count)[goals[rows]]]
        if self._metadata.pauses:
            groups.append(np.column_stack([goals[rows] != UNLABELLED, paused[rows]]).astype(float))
        # One softmax covers every group of outputs, and each has an equal share of the target.
        smoothed = [x + _SMOOTHING * (x.mean(axis=1, keepdims=True) - x) for x in groups]
        targets = (np.hstack(smoothed) / len(groups)).astype(np.float32)
        return (self._inputs.varied(features, rng), targets), run.steps.label[rows]
