"""Lets a model label the time that nobody has, so that it can be trained again on that too.

Its guesses are made with hindsight on the tracks as they are, and are learned under augmentation.
So the second model is more than a copy of the first (noisy student; Xie et al. 2020).
"""

import math
from collections.abc import Sequence

import numpy as np

from capture.skeleton.tracks import Track
from service.recognition.dataset import UNKNOWN, Recording
from service.recognition.labels import Label
from service.recognition.model import Model
from service.recognition.recognizer import HINDSIGHT_S, recognize
from service.recognition.training.options import TrainingOptions

_SHORTEST_S = 15.0
"""A shorter gap between labels was more likely left out on purpose than never looked at."""
_PIECE_S = 120.0
_MOST_FOR_EACH_LABELLED = 8.0
_LEAST_FOR_EACH_LABELLED = 0.5
"""Less is not worth training again for."""
_SURE = 0.5


def unlabelled_stretches(recordings: Sequence[Recording], options: TrainingOptions) -> list[Track]:
    """Pick what to learn from, evenly from all that there is. Empty if it would not help."""
    if options.method != "hybrid" or options.base or not options.self_training:
        return []
    gaps = [(one.track, one.track.t[0], one.track.t[-1] + 1e-3) for one in options.unlabelled]
    for one in recordings:
        starts = one.track.t[0], *(label.end_s for label in one.labels)
        ends = *(label.start_s for label in one.labels), one.track.t[-1]
        gaps += (
            (one.track, a, b) for a, b in zip(starts, ends, strict=True) if b - a > _SHORTEST_S
        )
    pieces = [
        piece
        for track, start_s, end_s in gaps
        for first_s in np.arange(start_s, end_s, _PIECE_S)
        if len(piece := track.between(first_s, min(first_s + _PIECE_S, end_s))) > 1
    ]
    labelled_s = sum(x.end_s - x.start_s for one in recordings for x in one.labels)
    ratio = sum(piece.t[-1] - piece.t[0] for piece in pieces) / labelled_s
    if not pieces or (ratio < _LEAST_FOR_EACH_LABELLED and not options.unlabelled):
        return []
    count = min(len(pieces), math.ceil(len(pieces) * _MOST_FOR_EACH_LABELLED / ratio))
    return [pieces[n * len(pieces) // count] for n in range(count)]


def pseudo_labelled(model: Model, tracks: Sequence[Track]) -> list[Recording]:
    """Label each track by the model, leaving out what it finds unfamiliar or doubts."""
    recordings = []
    for number, track in enumerate(tracks):
        name, spans = f"unlabelled {number}", recognize(model, track, HINDSIGHT_S)
        sure = [span for span in spans if span.activity != UNKNOWN and span.confidence >= _SURE]
        if labels := tuple(Label(name, x.start_s, x.end_s, x.activity) for x in sure):
            recordings.append(Recording(name, track, labels))
    return recordings
