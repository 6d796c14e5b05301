"""Cuts a window out of the colour image."""

import cv2
import numpy as np
from numpy.typing import NDArray

_GREY = (127, 127, 127)


def crop(
    image: NDArray[np.uint8], centre: NDArray[np.float32], zoom: float, size: tuple[int, int]
) -> NDArray[np.uint8]:
    """Return `size` (width, height) pixels round `centre`, magnified by `zoom`.

    Whatever lies outside the image is grey.
    """
    # Sampling finer and then averaging keeps a near worker's crop from aliasing.
    finer = int(np.clip(round(1 / zoom), 1, 3))
    width, height = finer * size[0], finer * size[1]
    shift = np.array([width, height]) / 2 - finer * zoom * centre
    warp = np.column_stack([finer * zoom * np.eye(2), shift])
    window = cv2.warpAffine(image, warp, (width, height), borderValue=_GREY)
    return np.asarray(cv2.resize(window, size, interpolation=cv2.INTER_AREA), np.uint8)
