"""Draws skeletons and labels on a frame."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.crew.sighting import Sighting
from capture.skeleton.joints import BONES, HEAD, SEEN_CONFIDENCE

# Okabe and Ito's colours, which stay apart for colour-blind viewers.
_COLORS = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (0, 114, 178),
    (213, 94, 0),
    (204, 121, 167),
)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw(
    image: NDArray[np.uint8], sightings: Iterable[Sighting], labels: Mapping[int, str]
) -> NDArray[np.uint8]:
    """A copy of the RGB image with each worker's last sighting. Estimated limbs are drawn thin.

    `labels` holds the text for each worker; one without it is labelled by number.
    """
    canvas = image.copy()
    stroke = _stroke(image)
    for worker, sighting in {sighting.worker: sighting for sighting in sightings}.items():
        color = _COLORS[(worker - 1) % len(_COLORS)]
        points = [(int(x), int(y)) for x, y in sighting.pixels.clip(-10_000, 10_000)]
        seen = sighting.confidence >= SEEN_CONFIDENCE
        for a, b in BONES:
            width = stroke if seen[a] and seen[b] else 1
            cv2.line(canvas, points[a], points[b], color, width, cv2.LINE_AA)
        for point, filled in zip(points, seen, strict=True):
            cv2.circle(canvas, point, stroke + 2, color, -1 if filled else 1, cv2.LINE_AA)
        _label(canvas, labels.get(worker, str(worker)), points[HEAD], color, stroke)
    return canvas


def draw_clock(canvas: NDArray[np.uint8], t: float) -> None:
    """In place, in the top left corner, as a label file takes the time."""
    minutes, tenths = divmod(round(t * 10), 600)
    _label(canvas, f"{minutes:02}:{tenths / 10:04.1f}", (0, 0), (255, 255, 255), _stroke(canvas))


def _stroke(image: NDArray[np.uint8]) -> int:
    return max(2, round(max(image.shape[:2]) / 400))


def _label(
    canvas: NDArray[np.uint8],
    text: str,
    head: tuple[int, int],
    color: tuple[int, int, int],
    stroke: int,
) -> None:
    size = stroke / 4
    (width, height), descent = cv2.getTextSize(text, _FONT, size, 1)
    x = max(2, min(head[0] - width // 2, canvas.shape[1] - width - 2))
    y = max(height + 3, min(head[1] - 12 * stroke, canvas.shape[0] - descent))
    cv2.rectangle(canvas, (x - 2, y - height - 3), (x + width + 2, y + descent), color, -1)
    cv2.putText(canvas, text, (x, y), _FONT, size, (0, 0, 0), 1, cv2.LINE_AA)
