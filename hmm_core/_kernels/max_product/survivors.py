"""The tree of surviving paths, for any model that yields a back-pointer for each state.

`nodes` is a uint32 ring of `[window, 3, states]`, indexed by frame number modulo `window`, a power
of two. It holds the frames from `oldest`, the first undecided one, to `t`, the latest. A frame is
final once all of its living nodes have the same label.
"""

from typing import Any

import numpy as np

from hmm_core._common.arrays import Floats, Integers
from hmm_core._kernels.simd import inlined, lowest_bit

# Rows of a frame's nodes: the parent, the number of living children (1 for a living leaf), and for
# how many frames the path has had this label.
PARENT, CHILDREN, RUN = range(3)


@inlined
def _release(nodes: Any, t: int, state: int, oldest: int) -> None:
    """Node `state` of frame `t` has died: so does each ancestor left without a child."""
    ring = len(nodes) - 1
    while t > oldest:
        state = nodes[t & ring, PARENT, state]
        t -= 1
        nodes[t & ring, CHILDREN, state] -= 1
        if nodes[t & ring, CHILDREN, state]:
            break


@inlined
def grow(nodes: Any, labels: Integers, scores: Floats, t: int, first: int, oldest: int) -> None:
    """Adds frame `t`'s leaves, whose parents are written already, and prunes the tree."""
    ring = len(nodes) - 1
    now, before = nodes[t & ring], nodes[(t - 1) & ring]
    for state in range(len(labels)):
        now[CHILDREN, state] = alive = scores[state] > -np.inf
        now[RUN, state] = 1
        if alive and t > first:
            parent = now[PARENT, state]
            before[CHILDREN, parent] += 1
            if labels[parent] == labels[state]:
                now[RUN, state] = min(before[RUN, parent] + 1, 2**32 - 1)
    if t > oldest:
        # The childless are gathered as bits first: a branch on each state would be unpredictable.
        for word in range(0, len(labels), 64):
            dying = 0
            for bit in range(min(64, len(labels) - word)):
                at = np.uint64(word + bit)
                dying |= int(before[CHILDREN, at] == 1) << bit
                before[CHILDREN, at] -= before[CHILDREN, at] != 0
            while dying:
                _release(nodes, t - 1, word + lowest_bit(dying), oldest)
                dying &= dying - 1


@inlined
def agreed(node: Any, labels: Integers) -> int:
    """A living state of the frame if all living states share its label, else -1."""
    found = -1
    for state in range(len(labels)):
        if node[CHILDREN, state]:
            if found >= 0 and labels[state] != labels[found]:
                return -1
            found = state
    return found


@inlined
def keep_best_path(nodes: Any, labels: Integers, best: int, t: int, oldest: int) -> None:
    ring = len(nodes) - 1
    for frame in range(t, oldest - 1, -1):
        for state in range(len(labels)):
            nodes[frame & ring, CHILDREN, state] = state == best
        best = nodes[frame & ring, PARENT, best]


@inlined
def force(nodes: Any, labels: Integers, scores: Floats, best: int, t: int, oldest: int) -> int:
    """Drops the paths that contradict the best one at frame `oldest`; returns its state there."""
    ring = len(nodes) - 1
    for frame in range(t, oldest, -1):
        best = nodes[frame & ring, PARENT, best]
    for state in range(len(labels)):
        if labels[state] != labels[best]:
            nodes[oldest & ring, CHILDREN, state] = 0
    for frame in range(oldest + 1, t + 1):
        now, before = nodes[frame & ring], nodes[(frame - 1) & ring]
        for state in range(len(labels)):
            now[CHILDREN, state] *= before[CHILDREN, now[PARENT, state]] != 0
    for state in range(len(labels)):
        if not nodes[t & ring, CHILDREN, state]:
            scores[state] = -np.inf
    return best


@inlined
def share(shares: Floats, labels: Integers, label: int) -> float:
    part = whole = 0.0
    for state in range(len(labels)):
        whole += shares[state]
        part += shares[state] if labels[state] == label else 0.0
    return part / whole
