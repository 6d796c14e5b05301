"""The default method: a network scores the beginning, middle and end of each activity."""

import math
from dataclasses import replace

import numpy as np

import hmm_core
from service.recognition.arrays import Doubles, Singles
from service.recognition.dataset import UNLABELLED
from service.recognition.network import TemporalNetwork
from service.recognition.training.backpropagation import Example, Schedule, fit_network, new_network
from service.recognition.training.options import Progress
from service.recognition.training.training_set import Learned, TrainingSet, even_states

STATES = 3
SCORE_WEIGHT = 0.3
"""Neighbouring steps see much the same thing, so each counts for less than a whole observation."""

_CHANNELS = 64
# Dilation and lead. The network sees 12.6 s back and 1 s ahead.
_BLOCKS = ((1, 1), (2, 2), (4, 4), (8, 0), (16, 0), (32, 0), (4, 0), (2, 2), (1, 1))
_BATCH_STEPS = 1400
_NONSENSE_RUNS = 2
_SMOOTHING = 0.05
_PRIOR_WEIGHT = 0.3
_DETOUR = -8.0
_LEAVING = -1.0


def learn_hybrid(lesson: TrainingSet, progress: Progress, pilot: Learned | None = None) -> Learned:
    """`pilot` is a network already trained on part of the same lesson, to carry on from."""
    # One more output learns nonsense. That puts unfamiliar motion far from every state's
    # prototypes, where it is noticed, so the output itself is dropped afterwards.
    states = STATES * len(lesson.activities)
    if pilot is not None and isinstance(pilot.emitter, TemporalNetwork):
        head = np.pad(pilot.emitter.head / np.float32(SCORE_WEIGHT), [(0, 0), (0, 1)])
        network = replace(pilot.emitter, head=head)
    else:
        network = new_network(lesson.inputs.width, states + 1, _CHANNELS, _BLOCKS, lesson.rng)
    targets, counts = smoothed_targets(states + 1), np.ones(states + 1)

    def next_batch() -> list[Example]:
        batch = [
            (lesson.inputs.varied(steps.features, lesson.rng), targets[even_states(steps, STATES)])
            for steps in lesson.varied_sample(_BATCH_STEPS)
        ]
        counts[:] += sum(wanted.sum(axis=0) for _, wanted in batch)
        for _ in range(_NONSENSE_RUNS if len(lesson.inputs.columns) else 0):
            features, nonsense = lesson.variations.draw_nonsense()
            batch.append((lesson.inputs(features), targets[np.where(nonsense, states, UNLABELLED)]))
        return batch

    schedule = Schedule(_updates(lesson))
    network = fit_network(
        network, next_batch, schedule, lesson.rng, lambda share: progress(share, "Training")
    )
    network = replace(network, head=scoring_head(network.head[:, :states], counts[:states]))
    return Learned(lesson.inputs, network, [phases()] * len(lesson.activities), True)


def _updates(lesson: TrainingSet) -> int:
    """More for more labels, and for more pairs of activities to tell apart."""
    wanted = 7 * max(math.sqrt(lesson.labelled_steps), math.comb(len(lesson.activities), 2))
    return max(20, round(lesson.effort * min(wanted, 2000)))


def smoothed_targets(outputs: int) -> Singles:
    """A row for each state, then one of zeros, which `UNLABELLED` picks."""
    rows = np.eye(outputs + 1, outputs, dtype=np.float32) * (1 - _SMOOTHING)
    rows[:-1] += _SMOOTHING / outputs
    return rows


def scoring_head(head: Singles, counts: Doubles) -> Singles:
    """Folds in the division by the priors that turns posteriors into scaled likelihoods."""
    scoring = head.copy()
    scoring[-1] -= _PRIOR_WEIGHT * np.log(counts / counts.mean())
    return scoring * np.float32(SCORE_WEIGHT)


def phases() -> "hmm_core.Chain":
    """In order, as a rule. Going back is allowed, so that long work is not ended to start anew."""
    in_order = np.eye(STATES) + np.eye(STATES, k=1)
    first = np.where(np.arange(STATES) == 0, 0.0, _DETOUR)
    return hmm_core.Chain(first, np.where(in_order, 0.0, _DETOUR), first[::-1] + _LEAVING)
