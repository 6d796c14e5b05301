"""An evaluation's confusion matrix and timelines."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from service.recognition.dataset import UNKNOWN
from service.recognition.metrics import Decoding, Scores, overlaps

MOST_TIMELINES = 40
_MOST_NUMBERED = 30
# An activity's name is text, even with dollar signs in it.
_STYLE: Any = {"text.parse_math": False, "font.size": 8}


@rc_context(_STYLE)
def draw_confusion(scores: Scores, path: Path) -> None:
    rows, columns = list(scores.confusion_s), list(scores.true_share)
    seconds = np.array([[scores.confusion_s[a].get(b, 0.0) for b in columns] for a in rows])
    percent = 100 * seconds / seconds.sum(axis=1, keepdims=True)
    side = min(3.5 + 0.3 * len(columns), 30)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(percent, cmap="Blues", vmin=0, vmax=100)
    axes.set_xticks(range(len(columns)), columns, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel="reported", ylabel="labelled", title="Per cent of each activity's time")
    if len(columns) <= _MOST_NUMBERED:
        for row, column in np.argwhere(percent >= 0.5):
            value = percent[row, column]
            ink = "white" if value > 55 else "black"
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=ink)
    _save(figure, path)


@rc_context(_STYLE)
def draw_timelines(scores: Scores, path: Path) -> None:
    """If there are too many sequences, those with the most wrong time."""
    worst = sorted(scores.decodings, key=_wrong_s, reverse=True)[:MOST_TIMELINES]
    shown = sorted(worst, key=lambda decoding: decoding.name)
    names = [name for name in scores.true_share if name != UNKNOWN]
    palette = [colormaps[name](i) for name in ("tab10", "Set3", "tab20b") for i in range(10)]
    colours = {name: palette[index % len(palette)] for index, name in enumerate(names)}
    others = (0.85, 0.85, 0.85, 1.0)  # reported in unlabelled time only
    colours[UNKNOWN] = (0.1, 0.1, 0.1, 1.0)
    figure = Figure((14, 1.4 + 0.5 * len(shown) + 0.04 * len(names)), layout="constrained")
    axes = figure.subplots()
    for row, decoding in enumerate(shown):
        origin = decoding.frames[0]
        for top, items in ((row - 0.38, decoding.labels), (row + 0.02, decoding.spans)):
            bars = [(x.start_s - origin, x.end_s - x.start_s) for x in items]
            axes.broken_barh(
                bars, (top, 0.36), facecolors=[colours.get(x.activity, others) for x in items]
            )
    axes.set_yticks(range(len(shown)), [decoding.name for decoding in shown])
    title = "Labelled (upper bar) and reported (lower bar)"
    if len(shown) < len(scores.decodings):
        title += f": the {len(shown)} of {len(scores.decodings)} sequences with most wrong time"
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel="seconds from the start", title=title)
    patches = [Patch(color=colour) for colour in colours.values()]
    figure.legend(patches, list(colours), loc="outside lower center", ncols=6, frameon=False)
    _save(figure, path)


def _wrong_s(decoding: Decoding) -> float:
    shared = overlaps(decoding.spans, decoding.labels)
    return sum(seconds for span, label, seconds in shared if span.activity != label.activity)


def _save(figure: Figure, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(path, dpi=110)
