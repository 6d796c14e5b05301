"""Scores from outside, such as a classifier's."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, floats, frames


def posterior_scores(log_posteriors: ArrayLike, priors: ArrayLike, weight: float = 1.0) -> Floats:
    """Turn a classifier's `[T, N]` log posteriors into scaled log-likelihoods, for a hybrid HMM.

    `priors`, `[N]`, are the shares of the states in its training data. A row of NaN is a missing
    frame. A `weight` below 1 trusts each frame less, as suits frames that overlap in what they see.

    Bourlard and Morgan, "Connectionist Speech Recognition: A Hybrid Approach", Kluwer, 1994.

    >>> np.exp(posterior_scores(np.log([[0.5, 0.5]]), priors=[0.8, 0.2]))
    array([[0.625, 2.5  ]])
    """
    shares = floats(priors)
    if shares.ndim != 1 or not ((shares > 0) & (shares < math.inf)).all():
        raise ValueError("priors must be one positive number for each state")
    if not 0 < weight < math.inf:
        raise ValueError(f"weight must be positive, not {weight}")
    scores: Floats = weight * (frames(log_posteriors, len(shares)) - np.log(shares / shares.sum()))
    scores[np.isnan(scores).all(axis=1)] = 0.0
    return scores
