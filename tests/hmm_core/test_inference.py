import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from hypothesis import given
from scipy.special import logsumexp

import hmm_core
from hmm_core import (
    ImpossibleSequence,
    Transitions,
    filtering,
    log,
    log_likelihood,
    online,
    smoothing,
    viterbi,
)
from hmm_core._kernels.max_product.few_states import viterbi_few_states
from hmm_core.inference import checked_model, forward_backward
from tests.hmm_core.oracles import every_path, log_weights, randoms, small_model

BATCH = [viterbi, log_likelihood, filtering, smoothing]


def passes(start, moves, frames, end=None, backward=True):
    """The probabilities, the score and the expected moves."""
    moves, ends, block = checked_model(start, moves, frames, end)
    out, counts = np.empty(block.shape), np.zeros((block.shape[1],) * 2)
    return out, forward_backward(moves, ends, block, out, backward=backward, counts=counts), counts


def layouts(moves):
    sources, targets = np.indices(moves.shape).reshape(2, -1)
    return [moves, Transitions.from_moves(len(moves), sources, targets, moves.ravel())]


def marginals(paths, scores, n):
    return np.einsum("p,ptn->tn", np.exp(scores - logsumexp(scores)), np.eye(n)[paths])


@pytest.mark.parametrize("scale", [1, 128, 1024])
@given(randoms)
def test_every_algorithm_equals_enumeration(scale, random):
    start, moves, frames = small_model(random)
    frames, n = frames * scale, len(start)
    end = log_weights(random, n, forbidden=0.2, ties=True) if random.random() < 0.5 else None
    paths, scores = every_path(start, moves, frames, end)
    for transitions in layouts(moves):
        model = start, transitions, frames
        assert log_likelihood(*model, log_end=end) == pytest.approx(logsumexp(scores))
        if scores.max() == -np.inf:
            for function in (viterbi, smoothing):
                with pytest.raises(ImpossibleSequence):
                    function(*model, log_end=end)
            continue
        best = viterbi(*model, log_end=end)
        assert best.log_probability == pytest.approx(scores.max())
        assert best.path.tolist() == paths[scores.argmax()].tolist()

        expected, smoothed = marginals(paths, scores, n), smoothing(*model, log_end=end)
        np.testing.assert_allclose(smoothed.probabilities, expected, atol=1e-11)
        forbidden = np.eye(n)[paths[scores > -np.inf]].sum(axis=0) == 0
        assert not smoothed.probabilities[forbidden].any()
        for t, row in enumerate(filtering(*model).probabilities):
            so_far = marginals(*every_path(start, moves, frames[: t + 1]), n)
            np.testing.assert_allclose(row, so_far[t], atol=1e-11)
        counts, shares = np.zeros((n, n)), np.exp(scores - logsumexp(scores))
        np.add.at(counts, (paths[:, :-1], paths[:, 1:]), shares[:, None])
        np.testing.assert_allclose(passes(*model, end)[2], counts, atol=1e-10)


class GivenScores(BaseHMM):
    def _compute_log_likelihood(self, frames):
        return frames


@pytest.mark.parametrize("n", [1, 2, 7, 8, 9, 16, 17, 24, 31, 50, 83, 137])
@pytest.mark.parametrize("topology", ["dense", "sparse", "left-right"])
def test_results_agree_with_hmmlearn(n, topology):
    random = np.random.default_rng(n)
    allowed = {
        "dense": 1,
        "sparse": np.eye(n) + (random.random((n, n)) < 0.04),
        "left-right": np.eye(n) + np.eye(n, k=1),
    }[topology]
    moves = random.random((n, n)) * allowed
    peer = GivenScores(n)
    peer.startprob_, peer.transmat_ = random.dirichlet(np.ones(n)), moves / moves.sum(1)[:, None]
    frames = random.normal(0, 4, (150, n))
    model = log(peer.startprob_), log(peer.transmat_), frames
    score, path = peer.decode(frames)
    assert viterbi(*model).log_probability == pytest.approx(score, rel=1e-12)
    np.testing.assert_array_equal(viterbi(*model).path, path)
    score, posteriors = peer.score_samples(frames)
    assert log_likelihood(*model) == pytest.approx(score, rel=1e-12)
    np.testing.assert_allclose(smoothing(*model).probabilities, posteriors, atol=1e-11)
    dense, listed = (passes(model[0], each, frames) for each in layouts(model[1]))
    np.testing.assert_allclose(dense[2], listed[2], atol=1e-10)


