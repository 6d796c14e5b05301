"""Turns one worker's features into a log score for each HMM state, `unknown` included."""

import numpy as np

from capture.errors import InputError
from capture.skeleton.features import DRIFT, FLAT, SEEN, TRAVEL, UNREST, Features
from capture.skeleton.joints import LEFT_WRIST, RIGHT_WRIST
from service.recognition.arrays import Doubles, Flags, Singles
from service.recognition.inputs import has_skeleton
from service.recognition.model import Model

_STILL_DRIFT_M = 0.25
_STILL_SPEED = 0.6  # compressed: about half a metre a second
_STILL_UNREST_M = 0.045
_NOVELTY_SLOPE = 3.5
_RULED_OUT = 8.0
_UNPROVEN = 0.7
"""On the move, hidden hands count this much against what needs them: bent arms are not a load."""
_GLIMPSES = 0.1
"""A hand at the body's edge flickers. It counts as in sight if it shows for this share of steps."""
_GLIMPSE_MEMORY = 20
"""Steps before the one judged. Those after it reach as far as the emitter looks ahead."""
_FLOOR = -40.0
_STEPS_TO_TELL_2D = 20

# Columns of the conditions that wait for the emitter's look-ahead.
_BLANK, _HANDS_HIDDEN, _STILL, _UNDER_WAY = range(4)


def hands_hidden(values: Singles) -> Flags:
    seen = values[:, SEEN.start + LEFT_WRIST] + values[:, SEEN.start + RIGHT_WRIST]
    return np.asarray(seen == 0)


def drift_m(values: Singles) -> Singles:
    """How far the worker is, over the floor, from where they were in the last two seconds."""
    return np.asarray(np.hypot(values[:, DRIFT.start], values[:, DRIFT.start + 2]))


class Scorer:
    """Scores one unbroken run of steps. Scores trail the steps by the emitter's look-ahead."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._stream = model.emitter.stream()
        self._waiting: Flags = np.empty((0, 4), np.bool_)
        self._hidden_before: Flags = np.empty(0, np.bool_)
        self._no_inputs = np.empty((0, model.inputs.width), np.float32)
        self._steps_of_wrong_kind = 0
        self._kind_confirmed = model.metadata.features.skeleton == "none"

    def update(self, features: Features) -> Doubles:
        """Take new steps, and return the scores that are ready, `[N, states + 1]`."""
        self._waiting = np.concatenate([self._waiting, self._conditions(features)])
        scores, embeddings = self._stream.advance(self._model.inputs(features))
        result = self._with_rejection(scores, embeddings)
        scored, self._waiting = self._waiting[: len(scores)], self._waiting[len(scores) :]
        hidden = np.concatenate([self._hidden_before, scored[:, _HANDS_HIDDEN]])
        self._hidden_before = hidden[-_GLIMPSE_MEMORY:]
        return result

    def peek(self) -> Doubles:
        """Return the pending scores, as if the run ended here."""
        return self._with_rejection(*self._stream.advance(self._no_inputs, last=True))

    def _conditions(self, features: Features) -> Flags:
        values = features.values
        conditions = np.empty((len(values), 4), np.bool_)
        conditions[:, _BLANK] = self._model.inputs.blank(features)
        conditions[:, _HANDS_HIDDEN] = hands_hidden(values)
        conditions[:, _UNDER_WAY] = values[:, TRAVEL.start + 3] > _STILL_SPEED
        moving = conditions[:, _UNDER_WAY] | (drift_m(values) > _STILL_DRIFT_M)
        moving |= (values[:, UNREST][:, :3] > _STILL_UNREST_M).any(axis=1)  # head and elbows
        if not len(self._hidden_before) and not len(self._waiting):
            moving[:1] = True  # the first step has no speed yet, which is no sign of rest
        conditions[:, _STILL] = ~moving
        if not self._kind_confirmed:
            self._check_kind(values[has_skeleton(values), FLAT])
        return conditions

    def _check_kind(self, flat: Singles) -> None:
        trained_flat = self._model.metadata.features.skeleton == "2d"
        self._kind_confirmed = bool((flat == trained_flat).any())
        self._steps_of_wrong_kind += len(flat)
        if not self._kind_confirmed and self._steps_of_wrong_kind >= _STEPS_TO_TELL_2D:
            track, model = ("3D", "2D") if trained_flat else ("2D", "3D")
            raise InputError(
                f"The skeleton is {track}, but the model was trained on {model} skeletons. "
                f"Train a model on {track} tracks, and name it with --model."
            )

    def _out_of_sight(self, count: int) -> Flags:
        """For the first `count` steps that wait: whether hardly a hand shows around them."""
        hidden = np.concatenate([[True], self._hidden_before, self._waiting[:, _HANDS_HIDDEN]])
        shown, steps = np.cumsum(~hidden), len(self._hidden_before) + np.arange(count)
        first = np.maximum(steps - _GLIMPSE_MEMORY, 0)
        stop = np.minimum(steps + 1 + self._model.emitter.look_ahead, len(hidden) - 1)
        return np.asarray(shown[stop] - shown[first] < _GLIMPSES * (stop - first))

    def _with_rejection(self, scores: Singles, embeddings: Singles) -> Doubles:
        rejection, conditions = self._model.rejection, self._waiting[: len(scores)]
        result = np.empty((len(scores), scores.shape[1] + 1))
        if not len(scores):
            return result
        known, unknown = result[:, :-1], result[:, -1]
        np.subtract(scores, scores.max(axis=1, keepdims=True), out=known)
        np.fmax(known, _FLOOR, out=known)
        novelty = _NOVELTY_SLOPE * (rejection.log_distances(embeddings) - rejection.far)
        np.fmin(np.fmax(novelty, _FLOOR), _RULED_OUT, out=unknown)
        if conditions[:, _HANDS_HIDDEN].any():
            activities = self._model.state_outcomes[:-1]
            hidden = conditions[:, _HANDS_HIDDEN] & self._out_of_sight(len(scores))
            unproven = hidden[:, None] & rejection.needs_hands[activities]
            known -= _UNPROVEN * (unproven & conditions[:, _UNDER_WAY, None])
            known -= known.max(axis=1, keepdims=True)
            barred = unproven & (rejection.stationary[activities] | conditions[:, _STILL, None])
            np.maximum(unknown, known.max(axis=1, where=barred, initial=_FLOOR), out=unknown)
            known -= _RULED_OUT * barred
        blank = conditions[:, _BLANK]
        known[blank], unknown[blank] = -_RULED_OUT, 0.0
        return result


def score_run(model: Model, features: Features) -> Doubles:
    scorer = Scorer(model)
    return np.concatenate([scorer.update(features), scorer.peek()])
