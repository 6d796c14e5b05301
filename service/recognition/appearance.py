"""Lets pictures of the worker vote beside the skeleton, as a product of two experts."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from capture.evidence.names import APPEARANCE, LOAD
from capture.skeleton.features import Features
from capture.skeleton.npz import Arrays
from capture.skeleton.tracks import select_evidence
from service.recognition.arrays import Doubles, Indices, Singles, checked
from service.recognition.network import affine

COLUMNS = len(APPEARANCE) + 1
MEMORY_STEPS = 20
_TAPS = np.array([0, 10, MEMORY_STEPS])
"""Steps back from the newest one: about the last three pictures, which count alike."""


def appearances(features: Features) -> Singles:
    """`[N, COLUMNS]`: each appearance's probability, then 1 if depth shows the hands too.

    NaN where there was no picture.
    """
    steps, names = len(features.t), features.evidence_names
    columns = select_evidence(steps, features.evidence, names, (*APPEARANCE, LOAD)).clip(0, 1)
    columns[:, -1] = np.where(np.isnan(columns[:, 0]), np.nan, np.isfinite(columns[:, -1]))
    return columns


def recent_mean(pictures: Singles, newest: Indices) -> Singles:
    """For each of the rows `newest`, the mean over the pictures that it has lately had."""
    taps = pictures[(newest[:, None] - _TAPS).clip(0)]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(taps, axis=1) / np.isfinite(taps).sum(axis=1), np.float32)


@dataclass(frozen=True)
class AppearanceModel:
    likelihoods: Singles
    """`[appearances + 1, activities]`: how well each appearance suits each activity.

    The last row is added whatever is seen, since no picture can rule an activity out.
    """
    weights: Doubles
    """The exponent of the vote: without depth, and with it, when the skeleton is surer."""

    def __call__(self, pictures: Singles) -> Singles:
        """`[N, activities]` log scores. Without a picture, no activity gains or loses."""
        weights = np.interp(pictures[:, -1:], (0, 1), self.weights)
        logs = np.log(affine(pictures[:, :-1], self.likelihoods))
        return np.nan_to_num(weights * logs).astype(np.float32)

    def to_arrays(self) -> Arrays:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, activities: int) -> Self:
        likelihoods = checked(arrays, "likelihoods", np.float32, len(APPEARANCE) + 1, activities)
        if (likelihoods < 0).any() or not likelihoods[-1].all():
            raise ValueError("its appearance likelihoods are out of range")
        return cls(likelihoods, checked(arrays, "weights", np.float64, 2))