@given(randoms)
def test_skipping_hopeless_sources_in_a_large_model_changes_no_tie(random):
    n, ties = random.integers(80, 200), random.random() < 0.7
    moves = log_weights(random, n, n, forbidden=random.choice([0, 0.1, 0.8]), ties=ties)
    moves[:, random.integers(n)] = -np.inf
    moves[np.diag_indices(n)] += random.integers(5)
    frames = log_weights(random, 12, n, forbidden=random.choice([0, 0.7]), ties=ties)
    frames *= random.integers(1, 9, frames.shape)
    np.testing.assert_equal(*(viterbi(np.zeros(n), each, frames) for each in layouts(moves)))


def plain_viterbi(moves, frames):
    """Step by step in float64, with each frame's best score taken off, as the kernels round."""
    scores, back = frames[0] - frames[0].max(), []
    for frame in frames[1:]:
        offers = scores[:, None] + moves
        back.append(offers.argmax(axis=0))
        scores = offers.max(axis=0) + frame
        scores -= scores.max()
    path = [scores.argmax()]
    for origins in reversed(back):
        path.append(origins[path[-1]])
    return path[::-1]


@given(randoms)
def test_screening_in_16_bits_changes_no_path_at_any_scale(random):
    n = random.choice([80, 97, 128, 129, 161, 263])
    # From differences far below one unit of the screen to far beyond its range.
    spreads = random.choice([1e-9, 2e-3, 0.02, 1, 40, 1e4], 2)
    moves = random.normal(0, spreads[0], (n, n)) + random.choice([0, 0, -1e8, -1e17], n)
    moves[np.diag_indices(n)] += random.choice([0, 8, 100])
    frames = random.normal(0, spreads[1], (8, n))
    expected, decoder = plain_viterbi(moves, frames), hmm_core.OnlineViterbi(np.zeros(n), moves)
    assert viterbi(np.zeros(n), moves, frames).path.tolist() == expected
    assert [*decoder.update(frames).states, *decoder.flush().states] == expected


@given(randoms)
def test_origins_found_afterwards_equal_those_kept_at_each_step(random):
    n, ties = random.choice([17, 32, 41, 70, 97]), random.random() < 0.5
    moves = log_weights(random, n, n, forbidden=random.choice([0, 0.5]), ties=ties)
    moves[:, : random.choice([0, 1, 16])] = -np.inf
    # With a high enough reward for staying, paths never merge.
    np.fill_diagonal(moves, random.choice([0, 3, 1e4, 1e9]))
    frames = log_weights(random, random.choice([1, 2, 255, 256, 257, 511, 512, 800]), n, ties=ties)
    frames[random.integers(800) :][:100] = 0
    end = log_weights(random, n, ties=ties)
    dense, listed = (viterbi(np.zeros(n), each, frames, log_end=end) for each in layouts(moves))
    np.testing.assert_equal(dense, listed)


