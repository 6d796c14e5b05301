"""Reads many rows of whole numbers as arrays."""

import sqlite3
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.int64]


def read_columns(
    connection: sqlite3.Connection,
    terms: Sequence[str],
    rest: str,
    parameters: Mapping[str, object],
) -> list[Column]:
    """Select integer terms as arrays. `rest` starts at FROM, and no term may be null.

    A column as one text is quicker than its rows, and leaves the interpreter to other threads.
    """
    joined = ", ".join(f"ifnull(group_concat({term}), '')" for term in terms)
    texts = connection.execute(f"SELECT {joined} {rest}", parameters).fetchone()
    return [np.fromstring(text, np.int64, sep=",") for text in texts]
