"""The same jobs in hmm_core and in each peer, as functions that return something to compare.

Whatever a peer lets its user do once (build a model, convert arrays, compile) is done here, outside
the timed call.
"""

import logging
import os
import warnings
from collections.abc import Callable
from typing import Any

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import jax
import librosa
import numpy as np
import torch
from dynamax import hidden_markov_model as dynamax
from hmmlearn import _hmmc
from hmmlearn import hmm as hmmlearn
from hmmlearn.base import BaseHMM
from pomegranate.distributions import Categorical, Normal
from pomegranate.gmm import GeneralMixtureModel
from pomegranate.hmm import DenseHMM

import hmm_core
from hmm_core import log

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)
torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)
warnings.simplefilter("ignore")

Call = Callable[[], Any]
EM_STEPS = 5


class GivenScores(BaseHMM):
    """hmmlearn's way to decode log-likelihoods that are already computed."""

    def _compute_log_likelihood(self, frames: Any) -> Any:
        return frames


def hmmlearn_model(start: Any, moves: Any) -> GivenScores:
    model = GivenScores(len(start), implementation="scaling")
    model.startprob_, model.transmat_ = start, moves
    return model


def _pomegranate(start: Any, moves: Any, parts: Any = None, **options: Any) -> DenseHMM:
    parts = parts or [Normal([0.0], [1.0], "diag") for _ in start]
    ends = np.full(len(start), 1 / len(start))
    return DenseHMM(parts, edges=moves, starts=start, ends=ends, check_data=False, **options)


def viterbi(library: str, start: Any, moves: Any, frames: Any) -> Call:
    if library == "hmm_core":
        log_start, log_moves = log(start), log(moves)
        return lambda: hmm_core.viterbi(log_start, log_moves, frames).path
    if library == "hmmlearn":
        model = hmmlearn_model(start, moves)
        return lambda: model.decode(frames)[1]
    if library == "kernel":
        return lambda: _hmmc.viterbi(start, moves, frames)[1]
    if library == "librosa":
        likely = np.exp(frames - frames.max()).T
        return lambda: librosa.sequence.viterbi(likely, moves, p_init=start)
    if library == "pomegranate":
        peer, tensor = _pomegranate(start, moves), torch.from_numpy(frames)[None]
        return lambda: peer.viterbi(emissions=tensor)[0]
    arrays = jax.device_put((start, moves, frames))
    return lambda: dynamax.hmm_posterior_mode(*arrays).block_until_ready()


def smoothing(library: str, start: Any, moves: Any, frames: Any) -> Call:
    if library == "hmm_core":
        log_start, log_moves = log(start), log(moves)
        return lambda: hmm_core.smoothing(log_start, log_moves, frames).probabilities
    if library == "hmmlearn":
        model = hmmlearn_model(start, moves)
        return lambda: model.predict_proba(frames)
    if library == "pomegranate":
        peer, tensor = _pomegranate(start, moves), torch.from_numpy(frames)[None]

        def both_passes() -> Any:
            joint = peer.forward(emissions=tensor) + peer.backward(emissions=tensor)
            return joint[0].softmax(dim=1)

        return both_passes
    arrays = jax.device_put((start, moves, frames))
    # Compiled for the one result, so that XLA drops the others.
    smoother = jax.jit(lambda *given: dynamax.hmm_smoother(*given).smoothed_probs)
    return lambda: smoother(*arrays).block_until_ready()


def baum_welch(library: str, model: hmm_core.HMM, sequences: Any) -> Call:
    """`EM_STEPS` steps from `model`, on `[sequences, frames, D]`."""
    if library == "hmm_core":
        return lambda: hmm_core.baum_welch(model, sequences, iterations=EM_STEPS, tolerance=None)
    learn = {"hmmlearn": _hmmlearn_em, "pomegranate": _pomegranate_em, "dynamax": _dynamax_em}
    start, moves = np.exp(model.chain.log_start), np.exp(model.chain.log_transitions)
    return learn[library](start, moves, model.emissions, sequences)


def _hmmlearn_em(start: Any, moves: Any, given: Any, sequences: Any) -> Call:
    options = {"n_iter": EM_STEPS, "tol": -np.inf, "init_params": "", "implementation": "scaling"}
    x, lengths = np.concatenate(sequences), [len(each) for each in sequences]

    def learn() -> Any:
        if isinstance(given, hmm_core.Discrete):
            peer = hmmlearn.CategoricalHMM(len(start), **options)
            peer.emissionprob_ = given.probabilities[0]
        elif isinstance(given, hmm_core.Gaussian):
            peer = hmmlearn.GaussianHMM(len(start), "full" if given.is_full else "diag", **options)
            peer.means_, peer.covars_ = given.means, given.covariances
        else:
            peer = hmmlearn.GMMHMM(len(start), given.weights.shape[1], **options)
            peer.weights_, peer.means_, peer.covars_ = given.weights, given.means, given.covariances
            # Its own start runs k-means even when every parameter is given.
            peer._init = lambda *_: None
        peer.startprob_, peer.transmat_ = start, moves
        return peer.fit(x, lengths)

    return learn


def _pomegranate_em(start: Any, moves: Any, given: Any, sequences: Any) -> Call:
    x = torch.from_numpy(sequences)

    def normals(means: Any, spreads: Any) -> Any:
        kind = "full" if spreads.ndim == 3 else "diag"
        pairs = zip(means.copy(), spreads.copy(), strict=True)
        return [Normal(mean, spread, kind, check_data=False) for mean, spread in pairs]

    def learn() -> Any:
        if isinstance(given, hmm_core.Discrete):
            rows = given.probabilities[0].copy()
            parts = [Categorical(row[None], check_data=False) for row in rows]
        elif isinstance(given, hmm_core.Gaussian):
            parts = normals(given.means, given.covariances)
        else:
            states = zip(given.means, given.covariances, given.weights.copy(), strict=True)
            parts = [GeneralMixtureModel(normals(m, c), w, check_data=False) for m, c, w in states]
        return _pomegranate(start, moves, parts, max_iter=EM_STEPS, tol=0.0).fit(x)

    return learn


def _dynamax_em(start: Any, moves: Any, given: Any, sequences: Any) -> Call:
    n, size = len(start), sequences.shape[2]
    if isinstance(given, hmm_core.Discrete):
        peer = dynamax.CategoricalHMM(n, 1, given.probabilities.shape[2])
        values = {"emission_probs": given.probabilities.swapaxes(0, 1)}
    elif isinstance(given, hmm_core.GaussianMixture):
        peer = dynamax.DiagonalGaussianMixtureHMM(n, given.weights.shape[1], size)
        values = {
            "emission_weights": given.weights,
            "emission_means": given.means,
            "emission_scale_diags": np.sqrt(given.covariances),
        }
    elif given.is_full:
        peer = dynamax.GaussianHMM(n, size)
        values = {"emission_means": given.means, "emission_covariances": given.covariances}
    else:
        peer = dynamax.DiagonalGaussianHMM(n, size)
        values = {"emission_means": given.means, "emission_scale_diags": np.sqrt(given.covariances)}
    values |= {"initial_probs": start, "transition_matrix": moves}
    parameters, properties = peer.initialize(**jax.device_put(values))
    x = jax.device_put(sequences)
    learn = jax.jit(lambda p, x: peer.fit_em(p, properties, x, num_iters=EM_STEPS, verbose=False))
    return lambda: jax.block_until_ready(learn(parameters, x))
