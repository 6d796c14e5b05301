"""k-means, for first guesses and codebooks."""

import warnings

import numpy as np

from hmm_core._common.arrays import Floats, Integers
from hmm_core.emissions.base import moments

# More frames than this for each centre barely move it.
_FRAMES_PER_CENTRE = 256


def find_centres(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """At most `count`: fewer if there are fewer distinct points."""
    from scipy.cluster.vq import kmeans2

    if len(points) > count * _FRAMES_PER_CENTRE:
        points = points[random.choice(len(points), count * _FRAMES_PER_CENTRE, replace=False)]
    if len(distinct := np.unique(points, axis=0)) <= count:
        return distinct
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of an empty cluster
        centres: Floats = kmeans2(points, count, minit="++", rng=random)[0]
    return centres


def nearest(points: Floats, centres: Floats) -> Integers:
    from scipy.cluster.vq import vq

    codes: Integers = vq(points, centres, check_finite=False)[0].astype(np.int64)
    return codes


def cluster(x: Floats, count: int, random: np.random.Generator, variance: Floats) -> Integers:
    """A label for each frame, with columns weighed alike and what is missing taken as average."""
    if not len(x):
        return np.zeros(0, np.int64)
    points = np.nan_to_num((x - moments(x)[0]) / np.sqrt(variance))
    return nearest(points, find_centres(points, count, random))
