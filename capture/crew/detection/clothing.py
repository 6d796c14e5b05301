"""The colours of a worker's clothes: five averages, held in memory for one visit."""

import numpy as np
from numpy.typing import NDArray

from capture.site.geometry import Array
from capture.skeleton.joints import JOINT_COUNT

SAME_CLOTHES = 0.13
"""The usual `clothing_difference` of one worker seen twice."""
UNKNOWN_CLOTHING = np.zeros((5, 4))

_SAMPLES = 8
_TRUNK, _SLEEVES = slice(1, 3), 3
_RELIABILITY = np.array([0.7, 0.7, 0.7, 1.0, 1.9])


def _sample_points() -> Array:
    """`[5 * 8, 13]` blends of joints that fall on the hat, chest, waist, sleeves and thighs."""
    blends = np.zeros((5, _SAMPLES, JOINT_COUNT))
    for k in range(_SAMPLES):
        side, along = k % 2, k // 2 / 3
        across = np.array([0.3, 0.7] if side else [0.7, 0.3])
        above = 0.3 + 0.15 * along
        blends[0, k, :3] = [1 + above, *(-above * across)]
        for part, down in ((1, 0.1 + 0.3 * along), (2, 0.5 + 0.3 * along)):
            blends[part, k, [1, 2, 7, 8]] = [*((1 - down) * across), *(down * across)]
        out = 0.3 + 0.5 * along
        blends[3, k, [1 + side, 3 + side]] = blends[4, k, [7 + side, 9 + side]] = 1 - out, out
    return blends.reshape(-1, JOINT_COUNT)


_POINTS = _sample_points()
_NEEDS = (_POINTS > 0).astype(np.float64)
# Lightness counts for less than hue, since it changes as a worker turns or steps into shade.
_TO_OPPONENTS = np.array([[0.2, 0.2, 0.2], [1.0, -1.0, 0.0], [0.5, 0.5, -1.0]]).T


def sample_clothing(image: NDArray[np.uint8], pixels: Array, visibility: Array) -> Array:
    """`[5, 4]`: each part's colour, then the share of it that was seen."""
    x, y = (_POINTS @ pixels).astype(np.intp).T
    height, width = image.shape[:2]
    seen = (_NEEDS @ (visibility < 0.4) == 0) & (x >= 0) & (x < width) & (y >= 0) & (y < height)
    colours = np.log(image[y * seen, x * seen] + 30.0) @ _TO_OPPONENTS
    weights = seen.reshape(5, _SAMPLES, 1)
    counts = weights.sum(axis=1)
    means = (colours.reshape(5, _SAMPLES, 3) * weights).sum(axis=1) / np.maximum(counts, 1)
    return np.hstack([means, counts / _SAMPLES])


def clothing_difference(first: Array, second: Array) -> float:
    """Mostly under 0.2 for one worker seen twice, and over 0.3 for different clothes."""
    weights = np.minimum(first[:, 3], 1) * np.minimum(second[:, 3], 1)
    distances = np.sqrt(((first[:, :3] - second[:, :3]) ** 2).sum(axis=1))
    # From the side an arm hides the vest, so the trunk may have taken on the sleeves' colour.
    for one, other in ((first, second), (second, first)):
        if one[_SLEEVES, 3] > 0:
            towards = one[_SLEEVES, :3] - one[_TRUNK, :3]
            change = other[_TRUNK, :3] - one[_TRUNK, :3]
            share = (change * towards).sum(axis=1) / ((towards**2).sum(axis=1) + 1e-9)
            share = share.clip(0, 1.2)
            rest = np.sqrt(((change - share[:, None] * towards) ** 2).sum(axis=1))
            distances[_TRUNK] = np.minimum(distances[_TRUNK], rest + 0.1 * share)
    weights *= _RELIABILITY
    # With nothing to compare, the answer is neither for nor against.
    return float((weights @ np.minimum(distances, 0.6) + 0.15 * 0.3) / (weights.sum() + 0.3))


def blend_clothing(memory: Array, sample: Array) -> Array:
    """A running mean over the last few seconds in which each part was seen."""
    counts = memory[:, 3:] + sample[:, 3:]
    gain = sample[:, 3:] / np.maximum(counts, 1e-6)
    colours = memory[:, :3] + gain * (sample[:, :3] - memory[:, :3])
    return np.hstack([colours, np.minimum(counts, 40)])
