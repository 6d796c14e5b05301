"""Lets pictures of the worker vote beside the skeleton, as a product of two experts."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from capture.evidence.names import APPEARANCE
from capture.skeleton.features import Features
from capture.skeleton.npz import Arrays
from capture.skeleton.tracks import select_evidence
from service.recognition.arrays import Indices, Singles, checked
from service.recognition.network import affine

MEMORY_STEPS = 20
_TAPS = np.array([0, 10, MEMORY_STEPS])
"""Steps back from the newest one: about the last three pictures, which count alike."""


def appearances(features: Features) -> Singles:
    """`[N, appearances]` probabilities, NaN where there was no picture."""
    steps, names = len(features.t), features.evidence_names
    return select_evidence(steps, features.evidence, names, APPEARANCE).clip(0, 1)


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
    weight: float
    """The exponent of the picture's vote."""

    def __call__(self, pictures: Singles) -> Singles:
        """`[N, activities]` log scores. Without a picture, no activity gains or loses."""
        return np.nan_to_num(np.float32(self.weight) * np.log(affine(pictures, self.likelihoods)))

    def to_arrays(self) -> Arrays:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, activities: int) -> Self:
        likelihoods = checked(arrays, "likelihoods", np.float32, len(APPEARANCE) + 1, activities)
        if (likelihoods < 0).any() or not likelihoods[-1].all():
            raise ValueError("its appearance likelihoods are out of range")
        return cls(likelihoods, float(checked(arrays, "weight", np.float64)))
