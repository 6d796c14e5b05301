"""Rejects unfamiliar motion as `unknown`, and calibrates the confidence of the rest."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from capture.skeleton.npz import Arrays
from service.recognition.arrays import Doubles, Singles, checked
from service.recognition.emitters import nearest_matrix
from service.recognition.network import affine

EXEMPLARS = 160
RAW_ODDS = np.array([1.0, 0.0])


@dataclass(frozen=True)
class RejectionModel:
    prototypes: Singles
    """`[states, P, C]`: typical embeddings of each state. Of two networks, the first one's part."""
    exemplars: Singles
    """`[states, E, channels]`: embeddings drawn at random, which adapting rehearses."""
    far: float
    """The log distance from every prototype at which motion counts as unlike anything learned."""
    span_odds: Doubles
    """Slope and offset, from a span's raw log-odds to those of its being right."""
    clip_odds: Doubles

    @cached_property
    def _nearest(self) -> Singles:
        return nearest_matrix(self.prototypes.reshape(-1, self.prototypes.shape[2]))

    def log_distances(self, embeddings: Singles) -> Singles:
        embeddings = embeddings[:, : self.prototypes.shape[2]]
        squares = affine(embeddings, self._nearest).min(axis=1) + (embeddings**2).sum(axis=1)
        return np.asarray(0.5 * np.log(np.maximum(squares, 1e-6)))

    def to_arrays(self) -> Arrays:
        arrays = {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}
        return arrays | {"exemplars": self.exemplars.astype(np.float16)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, states: int, channels: int) -> Self:
        prototypes = checked(arrays, "prototypes", np.float32, states, None, None)
        if prototypes.shape[2] not in (channels, channels / 2):
            raise ValueError("its prototypes do not match its embeddings")
        if "spread" in arrays:
            exemplars = _exemplars_of_format_1(
                prototypes, checked(arrays, "spread", np.float32, states)
            )
        else:
            exemplars = checked(arrays, "exemplars", np.float32, states, EXEMPLARS, channels)
        return cls(
            prototypes,
            exemplars,
            float(checked(arrays, "far", np.float64)),
            checked(arrays, "span_odds", np.float64, 2),
            checked(arrays, "clip_odds", np.float64, 2),
        )


def _exemplars_of_format_1(prototypes: Singles, spread: Singles) -> Singles:
    """That format kept only how far each state's embeddings lie from their prototypes."""
    rng = np.random.default_rng(0)
    centres = prototypes[:, rng.integers(prototypes.shape[1], size=EXEMPLARS)]
    return centres + spread[:, None, None] * rng.standard_normal(centres.shape, np.float32)


def log_odds(probability: float) -> float:
    return math.log((probability + 0.005) / (1.005 - probability))


def calibrated(raw: float, odds: Doubles) -> float:
    return 0.5 + 0.5 * math.tanh((odds[0] * log_odds(raw) + odds[1]) / 2)
