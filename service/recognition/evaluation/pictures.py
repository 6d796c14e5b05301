"""Draws an evaluation's confusion matrix and timelines as PNG files."""

import colorsys
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.files import replace_file
from service.recognition.dataset import UNKNOWN
from service.recognition.metrics import Decoding, Scores, overlaps

MOST_TIMELINES = 40

Canvas = NDArray[np.uint8]
Colour = Sequence[float]  # blue, green, red

_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.5
_INK, _PAPER, _GREY, _BLUE = (25, 25, 25), (255, 255, 255), (217, 217, 217), (107, 48, 8)
# In pixels.
_GAP, _LINE, _CELL, _BAR, _TIMELINE = 10, 24, 34, 18, 1300


def draw_confusion(scores: Scores, path: Path) -> None:
    """Draw a row for each labelled activity, and a column for each reported one."""
    rows, columns = list(scores.confusion_s), list(scores.true_share)
    seconds = np.array([[scores.confusion_s[a].get(b, 0.0) for b in columns] for a in rows])
    shares = seconds / seconds.sum(axis=1, keepdims=True)
    title = "Per cent of each activity's time: labelled (rows) and reported (columns)"
    left, top = _width(*rows) + 2 * _GAP, 2 * _LINE
    bottom = top + _CELL * len(rows)
    width = max(left + _CELL * len(columns), _GAP + _width(title)) + _GAP
    canvas = _page(width, bottom + _width(*columns) + 2 * _GAP, title)
    for row, name in enumerate(rows):
        y = top + _CELL * row
        _text(canvas, name, left - _GAP, y + _CELL / 2, align=1)
        for column, share in enumerate(shares[row]):
            x, shade = left + _CELL * column, 0.04 + 0.96 * share
            canvas[y : y + _CELL - 1, x : x + _CELL - 1] = 255 + shade * (np.array(_BLUE) - 255)
            if share >= 0.005:
                ink = _PAPER if share > 0.5 else _INK
                _text(canvas, f"{100 * share:.0f}", x + _CELL / 2, y + _CELL / 2, 0.5, ink)
    # The columns' names are written on the page turned by a quarter.
    turned = np.rot90(canvas, -1).copy()
    for column, name in enumerate(columns):
        _text(turned, name, len(canvas) - bottom - _GAP, left + _CELL * (column + 0.5), align=1)
    _save(np.rot90(turned), path)


def draw_timelines(scores: Scores, path: Path) -> None:
    """Draw each sequence's labels above its spans. Of too many, those with most wrong time."""
    worst = sorted(scores.decodings, key=_wrong_s, reverse=True)[:MOST_TIMELINES]
    shown = sorted(worst, key=lambda decoding: decoding.name)
    title = "Labelled (upper bar) and reported (lower bar)"
    if len(shown) < len(scores.decodings):
        title += f": the {len(shown)} of {len(scores.decodings)} sequences with most wrong time"
    colours = {name: _colour(index) for index, name in enumerate(scores.true_share)}
    colours[UNKNOWN] = _INK
    left, top, pitch = _width(*(one.name for one in shown)) + 2 * _GAP, 2 * _LINE, 2 * _BAR + _GAP
    bottom, key_width = top + pitch * len(shown), _width(*colours) + 2 * _LINE
    across = max(_TIMELINE // key_width, 1)
    height = bottom + _LINE * (4 + len(colours) // across)
    canvas = _page(left + _TIMELINE + 4 * _GAP, height, title)
    longest_s = max(max(one.frames[-1] - one.frames[0] for one in shown), 0.1)
    scale = _TIMELINE / longest_s
    for row, decoding in enumerate(shown):
        y = top + pitch * row
        _text(canvas, decoding.name, left - _GAP, y + _BAR, align=1)
        for bar, items in ((y, decoding.labels), (y + _BAR, decoding.spans)):
            for item in items:
                times = np.clip(np.array([item.start_s, item.end_s]) - decoding.frames[0], 0, None)
                first, stop = left + np.rint(np.minimum(times * scale, _TIMELINE)).astype(int)
                # Grey is for an activity that was reported in unlabelled time only.
                canvas[bar : bar + _BAR - 2, first:stop] = colours.get(item.activity, _GREY)
    unit = 10 ** np.floor(np.log10(longest_s / 10))
    tick_s = next(unit * n for n in (1, 2, 5, 10) if longest_s <= 12 * unit * n)
    for t in np.arange(0, longest_s, tick_s):
        canvas[bottom - 6 : bottom, left + round(t * scale)] = _INK
        _text(canvas, f"{t:g}", left + t * scale, bottom + _GAP, align=0.5)
    _text(canvas, "seconds from the start", left + _TIMELINE / 2, bottom + _GAP + _LINE, align=0.5)
    for index, (name, colour) in enumerate(colours.items()):
        x, y = left + key_width * (index % across), bottom + _LINE * (3 + index // across)
        canvas[y - 7 : y + 7, x : x + _BAR] = colour
        _text(canvas, name, x + _LINE, y)
    _save(canvas, path)


def _wrong_s(decoding: Decoding) -> float:
    shared = overlaps(decoding.spans, decoding.labels)
    return sum(seconds for span, label, seconds in shared if span.activity != label.activity)


def _colour(index: int) -> Colour:
    """Hues a golden angle apart, in three lightnesses, so that many activities stay distinct."""
    rgb = colorsys.hls_to_rgb((0.58 + 0.382 * index) % 1, (0.45, 0.68, 0.33)[index // 5 % 3], 0.7)
    return [255 * channel for channel in reversed(rgb)]


def _page(width: int, height: int, title: str) -> Canvas:
    canvas = np.full((height, width, 3), 255, np.uint8)
    _text(canvas, title, _GAP, _LINE)
    return canvas


def _width(*texts: str) -> int:
    return max(cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)[0][0] for text in texts)


def _text(
    canvas: Canvas, text: str, x: float, y: float, align: float = 0, ink: Colour = _INK
) -> None:
    """Write a line centred on `y`. It starts at `x` if `align` is 0, and ends there if it is 1."""
    origin = round(x - align * _width(text)), round(y + 5)
    cv2.putText(canvas, text, origin, _FONT, _FONT_SCALE, ink, 1, cv2.LINE_AA)


def _save(canvas: Canvas, path: Path) -> None:
    replace_file(path, cv2.imencode(".png", canvas)[1].tobytes())
