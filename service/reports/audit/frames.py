"""Sampling frames: the footage that random instants are drawn from, and how densely."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from service.domain.checks import AuditRecord, Footage
from service.store.scope import Scope

BY_CHANCE = 1e-4
"""A stretch with no check that random draws would leave this seldom was skipped, not missed."""


class SamplingFrame:
    """Stretches of footage laid end to end."""

    def __init__(self, footage: Iterable[Footage]) -> None:
        self.footage = sorted(each for each in footage if each.start_ms < each.end_ms)
        self._offsets = np.cumsum([0, *(each.end_ms - each.start_ms for each in self.footage)])
        self.length_ms = int(self._offsets[-1])

    def instants(self, positions: NDArray[np.int64]) -> list[tuple[str, int]]:
        """Return the source and time at each position along the frame."""
        which = np.searchsorted(self._offsets, positions, "right") - 1
        into = positions - self._offsets[which]
        return [
            (self.footage[n].source, self.footage[n].start_ms + ms)
            for n, ms in zip(which.tolist(), into.tolist(), strict=True)
        ]

    def position(self, source: str, time_ms: int) -> int | None:
        for each, offset in zip(self.footage, self._offsets.tolist(), strict=False):
            if each.source == source and each.start_ms <= time_ms < each.end_ms:
                return int(offset + time_ms - each.start_ms)
        return None

    def checked_part(self, instants: Iterable[tuple[str, int]]) -> "SamplingFrame":
        """Leave out what the checker evidently skipped, as in a sorted sheet that is half done."""
        found = (self.position(*instant) for instant in instants)
        edges = np.array([-1, *sorted(each for each in found if each is not None), self.length_ms])
        count, gaps, left = len(edges) - 2, np.diff(edges) - 1, self.length_ms
        skipped: list[int] = []
        for n in np.argsort(-gaps).tolist():
            if count and (count + 1) * (1 - gaps[n] / left) ** count > BY_CHANCE:
                break
            skipped += [int(edges[n]) + 1, int(edges[n + 1])]
            left -= gaps[n]
        kept = [0, *sorted(skipped), self.length_ms]
        return SamplingFrame(
            Footage(
                each.source,
                each.start_ms + max(0, low - offset),
                min(each.end_ms, each.start_ms + high - offset),
            )
            for low, high in zip(kept[::2], kept[1::2], strict=True)
            for each, offset in zip(self.footage, self._offsets.tolist(), strict=False)
        )


def within(footage: Iterable[Footage], scope: Scope) -> list[Footage]:
    cut = (
        Footage(each.source, max(each.start_ms, scope.from_ms), min(each.end_ms, scope.to_ms))
        for each in footage
        if scope.source in (None, each.source)
    )
    return [each for each in cut if each.start_ms < each.end_ms]


def densities(record: AuditRecord, also: Sequence[Footage] = ()) -> dict[Footage, float]:
    """Return the checks for each millisecond that the rounds together were to make.

    The stretches do not overlap, and cover the rounds' footage and `also`.
    """
    instants = defaultdict(list)
    for check in record.checks:
        instants[check.round].append((check.source, check.time_ms))
    layers = defaultdict(list)
    for number, drawn in instants.items():
        frame = SamplingFrame(record.rounds.get(number, ())).checked_part(drawn)
        for source, start, end in frame.footage:
            layers[source].append((start, end, len(drawn) / frame.length_ms))
    for source, start, end in also:
        layers[source].append((start, end, 0.0))
    return {
        Footage(source, start, end): sum(over)
        for source, spans in layers.items()
        for start, end in pairwise(sorted({edge for span in spans for edge in span[:2]}))
        if (over := [density for low, high, density in spans if low <= start < high])
    }
