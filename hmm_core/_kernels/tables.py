"""Tables of probabilities: checked, and estimated from counts as a step of Baum-Welch needs.

On short sequences a NumPy call costs more than its arithmetic, so each job here is one kernel.
"""

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Integers, floats
from hmm_core._kernels.simd import inlined, kernel

# An allowed move starts no lower, beside its row's likeliest, so that it does not become forbidden.
_LOG_LEAST = -700.0


def distribution(name: str, values: ArrayLike) -> Floats:
    """Checks that the last axis holds probabilities that sum to 1."""
    array = floats(values)
    if not (array.size and array.ndim and _rows_sum_to_one(array.ravel(), array.shape[-1])):
        raise ValueError(f"{name} must be non-negative and sum to 1 along the last axis")
    return array


@kernel
def _rows_sum_to_one(shares: Floats, width: int) -> bool:
    for row in range(0, len(shares), width):
        mass = 0.0
        for share in shares[row : row + width]:
            mass += share if share >= 0 else np.nan
        if not abs(mass - 1) < 1e-6:
            return False
    return True


@kernel
def estimate(counts: Floats, prior: float, width: int, shares: Floats) -> None:
    """Replaces each `width` of `shares`, except what is zero and a row with nothing to go by."""
    for row in range(0, len(shares), width):
        mass = 0.0
        for at in range(row, row + width):
            mass += counts[at] + prior if shares[at] > 0 else 0.0
        for at in range(row, row + width):
            if shares[at] > 0 and mass > 0:
                shares[at] = (counts[at] + prior) / mass


@kernel
def sum_of_logs(shares: Floats) -> float:
    """Of those above zero."""
    logs, product = 0.0, 1.0
    # One logarithm serves as many factors as cannot underflow.
    for share in shares:
        if share > 1e-100:
            product *= share
            if not 1e-100 < product < 1e100:
                logs, product = logs + np.log(product), 1.0
        elif share > 0:
            logs += np.log(share)
    return float(logs + np.log(product))


@inlined
def _write_chain(table: Floats, leaves: bool, ends: Floats, moves: Floats) -> float:
    n, logs = len(moves), 0.0
    for row in range(n + 1):
        for column in range(n + (leaves and row < n)):
            value = np.log(table[row * (n + 1) + column])
            logs += value if value > -np.inf else 0.0
            if row == n:
                ends[0, column] = value
            elif column == n:
                ends[1, row] = value
            else:
                moves[row, column] = value
    return logs


@kernel
def begin_chain(leaves: bool, table: Floats, ends: Floats, moves: Floats) -> float:
    """Fills the flat `[N + 1, N + 1]` table with a chain's probabilities: the start is the last
    row, and the end, if it is learned, the last column. Normalises the log start and log end in
    `ends` and the log `moves` to match, and returns the sum of the allowed ones."""
    n = len(moves)
    for row in range(n + 1):
        cells, top = table[row * (n + 1) : (row + 1) * (n + 1)], -np.inf
        cells[n] = ends[1, row] if leaves and row < n else -np.inf
        for column in range(n + 1):
            if column < n:
                cells[column] = moves[row, column] if row < n else ends[0, column]
            top = max(top, cells[column])
        for column in range(n + 1):
            allowed = cells[column] > -np.inf
            cells[column] = np.exp(max(cells[column] - top, _LOG_LEAST)) if allowed else 0.0
    estimate(table, 0.0, n + 1, table)
    return float(_write_chain(table, leaves, ends, moves))


@kernel
def update_chain(
    expected: Floats,
    weights: Floats,
    bounds: Integers,
    prior: float,
    counts: Floats,
    leaves: bool,
    table: Floats,
    ends: Floats,
    moves: Floats,
) -> float:
    """As `begin_chain`, from the `expected` moves, which it clears, and the `[T, N]` `weights` of
    the sequences between `bounds`. `counts` is room the size of `table`."""
    n = len(moves)
    for state in range(n):
        first = last = 0.0
        for sequence in range(len(bounds) - 1):
            if bounds[sequence] < bounds[sequence + 1]:
                first += weights[bounds[sequence], state]
                last += weights[bounds[sequence + 1] - 1, state]
        counts[n * (n + 1) + state], counts[state * (n + 1) + n] = first, last
        for target in range(n):
            counts[state * (n + 1) + target], expected[state, target] = expected[state, target], 0.0
    estimate(counts, prior, n + 1, table)
    return float(_write_chain(table, leaves, ends, moves))
