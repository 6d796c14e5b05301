"""Learning without labels, by Baum-Welch."""

import math
import warnings
from collections.abc import Collection, Iterable
from itertools import accumulate
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmm_core._common.arrays import (
    Floats,
    ImpossibleSequence,
    Integers,
    Seed,
    check_is_list,
    every,
    shaped,
)
from hmm_core._kernels.tables import begin_chain, update_chain
from hmm_core.chain import Chain
from hmm_core.counting import split_evenly
from hmm_core.emissions.base import DEFAULT_PRIORS, Emissions, Priors, moments, real_rows
from hmm_core.emissions.clusters import cluster
from hmm_core.emissions.discrete import Discrete, symbol_rows
from hmm_core.emissions.gaussian import Covariance, Gaussian
from hmm_core.emissions.mixture import GaussianMixture
from hmm_core.inference import forward_backward
from hmm_core.model import HMM

# A state that explains fewer frames is reported.
_LEAST_FRAMES = 0.5


class FitError(ValueError):
    """The data cannot be fitted."""


class FitWarning(UserWarning):
    """The model is usable, but the fit ran out of iterations or left a state without data."""


class Fit(NamedTuple):
    model: HMM
    objective: Floats
    """The log-likelihood plus the log prior, before the first step and after each. Never falls."""
    converged: bool
    occupancy: Floats
    """`[N]`: how many frames each state explained in the last step."""


def baum_welch(
    model: HMM,
    sequences: Iterable[ArrayLike],
    *,
    iterations: int = 100,
    tolerance: float | None = 1e-4,
    priors: Priors = DEFAULT_PRIORS,
    frozen: Collection[str] = (),
) -> Fit:
    """Improve `model` on a list of `[T, ...]` sequences by expectation-maximisation.

    Whatever the model forbids stays forbidden. It stops when a step gains less than `tolerance` a
    frame; with None, it takes all `iterations`. `frozen` names what must not change: `start`,
    `transitions`, `emissions`, or their `means`, `covariances` or mixture `weights`.

    Baum, Petrie, Soules and Weiss, "A maximization technique occurring in the statistical analysis
    of probabilistic functions of Markov chains", Annals of Mathematical Statistics 41(1), 1970.

    >>> guess = HMM(Chain.dense(2), Gaussian([[1], [4]], [[1], [1]]))
    >>> baum_welch(guess, [[-1, 0, 1, 9, 10, 11]]).model.emissions.means.round().ravel() + 0
    array([ 0., 10.])
    """
    x, bounds = _joined(sequences, model.emissions.checked)
    return _reported(_improve(model, x, bounds, iterations, tolerance, priors, frozen), tolerance)


def fit(
    sequences: Iterable[ArrayLike],
    chain: Chain | int,
    emissions: Covariance | Literal["discrete"] = "diagonal",
    *,
    components: int = 1,
    n_symbols: int | None = None,
    restarts: int = 3,
    seed: Seed = 0,
    iterations: int = 100,
    tolerance: float | None = 1e-4,
    priors: Priors = DEFAULT_PRIORS,
    frozen: Collection[str] = (),
) -> Fit:
    """Learn an HMM from a list of `[T, D]` sequences: Baum-Welch from `restarts` first guesses.

    `chain` gives the topology; a number means that many states, all connected. More than one of
    `components` makes Gaussian mixtures. `n_symbols` is as for `Discrete.from_labels`, and
    `frozen` as for `baum_welch`.

    >>> model = fit([[-1, 0, 1, 9, 10, 11]], Chain.left_right(2)).model
    >>> model.decode([0, 0, 10]).path
    array([0, 0, 1])
    """
    if emissions not in (kinds := (*get_args(Covariance), "discrete")):
        raise ValueError(f"emissions must be among {kinds}, not {emissions!r}")
    if restarts < 1 or components < 1 or (components > 1 and emissions == "discrete"):
        raise ValueError("restarts and components must be 1 or more, and only Gaussians are mixed")
    chain = chain if isinstance(chain, Chain) else Chain.dense(chain, 0.5)
    x, bounds = _joined(sequences, symbol_rows if emissions == "discrete" else real_rows)
    n, random, fits = chain.n_states, np.random.default_rng(seed), []
    in_order = np.isneginf(chain.log_transitions[np.tri(n, k=-1, dtype=bool)]).all()
    guess: Emissions
    for restart in range(restarts):
        if in_order:
            states = _states_in_order(bounds, n, random if restart else None)
        elif emissions == "discrete":
            states = _states_by_symbol(x, n, random)
        else:
            states = _states_by_cluster(x, n, 1 if restart % 2 else components, random)
        if emissions == "discrete":
            guess = Discrete.from_labels(x, states, n, n_symbols, Priors(counts=1.0))
        elif components == 1:
            guess = Gaussian.from_labels(x, states, n, emissions, priors)
        else:
            guess = GaussianMixture.from_labels(
                x, states, n, components, emissions, priors, random, 1
            )
        fits.append(_improve(HMM(chain, guess), x, bounds, iterations, tolerance, priors, frozen))
    return _reported(max(fits, key=lambda each: each.objective[-1]), tolerance)


def _joined(sequences: Iterable[ArrayLike], check: Any) -> tuple[NDArray[Any], Integers]:
    check_is_list(sequences)
    parts = [np.asarray(sequence) for sequence in sequences]
    filled = [part for part in parts if part.shape[:1] != (0,)]
    if not filled:
        raise FitError("there are no frames to learn from")
    if not filled[0].ndim or len({part.shape[1:] for part in filled}) > 1:
        raise ValueError("give a list of sequences, each with one row a frame and the same columns")
    x = check(filled[0] if len(filled) == 1 else np.concatenate(filled))
    if every(np.isnan(x) if x.dtype.kind == "f" else x < 0):
        raise FitError("every observation is missing")
    return x, np.array([0, *accumulate(map(len, parts))])


