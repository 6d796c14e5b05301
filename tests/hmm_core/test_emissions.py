import numpy as np
import pytest
from hypothesis import given
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from hmm_core import Discrete, Gaussian, GaussianMixture, Priors, Quantizer, posterior_scores
from tests.hmm_core.oracles import random_emissions, randoms


def density(x, mean, spread):
    seen = ~np.isnan(x)
    matrix = spread if spread.ndim == 2 else np.diag(spread)
    if not seen.any():
        return 0.0
    return multivariate_normal.logpdf(x[seen], mean[seen], matrix[np.ix_(seen, seen)])


@pytest.mark.parametrize("kind", ["diagonal", "full", "diagonal mixture", "full mixture"])
@pytest.mark.parametrize(("n", "size"), [(1, 1), (3, 4), (9, 9)])
def test_gaussian_densities_marginalise_what_is_missing(kind, n, size):
    random = np.random.default_rng(n)
    model, x = random_emissions(random, kind, n, size), random.normal(size=(7, size))
    x[2:][random.random((5, size)) < 0.3] = x[-1] = np.nan
    means, spread = model.means, model.covariances
    weights = getattr(model, "weights", np.ones((n, 1)))
    if "mixture" not in kind:
        means, spread = means[:, None], spread[:, None]
    parts = [
        [[density(row, *pair) for pair in zip(means[i], spread[i], strict=True)] for i in range(n)]
        for row in x
    ]
    expected = logsumexp(parts, b=weights, axis=2)
    np.testing.assert_allclose(model.log_likelihoods(x), expected, atol=1e-10)
    assert model.log_likelihoods([]).shape == (0, n)


@given(randoms)
def test_discrete_streams_multiply_and_skip_what_is_missing(random):
    model = random_emissions(random, "discrete", random.integers(1, 20), 3)
    codes = random.integers(-1, 5, (6, 3))
    expected = [
        sum((np.log(model.probabilities[r, :, c]) for r, c in enumerate(row) if c >= 0), 0.0)
        + np.zeros(model.n_states)
        for row in codes
    ]
    np.testing.assert_allclose(model.log_likelihoods(codes), expected)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_labels_give_each_states_moments_even_far_from_the_origin(covariance):
    random = np.random.default_rng(0)
    x, states = random.normal(1e8, [1, 2, 3], (999, 3)), random.integers(-1, 2, 999)
    model = Gaussian.from_labels(x, states, 3, covariance, Priors(variance_frames=0))
    for state in range(2):
        expected = np.cov(x[states == state].T, bias=True)
        expected = expected if covariance == "full" else expected.diagonal()
        np.testing.assert_allclose(
            model.means[state], x[states == state].mean(0), atol=1e-5, rtol=0
        )
        np.testing.assert_allclose(model.covariances[state], expected, atol=1e-6)
    assert np.isfinite(model.log_likelihoods(x)).all()


def test_correlations_are_learned_through_missing_values():
    random = np.random.default_rng(0)
    truth = random_emissions(random, "full", 1, 3)
    x = truth.sample(np.zeros(20_000, int), random)
    x[random.random(x.shape) < 0.3] = np.nan
    model = Gaussian.from_labels(x, np.zeros(len(x), int), 1, "full")
    np.testing.assert_allclose(model.covariances, truth.covariances, atol=0.06)


def test_a_mixture_from_labels_finds_both_peaks():
    truth = GaussianMixture([[0.3, 0.7]], [[[-4], [4]]], [[[1], [1]]])
    states = np.zeros(3000, int)
    model = GaussianMixture.from_labels(truth.sample(states, 0), states, 2)
    np.testing.assert_allclose(np.sort(model.weights[0]), [0.3, 0.7], atol=0.03)
    np.testing.assert_allclose(np.sort(model.means[0, :, 0]), [-4, 4], atol=0.1)


def test_an_unseen_symbol_stays_possible():
    model = Discrete.from_labels([0, 0, 1, -1], [0, 0, 1, 1], 2, n_symbols=3)
    assert model.probabilities[0].argmax(axis=1).tolist() == [0, 1]
    assert model.probabilities.min() > 0


def test_a_quantizer_codes_each_stream_from_what_is_seen():
    random = np.random.default_rng(0)
    group = random.integers(3, size=500)
    x = np.column_stack([group * 1e3, np.ones(500), group + random.normal(0, 0.01, 500)])
    quantizer = Quantizer.fit(x, 3, streams=[[0, 2], [1]])
    codes = quantizer.encode(x)
    assert len(set(zip(group, codes[:, 0], strict=True))) == len(set(codes[:, 0])) == 3
    assert not codes[:, 1].any()
    x[:, :2] = np.nan
    np.testing.assert_array_equal(quantizer.encode(x), np.column_stack([codes[:, 0], [-1] * 500]))
    assert Quantizer.fit(x, 4).encode(x).shape == (500, 3)


def test_posteriors_are_divided_by_their_priors():
    scores = posterior_scores([np.log([0.5, 0.5]), [np.nan] * 2], [30, 10], weight=0.5)
    np.testing.assert_allclose(scores, 0.5 * np.log([[2 / 3, 2], [1, 1]]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gaussian([[0]], [[0]]), "positive"),
        (lambda: Gaussian([[0]], [[1]]).means.fill(1), "read-only"),
        (lambda: Gaussian([[np.nan]], [[1]]), "finite"),
        (lambda: Gaussian([0, 0], [1, 1]), "states, D"),
        (lambda: Gaussian([[0, 0]], [[[1, 1], [1, 1]]]), "positive definite"),
        (lambda: Gaussian([[0, 0]], [[[1, 0.5], [0, 1]]]), "symmetric"),
        (lambda: Gaussian([[0]], [[1]]).log_likelihoods([0, np.inf]), "observation 1 is infinite"),
        (lambda: Gaussian([[0]], [[1]]).log_likelihoods([[0, 0]]), r"\(frames, 1\)"),
        (lambda: Gaussian.from_labels([1, 2], [0], 1), "2 observations but 1 labels"),
        (lambda: Gaussian([[0]], [[1]]).reestimate([1], [[np.nan]]), "weights must be finite"),
        (lambda: Discrete([[1]]).reestimate([0], [[-1]]), "0 or more"),
        (lambda: Discrete([[1.5, -0.5]]), "non-negative"),
        (lambda: GaussianMixture([[0.5]], [[[0]]], [[[1]]]), "sum to 1"),
        (lambda: Discrete([[0.5, 0.5]]).log_likelihoods([2]), "symbol 2"),
        (lambda: Discrete([[0.5, 0.5]]).log_likelihoods([0.5]), "integers"),
        (lambda: Discrete([[0.5, 0.5]]).log_likelihoods([-2]), "integers"),
        (lambda: Quantizer.fit([[1, 2]], 2, [[0], [0, 1]]), "in no other"),
        (lambda: posterior_scores([[0, 0]], [1, 0]), "positive"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
