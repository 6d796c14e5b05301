"""Rejects unfamiliar motion as `unknown`, and calibrates the confidence of the rest."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from capture.skeleton.npz import Arrays
from service.recognition.arrays import Doubles, Flags, Singles, checked
from service.recognition.emitters import nearest_matrix
from service.recognition.network import affine

RAW_ODDS = np.array([1.0, 0.0])


@dataclass(frozen=True)
class RejectionModel:
    prototypes: Singles
    """`[states, P, channels]`: typical embeddings of each state."""
    spread: Singles
    """`[states]`: how far embeddings lie from their prototype."""
    far: float
    """The log distance from every prototype at which motion counts as unlike anything learned."""
    needs_hands: Flags
    """`[A]`: mostly taught with a hand in sight, so a still worker must show one."""
    stationary: Flags
    """`[A]`: a hand must show even if the worker moves, as nothing else tells the activity."""
    span_odds: Doubles
    """Slope and offset, from a span's raw log-odds to those of its being right."""
    clip_odds: Doubles

    @cached_property
    def _nearest(self) -> Singles:
        return nearest_matrix(self.prototypes.reshape(-1, self.prototypes.shape[2]))

    def log_distances(self, embeddings: Singles) -> Singles:
        squares = affine(embeddings, self._nearest).min(axis=1) + (embeddings**2).sum(axis=1)
        return np.asarray(0.5 * np.log(np.maximum(squares, 1e-6)))

    def to_arrays(self) -> Arrays:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, activities: int, states: int, channels: int) -> Self:
        return cls(
            checked(arrays, "prototypes", np.float32, states, None, channels),
            checked(arrays, "spread", np.float32, states),
            float(checked(arrays, "far", np.float64)),
            checked(arrays, "needs_hands", np.bool_, activities),
            checked(arrays, "stationary", np.bool_, activities),
            checked(arrays, "span_odds", np.float64, 2),
            checked(arrays, "clip_odds", np.float64, 2),
        )


def log_odds(probability: float) -> float:
    return math.log((probability + 0.005) / (1.005 - probability))


def calibrated(raw: float, odds: Doubles) -> float:
    return 0.5 + 0.5 * math.tanh((odds[0] * log_odds(raw) + odds[1]) / 2)
