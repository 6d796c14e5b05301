"""Turns one worker's features into a log score for each HMM state, `unknown` included."""

import numpy as np

from capture.errors import InputError
from capture.skeleton.features import FLAT, Features
from service.recognition.appearance import COLUMNS, MEMORY_STEPS, appearances, recent_mean
from service.recognition.arrays import Doubles, Flags, Singles
from service.recognition.ensemble import Ensemble
from service.recognition.goals.score_log import ScoreLog
from service.recognition.inputs import has_skeleton
from service.recognition.model import Model
from service.recognition.network import affine

_NOVELTY_SLOPE = 3.5
_RULED_OUT = 8.0
_FLOOR = -40.0
_STEPS_TO_TELL_2D = 20


class Scorer:
    """Scores one unbroken run of steps. Scores trail the steps by the emitter's look-ahead.

    It writes them to `log` too, for goals. There the network that ignores order has more say.
    """

    def __init__(self, model: Model, log: ScoreLog | None = None) -> None:
        self._model, self._log = model, log
        if log:
            log.begin_run(lambda: self._for_goals(*self._pending()))
        self._stream = model.emitter.stream()
        self._blank: Flags = np.empty(0, np.bool_)
        """For each step that waits for its score."""
        self._pictures = np.empty((0, COLUMNS), np.float32)
        """The appearances of those steps, and of a few before them."""
        self._no_inputs = np.empty((0, model.inputs.width), np.float32)
        self._steps_of_wrong_kind = 0
        self._kind_confirmed = model.metadata.features.skeleton == "none"

    def update(self, features: Features) -> Doubles:
        """Take new steps, and return the scores that are ready, `[N, states + 1]`."""
        if not self._kind_confirmed:
            self._check_kind(features.values[has_skeleton(features.values), FLAT])
        self._blank = np.concatenate([self._blank, self._model.blank(features)])
        if self._model.appearance:
            self._pictures = np.concatenate([self._pictures, appearances(features)])
        logits, embeddings = self._stream.advance(self._model.inputs(features))
        result = self._scores(logits, embeddings)
        if self._log:
            self._log.add(features, self._for_goals(result, embeddings))
        self._blank = self._blank[len(result) :]
        self._pictures = self._pictures[-len(self._blank) - MEMORY_STEPS :]
        return result

    def peek(self) -> Doubles:
        """Return the pending scores, as if the run ended here."""
        return self._pending()[0]

    def _pending(self) -> tuple[Doubles, Singles]:
        logits, embeddings = self._stream.advance(self._no_inputs, last=True)
        return self._scores(logits, embeddings), embeddings

    def _for_goals(self, scores: Doubles, embeddings: Singles) -> Doubles:
        emitter = self._model.emitter
        if not isinstance(emitter, Ensemble) or len(emitter.members) == 1:
            return scores
        shifted = scores.copy()
        shifted[:, :-1] += (
            affine(embeddings, emitter.against_order) * ~self._blank[: len(scores), None]
        )
        return shifted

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

    def _scores(self, logits: Singles, embeddings: Singles) -> Doubles:
        model, count = self._model, len(logits)
        result = np.empty((count, logits.shape[1] + 1))
        if not count:
            return result
        known, unknown = result[:, :-1], result[:, -1]
        np.fmax(logits - logits.max(axis=1, keepdims=True), _FLOOR, out=known)
        novelty = _NOVELTY_SLOPE * (model.rejection.log_distances(embeddings) - model.rejection.far)
        np.fmin(np.fmax(novelty, _FLOOR), _RULED_OUT, out=unknown)
        if model.appearance:
            steps = len(self._pictures) - len(self._blank) + np.arange(count)
            newest = np.minimum(steps + model.emitter.look_ahead, len(self._pictures) - 1)
            pictures = recent_mean(self._pictures, newest)
            # An unfamiliar skeleton is no reason for `unknown` where the picture gives an answer.
            np.minimum(unknown, 0, out=unknown, where=np.isfinite(pictures[:, 0]))
            known += model.appearance(pictures)[:, model.state_outcomes[:-1]]
        blank = self._blank[:count]
        known[blank], unknown[blank] = -_RULED_OUT, 0.0
        return result


def score_run(model: Model, features: Features) -> Doubles:
    scorer = Scorer(model)
    return np.concatenate([scorer.update(features), scorer.peek()])
