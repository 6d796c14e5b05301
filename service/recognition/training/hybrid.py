"""The default method: networks score the beginning, middle and end of each activity.

The first sees far back, and so learns what usually comes before what. The second sees little, and
is shown the labelled stretches in random order, so it goes by what the work looks like. They err in
different places, and together they still see a step that is done out of its turn.
"""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

import hmm_core
from service.recognition.arrays import Doubles, Indices, Singles
from service.recognition.dataset import UNLABELLED
from service.recognition.ensemble import Ensemble
from service.recognition.model import Model
from service.recognition.network import TemporalNetwork
from service.recognition.training.backpropagation import Optimiser, Schedule, new_network
from service.recognition.training.batches import mixed, shuffled
from service.recognition.training.options import Progress, TrainingOptions
from service.recognition.training.pretraining import pretrained_body
from service.recognition.training.training_set import Learned, TrainingSet, even_states

STATES = 3
SCORE_WEIGHT = 0.3
"""Neighbouring steps see much the same thing, so each counts for less than a whole observation."""

_CHANNELS = 64
# Dilation and lead. The first network sees 12.6 s back and 1 s ahead.
_BLOCKS = ((1, 1), (2, 2), (4, 4), (8, 0), (16, 0), (32, 0), (4, 0), (2, 2), (1, 1))
_SECOND_BLOCKS = [0, 1, 2, 3, 7, 8]
"""Which of those the second network has. It sees 2.6 s back."""
_RATE, _GENTLE_RATE, _FEWEST_GENTLE_UPDATES = 0.02, 0.01, 80
"""A pretrained network is changed gently, if there is time for its new head to learn that way."""
_BATCH_STEPS = 1400
_NONSENSE_RUNS = 2
_SMOOTHING = 0.05
_PRIOR_WEIGHT = 0.3
_DETOUR = -8.0
_LEAVING = -1.0


def learn_hybrid(
    training_set: TrainingSet,
    options: TrainingOptions,
    progress: Progress,
    earlier: Learned | None = None,
) -> Learned:
    """Train the networks. They carry on from an `earlier` fit to part of the same set."""
    # One more output learns nonsense. That puts unfamiliar motion far from every state's
    # prototypes, where it is noticed, so the output itself is dropped afterwards.
    inputs, rng = training_set.inputs, training_set.rng
    states = STATES * len(training_set.activities)
    if earlier is not None and isinstance(earlier.emitter, Ensemble):
        scale = np.float32(len(earlier.emitter.members) / SCORE_WEIGHT)
        networks = [
            replace(member, head=np.pad(member.head * scale, [(0, 0), (0, 1)]))
            for member in earlier.emitter.members
        ]
    else:
        networks = _new_networks(training_set, states + 1, options.pretrained)[: options.networks]
    updates = _updates(training_set)
    gentle = options.pretrained is not None and updates >= _FEWEST_GENTLE_UPDATES
    schedule = Schedule(updates, _GENTLE_RATE if gentle else _RATE)
    # Each has its own generator, so that the threads cannot change the result.
    optimisers = [Optimiser(network, schedule, rng.spawn(1)[0]) for network in networks]
    targets, counts = smoothed_targets(states + 1), np.ones(states + 1)
    with ThreadPoolExecutor(1) as pool:
        running: list[Future[None]] = []
        for update in range(schedule.updates):
            sample, nonsense = training_set.varied_sample(_BATCH_STEPS), _nonsense(training_set)
            batch = [(inputs.varied(x.features, rng), even_states(x, STATES)) for x in sample]
            ordered, odd = ([(x, targets[y]) for x, y in part] for part in (batch, nonsense))
            counts += sum(wanted.sum(axis=0) for _, wanted in ordered)
            labels = [steps.label for steps in sample]
            for each in running:
                each.result()
            running = [
                pool.submit(x.update, mixed(shuffled(ordered, labels, rng), rng) + odd)
                for x in optimisers[1:]
            ]
            optimisers[0].update(ordered + odd)
            progress((update + 1) / schedule.updates, "Training")
    for each in running:
        each.result()
    share = np.float32(1 / len(optimisers))
    members = tuple(
        replace(x, head=scoring_head(x.head[:, :states], counts[:states]) * share)
        for x in (optimiser.network for optimiser in optimisers)
    )
    return Learned(inputs, Ensemble(members), [phases()] * len(training_set.activities), True)


def _nonsense(training_set: TrainingSet) -> list[tuple[Singles, Indices]]:
    """Inputs that turn into random motion, which has the output after the last state's."""
    inputs, output = training_set.inputs, STATES * len(training_set.activities)
    count = _NONSENSE_RUNS if len(inputs.columns) else 0
    drawn = (training_set.variations.draw_nonsense() for _ in range(count))
    return [(inputs(features), np.where(odd, output, UNLABELLED)) for features, odd in drawn]


def _new_networks(
    training_set: TrainingSet, outputs: int, pretrained: Model | None
) -> list[TemporalNetwork]:
    first, second = (
        new_network(training_set.inputs.width, outputs, _CHANNELS, _BLOCKS, training_set.rng)
        for _ in range(2)
    )
    if pretrained:
        body = pretrained_body(pretrained, training_set.inputs)
        first, second = replace(body, head=first.head), replace(body, head=second.head)
    parts = ("dilations", "leads", "convolutions", "mixes")
    return [first, replace(second, **{x: getattr(second, x)[_SECOND_BLOCKS] for x in parts})]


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
