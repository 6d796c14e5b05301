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


def learn_hybrid(
    training_set: TrainingSet, progress: Progress, pilot: Learned | None = None
) -> Learned:
    """Train the network. It starts from `pilot`, if one was trained on part of the same set."""
    # One more output learns nonsense. That puts unfamiliar motion far from every state's
    # prototypes, where it is noticed, so the output itself is dropped afterwards.
    states = STATES * len(training_set.activities)
    if pilot is not None and isinstance(pilot.emitter, TemporalNetwork):
        head = np.pad(pilot.emitter.head / np.float32(SCORE_WEIGHT), [(0, 0), (0, 1)])
        network = replace(pilot.emitter, head=head)
    else:
        network = new_network(
            training_set.inputs.width, states + 1, _CHANNELS, _BLOCKS, training_set.rng
        )
    targets, counts = smoothed_targets(states + 1), np.ones(states + 1)

    def next_batch() -> list[Example]:
        batch = [
            (
                training_set.inputs.varied(steps.features, training_set.rng),
                targets[even_states(steps, STATES)],
            )
            for steps in training_set.varied_sample(_BATCH_STEPS)
        ]
        counts[:] += sum(wanted.sum(axis=0) for _, wanted in batch)
        for _ in range(_NONSENSE_RUNS if len(training_set.inputs.columns) else 0):
            features, nonsense = training_set.variations.draw_nonsense()
            batch.append(
                (training_set.inputs(features), targets[np.where(nonsense, states, UNLABELLED)])
            )
        return batch

    schedule = Schedule(_updates(training_set))
    network = fit_network(
        network, next_batch, schedule, training_set.rng, lambda share: progress(share, "Training")
    )
    network = replace(network, head=scoring_head(network.head[:, :states], counts[:states]))
    return Learned(training_set.inputs, network, [phases()] * len(training_set.activities), True)


def _updates(training_set: TrainingSet) -> int:
    """The number of gradient steps, which grows with the labels and the activities."""
    wanted = 7 * max(
        math.sqrt(training_set.labelled_steps), math.comb(len(training_set.activities), 2)
    )
    return max(20, round(training_set.effort * min(wanted, 2000)))


def smoothed_targets(outputs: int) -> Singles:
    """Label-smoothed targets: a row for each state, then zeros, which `UNLABELLED` picks."""
    rows = np.eye(outputs + 1, outputs, dtype=np.float32) * (1 - _SMOOTHING)
    rows[:-1] += _SMOOTHING / outputs
    return rows


def scoring_head(head: Singles, counts: Doubles) -> Singles:
    """Folds in the division by the priors that turns posteriors into scaled likelihoods."""
    scoring = head.copy()
    scoring[-1] -= _PRIOR_WEIGHT * np.log(counts / counts.mean())
    return scoring * np.float32(SCORE_WEIGHT)


def phases() -> "hmm_core.Chain":
    """Return each activity's chain of phases. Going back is allowed, so long work can go on."""
    in_order = np.eye(STATES) + np.eye(STATES, k=1)
    first = np.where(np.arange(STATES) == 0, 0.0, _DETOUR)
    return hmm_core.Chain(first, np.where(in_order, 0.0, _DETOUR), first[::-1] + _LEAVING)
