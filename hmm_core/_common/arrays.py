"""Array types, and the checks that public functions make before they call a kernel."""

from typing import Any, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Seed = Union[int, "np.random.Generator", None]

# Back-pointers are 16 bits wide.
MAX_STATES = 2**16 - 1


class ImpossibleSequence(ValueError):
    """No path through the model explains the frames up to and including `frame`."""

    def __init__(self, frame: int) -> None:
        super().__init__(frame)
        self.frame = frame

    def __str__(self) -> str:
        return (
            f"no allowed path reaches frame {self.frame}: every state there is ruled out by the "
            "start, the transitions, the end or the frame's own log-likelihoods"
        )


def floats(values: ArrayLike) -> Floats:
    array = np.asarray(values, np.float64, "C")
    # numba would compile each kernel again for a read-only array.
    return array if array.flags.writeable else array.copy()


def every(mask: NDArray[np.bool_]) -> bool:
    """`mask.all()`, in a third of the time for a small array."""
    return bool(np.count_nonzero(mask) == mask.size)


def not_log_probabilities(name: str, values: Floats) -> ValueError:
    where = np.argwhere(~(values < np.inf))[0].tolist()
    return ValueError(
        f"{name}{where} is {values[tuple(where)]}: a log-probability is finite, or minus "
        "infinity for what is forbidden"
    )


def shaped(name: str, values: ArrayLike, *shape: int) -> Floats:
    array = floats(values)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def log_probabilities(name: str, values: ArrayLike, *shape: int) -> Floats:
    """A checked copy."""
    array = shaped(name, values, *shape)
    if not every(array < np.inf):
        raise not_log_probabilities(name, array)
    return array.copy()


def frames(log_likelihoods: ArrayLike, n_states: int) -> Floats:
    """Checks the shape only: kernels look for NaN as they read."""
    array = floats(log_likelihoods)
    if array.ndim != 2 or array.shape[1] != n_states:
        if array.shape == (0,):
            return array.reshape(0, n_states)
        raise ValueError(
            f"log_likelihoods must have shape (frames, {n_states}), one column a state, "
            f"not {array.shape}"
        )
    return array


def log(probabilities: ArrayLike) -> Floats:
    """Take natural logarithms, with zero becoming minus infinity and no warning.

    >>> log([1, 0])
    array([  0., -inf])
    """
    with np.errstate(divide="ignore"):
        return np.log(floats(probabilities))


def check_is_list(sequences: object) -> None:
    if isinstance(sequences, np.ndarray) and sequences.ndim < 3 and sequences.dtype != object:
        raise ValueError("give a list of sequences: for a single one, [observations]")


def free_parameters(allowed: Flags) -> int:
    """Count those of distributions along the last axis: each row's allowed entries, less one."""
    return int(np.maximum(allowed.sum(axis=-1) - 1, 0).sum())


def read_only(array: Floats) -> Floats:
    """Models keep layouts derived from their arrays, which a later write would not reach."""
    array.setflags(write=False)
    return array


def freeze(model: object, field: str) -> Floats:
    """Gives a frozen dataclass its own read-only float64 copy of an array."""
    array = read_only(np.array(getattr(model, field), np.float64, order="C"))
    object.__setattr__(model, field, array)
    return array


def failure(frame: int, **inputs: Floats) -> ValueError:
    """Why a kernel stopped at `frame`."""
    for name, values in inputs.items():
        if not (values < np.inf).all():
            return not_log_probabilities(name, values)
    with np.errstate(over="ignore"):
        tops = np.concatenate([np.atleast_2d(values).max(axis=1) for values in inputs.values()])
        if tops.min() > -np.inf and abs(tops).sum() == np.inf:
            return ValueError(
                "the log-probabilities are too large to add up: scale them down, and use minus "
                "infinity for what is forbidden"
            )
    return ImpossibleSequence(frame)


def checked_labels(labels: ArrayLike, count: int) -> Integers:
    array = np.asarray(labels)
    if array.ndim != 1:
        raise ValueError("each sequence of labels must have one axis; give a list of sequences")
    if array.size and (array.dtype.kind not in "iu" or array.min() < -1 or array.max() >= count):
        raise ValueError(f"labels must be integers from 0 to {count - 1}, or -1 for none")
    return array.astype(np.int64)


def check_states(n_states: int) -> None:
    if not 0 < n_states <= MAX_STATES:
        raise ValueError(f"n_states must be from 1 to {MAX_STATES}, not {n_states}")


def square(log_transitions: ArrayLike) -> Floats:
    matrix = floats(log_transitions)
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1] <= MAX_STATES:
        raise ValueError(
            f"log_transitions must be square, with 1 to {MAX_STATES} states, not {matrix.shape}"
        )
    return matrix


def whole_numbers(name: str, values: Any, length: int, limit: int) -> Integers:
    array = np.asarray(values)
    if array.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), not {array.shape}")
    if length and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= limit):
        raise ValueError(f"{name} must be integers from 0 to {limit - 1}")
    return array.astype(np.int64)
