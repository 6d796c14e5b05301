"""Sightings as the player reads them, from a study or from one of Teach's tracks."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from fastapi import Response
from numpy.typing import NDArray
from pydantic import Field
from pydantic_core import to_json

from capture.skeleton.tracks import Track

LONGEST_SPAN_S = 20
Seconds = Annotated[float, Field(allow_inf_nan=False)]


def span_of(from_s: float, to_s: float) -> tuple[float, float]:
    return from_s, min(to_s, from_s + LONGEST_SPAN_S)


def sightings_response(crew: Mapping[int, tuple[Track, NDArray[np.float32] | None]]) -> Response:
    """Each worker has a track, and perhaps joints in the picture. A missing number is null."""
    body = []
    for worker, (track, pixels) in crew.items():
        columns: dict[str, NDArray[np.floating] | None]
        columns = {"t": track.t, "joints": track.joints, "confidence": track.confidence}
        columns |= {"box": track.box, "pixels": pixels}
        rounded = {
            name: rows.astype(np.float64).round(3).tolist()
            for name, rows in columns.items()
            if rows is not None
        }
        body.append({"worker": worker, **rounded})
    return Response(to_json(body, inf_nan_mode="null"), media_type="application/json")
