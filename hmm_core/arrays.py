"""Array types, and the checks that public functions make before they call a kernel."""

from typing import Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Seed = Union[int, "np.random.Generator", None]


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
    """The natural logarithm, with zero becoming minus infinity and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(floats(probabilities))


def read_only(array: Floats) -> Floats:
    """Models keep layouts derived from their arrays, which a later write would not reach."""
    array.setflags(write=False)
    return array


def freeze(model: object, field: str) -> Floats:
    """Gives a frozen dataclass its own read-only float64 copy of an array."""
    array = read_only(np.array(getattr(model, field), np.float64, order="C"))
    object.__setattr__(model, field, array)
    return array
