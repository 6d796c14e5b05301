"""Models as flat mappings of plain arrays, which need no pickle."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import MISSING, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def nest(prefix: str, part: Any) -> Arrays:
    """A dataclass's fields, each named `prefix.field`."""
    return {f"{prefix}.{each.name}": np.array(getattr(part, each.name)) for each in fields(part)}


def group(arrays: Mapping[str, Any], prefix: str, kind: Any) -> dict[str, Any]:
    """The arguments that make a dataclass of type `kind` again. One with a default may lack."""
    return {
        each.name: arrays[f"{prefix}.{each.name}"]
        for each in fields(kind)
        if each.default is MISSING or f"{prefix}.{each.name}" in arrays
    }


@contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"not a saved {what}: {error} is missing") from error
    except (TypeError, ValueError) as error:
        raise ValueError(f"not a saved {what}: {error}") from error
