"""Array types, and the check that a model file's arrays pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from capture.skeleton.npz import Arrays

Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

_LARGEST = 1e9
_MAY_BE_EMPTY = ("columns",)


def checked(arrays: Arrays, name: str, dtype: type[np.generic], *shape: int | None) -> NDArray[Any]:
    """Return a stored array once its type, shape and values are checked.

    The numba kernels check no bounds, so this must. In `shape`, None is any length.
    """
    if name not in arrays:
        raise ValueError(f"it has no array `{name}`")
    array = arrays[name]
    if (
        not np.can_cast(array.dtype, dtype, "same_kind")
        or array.ndim != len(shape)
        or (array.size == 0 and name not in _MAY_BE_EMPTY)
        or any(wanted not in (None, size) for wanted, size in zip(shape, array.shape, strict=True))
    ):
        raise ValueError(f"`{name}` has the wrong type or shape")
    if not (np.isfinite(array).all() and (np.abs(array.astype(float)) < _LARGEST).all()):
        raise ValueError(f"`{name}` holds impossible numbers")
    return np.array(array, dtype, order="C")


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def log_softmax(scores: NDArray[Any]) -> NDArray[Any]:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    result: NDArray[Any] = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return result
