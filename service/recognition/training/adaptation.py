"""Fine-tunes a hybrid model to a site, or to a new activity, from a handful of examples.

The network's body stays as it is and its head is learned again. The old training data is not at
hand, so embeddings drawn round the model's prototypes stand in for it, and nothing is forgotten.
"""

from dataclasses import replace

import numpy as np

from capture.errors import InputError
from service.recognition.arrays import Doubles, Singles, log_softmax
from service.recognition.dataset import UNLABELLED
from service.recognition.model import Model
from service.recognition.network import TemporalNetwork
from service.recognition.training.hybrid import SCORE_WEIGHT, STATES, phases, smoothed_targets
from service.recognition.training.options import Progress
from service.recognition.training.training_set import Learned, TrainingSet, even_states

_REHEARSED_PER_STATE = 300
_STEPS_PER_ACTIVITY = 3000
_MOST_STEPS = 30_000
_STIFFNESS = 1e-3


def adapt(base: Model, training_set: TrainingSet, progress: Progress) -> Learned:
    network = base.emitter
    if not isinstance(network, TemporalNetwork):
        raise InputError(
            f"Only a hybrid model can be adapted, and this one is {base.metadata.method}. "
            "Train without --from."
        )
    progress(0.0, "Adapting")
    outputs, old = STATES * len(training_set.activities), network.head.shape[1]
    head = np.zeros((network.channels + 1, outputs), np.float32)
    head[:, :old] = network.head / SCORE_WEIGHT

    taught = np.unique(np.concatenate([run.steps.activity for run in training_set.runs]))
    sample = training_set.varied_sample(min(_STEPS_PER_ACTIVITY * len(taught), _MOST_STEPS))
    states = np.concatenate([even_states(steps, STATES) for steps in sample])
    shown = np.concatenate([network(training_set.inputs(steps.features))[1] for steps in sample])
    shown, states = shown[states != UNLABELLED], states[states != UNLABELLED]
    # Each state of the site's weighs as much as each that is rehearsed.
    weight = _REHEARSED_PER_STATE / np.bincount(states)[states, None]
    shown_targets = smoothed_targets(outputs)[states] * weight.astype(np.float32)

    rehearsed = _rehearsal(base, training_set.rng)
    old_targets = np.zeros((len(rehearsed), outputs), np.float32)
    old_targets[:, :old] = np.exp(log_softmax(rehearsed @ head[:-1, :old] + head[-1, :old]))
    progress(0.4, "Adapting")
    head = _refit(head, np.vstack([shown, rehearsed]), np.vstack([shown_targets, old_targets]))
    adapted = replace(network, head=head * np.float32(SCORE_WEIGHT))
    return Learned(training_set.inputs, adapted, [phases()] * len(training_set.activities), True)


def _rehearsal(base: Model, rng: np.random.Generator) -> Singles:
    prototypes, spread = base.rejection.prototypes, base.rejection.spread
    picks = rng.integers(prototypes.shape[1], size=_REHEARSED_PER_STATE)
    centres = prototypes[:, picks]
    points = centres + spread[:, None, None] * rng.standard_normal(centres.shape, np.float32)
    return np.asarray(points.reshape(-1, prototypes.shape[2]))


def _refit(head: Singles, embeddings: Singles, targets: Singles) -> Singles:
    """Softmax regression, regularised towards the head that it starts from."""
    from scipy.optimize import minimize

    design = np.hstack([embeddings, np.ones((len(embeddings), 1), np.float32)])
    targets = targets / targets.sum()
    weight = targets.sum(axis=1, keepdims=True)

    def cost(flat: Doubles) -> tuple[float, Doubles]:
        change = flat.reshape(head.shape).astype(np.float32)
        logs = log_softmax(design @ (head + change))
        slope = design.T @ (np.exp(logs) * weight - targets) + 2 * _STIFFNESS * change
        loss = _STIFFNESS * (flat @ flat) - (targets * logs).sum(dtype=float)
        return float(loss), slope.ravel().astype(float)

    found = minimize(
        cost, np.zeros(head.size), jac=True, method="L-BFGS-B", options={"maxiter": 80}
    )
    return np.asarray(head + found.x.reshape(head.shape), np.float32)