@given(randoms)
def test_scaled_probabilities_equal_logarithms_however_extreme_the_scores(random):
    n = random.integers(2, 20)
    moves = log_weights(random, n, n, forbidden=random.choice([0, 0.5])) * random.choice([1, 60])
    if random.random() < 0.4:
        moves[np.eye(n) + np.eye(n, k=1) == 0] = -np.inf
    np.fill_diagonal(moves, 0)
    frames = np.repeat(log_weights(random, 6, n), 30, axis=0) * random.choice([1, 10, 100])
    for backward in (False, True):
        scaled, logs = (
            passes(np.zeros(n), each, frames, None, backward) for each in layouts(moves)
        )
        for found, expected in zip(scaled, logs, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@given(randoms)
def test_smoothing_from_both_ends_equals_logarithms(random):
    n, length = random.integers(9, 100), random.choice([1, 2, 3, 8, 9])
    moves = random.uniform(-random.choice([3, 199, 400]), 0, (n, n)) + random.choice([0, 900])
    start, end = log_weights(random, 2, n, forbidden=random.choice([0, 0.5])) * 300
    frames = log_weights(random, length, n, forbidden=0.3) * random.choice([1, 100, 1000])
    *dense, listed = (
        smoothing(start, each, frames, log_end=end)
        for each in (Transitions(moves), *layouts(moves))
    )
    for found in dense:
        np.testing.assert_allclose(found.probabilities, listed.probabilities, atol=1e-9)
        assert found.log_likelihood == pytest.approx(listed.log_likelihood, rel=1e-12)


def test_a_path_that_underflows_and_then_wins_is_not_lost():
    stay = log(np.eye(2))
    frames = np.repeat([[0, -500.0], [-600, 0]], 5, axis=0)
    result = smoothing(np.zeros(2), stay, frames)
    assert result.log_likelihood == pytest.approx(-2500)
    np.testing.assert_allclose(result.probabilities[:, 1], 1)


def test_sampled_paths_follow_their_probabilities():
    random = np.random.default_rng(0)
    start, moves, frames = log_weights(random, 3), log_weights(random, 3, 3), random.random((3, 3))
    moves[0, 1] = -np.inf
    paths, scores = every_path(start, moves, frames)
    transitions = Transitions(moves)
    drawn = [hmm_core.sample_posterior(start, transitions, frames, random) for _ in range(4000)]
    shares = (np.array(drawn)[:, None] == paths).all(axis=2).mean(axis=0)
    np.testing.assert_allclose(shares, np.exp(scores - logsumexp(scores)), atol=0.025)
    assert not shares[scores == -np.inf].any()
    chain = hmm_core.Chain.left_right(4)
    path = hmm_core.sample_path(chain.log_start, chain.transitions, 4, log_end=chain.log_end)
    assert path.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("empty", [[], np.zeros((0, 2))])
def test_an_empty_sequence_has_probability_one(empty):
    model = np.zeros(2), np.zeros((2, 2)), empty
    assert (viterbi(*model).path.shape, viterbi(*model).log_probability) == ((0,), 0)
    assert log_likelihood(*model) == 0
    assert smoothing(*model).probabilities.shape == (0, 2)
    assert len(hmm_core.sample_posterior(*model)) == 0


@pytest.mark.parametrize("function", BATCH)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("which", range(3))
@pytest.mark.parametrize("n", [3, 50, 83])
def test_nan_and_plus_infinity_are_named(function, bad, which, n):
    model = [log(np.eye(n)[0]), log(np.eye(n) + (n == 83)), np.zeros((4, n))]
    model[which].flat[-1] = bad
    name = ["log_start", "log_transitions", "log_likelihoods"][which]
    with pytest.raises(ValueError, match=rf"{name}\[.*{n - 1}\] is {bad}"):
        function(*model)


@pytest.mark.parametrize("function", BATCH)
@pytest.mark.parametrize(
    "shapes",
    [
        [(3,), (2, 2), (5, 2)],
        [(2, 1), (2, 2), (5, 2)],
        [(2,), (2, 3), (5, 2)],
        [(2,), (2,), (5, 2)],
        [(2,), (2, 2), (2, 5)],
        [(2,), (2, 2), (2,)],
        [(0,), (0, 0), (5, 0)],
    ],
)
def test_wrong_shapes_are_named(function, shapes):
    with pytest.raises(ValueError, match=r"must (have shape|be square)"):
        function(*map(np.zeros, shapes))


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def locked(array):
    return np.frombuffer(array.tobytes()).reshape(array.shape)


def test_read_only_frames_compile_nothing_new():
    start, moves, frames = np.zeros(2), np.zeros((2, 2)), np.zeros((3, 2))
    viterbi(start, moves, locked(frames))
    hmm_core.OnlineViterbi(start, moves).update(locked(frames[0]))
    for kernel in (viterbi_few_states, online.advance):
        assert kernel.signatures
        assert "readonly" not in str([list(map(str, kinds)) for kinds in kernel.signatures])


@pytest.mark.parametrize("n", [2, 20])
@pytest.mark.parametrize("sign", [-1, 1])
def test_a_sum_that_overflows_is_not_called_impossible(n, sign):
    model = np.zeros(n), np.zeros((n, n)), np.full((3, n), sign * 1e308)
    for function in BATCH:
        with pytest.raises(ValueError, match="too large to add up"):
            function(*model)
    decoder = hmm_core.OnlineViterbi(*model[:2], max_lag=0)
    assert len(decoder.update(model[2]).states) == 3
    assert decoder.log_probability == sign * np.inf


@pytest.mark.parametrize("function", BATCH)
def test_a_bad_model_is_refused_even_with_no_frames(function):
    with pytest.raises(ValueError, match=r"log_start\[0\] is nan"):
        function([np.nan], [[0]], [])
    with pytest.raises(ValueError, match=r"log_transitions\[0, 0\] is inf"):
        function([0], [[np.inf]], [])


def test_any_layout_and_type_of_array_is_taken():
    random = np.random.default_rng(0)
    model = [log_weights(random, *shape, ties=True) for shape in [(9,), (9, 9), (20, 9)]]
    for change in [np.asfortranarray, np.float32, np.int8, np.ndarray.tolist, strided, locked]:
        np.testing.assert_equal(viterbi(*map(change, model)), viterbi(*model))
        np.testing.assert_equal(smoothing(*map(change, model)), smoothing(*model))
