"""The hybrid method's emitter: one or more networks, whose logits add up."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from capture.skeleton.npz import Arrays
from service.recognition.arrays import Singles, prefixed, under
from service.recognition.network import TemporalNetwork


@dataclass(frozen=True)
class Ensemble:
    """Its embedding is those of its members, side by side. A second member ignores the order of
    activities, which the first has learned."""

    members: tuple[TemporalNetwork, ...]

    @property
    def look_ahead(self) -> int:
        return self.members[0].look_ahead

    @property
    def channels(self) -> int:
        return sum(member.channels for member in self.members)

    @property
    def head(self) -> Singles:
        """`[channels + 1, outputs]`: turns an embedding into logits."""
        bias = np.sum([member.head[-1] for member in self.members], axis=0)
        return np.vstack([*(member.head[:-1] for member in self.members), bias])

    @cached_property
    def against_order(self) -> Singles:
        """A head whose logits, added to its own, move half of the first one's say to the second."""
        first, second = self.members
        rows = -first.head[:-1], second.head[:-1], second.head[-1] - first.head[-1]
        return np.asarray(np.vstack(rows) / 2, np.float32)

    def with_head(self, head: Singles) -> "Ensemble":
        edges = itertools.accumulate((member.channels for member in self.members), initial=0)
        bias = head[-1] / np.float32(len(self.members))
        heads = (np.vstack([head[first:stop], bias]) for first, stop in itertools.pairwise(edges))
        return Ensemble(tuple(replace(x, head=y) for x, y in zip(self.members, heads, strict=True)))

    def stream(self) -> "EnsembleStream":
        return EnsembleStream(self)

    def __call__(self, inputs: Singles) -> tuple[Singles, Singles]:
        """The logits and the embeddings of a whole run of steps."""
        return self.stream().advance(inputs, last=True)

    def to_arrays(self) -> Arrays:
        first, *second = (member.to_arrays() for member in self.members)
        return first | prefixed("second", *second) if second else first

    @classmethod
    def from_arrays(cls, arrays: Arrays, inputs: int, outputs: int) -> Self:
        second = under("second", arrays)
        stored = (arrays, second) if second else (arrays,)
        members = tuple(TemporalNetwork.from_arrays(each, inputs, outputs) for each in stored)
        if members[0].look_ahead != members[-1].look_ahead:
            raise ValueError("its networks do not look equally far ahead")
        return cls(members)


class EnsembleStream:
    def __init__(self, ensemble: Ensemble) -> None:
        self._first, *self._others = (member.stream() for member in ensemble.members)

    def advance(self, inputs: Singles, last: bool = False) -> tuple[Singles, Singles]:
        logits, embeddings = self._first.advance(inputs, last)
        for stream in self._others:
            more, wider = stream.advance(inputs, last)
            logits, embeddings = logits + more, np.concatenate([embeddings, wider], axis=1)
        return logits, embeddings
