"""Evaluates and cross-validates activity recognition, with the recogniser that serves it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from capture.errors import InputError
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.features import MAX_GAP_S, STEP_S, TIME_TOLERANCE_S
from service.recognition.arrays import Doubles
from service.recognition.dataset import UNKNOWN, Recording
from service.recognition.metrics import Decoding, score
from service.recognition.metrics import Scores as Scores
from service.recognition.model import Model
from service.recognition.recognizer import Recognizer, Span
from service.recognition.training import train
from service.recognition.training.options import Progress, TrainingOptions, part_of
from service.recognition.training.splits import Kind, folds


class Fold(NamedTuple):
    model: Model
    tested: Sequence[Recording]


def decode(model: Model, recording: Recording, max_delay_s: float = 2.0) -> Decoding:
    """Feeds the track one sighting at a time, and notes when each span comes out."""
    features = FeatureStream().update(recording.track)
    recognizer = Recognizer(model, max_delay_s)
    spans: list[Span] = []
    delays: list[float] = []

    def note(final: list[Span], now: float) -> None:
        spans.extend(final)
        delays.extend(now - span.end_s for span in final)

    now = float(features.sighted[0])
    for row, t in enumerate(features.sighted.tolist()):
        # On site, frames keep coming while the worker is hidden.
        pause_ends = min(t - 0.05, now + max_delay_s + 1)
        while (now := now + 0.1) < pause_ends:
            note(recognizer.advance(now), now)
        now = t
        note(recognizer.update(features.between(row, row + 1)), now)
    note(recognizer.finish(), now)
    labels = sorted([*recording.labels, *recording.missed], key=lambda label: label.start_s)
    spans += [Span(UNKNOWN, label.start_s, label.end_s, 0.0) for label in recording.missed]
    spans.sort(key=lambda span: span.start_s)
    frames = np.union1d(features.sighted, _unseen_frames(recording))
    return Decoding(recording.name, labels, spans, frames, delays)


def unseen_stretches(recording: Recording) -> list[tuple[float, float]]:
    """Return the labelled time in which the tracker saw nobody, within the track or around it."""
    t = recording.track.t
    holes = [(t[n], t[n + 1]) for n in np.flatnonzero(np.diff(t) > MAX_GAP_S + TIME_TOLERANCE_S)]
    written = [label for label in recording.labels if not label.fills_gap]
    hidden = ((max(a, x.start_s), min(b, x.end_s)) for a, b in holes for x in written)
    return [(x.start_s, x.end_s) for x in recording.missed] + [(a, b) for a, b in hidden if a < b]


def _unseen_frames(recording: Recording) -> Doubles:
    """Make up the frames that the tracker lost, so that they are scored, and as wrong."""
    intervals = np.diff(recording.track.t)
    step_s = min(float(np.median(intervals)), MAX_GAP_S) if len(intervals) else STEP_S
    frames = (np.arange(a + step_s / 2, b, step_s) for a, b in unseen_stretches(recording))
    return np.concatenate([np.empty(0), *frames])


def evaluate(
    model: Model,
    recordings: Sequence[Recording],
    background: Collection[str] = (),
    max_delay_s: float = 2.0,
) -> Scores:
    return score_folds([Fold(model, recordings)], background, max_delay_s)


def score_folds(
    trained: Sequence[Fold], background: Collection[str] = (), max_delay_s: float = 2.0
) -> Scores:
    decodings = [decode(model, one, max_delay_s) for model, tested in trained for one in tested]
    scores = score(sorted(decodings, key=lambda decoding: decoding.name), background)
    if not scores.recall or not any(one.labels for _, tested in trained for one in tested):
        raise InputError("No label covers any of its track's time. Check the labels' times.")
    return scores


def train_folds(
    recordings: Sequence[Recording],
    options: TrainingOptions | None = None,
    progress: Progress = lambda share, text: None,
    count: int = 5,
) -> tuple[Kind, list[Fold]]:
    """Train a model for each fold of subjects, on the other folds."""
    kind, splits = folds([one for one in recordings if one.labels], count)
    wholly_missed = [one for one in recordings if not one.labels]
    trained = []
    for index, (kept, tested) in enumerate(splits):
        part = part_of(progress, index / len(splits), (index + 1) / len(splits))
        trained.append(
            Fold(train(kept, options, part), [*tested, *([] if index else wholly_missed)])
        )
    return kind, trained


def cautions(model: Model | None, base: Model | None, recordings: Sequence[Recording]) -> list[str]:
    """Return warnings on why scoring `model`, or cross-validating from `base`, would mislead."""
    labels = [label for recording in recordings for label in recording.labels]
    found = []
    if unseen_s := sum(b - a for one in recordings for a, b in unseen_stretches(one)):
        found.append(
            f"The tracker saw nobody for {unseen_s:.1f} s of the labelled time, which counts as "
            "wrong. If that is a surprise, check the labels' times."
        )
    if earlier := model or base:
        known = set(earlier.metadata.trained_on.fingerprints)
        if seen := [one.name for one in recordings if one.fingerprint in known]:
            found.append(
                f"{len(seen)} of these {len(recordings)} sequences, such as {seen[0]}, are the "
                "model's training data, so the scores are too good. Score other people's labels, "
                "or cross-validate a new model."
            )
    if model and (foreign := sorted({label.activity for label in labels} - {*model.outcomes})):
        found.append(f"The model does not know {', '.join(foreign)}. That time counts as wrong.")
    if not model and len({label.subject for label in labels}) < 2:
        found.append(
            "The labels do not name two subjects, so the split is by sequence. "
            "Expect lower scores on a new person."
        )
    return found
