import itertools

import numpy as np
import pytest
from hmmlearn import hmm as hmmlearn
from hypothesis import given, settings

import hmm_core
from hmm_core import (
    HMM,
    Chain,
    Composite,
    FitError,
    FitWarning,
    Gaussian,
    Priors,
    baum_welch,
    fit,
    log,
)
from tests.hmm_core.oracles import random_emissions, randoms

KINDS = ["diagonal", "full", "diagonal mixture", "full mixture", "discrete"]
NO_PRIORS = Priors(counts=0, variance_frames=0)


def random_model(random, kind, n=3, size=2, apart=1.0):
    rows = random.dirichlet(np.full(n, 3.0), n + 1)
    chain = Chain(log(rows[0]), log(0.3 * rows[1:] + 0.7 * np.eye(n)))
    return HMM(chain, random_emissions(random, kind, n, size, apart))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [3, 9])
def test_an_em_step_agrees_with_hmmlearn(kind, n):
    random = np.random.default_rng(n)
    model = random_model(random, kind, n, 1 if kind == "discrete" else 5)
    sequences = [model.sample(length, random).observations for length in (400, 1, 37, 562)]
    ours, shape = model.emissions, {"covariance_type": kind[:4]}
    common = {"n_components": n, "n_iter": 1, "init_params": ""}
    if kind == "discrete":
        peer = hmmlearn.CategoricalHMM(**common)
        peer.emissionprob_ = ours.probabilities[0]
    elif "mixture" in kind:
        peer = hmmlearn.GMMHMM(**common, **shape, n_mix=2)
        peer.weights_, peer.means_, peer.covars_ = ours.weights, ours.means, ours.covariances
    else:
        peer = hmmlearn.GaussianHMM(**common, **shape, covars_prior=0)
        peer.means_, peer.covars_ = ours.means, ours.covariances
    peer.startprob_ = np.exp(model.chain.log_start)
    peer.transmat_ = np.exp(model.chain.log_transitions)
    assert model.score(sequences[0]) == pytest.approx(peer.score(sequences[0]), rel=1e-12)
    np.testing.assert_array_equal(model.decode(sequences[0]).path, peer.predict(sequences[0]))

    x, lengths = np.concatenate(sequences), list(map(len, sequences))
    peer.fit(x, lengths)
    result = baum_welch(model, sequences, iterations=1, tolerance=None, priors=NO_PRIORS)
    chain, new = result.model.chain, result.model.emissions
    assert result.objective[0] == pytest.approx(peer.monitor_.history[0], rel=1e-12)
    pairs = [
        (np.exp(chain.log_start), peer.startprob_),
        (np.exp(chain.log_transitions), peer.transmat_),
    ]
    if kind == "discrete":
        pairs += [(new.probabilities[0], peer.emissionprob_)]
    elif "mixture" in kind:
        # hmmlearn's mixtures measure their spread from the old means.
        gap = new.means - ours.means
        extra = gap[..., None] * gap[..., None, :] if "full" in kind else gap**2
        pairs += [(new.weights, peer.weights_), (new.means, peer.means_)]
        pairs += [(new.covariances + extra, peer.covars_)]
    else:
        pairs += [(new.means, peer.means_), (new.covariances, peer._covars_)]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore::hmm_core.FitWarning")
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@given(randoms)
def test_the_objective_never_falls_and_the_forbidden_stays_so(kind, random):
    truth, guess = random_model(random, kind), random_model(random, kind)
    chain = [guess.chain, Chain.left_right(3), Chain.ordered(3)][random.integers(3)]
    sequences = [truth.sample(random.integers(3, 30), random).observations for _ in range(3)]
    for x in sequences:
        x[random.random(x.shape) < 0.15] = -1 if kind == "discrete" else np.nan
    priors = [Priors(), Priors(0, 0, 0.2), Priors(2, 5)][random.integers(3)]
    start = HMM(chain, guess.emissions)
    result = baum_welch(start, [*sequences, []], iterations=12, tolerance=None, priors=priors)
    assert np.diff(result.objective).min() > -1e-8
    assert np.isneginf(result.model.chain.log_transitions[np.isneginf(chain.log_transitions)]).all()
    assert result.model.chain.leaves == chain.leaves


@pytest.mark.parametrize("kind", KINDS)
def test_a_sampled_model_is_recovered(kind):
    random = np.random.default_rng(1)
    truth = random_model(random, kind, size=3, apart=4.0)
    sequences = [truth.sample(500, random).observations for _ in range(10)]
    options = {"components": 2 if "mixture" in kind else 1, "restarts": 6}
    model = fit(sequences, 3, kind.split()[0], **options).model
    x, states = truth.sample(5000, random)
    assert model.score(x) > truth.score(x) - 0.02 * len(x)
    path = model.decode(x).path
    order = max(
        map(list, itertools.permutations(range(3))),
        key=lambda p: (np.take(p, states) == path).sum(),
    )
    moves = np.exp(model.chain.log_transitions)[np.ix_(order, order)]
    np.testing.assert_allclose(moves, np.exp(truth.chain.log_transitions), atol=0.04)
    again = HMM.from_arrays(fit(sequences, 3, kind.split()[0], **options).model.to_arrays())
    assert again.score(x) == model.score(x)


