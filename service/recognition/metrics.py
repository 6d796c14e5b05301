"""Scores recognised spans against labels. Unlabelled time is ignored."""

import itertools
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from capture.skeleton.features import MAX_GAP_S, STEP_S, TIME_TOLERANCE_S
from service.recognition.arrays import Doubles, Indices
from service.recognition.dataset import UNKNOWN
from service.recognition.labels import Label
from service.recognition.spans import Span

OVERLAPS = (10, 25, 50)
_CONFIDENCE_BINS = 10


@dataclass(frozen=True)
class Decoding:
    """One recording's labels, and what the recogniser made of it."""

    name: str
    labels: Sequence[Label]
    spans: Sequence[Span]
    frames: Doubles
    """The times of the track's sightings."""
    delays_s: Sequence[float] = ()
    """How long after its end each span was final."""


@dataclass(frozen=True)
class Scores:
    """Accuracy, F1 and the other measures, from 0 to 1. `unknown` counts as wrong.

    Shares of time are in seconds. The rest is counted in frames, as the literature does.
    """

    seconds: float
    accuracy: float
    recall: dict[str, float]
    edit: float
    f1: dict[int, float]
    """By the overlap asked for, in per cent."""
    true_share: dict[str, float]
    share_error: dict[str, float]
    """Each activity's reported share of the time, less its true share."""
    misallocated: float
    """The share of time given to the wrong activity's total: the mean over subjects."""
    unknown: float
    calibration_error: float
    mean_delay_s: float
    longest_delay_s: float
    confusion_s: dict[str, dict[str, float]]
    """Seconds by true activity, then by reported activity."""
    decodings: Sequence[Decoding] = field(repr=False)

    def figures(self) -> dict[str, object]:
        """Everything but the decodings, ready for JSON."""
        return {name: value for name, value in vars(self).items() if name != "decodings"}


def overlaps(spans: Sequence[Span], labels: Sequence[Label]) -> Iterator[tuple[Span, Label, float]]:
    """Every span and label that share time, and how much. Both come in time order."""
    first = 0
    for span in spans:
        while first < len(labels) and labels[first].end_s <= span.start_s:
            first += 1
        for index in range(first, len(labels)):
            label = labels[index]
            if label.start_s >= span.end_s:
                break
            yield span, label, min(span.end_s, label.end_s) - max(span.start_s, label.start_s)


class LabelledFrames(NamedTuple):
    """The labelled frames of a decoding. Every array is `[T]`."""

    number: Indices
    truth: NDArray[np.object_]
    said: NDArray[np.object_]
    confidence: Doubles
    seconds: Doubles
    """Until the next frame."""


class _FrameSegment(NamedTuple):
    activity: str
    first: int
    stop: int


def labelled_frames(decoding: Decoding) -> LabelledFrames:
    intervals = np.diff(decoding.frames, append=np.inf)
    last = intervals > MAX_GAP_S + TIME_TOLERANCE_S
    intervals[last] = np.median(intervals[~last]) if not last.all() else STEP_S
    label = _covering(decoding.labels, decoding.frames + TIME_TOLERANCE_S)
    # The last frame before the worker is hidden, or leaves, is the end of its span.
    span = _covering(decoding.spans, decoding.frames + np.where(last, -1e-6, 1e-6))
    rows = np.flatnonzero(label >= 0)
    return LabelledFrames(
        rows,
        np.array([x.activity for x in decoding.labels], object)[label[rows]],
        np.array([*(x.activity for x in decoding.spans), UNKNOWN], object)[span[rows]],
        np.array([*(x.confidence for x in decoding.spans), 0.0])[span[rows]],
        intervals[rows],
    )


def _covering(items: Sequence[Span] | Sequence[Label], t: Doubles) -> Indices:
    """The index of the item that covers each time, or -1."""
    index = np.searchsorted([item.start_s for item in items], t) - 1
    index[t >= np.array([*(item.end_s for item in items), np.inf])[index]] = -1
    return index


