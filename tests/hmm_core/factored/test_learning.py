import itertools

import numpy as np
import pytest

from hmm_core import log
from hmm_core.factored import LabelledSequence, fit_factored

SHAPE = (2, 3, 2)
MEANS = np.array([[0.0, 0.0], [2.5, 0.0], [0.0, 2.5]])
# Manipulation 1 moves the object on to its next state; manipulation 0 leaves it alone.
OBJECT = np.array([0.97 * np.eye(3) + 0.01, 0.4 * np.eye(3) + 0.6 * np.roll(np.eye(3), 1, axis=1)])
# The chance of manipulation 1, by goal and object state.
ACTS = np.array([[0.1, 0.5, 0.2], [0.6, 0.1, 0.3]])


def sample(goal, rng, length=2500):
    manipulations, objects = [0], [0]
    for _ in range(length - 1):
        manipulations.append(int(rng.random() < ACTS[goal, objects[-1]]))
        objects.append(rng.choice(3, p=OBJECT[manipulations[-1], objects[-1]]))
    features = MEANS[objects] + rng.normal(size=(length, 2))
    features[rng.random((length, 2)) < 0.1] = np.nan
    return LabelledSequence([goal] * length, manipulations, np.array(objects), features)


@pytest.fixture(scope="module")
def sequences():
    rng = np.random.default_rng(0)
    return [sample(goal, rng) for goal in (0, 1)]


@pytest.mark.parametrize("labelled_share", [1.0, 0.05, 0.0])
def test_recovers_the_model_that_was_sampled(sequences, labelled_share):
    rng = np.random.default_rng(1)
    hidden = [
        one._replace(objects=np.where(rng.random(2500) < labelled_share, one.objects, -1))
        for one in sequences
    ]
    fit = fit_factored(hidden, SHAPE)
    orders = itertools.permutations(range(3)) if labelled_share == 0 else [(0, 1, 2)]
    order = list(min(orders, key=lambda order: np.abs(fit.means[list(order)] - MEANS).sum()))

    assert (np.diff(fit.objective) > -1e-6).all()
    assert fit.means[order] == pytest.approx(MEANS, abs=0.15)
    assert np.exp(fit.model.log_object)[:, order][:, :, order] == pytest.approx(OBJECT, abs=0.08)
    assert np.exp(fit.model.log_manipulation)[:, order, 0, 1] == pytest.approx(ACTS, abs=0.1)
    found = fit.object_probabilities[0][:, order].argmax(axis=1)
    assert (found == sequences[0].objects).mean() > 0.9


def test_forbidden_moves_stay_forbidden_and_unseen_states_stay_usable():
    sequence = LabelledSequence([0] * 4, [0, 1, 0, 1], [-1] * 4, np.zeros((4, 0)))
    usual = log([[1, 1, 1], [0, 1, 1], [0, 0, 1]])
    model = fit_factored([sequence], (2, 2, 3), log_usual_moves=usual).model
    assert (model.log_manipulation[:, :, 1, 0] == -np.inf).all()
    assert np.exp(model.flattened()).sum(axis=1) == pytest.approx(1)


def test_labels_out_of_range_are_refused():
    with pytest.raises(ValueError, match="goals must be integers from 0 to 1"):
        fit_factored([LabelledSequence([2], [0], [0], [[0.0]])], SHAPE)
