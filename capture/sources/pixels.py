"""Turns the SDK's frame buffers into arrays of our own, with exactly one pass over the pixels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Decoder = Callable[[Bytes, int, int], NDArray[Any]]
"""Takes a frame's bytes, width and height. Raises `ValueError` if they do not fit together."""


def _rows(data: Bytes, width: int, height: int, bytes_a_pixel: int) -> Bytes:
    """Rows may be padded."""
    rows = data[: data.size - data.size % height].reshape(height, -1)
    return rows[:, : width * bytes_a_pixel].reshape(height, width, bytes_a_pixel)


def _rgb(data: Bytes, width: int, height: int) -> NDArray[Any]:
    return _rows(data, width, height, 3).copy()


def _packed(code: int, bytes_a_pixel: int, data: Bytes, width: int, height: int) -> NDArray[Any]:
    return cv2.cvtColor(_rows(data, width, height, bytes_a_pixel), code)


def decode_depth(data: Bytes, width: int, height: int) -> NDArray[np.uint16]:
    return _rows(data, width, height, 2).copy().view(np.uint16)[..., 0]


def _grey16(data: Bytes, width: int, height: int) -> NDArray[Any]:
    grey = np.ascontiguousarray(_rows(data, width, height, 2)[..., 1])
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _bayer(bytes_a_pixel: int, data: Bytes, width: int, height: int) -> NDArray[Any]:
    """As grey: the stream declares neither its mosaic nor how many of its bits are used."""
    mosaic = _rows(data, width, height, bytes_a_pixel).copy().view(f"u{bytes_a_pixel}")
    grey = cv2.blur(mosaic, (2, 2))
    grey = cv2.convertScaleAbs(grey, alpha=255 / max(255, int(grey.max())))
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _nv12(data: Bytes, width: int, height: int) -> NDArray[Any]:
    planes = data[: width * height * 3 // 2].reshape(height * 3 // 2, width)
    return cv2.cvtColor(planes, cv2.COLOR_YUV2RGB_NV12)


def _m420(data: Bytes, width: int, height: int) -> NDArray[Any]:
    """NV12's lines, interleaved: two of luma, then one of chroma."""
    lines = data[: width * height * 3 // 2].reshape(height // 2, 3, width)
    return _nv12(np.concatenate([lines[:, :2].ravel(), lines[:, 2].ravel()]), width, height)


def _y411(data: Bytes, width: int, height: int) -> NDArray[Any]:
    """Six bytes for each square of four pixels: U, two of the upper row, V, two of the lower."""
    squares = data[: width * height * 3 // 2].reshape(height // 2, width // 2, 6)
    lines = np.stack([squares[..., 1:3], squares[..., 4:6], squares[..., 0::3]], axis=1)
    return _m420(lines.ravel(), width, height)


def _jpeg(data: Bytes, width: int, height: int) -> NDArray[Any]:
    image = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)
    if image is None or image.shape[:2] != (height, width):
        raise ValueError("not a JPEG image of the stream's size")
    return image


COLOR_DECODERS: dict[str, Decoder] = {
    "rgb8": _rgb,
    "bgr8": partial(_packed, cv2.COLOR_BGR2RGB, 3),
    "yuyv": partial(_packed, cv2.COLOR_YUV2RGB_YUYV, 2),
    "uyvy": partial(_packed, cv2.COLOR_YUV2RGB_UYVY, 2),
    "rgba8": partial(_packed, cv2.COLOR_RGBA2RGB, 4),
    "bgra8": partial(_packed, cv2.COLOR_BGRA2RGB, 4),
    "nv12": _nv12,
    "m420": _m420,
    "y411": _y411,
    "mjpeg": _jpeg,
    "y8": partial(_packed, cv2.COLOR_GRAY2RGB, 1),
    "y16": _grey16,
    "raw8": partial(_bayer, 1),
    "raw16": partial(_bayer, 2),
}
"""By the SDK's name for the format, most wanted first."""