def score(decodings: Sequence[Decoding], background: Collection[str] = ()) -> Scores:
    """Score decodings. `background` activities count in frames and time, but not as segments."""
    each = [labelled_frames(decoding) for decoding in decodings]
    frames = LabelledFrames(*map(np.concatenate, zip(*each, strict=True)))
    right = frames.truth == frames.said
    confusion: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for truth, said, seconds in zip(
        frames.truth, frames.said, frames.seconds.tolist(), strict=True
    ):
        confusion[truth][said] += seconds
    runs = [
        (_runs(one.said, one.number, background), _runs(one.truth, one.number, background))
        for one in each
    ]
    true_s, reported_s, misallocated = _totals(decodings)
    names, total = sorted({*true_s, *reported_s, *frames.truth, *frames.said}), sum(true_s.values())
    delays = [delay for decoding in decodings for delay in decoding.delays_s]
    return Scores(
        seconds=total,
        accuracy=_mean(right.tolist()),
        recall={name: float(right[frames.truth == name].mean()) for name in sorted(confusion)},
        edit=_mean(_edit_score(said, truth) for said, truth in runs if said or truth),
        f1={overlap: _f1(runs, overlap / 100) for overlap in OVERLAPS},
        true_share={name: true_s[name] / (total or 1) for name in names},
        share_error={name: (reported_s[name] - true_s[name]) / (total or 1) for name in names},
        misallocated=misallocated,
        unknown=_mean((frames.said == UNKNOWN).tolist()),
        calibration_error=_calibration_error(frames),
        mean_delay_s=_mean(delays),
        longest_delay_s=max(delays, default=0.0),
        confusion_s={name: dict(confusion[name]) for name in sorted(confusion)},
        decodings=decodings,
    )


def _mean(values: Iterable[float]) -> float:
    listed = list(values)
    return sum(listed) / len(listed) if listed else 0.0


def _totals(decodings: Sequence[Decoding]) -> tuple[dict[str, float], dict[str, float], float]:
    """True and reported seconds by activity, and the mean share that a subject has misallocated."""
    true_s: dict[str, float] = defaultdict(float)
    reported_s: dict[str, float] = defaultdict(float)
    subject_s: dict[str, float] = defaultdict(float)
    surplus: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for decoding in decodings:
        for span, label, shared_s in overlaps(decoding.spans, decoding.labels):
            subject = label.subject or decoding.name
            true_s[label.activity] += shared_s
            reported_s[span.activity] += shared_s
            subject_s[subject] += shared_s
            surplus[subject][span.activity] += shared_s
            surplus[subject][label.activity] -= shared_s
    shares = (sum(map(abs, surplus[name].values())) / 2 / subject_s[name] for name in subject_s)
    return true_s, reported_s, _mean(shares)


def _calibration_error(frames: LabelledFrames) -> float:
    """The gap between confidence and accuracy, averaged over tenths of confidence."""
    claimed = frames.said != UNKNOWN
    gaps = (frames.confidence - (frames.said == frames.truth))[claimed]
    bins = np.minimum(frames.confidence[claimed] * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1)
    return float(np.abs(np.bincount(bins.astype(int), gaps)).sum() / max(len(gaps), 1))


def _runs(
    names: NDArray[np.object_], number: Indices, background: Collection[str]
) -> list[_FrameSegment]:
    """Segments: frames in a row that have the same activity."""
    breaks = np.flatnonzero((names[1:] != names[:-1]) | (np.diff(number) > 1)) + 1
    edges = itertools.pairwise([0, *breaks.tolist(), len(names)])
    return [_FrameSegment(names[a], a, b) for a, b in edges if a < b and names[a] not in background]


def _f1(runs: Sequence[tuple[list[_FrameSegment], list[_FrameSegment]]], overlap: float) -> float:
    """Segmental F1. A true segment is matched once, by the first reported one that fits it best."""
    hits = 0
    for said, truth in runs:
        stops, claimed = [run.stop for run in truth], set()
        for run in said:
            near = truth[bisect(stops, run.first) : bisect(stops, run.stop) + 1]
            fits = [(_shared(run, true), true) for true in near if true.activity == run.activity]
            if fits and max(fits)[0] >= overlap:
                claimed.add(max(fits)[1])
        hits += len(claimed)
    return 2 * hits / (sum(len(said) + len(truth) for said, truth in runs) or 1)


def _shared(a: _FrameSegment, b: _FrameSegment) -> float:
    """Intersection over union."""
    both = min(a.stop, b.stop) - max(a.first, b.first)
    return both / (max(a.stop, b.stop) - min(a.first, b.first))


def _edit_score(said: Sequence[_FrameSegment], truth: Sequence[_FrameSegment]) -> float:
    """One less the Levenshtein distance between the two orders of activities, over the longer."""
    _, codes = np.unique([run.activity for run in (*said, *truth)], return_inverse=True)
    true_codes, offsets = codes[len(said) :], np.arange(len(truth) + 1)
    row = offsets
    for code in codes[: len(said)]:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (true_codes != code)))
        row = np.minimum.accumulate(row - offsets) + offsets
    return 1 - int(row[-1]) / max(len(said), len(truth))
