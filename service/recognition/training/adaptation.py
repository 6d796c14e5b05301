"""Fine-tunes a hybrid model to a site, or to a new activity, from a handful of examples.

The network's body stays as it is and its head is learned again. Embeddings that the base model
kept from its own training are rehearsed beside the site's, and more of them then test the result:
an activity that fades is rehearsed ever harder, until the model still knows it.
"""

from dataclasses import replace

import numpy as np

from capture.errors import InputError
from service.domain.site import DEFAULT_CATEGORIES
from service.recognition.appearance import AppearanceModel, appearances
from service.recognition.arrays import Doubles, Indices, Singles, log_softmax
from service.recognition.dataset import UNLABELLED
from service.recognition.ensemble import Ensemble
from service.recognition.model import Model
from service.recognition.network import affine
from service.recognition.training.hybrid import SCORE_WEIGHT, STATES, phases, smoothed_targets
from service.recognition.training.options import Progress
from service.recognition.training.training_set import Learned, TrainingSet, even_states

_STEPS_PER_ACTIVITY = 3000
_MOST_STEPS = 30_000
_STIFFNESS = 1e-3
_TESTED_SHARE = 0.4
_RETAINED = 0.9
"""The share of its examples of an activity that the model must still recognise."""
_DIVISIBLE = ("direct_work", "material_handling")
"""A new activity may be a finer name for part of these, as drilling is for tool work."""
_SITE_WEIGHT = 4.0
"""Of each state that the site shows, against each that is rehearsed at first. An online decoder
changes its mind only for a clear lead."""
_ATTEMPTS = 7


def adapt(base: Model, training_set: TrainingSet, progress: Progress) -> Learned:
    network = base.emitter
    if not isinstance(network, Ensemble):
        raise InputError(
            f"Only a hybrid model can be adapted, and this one is {base.metadata.method}. "
            "Train without --from."
        )
    progress(0.0, "Adapting")
    count = len(training_set.activities)
    outputs, old = STATES * count, network.head.shape[1]
    start = np.zeros((network.channels + 1, outputs), np.float32)
    start[:, :old] = network.head / SCORE_WEIGHT

    shown, states, pictures = _site_examples(network, training_set)
    weights = _SITE_WEIGHT / np.bincount(states)[states, None]
    shown_targets = smoothed_targets(outputs)[states] * weights
    vote = base.appearance and _with_new_activities(base.appearance, pictures, states, count)
    votes = vote(pictures) if vote else np.zeros((len(states), count), np.float32)

    exemplars = base.rejection.exemplars
    tested, rehearsed = (
        part.reshape(-1, network.channels)
        for part in np.split(exemplars, [int(_TESTED_SHARE * exemplars.shape[1])], axis=1)
    )
    old_targets = np.zeros((len(rehearsed), outputs), np.float32)
    old_targets[:, :old] = np.exp(log_softmax(affine(rehearsed, start[:, :old])))
    old_targets *= old / len(rehearsed)
    offsets = np.vstack([votes.repeat(STATES, axis=1) / SCORE_WEIGHT, 0 * old_targets])
    before = _activities(tested, start[:, :old])
    # Where the site has shown an activity, its labels may also take some of it away.
    untaught = np.setdiff1d(before, states // STATES)
    divisible = np.array([DEFAULT_CATEGORIES.get(x) in _DIVISIBLE for x in base.activities])

    known_as = _activities(rehearsed, start[:, :old])
    for attempt in range(_ATTEMPTS):
        progress((attempt + 1) / (_ATTEMPTS + 1), "Adapting")
        targets = np.vstack([shown_targets, old_targets], dtype=np.float32)
        head = _refit(start, np.vstack([shown, rehearsed]), offsets, targets)
        after = _activities(tested, head)
        same = (after == before) | (divisible[before] & (after >= len(base.activities)))
        retained = {x: float(same[before == x].mean()) for x in untaught}
        if not (fading := [x for x in untaught if retained[x] < _RETAINED]):
            break
        old_targets[np.isin(known_as, fading)] *= 3
    shares = {base.activities[x]: round(share, 3) for x, share in retained.items()}
    adapted = network.with_head(head * np.float32(SCORE_WEIGHT))
    return Learned(training_set.inputs, adapted, [phases()] * count, True, vote, shares)


def _site_examples(
    network: Ensemble, training_set: TrainingSet
) -> tuple[Singles, Indices, Singles]:
    """The embedding, the state and the appearance of varied labelled steps."""
    taught = np.unique(np.concatenate([run.steps.activity for run in training_set.runs]))
    sample = training_set.varied_sample(min(_STEPS_PER_ACTIVITY * len(taught), _MOST_STEPS))
    states = np.concatenate([even_states(steps, STATES) for steps in sample])
    shown = np.concatenate([network(training_set.inputs(steps.features))[1] for steps in sample])
    pictures = np.concatenate([appearances(steps.features) for steps in sample])
    labelled = states != UNLABELLED
    return shown[labelled], states[labelled], pictures[labelled]


def _with_new_activities(
    vote: AppearanceModel, pictures: Singles, states: Indices, count: int
) -> AppearanceModel:
    """A new activity is taken to look as its examples did, or like anything if there were none."""
    known = vote.likelihoods
    columns = [known]
    for activity in range(known.shape[1], count):
        own = pictures[(states // STATES == activity) & np.isfinite(pictures[:, 0]), :-1]
        looks = own.mean(axis=0) if len(own) else np.ones(own.shape[1])
        scaled = looks / looks.max() * known[:-1].max(axis=0).mean()
        columns.append(np.append(scaled, known[-1].mean()).astype(np.float32))
    return replace(vote, likelihoods=np.column_stack(columns))


def _activities(embeddings: Singles, head: Singles) -> Indices:
    return np.asarray(affine(embeddings, head).argmax(axis=1) // STATES)


def _refit(head: Singles, embeddings: Singles, offsets: Singles, targets: Singles) -> Singles:
    """Softmax regression, regularised towards the head that it starts from."""
    from scipy.optimize import minimize

    design = np.hstack([embeddings, np.ones((len(embeddings), 1), np.float32)])
    targets = targets / targets.sum()
    weight = targets.sum(axis=1, keepdims=True)

    def cost(flat: Doubles) -> tuple[float, Doubles]:
        change = flat.reshape(head.shape).astype(np.float32)
        logs = log_softmax(design @ (head + change) + offsets)
        slope = design.T @ (np.exp(logs) * weight - targets) + 2 * _STIFFNESS * change
        loss = _STIFFNESS * (flat @ flat) - (targets * logs).sum(dtype=float)
        return float(loss), slope.ravel().astype(float)

    found = minimize(
        cost, np.zeros(head.size), jac=True, method="L-BFGS-B", options={"maxiter": 80}
    )
    return np.asarray(head + found.x.reshape(head.shape), np.float32)
