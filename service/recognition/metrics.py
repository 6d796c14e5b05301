"""Compares spans with labels. Everything is measured in seconds, and unlabelled time is ignored."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from capture.features import MAX_GAP_S
from service.recognition.dataset import UNKNOWN
from service.recognition.labels import Label
from service.recognition.spans import Span

OVERLAPS = (10, 25, 50)
_CONFIDENCE_BINS = 10
_TOUCHING_S = 0.05


@dataclass(frozen=True)
class Decoding:
    """One recording's labels, and what the recogniser made of it."""

    name: str
    labels: Sequence[Label]
    spans: Sequence[Span]
    delays_s: Sequence[float] = ()
    """How long after its end each span was final."""


@dataclass(frozen=True)
class Scores:
    """Shares are from 0 to 1. `unknown` counts as wrong."""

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


def score(decodings: Sequence[Decoding], background: Collection[str] = ()) -> Scores:
    """`background` activities count towards time, but not as segments in F1 and the edit score."""
    confusion: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    surplus: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    subject_s: dict[str, float] = defaultdict(float)
    bins = np.zeros((_CONFIDENCE_BINS + 1, 2))
    for decoding in decodings:
        for span, label, shared_s in overlaps(decoding.spans, decoding.labels):
            subject = label.subject or decoding.name
            confusion[label.activity][span.activity] += shared_s
            surplus[subject][span.activity] += shared_s
            surplus[subject][label.activity] -= shared_s
            subject_s[subject] += shared_s
            if span.activity != UNKNOWN:
                gap = span.confidence - (span.activity == label.activity)
                bins[int(span.confidence * _CONFIDENCE_BINS)] += shared_s, shared_s * gap
    true_s = {name: sum(row.values()) for name, row in sorted(confusion.items())}
    total = sum(true_s.values()) or 1.0
    names = sorted({*true_s, *(name for row in confusion.values() for name in row)})
    reported_s = {name: sum(row.get(name, 0.0) for row in confusion.values()) for name in names}
    pairs = [_segments(decoding, background) for decoding in decodings]
    delays = [delay for decoding in decodings for delay in decoding.delays_s]
    return Scores(
        seconds=sum(true_s.values()),
        accuracy=sum(confusion[name].get(name, 0.0) for name in true_s) / total,
        recall={name: confusion[name].get(name, 0.0) / true_s[name] for name in true_s},
        edit=_mean(_edit_score(spans, labels) for spans, labels in pairs if spans or labels),
        f1={overlap: _f1(pairs, overlap / 100) for overlap in OVERLAPS},
        true_share={name: true_s.get(name, 0.0) / total for name in names},
        share_error={name: (reported_s[name] - true_s.get(name, 0.0)) / total for name in names},
        misallocated=_mean(
            sum(map(abs, surplus[subject].values())) / 2 / seconds
            for subject, seconds in subject_s.items()
        ),
        unknown=reported_s.get(UNKNOWN, 0.0) / total,
        calibration_error=float(np.abs(bins[:, 1]).sum() / (bins[:, 0].sum() or 1.0)),
        mean_delay_s=_mean(delays),
        longest_delay_s=max(delays, default=0.0),
        confusion_s={name: dict(confusion[name]) for name in true_s},
        decodings=decodings,
    )


def _mean(values: Iterable[float]) -> float:
    listed = list(values)
    return sum(listed) / len(listed) if listed else 0.0


def _segments(decoding: Decoding, background: Collection[str]) -> tuple[list[Span], list[Label]]:
    """Touching labels of one activity are one segment, and spans are cut to the labelled time."""
    labels: list[Label] = []
    for label in decoding.labels:
        same = labels and labels[-1].activity == label.activity
        if same and label.start_s - labels[-1].end_s < _TOUCHING_S:
            labels[-1] = replace(labels[-1], end_s=label.end_s)
        else:
            labels.append(label)
    spans: list[Span] = []
    previous = None
    for span, label, _ in overlaps(decoding.spans, labels):
        start_s, end_s = max(span.start_s, label.start_s), min(span.end_s, label.end_s)
        if span is previous and start_s - spans[-1].end_s < MAX_GAP_S:
            spans[-1] = replace(spans[-1], end_s=end_s)
        else:
            spans.append(replace(span, start_s=start_s, end_s=end_s))
        previous = span
    return (
        [span for span in spans if span.activity not in background],
        [label for label in labels if label.activity not in background],
    )


def _f1(pairs: Sequence[tuple[list[Span], list[Label]]], overlap: float) -> float:
    """A span is a hit if it is the first to match the label of its activity that it fits best."""
    hits = 0
    for spans, labels in pairs:
        best: dict[int, tuple[float, int]] = {}
        for span, label, shared_s in overlaps(spans, labels):
            union_s = max(span.end_s, label.end_s) - min(span.start_s, label.start_s)
            if span.activity == label.activity and shared_s >= overlap * union_s - 1e-9:
                best[id(span)] = max(best.get(id(span), (0.0, 0)), (shared_s / union_s, id(label)))
        hits += len({label for _, label in best.values()})
    return 2 * hits / (sum(len(spans) + len(labels) for spans, labels in pairs) or 1)


def _edit_score(spans: Sequence[Span], labels: Sequence[Label]) -> float:
    """One less the Levenshtein distance between the two orders of activities, over the longer."""
    _, codes = np.unique([x.activity for x in (*spans, *labels)], return_inverse=True)
    truth, offsets = codes[len(spans) :], np.arange(len(labels) + 1)
    row = offsets
    for code in codes[: len(spans)]:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (truth != code)))
        row = np.minimum.accumulate(row - offsets) + offsets
    return 1 - int(row[-1]) / max(len(spans), len(labels))