def _improve(
    model: HMM,
    x: Any,
    bounds: Integers,
    iterations: int,
    tolerance: float | None,
    priors: Priors,
    frozen: Collection[str],
) -> Fit:
    if iterations < 1:
        raise ValueError(f"iterations must be 1 or more, not {iterations}")
    names = ("start", "transitions", "emissions", *model.emissions.parameter_names)
    frozen = (frozen,) if isinstance(frozen, str) else tuple(frozen)
    if not set(frozen).issubset(names):
        raise ValueError(f"frozen must be among {names}, not {frozen}")
    emissions, priors = model.emissions.constrained(x, priors)
    if "emissions" in frozen or "covariances" in frozen:
        emissions = model.emissions
    chain, n, length = model.chain, model.chain.n_states, len(x)
    ends, moves = np.array([chain.log_start, chain.log_end]), chain.log_transitions.copy()
    learned = chain.leaves, np.empty((n + 1) ** 2), ends, moves
    logs, prior = begin_chain(*learned), float(priors.counts)
    weights = np.empty((length, n))
    expected, counts = np.zeros((n, n)), np.empty((n + 1) ** 2)
    objective: list[float] = []
    converged = False
    for step in range(iterations + 1):
        if "start" in frozen or "transitions" in frozen:
            logs = _restore(chain, frozen, ends, moves)
        block = shaped("the emissions' log-likelihoods", emissions._score(x), length, n)
        try:
            if step < iterations:
                scores = forward_backward(
                    moves, ends, block, weights, backward=True, counts=expected, bounds=bounds
                )
            else:
                scores = forward_backward(moves, ends, block, bounds=bounds)
        except ImpossibleSequence as error:
            raise _impossible(error.frame, bounds) from None
        objective.append(sum(scores.tolist()) + prior * logs + emissions.log_prior(priors))
        if not math.isfinite(objective[-1]):
            raise FitError("the likelihood is not finite: rescale the observations")
        if step and tolerance is not None:
            converged = bool(objective[-1] - objective[-2] < tolerance * length)
        if converged or step == iterations:
            break
        logs = update_chain(expected, weights, bounds, prior, counts, *learned)
        if "emissions" not in frozen:
            emissions = emissions._refit(x, weights, priors, frozen)
    fitted = HMM(Chain(ends[0], moves, ends[1]), emissions)
    return Fit(fitted, np.array(objective), converged, np.einsum("tn->n", weights))


def _restore(chain: Chain, frozen: Collection[str], ends: Floats, moves: Floats) -> float:
    """Put back the chain's frozen parts, and return the sum of its log-probabilities."""
    if "start" in frozen:
        ends[0] = chain.log_start
    if "transitions" in frozen:
        ends[1], moves[:] = chain.log_end, chain.log_transitions
    return float(sum(part[part > -np.inf].sum() for part in (ends[: 1 + chain.leaves], moves)))


def _impossible(frame: int, bounds: Integers) -> FitError:
    sequence = int(np.searchsorted(bounds, frame, side="right")) - 1
    return FitError(
        f"the model cannot produce sequence {sequence} as far as its frame "
        f"{frame - bounds[sequence]}: it may be shorter than the chain, or hold an observation "
        "that the model forbids"
    )


def _reported(result: Fit, tolerance: float | None) -> Fit:
    if tolerance is not None and not result.converged:
        steps = len(result.objective) - 1
        warnings.warn(f"still improving after {steps} iterations: allow more", FitWarning, 3)
    if idle := [
        at for at, frames in enumerate(result.occupancy.tolist()) if frames < _LEAST_FRAMES
    ]:
        warnings.warn(f"states {idle} explain no frame: try fewer states", FitWarning, 3)
    return result


def _states_in_order(bounds: Integers, n: int, random: np.random.Generator | None) -> Integers:
    """Each sequence's states in order: in equal parts, or in the same random parts for all."""
    if random is None:
        return np.concatenate([split_evenly(length, n) for length in np.diff(bounds)])
    cuts = np.cumsum(random.dirichlet(np.full(n, 4.0)))[:-1]
    progress = np.concatenate([(np.arange(length) + 0.5) / length for length in np.diff(bounds)])
    return np.searchsorted(cuts, progress)


def _states_by_symbol(codes: Integers, n: int, random: np.random.Generator) -> Integers:
    """Each symbol of one stream leans towards a state, so that the states start apart."""
    _, symbols = np.unique(codes[:, random.integers(codes.shape[1])], return_inverse=True)
    leaning = (random.permutation(symbols.max() + 1) % n)[symbols]
    return np.where(random.random(len(codes)) < 0.7, leaning, random.integers(n, size=len(codes)))


def _states_by_cluster(x: Floats, n: int, each: int, random: np.random.Generator) -> Integers:
    """Gives a state `each` clusters that tend to follow one another. The components of a mixture
    are neighbours in time, and need not be in space."""
    count = n * each
    labels = cluster(x, count, random, moments(x)[1])
    follows = np.bincount(labels[:-1] * count + labels[1:], minlength=count**2).reshape(count, -1)
    sizes = np.bincount(labels, minlength=count) + 1.0
    affinity = (follows + follows.T) / np.outer(sizes, sizes)
    np.fill_diagonal(affinity, 0.0)
    states = np.full(count, -1)
    for state in range(n):
        free = np.flatnonzero(states < 0)
        states[free[affinity[np.ix_(free, free)].max(axis=1).argmax()]] = state
        for _ in range(each - 1):
            pull = affinity[states == state].sum(axis=0)
            states[np.where(states < 0, pull, -1.0).argmax()] = state
    return states[labels]
