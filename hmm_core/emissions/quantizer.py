"""Vector quantisation: from numbers to the symbols that `Discrete` takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Integers, Seed, freeze, whole_numbers
from hmm_core._kernels.simd import kernel
from hmm_core.emissions.base import moments, real_rows
from hmm_core.emissions.clusters import find_centres


@dataclass(frozen=True, eq=False)
class Quantizer:
    """Turns `[T, D]` numbers into `[T, r]` symbols, with a codebook for each stream of columns.

    >>> Quantizer.fit([0, 0, 9, 9], symbols=2).encode([1, 8, np.nan]).ravel()
    array([ 0,  1, -1])
    """

    centres: Floats
    """`[symbols, D]`: a stream's codebook is its own columns of this."""
    scales: Floats
    """`[D]`: the unit in which each column's distances are measured."""
    streams: Integers
    """`[D]`: each column's stream, or -1 for none."""

    def __post_init__(self) -> None:
        centres, scales = freeze(self, "centres"), freeze(self, "scales")
        if not (centres.ndim == 2 and centres.size and scales.shape == centres.shape[1:]):
            raise ValueError("centres must be [symbols, D] and scales [D]")
        if not (np.isfinite(centres).all() and (scales > 0).all()):
            raise ValueError("centres must be finite and scales positive")
        numbers = whole_numbers(
            "streams + 1", np.add(self.streams, 1), len(scales), len(scales) + 1
        )
        object.__setattr__(self, "streams", numbers - 1)

    @classmethod
    def fit(
        cls,
        observations: ArrayLike,
        symbols: int,
        streams: Sequence[Sequence[int]] | None = None,
        seed: Seed = 0,
    ) -> Self:
        """By k-means. `streams` lists the columns of each stream; by default each is its own."""
        x, random = real_rows(observations), np.random.default_rng(seed)
        if symbols < 1:
            raise ValueError(f"symbols must be 1 or more, not {symbols}")
        (means, variances), size = moments(x), x.shape[1]
        scales, centres, owners = np.sqrt(variances), np.zeros((symbols, size)), np.full(size, -1)
        for stream, group in enumerate(np.arange(size)[:, None] if streams is None else streams):
            columns = whole_numbers("a stream's columns", group, len(group), size)
            if not len(columns) or (owners[columns] >= 0).any():
                raise ValueError("each stream needs columns that are in no other")
            owners[columns] = stream
            points = (x[:, columns] - means[columns]) / scales[columns]
            points = np.nan_to_num(points[~np.isnan(points).all(axis=1)])
            if len(points):
                found = find_centres(points, symbols, random)
                centres[:, columns] = np.resize(found, (symbols, len(columns)))
        return cls(centres * scales + means, scales, owners)

    def encode(self, observations: ArrayLike) -> Integers:
        """`[T, r]`: the nearest centre in the columns that are not NaN, or -1 if all are."""
        x = real_rows(observations, len(self.scales))
        codes = np.empty((len(x), self.streams.max() + 1), np.int64)
        centres = np.ascontiguousarray((self.centres / self.scales).T)
        columns = np.argsort(self.streams, kind="stable")
        bounds = np.searchsorted(self.streams[columns], np.arange(codes.shape[1] + 1))
        _encode(x / self.scales, centres, columns, bounds, np.empty(len(self.centres)), codes)
        return codes


@kernel
def _encode(
    x: Floats, centres: Floats, columns: Integers, bounds: Integers, far: Floats, codes: Integers
) -> None:
    for t in range(len(x)):
        for stream in range(codes.shape[1]):
            best = -1
            for symbol in range(len(far)):
                far[symbol] = 0.0
            for at in range(bounds[stream], bounds[stream + 1]):
                value, book = x[t, columns[at]], centres[columns[at]]
                if not np.isnan(value):
                    best = 0
                    for symbol in range(len(far)):
                        far[symbol] += (value - book[symbol]) * (value - book[symbol])
            least = far[0]
            for symbol in range(len(far)):
                if far[symbol] < least:
                    best, least = symbol, far[symbol]
            codes[t, stream] = best
