"""Picks the features and the evidence that a model reads, and puts them on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from capture.skeleton.features import FEATURE_COUNT, FLAT, POSITIONS, SEEN, Features
from capture.skeleton.joints import JOINT_COUNT
from capture.skeleton.npz import Arrays
from capture.skeleton.tracks import select_evidence
from service.recognition.arrays import Flags, Indices, Singles, checked

_LIMIT = 6.0  # standard deviations
_SMALLEST_FEATURE_SPREAD = 0.05
_FEWEST_JOINTS = 4
_EVIDENCE_OFFSET = 0.5  # standard deviations

ALL_COLUMNS = np.delete(np.arange(FEATURE_COUNT), FLAT)


def has_skeleton(values: Singles) -> Flags:
    """`[N]`: whether enough of the body is there to say anything about it."""
    missing = np.isnan(values[:, POSITIONS.start : POSITIONS.stop : 3]).sum(axis=1)
    return np.asarray(missing <= JOINT_COUNT - _FEWEST_JOINTS)


@dataclass(frozen=True)
class InputSpace:
    """Standardises a model's inputs: features, evidence, then a missing flag for each evidence."""

    columns: Indices
    """Of `Features.values`. None at all for a model that learned from evidence alone."""
    evidence_names: tuple[str, ...]
    mean: Singles
    spread: Singles

    @classmethod
    def fit(
        cls, examples: Sequence[Features], columns: Indices, evidence_names: tuple[str, ...]
    ) -> Self:
        width = len(columns) + len(evidence_names)
        space = cls(columns, evidence_names, np.zeros(width, "f4"), np.ones(width, "f4"))
        raw = np.ma.masked_invalid(np.concatenate([space._raw(example) for example in examples]))
        mean, spread = raw.mean(axis=0, dtype=float).filled(0), raw.std(axis=0).filled(0)
        spread[: len(columns)] = spread[: len(columns)].clip(_SMALLEST_FEATURE_SPREAD)
        spread[spread < 1e-6] = 1
        flags = np.flatnonzero((columns >= SEEN.start) & (columns < SEEN.stop))
        mean[flags], spread[flags] = 1, 1
        return replace(space, mean=mean.astype("f4"), spread=spread.astype("f4"))

    @property
    def width(self) -> int:
        return len(self.columns) + 2 * len(self.evidence_names)

    def __call__(self, features: Features) -> Singles:
        """Return the inputs, `[N, width]`. A missing value reads as the mean."""
        values = (self._raw(features) - self.mean) / self.spread
        missing = np.isnan(values)
        values[missing] = 0
        np.minimum(np.maximum(values, -_LIMIT, out=values), _LIMIT, out=values)
        if not self.evidence_names:
            return values
        return np.concatenate([values, missing[:, len(self.columns) :]], axis=1)

    def varied(self, features: Features, rng: np.random.Generator) -> Singles:
        """Return the inputs for training, with a random offset on each evidence column."""
        values = self(features)
        if count := len(self.evidence_names):
            offsets = _EVIDENCE_OFFSET * rng.standard_normal(count, np.float32)
            values[:, -2 * count : -count] += offsets * (1 - values[:, -count:])
        return values

    def blank(self, features: Features) -> Flags:
        """`[N]`: True for the steps at which every input that this model relies on is missing."""
        if len(self.columns):
            return ~has_skeleton(features.values)
        return np.asarray(np.isnan(self._raw(features)).all(axis=1))

    def _raw(self, features: Features) -> Singles:
        values = features.values.take(self.columns, axis=1)
        if not self.evidence_names:
            return values
        evidence = select_evidence(
            len(values), features.evidence, features.evidence_names, self.evidence_names
        )
        return np.concatenate([values, evidence], axis=1)

    def to_arrays(self) -> Arrays:
        return {"columns": self.columns, "mean": self.mean, "spread": self.spread}

    @classmethod
    def from_arrays(cls, arrays: Arrays, evidence_names: tuple[str, ...]) -> Self:
        columns = checked(arrays, "columns", np.intp, None)
        width = len(columns) + len(evidence_names)
        mean, spread = (checked(arrays, name, np.float32, width) for name in ("mean", "spread"))
        if ((columns < 0) | (columns >= FEATURE_COUNT)).any() or (spread < 1e-7).any():
            raise ValueError("its inputs are out of range")
        return cls(columns, evidence_names, mean, spread)
