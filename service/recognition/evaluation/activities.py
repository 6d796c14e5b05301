"""Evaluates and cross-validates activity recognition, with the recogniser that serves it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from capture.errors import InputError
from capture.skeleton.feature_stream import FeatureStream
from service.recognition.dataset import Recording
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
    return Decoding(recording.name, recording.labels, spans, features.sighted, delays)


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
    if not scores.recall:
        raise InputError("No label covers any of its track's time. Check the labels' times.")
    return scores


def train_folds(
    recordings: Sequence[Recording],
    options: TrainingOptions | None = None,
    progress: Progress = lambda share, text: None,
    count: int = 5,
) -> tuple[Kind, list[Fold]]:
    """Train a model for each fold of subjects, on the other folds."""
    kind, splits = folds(recordings, count)
    trained = []
    for index, (kept, tested) in enumerate(splits):
        part = part_of(progress, index / len(splits), (index + 1) / len(splits))
        trained.append(Fold(train(kept, options, part), tested))
    return kind, trained


def cautions(model: Model | None, base: Model | None, recordings: Sequence[Recording]) -> list[str]:
    """Return warnings on why scoring `model`, or cross-validating from `base`, would mislead."""
    labels = [label for recording in recordings for label in recording.labels]
    found = []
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
