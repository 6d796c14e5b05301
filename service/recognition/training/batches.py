"""Augmentations that work on a whole batch of examples."""

from collections.abc import Sequence

import numpy as np

from service.recognition.arrays import Indices
from service.recognition.training.backpropagation import Example

_CUT_SHARE = 0.7
"""Of the boundaries between labels."""
_PIECES_JOINED = 4
_SLOWED_SHARE, _SLOWEST = 0.05, 4.0
_MIXED_SHARE, _MOST_MIXED = 0.5, 0.4


def shuffled(
    batch: Sequence[Example], labels: Sequence[Indices], rng: np.random.Generator
) -> list[Example]:
    """Cut the examples where their `labels` change, slow a few pieces, and join them at random."""
    pieces = []
    for (inputs, targets), label in zip(batch, labels, strict=True):
        edges = np.flatnonzero(np.diff(label)) + 1
        for rows in np.split(np.arange(len(label)), edges[rng.random(len(edges)) < _CUT_SHARE]):
            if rng.random() < _SLOWED_SHARE:
                pace = 1 / rng.uniform(1, _SLOWEST)
                rows = rows[np.arange(0, len(rows) - 0.01, pace).astype(np.intp)]
            pieces.append((inputs[rows], targets[rows]))
    groups = np.array_split(rng.permutation(len(pieces)), max(1, len(pieces) // _PIECES_JOINED))
    return [
        (np.vstack([pieces[n][0] for n in group]), np.vstack([pieces[n][1] for n in group]))
        for group in groups
    ]


def mixed(batch: Sequence[Example], rng: np.random.Generator) -> list[Example]:
    """Blend some examples with another part of the batch, targets and all (mixup)."""
    all_inputs, all_targets = map(np.vstack, zip(*batch, strict=True))
    result = []
    for inputs, targets in batch:
        if rng.random() < _MIXED_SHARE:
            first = rng.integers(len(all_inputs) - len(inputs) + 1)
            rows, share = slice(first, first + len(inputs)), np.float32(rng.uniform(0, _MOST_MIXED))
            inputs = inputs + share * (all_inputs[rows] - inputs)
            targets = targets + share * (all_targets[rows] - targets)
        result.append((inputs, targets))
    return result
