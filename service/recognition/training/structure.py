"""Learns the order and the lengths of activities, and joins their chains into one HMM."""

from collections.abc import Sequence

import numpy as np

import hmm_core
from capture.skeleton.features import STEP_S
from service.recognition.arrays import Doubles
from service.recognition.dataset import Recording
from service.recognition.training.options import TrainingOptions
from service.recognition.training.training_set import Learned

_ADJOINING_S = 1.0
_UNSEEN_ORDER = 1.0
"""As if each activity had been followed this many more times, by any of the others."""
_INTO_UNKNOWN = 0.003
_UNKNOWN_STEPS = 30.0
_LONGEST_TABLE = 100
_DURATION_WEIGHT = 0.5
"""The emitter's window has already seen how long most activities have lasted."""


def build_hmm(
    learned: Learned,
    recordings: Sequence[Recording],
    activities: Sequence[str],
    options: TrainingOptions,
) -> "hmm_core.Network":
    grammar = _grammar(recordings, activities, options)
    durations = None
    if learned.explicit_durations:
        durations = [_durations(recordings, name, options) for name in activities]
        durations.append(hmm_core.Durations.geometric(_UNKNOWN_STEPS))
        unknown = hmm_core.Chain.ordered(1)
    else:
        unknown = hmm_core.Chain.left_right(1, stay=1 - 1 / _UNKNOWN_STEPS)
    start = np.full(len(grammar), -np.log(len(grammar)))
    with np.errstate(divide="ignore"):
        log_grammar = np.log(grammar)
    return hmm_core.Network(
        [*learned.chains, unknown], start, log_grammar, durations, _DURATION_WEIGHT
    )


def _grammar(
    recordings: Sequence[Recording], activities: Sequence[str], options: TrainingOptions
) -> Doubles:
    """`[A + 1, A + 1]`, with `unknown` last."""
    count, number = len(activities), {name: index for index, name in enumerate(activities)}
    follows = np.zeros((count + 1, count + 1))
    follows[:, :count] = _UNSEEN_ORDER / count
    if options.base is not None and not options.uniform_transitions:
        # A handful of examples for adaptation are acted out, and say nothing of the order of work.
        known = len(options.base.activities)
        follows[:known, :known] = _UNSEEN_ORDER * np.exp(options.base.hmm.log_grammar[:-1, :-1])
    elif not options.uniform_transitions:
        for recording in recordings:
            for before, after in zip(recording.labels, recording.labels[1:], strict=False):
                if after.start_s - before.end_s < _ADJOINING_S:
                    follows[number[before.activity], number[after.activity]] += 1
    np.fill_diagonal(follows, 0)
    follows[:count, count] = _INTO_UNKNOWN * follows[:count].sum(axis=1) + 1e-9
    return np.asarray(follows / follows.sum(axis=1, keepdims=True))


def _durations(
    recordings: Sequence[Recording], activity: str, options: TrainingOptions
) -> "hmm_core.Durations":
    base = options.base
    if base is not None and base.hmm.durations is not None and activity in base.activities:
        return base.hmm.durations[base.activities.index(activity)]
    lengths = [
        max((label.end_s - label.start_s) / STEP_S, 1.0)
        for recording in recordings
        for label in recording.labels
        if label.activity == activity
    ] or [_UNKNOWN_STEPS]
    broad = hmm_core.Durations.lognormal(float(np.median(lengths)), 1.0, _LONGEST_TABLE)
    if options.broad_durations:
        return broad
    fitted = hmm_core.Durations.kde(lengths, max_length=_LONGEST_TABLE)
    return fitted.blend(broad, max(0.1, 5 / (5 + len(lengths))))
