"""Draws skeletons and labels on a frame, and blurs heads."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.crew.sighting import Sighting
from capture.skeleton.joints import BONES, HEAD, LEFT_HIP, LEFT_SHOULDER, SEEN_CONFIDENCE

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
BLUR_REACH_S = 1.0
"""A sighting blurs a head this long before and after it, as when a worker is only just found."""
_HEAD_PER_TRUNK = 0.45
"""The blur's radius, which takes in a hard hat and some error in the joint."""
_TRUNKS_A_SECOND = 2.5
"""A brisk walk, by which the blur grows while a worker is not sighted."""
_BLUR_CELLS = 4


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
        pixels = np.nan_to_num(sighting.pixels).clip(-10_000, 10_000)
        points = [(int(x), int(y)) for x, y in pixels]
        known, seen = (
            np.isfinite(sighting.pixels).all(axis=1),
            sighting.confidence >= SEEN_CONFIDENCE,
        )
        anchor = points[HEAD]
        if known.all():
            for a, b in BONES:
                width = stroke if seen[a] and seen[b] else 1
                cv2.line(canvas, points[a], points[b], color, width, cv2.LINE_AA)
            for point, filled in zip(points, seen, strict=True):
                cv2.circle(canvas, point, stroke + 2, color, -1 if filled else 1, cv2.LINE_AA)
        elif np.isfinite(box := sighting.box * np.tile(image.shape[1::-1], 2)).all():
            left, top, right, bottom = map(int, box)
            cv2.rectangle(canvas, (left, top), (right, bottom), color, stroke)
            anchor = (left + right) // 2, top + 10 * stroke
        _label(canvas, labels.get(worker, str(worker)), anchor, color, stroke)
    return canvas


def blur_head(
    image: NDArray[np.uint8],
    pixels: NDArray[np.floating],
    confidence: NDArray[np.floating],
    box: NDArray[np.floating],
    lag_s: float = 0.0,
) -> None:
    """Blur one worker's head in place, by a sighting that lies `lag_s` from the image.

    `pixels` is `[13, 2]` in the image, and `box` is `[4]` in fractions of it. Where the head was
    not seen, the top of the box is blurred from side to side, or all of it if the worker is bent.
    """
    height, width = image.shape[:2]
    box = box * (width, height, width, height)
    shoulders, hips = (pixels[joint : joint + 2] for joint in (LEFT_SHOULDER, LEFT_HIP))
    sides = box[2:] - box[:2]
    # A trunk that points at the camera looks short, but the shoulders and the box then do not.
    lengths = [shoulders.mean(axis=0) - hips.mean(axis=0), 1.3 * (shoulders[0] - shoulders[1])]
    trunk = np.fmax.reduce([*np.linalg.norm(lengths, axis=1), sides.max() / 3.5])
    margin = trunk * _TRUNKS_A_SECOND * lag_s
    if confidence[HEAD] >= SEEN_CONFIDENCE and np.isfinite(pixels[HEAD]).all():
        reach = _HEAD_PER_TRUNK * trunk
        region = np.concatenate([pixels[HEAD] - reach, pixels[HEAD] + reach])
    else:
        upright = sides[1] > 1.5 * sides[0]
        region = np.array([*box[:3], box[1] + sides[1] * (0.4 if upright else 1)])
    region = region + margin * np.array([-1, -0.3, 1, 0.3])
    if not np.isfinite(region).all():
        return
    left, top, right, bottom = region.clip(0, (width, height, width, height)).round().astype(int)
    if (patch := image[top:bottom, left:right]).size:
        cell = max(1.0, 2 * _HEAD_PER_TRUNK * trunk / _BLUR_CELLS)
        coarse = [max(1, round(side / cell)) for side in patch.shape[1::-1]]
        small = cv2.resize(patch, coarse, interpolation=cv2.INTER_AREA)
        patch[:] = cv2.resize(small, patch.shape[1::-1])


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
