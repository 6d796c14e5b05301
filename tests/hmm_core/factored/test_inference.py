"""Factored inference against every path enumerated, and against the flattened model."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import hmm_core
from hmm_core import log
from hmm_core.factored import FactoredFilter, FactoredHMM, OnlineFactoredViterbi, factored_viterbi

seeds = st.integers(0, 10**6)
tiny_shapes = st.tuples(st.integers(1, 2), st.integers(1, 2), st.integers(1, 3))
# Up to sizes that are no multiple of the vector width, and span several vectors.
shapes = st.tuples(st.integers(1, 4), st.integers(1, 4), st.integers(1, 19))


def random_case(shape, length, seed):
    rng = np.random.default_rng(seed)

    def rows(*size):
        weights = rng.random(size)
        weights *= (rng.random(size) > 0.3) | (weights == weights.max(axis=-1, keepdims=True))
        return log(weights / weights.sum(axis=-1, keepdims=True))

    g, o, h = shape
    model = FactoredHMM(rows(g * o * h).reshape(shape), rows(g, g), rows(g, o, h, h), rows(h, o, o))
    return model, [rng.normal(0, 2, (length, size)) for size in (h, o, g)]


def every_path(model, frames):
    """Scores straight from the definition, without the flattened matrix."""
    manipulation, objects, goal = frames
    for path in itertools.product(np.ndindex(model.shape), repeat=len(goal)):
        score = model.log_start[path[0]]
        for (g0, o0, h0), (g, o, h) in itertools.pairwise(path):
            score += model.log_goal[g0, g] + model.log_manipulation[g, o0, h0, h]
            score += model.log_object[h, o0, o]
        for t, (g, o, h) in enumerate(path):
            score += goal[t, g] + objects[t, o] + manipulation[t, h]
        yield score, path


@given(tiny_shapes, st.integers(1, 3), seeds)
def test_viterbi_and_filter_equal_brute_force(shape, length, seed):
    model, frames = random_case(shape, length, seed)
    scores, paths = zip(*every_path(model, frames), strict=True)

    best = factored_viterbi(model, *frames)
    assert best.log_probability == pytest.approx(max(scores))
    assert tuple(zip(*best[:3], strict=True)) == paths[np.argmax(scores)]

    stream = FactoredFilter(model)
    marginals = stream.update(*frames)
    expected = np.zeros(shape)
    for score, path in zip(scores, paths, strict=True):
        expected[path[-1]] += np.exp(score - logsumexp(scores))
    assert stream.log_likelihood == pytest.approx(logsumexp(scores))
    assert stream.belief == pytest.approx(expected)
    for marginal, others in zip(marginals, [(1, 2), (0, 2), (0, 1)], strict=True):
        assert marginal[-1] == pytest.approx(expected.sum(axis=others))


@given(shapes, seeds, st.sampled_from([None, 0, 3]))
def test_online_decoding_equals_the_flattened_model(shape, seed, lag):
    model, frames = random_case(shape, 40, seed)
    joint, labels = model.joint_frames(*frames), model.chains[2] if seed % 2 else None
    flat = hmm_core.OnlineViterbi(model.log_start.ravel(), model.flattened(), lag, labels=labels)
    factored = OnlineFactoredViterbi(model, lag, labels=labels)
    for frame in joint:
        assert factored.update(frame).states.tolist() == flat.update(frame).states.tolist()
    assert factored.flush().states.tolist() == flat.flush().states.tolist()
    assert factored.log_probability == pytest.approx(flat.log_probability)


@given(shapes, seeds)
def test_filtering_in_pieces_equals_the_flattened_model(shape, seed):
    model, frames = random_case(shape, 30, seed)
    flat = hmm_core.filtering(
        model.log_start.ravel(), model.flattened(), model.joint_frames(*frames)
    )
    stream = FactoredFilter(model)
    pieces = [slice(0, 0), slice(0, 1), slice(1, 12), slice(12, 30)]
    goals = np.vstack([stream.update(*(chain[rows] for chain in frames))[0] for rows in pieces])
    assert goals == pytest.approx(flat.probabilities.reshape(30, shape[0], -1).sum(axis=2))
    assert stream.log_likelihood == pytest.approx(flat.log_likelihood)


def test_the_filter_passes_over_an_impossible_frame_and_survives_an_extreme_one():
    model, frames = random_case((2, 2, 3), 3, 0)
    blind, impossible = FactoredFilter(model), FactoredFilter(model)
    frames[0][2] -= 1e5
    for chain in frames:
        chain[1] = 0.0
    blind.update(*frames)
    frames[0][1] = -np.inf
    impossible.update(*frames)
    assert impossible.belief == pytest.approx(blind.belief)
    assert impossible.belief.sum() == pytest.approx(1)


def test_mistakes_are_named():
    model, (manipulation, objects, _) = random_case((2, 2, 3), 4, 0)
    tables = model.log_start, model.log_goal, model.log_manipulation, model.log_object
    with pytest.raises(ValueError, match=r"log_goal must have shape \(2, 2\)"):
        FactoredHMM(tables[0], np.zeros((3, 3)), *tables[2:])
    with pytest.raises(ValueError, match=r"log_goal\[1\] forbids everything"):
        FactoredHMM(tables[0], [[0, 0], [-np.inf, -np.inf]], *tables[2:])
    with pytest.raises(ValueError, match=r"objects must have shape \(4, 2\)"):
        factored_viterbi(model, manipulation, objects[:3])
    with pytest.raises(ValueError, match="is nan"):
        FactoredFilter(model).update(manipulation * np.nan, objects)
    assert len(factored_viterbi(model, manipulation[:0], objects[:0]).goals) == 0


def test_the_filter_believes_in_the_only_possible_state_however_small_its_prior():
    stay = np.log([[0.9, 0.1], [0.1, 0.9]])
    model = FactoredHMM([[[0.0, -720.0]]], [[0.0]], [[stay]], [[[0.0]], [[0.0]]])
    following = FactoredFilter(model)
    *_, manipulations = following.update([[-np.inf, 0.0], [0.0, 0.0]], [[0.0], [0.0]])
    np.testing.assert_allclose(manipulations, [[0, 1], [0.1, 0.9]])
    assert following.log_likelihood == pytest.approx(-720)
