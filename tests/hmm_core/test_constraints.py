"""Frozen parameters, tied and spherical covariances and BIC, against hmmlearn."""

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM, GaussianHMM

from hmm_core import HMM, Chain, Gaussian, GaussianMixture, Priors, baum_welch, fit

NO_PRIORS = Priors(counts=0, variance_frames=0, variance_floor=1e-12)
CHAIN = Chain.dense(3, stay=0.8)
MEANS = np.array([[0.0, 0.0], [3.0, 1.0], [-2.0, 4.0]])
TRUTH = HMM(CHAIN, Gaussian(MEANS, [[1, 2], [0.5, 1], [2, 0.3]]))
SEQUENCES = [TRUTH.sample(120, seed).observations for seed in range(3)]
JOINED = np.concatenate(SEQUENCES), [120] * 3
LETTERS = {"start": "s", "transitions": "t", "means": "m", "covariances": "c"}


@pytest.mark.parametrize("frozen", [[], *([name] for name in LETTERS), ["means", "start"]])
@pytest.mark.parametrize("kind", ["diag", "full", "spherical", "tied"])
def test_steps_and_bic_agree_with_hmmlearn(kind, frozen):
    spread = np.tile(np.eye(2), (3, 1, 1)) if kind in ("full", "tied") else np.ones((3, 2))
    guess = Gaussian(MEANS + 0.5, spread, kind if kind in ("spherical", "tied") else "none")
    params = "".join(letter for name, letter in LETTERS.items() if name not in frozen)
    # hmmlearn gathers the sums that covariances need only while it learns the means too.
    peer = GaussianHMM(3, kind, covars_prior=0, n_iter=1, params=params + "m", init_params="")
    peer.startprob_, peer.transmat_ = np.exp(CHAIN.log_start), np.exp(CHAIN.log_transitions)
    peer.means_ = guess.means.copy()
    peer.covars_ = {"spherical": np.ones(3), "tied": np.eye(2)}.get(kind, spread)
    if "means" in frozen:
        do_step = peer._do_mstep
        peer._do_mstep = lambda sums: (setattr(peer, "params", params), do_step(sums))
    peer.fit(*JOINED)
    options = {"iterations": 1, "tolerance": None, "priors": NO_PRIORS, "frozen": frozen}
    ours = baum_welch(HMM(CHAIN, guess), SEQUENCES, **options).model
    found = ours.emissions.covariances
    matrices = found if ours.emissions.is_full else found[:, None] * np.eye(2)
    expected = peer.covars_[::2] if len(peer.covars_) > 3 else peer.covars_
    np.testing.assert_allclose(matrices, expected, atol=1e-9)
    np.testing.assert_allclose(ours.emissions.means, peer.means_, atol=1e-9)
    np.testing.assert_allclose(np.exp(ours.chain.log_start), peer.startprob_, atol=1e-9)
    np.testing.assert_allclose(np.exp(ours.chain.log_transitions), peer.transmat_, atol=1e-9)
    assert ours.bic(SEQUENCES) == pytest.approx(peer.bic(*JOINED))


@pytest.mark.parametrize("components", [1, 2])
@pytest.mark.parametrize("kind", ["spherical", "tied"])
def test_a_constrained_fit_never_falls_with_missing_data_and_is_saved(kind, components):
    holes = [np.where(np.random.default_rng(0).random(x.shape) < 0.2, np.nan, x) for x in SEQUENCES]
    result = fit(holes, 3, kind, components=components, restarts=1, iterations=15, tolerance=None)
    assert (np.diff(result.objective) > -1e-7).all()
    saved = HMM.from_arrays(result.model.to_arrays())
    assert saved.emissions.constraint == kind
    if components > 1:
        peer = GMMHMM(3, components, covariance_type=kind)
        peer.n_features = 2
        # hmmlearn counts the mixture weights once, and not for each state.
        counts = peer._get_n_fit_scalars_per_param() | {"w": 3}
        assert saved.n_parameters == sum(counts.values())
        assert not np.allclose(saved.emissions.covariances[0], saved.emissions.covariances[1])


@pytest.mark.parametrize("name", ["weights", "means", "covariances", "emissions"])
def test_a_mixture_keeps_only_what_is_frozen(name):
    guess = GaussianMixture(
        np.full((3, 2), 0.5), np.stack([MEANS, MEANS + 1], 1), np.ones((3, 2, 2))
    )
    result = baum_welch(HMM(CHAIN, guess), SEQUENCES, iterations=5, tolerance=None, frozen=[name])
    assert (np.diff(result.objective) > -1e-7).all()
    for each in guess.parameter_names:
        same = np.array_equal(getattr(result.model.emissions, each), getattr(guess, each))
        assert same == (name in (each, "emissions"))


def test_a_model_saved_without_a_constraint_has_none():
    arrays = TRUTH.to_arrays()
    del arrays["emissions.constraint"]
    assert HMM.from_arrays(arrays).emissions.constraint == "none"


def test_a_left_right_chain_has_one_parameter_for_each_state():
    assert Chain.left_right(4).n_parameters == 4


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="frozen must be among"):
        baum_welch(TRUTH, SEQUENCES, frozen=["weights"])
    for constraint in ("tied", "spherical", "round"):
        with pytest.raises(ValueError, match=constraint):
            Gaussian(MEANS, TRUTH.emissions.covariances, constraint)
    with pytest.raises(ValueError, match="list of sequences"):
        TRUTH.bic(SEQUENCES[0])