@pytest.mark.filterwarnings("ignore::hmm_core.FitWarning")
@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("components", [1, 3])
@pytest.mark.parametrize(
    "x",
    [
        np.full((50, 2), 0.1),
        np.arange(40.0)[:, None] * [1e-9, 1e9, -1e9],
        [[1.0, 2.0]],
        [[np.nan, 1.0], [np.nan, 2.0], [np.nan, np.nan]],
    ],
    ids=["constant", "collinear", "one frame", "never seen"],
)
def test_degenerate_data_still_gives_a_usable_model(x, covariance, components):
    model = fit([x], 4, covariance, components=components, restarts=1, iterations=10).model
    assert np.isfinite(model.score(np.add(x, 1)))
    np.testing.assert_allclose(np.exp(model.chain.log_transitions).sum(axis=1), 1)


def test_a_fit_that_fails_says_so():
    x = np.random.default_rng(0).normal(size=(200, 1))
    with pytest.raises(FitError, match="sequence 1 as far as its frame 1"):
        fit([x, x[:2]], Chain.left_right(3))
    with pytest.raises(FitError, match="no frames"):
        fit([[]], 2)
    for missing, kind in [([np.nan], "full"), ([-1], "discrete")]:
        with pytest.raises(FitError, match="every observation is missing"):
            fit([missing], 2, kind)
    for scale in (1e200, 1e-170):
        with pytest.raises(ValueError, match="rescale"):
            fit([x * scale], 2)
    with pytest.raises(ValueError, match="list of sequences"):
        fit(x, 2)
    with pytest.warns(FitWarning, match="still improving"):
        assert not fit([x], 3, iterations=1).converged
    with pytest.warns(FitWarning, match=r"states \[1\] explain no frame"):
        baum_welch(HMM(Chain.dense(2), Gaussian([[0], [1e3]], [[1], [1]])), [x])


def test_frames_that_the_kernels_would_not_find_are_refused():
    class Short(Gaussian):
        def _score(self, x):
            return super()._score(x[1:])

    with pytest.raises(ValueError, match="the same columns"):
        fit([np.ones((3, 1)), np.ones((900, 0))], 2)
    with pytest.raises(ValueError, match=r"must have shape \(3, 1\)"):
        baum_welch(HMM(Chain.dense(1), Short([[0]], [[1]])), [[1, 2, 3]])
    with pytest.raises(ValueError, match="counts must have shape"):
        Priors().estimate(np.ones(2), np.ones((50, 2)))


@pytest.mark.parametrize("offset", [0, 900])
def test_a_move_too_unlikely_for_a_float_is_still_learned(offset):
    chain = Chain([0, -np.inf], np.add([[0, -800], [-np.inf, 0]], offset))
    model = HMM(chain, Gaussian([[0], [50]], [[1], [1]]))
    moves = baum_welch(model, [[0, 1, 50, 51]]).model.chain.log_transitions
    np.testing.assert_allclose(np.exp(moves), [[0.5, 0.5], [0, 1]], atol=0.01)


def test_counting_skips_unlabelled_frames_and_keeps_to_what_is_allowed():
    labels = [[0, 0, 0, 1, -1, 1, 1, 0], [2, 0], []]
    start, moves = hmm_core.count_transitions(labels, 3, allowed=np.tri(3))
    np.testing.assert_allclose(np.exp(start), [6 / 12, 4 / 12, 2 / 12])
    np.testing.assert_allclose(np.exp(moves), [[1, 0, 0], [0.5, 0.5, 0], [0.5, 0.25, 0.25]])
    start, grammar = hmm_core.count_grammar(labels, 3)
    np.testing.assert_allclose(np.exp(start), [4 / 9, 3 / 9, 2 / 9])
    np.testing.assert_allclose(np.exp(grammar) * 3, [[0, 2, 1], [2, 0, 1], [2, 1, 0]], atol=1e-12)
    assert [each.tolist() for each in hmm_core.stay_lengths(labels, 4)] == [
        [3, 1, 1],
        [1, 2],
        [1],
        [],
    ]


def test_realignment_passes_through_every_state():
    scores = np.tile([0.0, -5, -5], (6, 1))
    assert hmm_core.realign(Chain.ordered(3), scores).tolist() == [0, 0, 0, 0, 1, 2]
    assert hmm_core.realign(Chain.ordered(3), scores[:2]).tolist() == [0, 2]
    with pytest.raises(ValueError, match="is nan"):
        hmm_core.realign(Chain.ordered(3), [[0, np.nan, 0]])
    assert hmm_core.split_evenly(6, 3).tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("timed", [False, True])
def test_models_of_rising_and_falling_are_told_apart_alone_and_joined(timed):
    random = np.random.default_rng(0)

    def clip(activity):
        ramp = np.linspace(*[(-3, 3), (5, -5)][activity], random.integers(15, 25))
        return ramp + random.normal(0, 0.3, len(ramp))

    models = [fit([clip(k) for _ in range(20)], Chain.left_right(3)).model for k in range(2)]
    assert [hmm_core.classify(models, clip(k)).argmax() for k in range(2)] == [0, 1]
    order = [0, 1, 0, 1, 0]
    durations = [hmm_core.Durations.lognormal(20, 0.2)] * 2 if timed else None
    joined = Composite(models, *hmm_core.count_grammar([order], 2), durations)
    result = joined.decode(np.concatenate([clip(k) for k in order]))
    cuts = np.flatnonzero(result.begins)
    assert result.path[cuts[np.diff(cuts, append=len(result.path)) > 5]].tolist() == order
