"""Recognises one worker's activities online: features in, spans out after a bounded delay."""

import itertools
from collections import deque

import numpy as np

import hmm_core
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.features import MAX_GAP_S, STEP_S, TIME_TOLERANCE_S, Features
from capture.skeleton.tracks import Track
from service.recognition.goals.score_log import ScoreLog
from service.recognition.model import Model
from service.recognition.rejection import calibrated
from service.recognition.scoring import Scorer
from service.recognition.spans import Span as Span
from service.recognition.spans import SpanBuilder

HINDSIGHT_S = 30.0
"""A delay so long that it changes next to nothing if the rest of the recording is seen too."""
_HIDDEN_S = MAX_GAP_S + TIME_TOLERANCE_S
_MARGIN_S = 2 * STEP_S
"""A boundary lies up to a step before the step that shows it, and a frame may come as late."""
_LONGEST_LAG_S = 600.0
_BLOCK = 4096


class Recognizer:
    """Decodes one worker's features into spans that cover their visit without gaps.

    The spans are the same however the track is cut into pieces.

    Each is final within `max_delay_s` of its end. The emitter's look-ahead and the decoder's lag
    share that time. When sightings pause, steps that fall due are settled on what has been seen.
    Goals change no span: they are decoded from the scores that it writes to `log`.
    """

    def __init__(self, model: Model, max_delay_s: float = 2.0, log: ScoreLog | None = None) -> None:
        self._model, self._outcomes = model, model.outcomes
        self._patience_s = min(max_delay_s, _LONGEST_LAG_S) - _MARGIN_S
        look_ahead = model.emitter.look_ahead
        lag = max(0, int(self._patience_s / STEP_S + 1e-6) - 1 - look_ahead)
        # Sightings closer together than this leave no step overdue.
        self._safe_pause_s = min(self._patience_s - (look_ahead + lag) * STEP_S, MAX_GAP_S)
        self._decoder, self._log = model.hmm.online(lag), log
        self._spans = SpanBuilder(lambda raw: calibrated(raw, model.rejection.span_odds))
        self._scorer: Scorer | None = None
        self._unsettled: deque[float] = deque()
        self._settled = 0
        self._last_sighting: float | None = None
        self._provisional: hmm_core.Decisions | None = None

    def update(self, features: Features) -> list[Span]:
        """Take new features, and return the spans that have become final."""
        sighted = features.sighted
        if len(sighted) == 1:
            self._take(features)
        elif len(sighted):
            pauses = np.flatnonzero(np.diff(sighted) > self._safe_pause_s + TIME_TOLERANCE_S) + 1
            edges = sorted({*range(0, len(sighted), _BLOCK), *pauses.tolist(), len(sighted)})
            for first, stop in itertools.pairwise(edges):
                self._take(features.between(first, stop))
        return self._spans.take()

    def advance(self, t: float) -> list[Span]:
        """Move the clock to `t` with no new sighting, and return the spans that became final."""
        self._wait_until(t)
        return self._spans.take()

    def cut(self, t: float) -> None:
        """Puts a boundary at `t`, which is no earlier than the next sighting to be given."""
        self._spans.cuts.append(t)

    def finish(self) -> list[Span]:
        self._end_run()
        return self._spans.take()

    @property
    def open(self) -> Span | None:
        """The decided part of the span that is not final yet."""
        return self._spans.open()

    @property
    def current(self) -> Span | None:
        """The best guess at the latest sighting, which later ones may overturn."""
        if self._scorer is None:
            return None
        spans = self._spans.fork()
        self._add(self._peek(self._scorer), spans, self._unsettled.copy())
        return spans.open(self._last_sighting)

    def _take(self, features: Features) -> None:
        first = float(features.sighted[0])
        self._wait_until(first)
        if self._scorer is None:
            if self._last_sighting is None:
                self._spans.begin(first)
            elif first - self._last_sighting > _HIDDEN_S:
                self._spans.end(first)
            self._scorer = Scorer(self._model, self._log)
        self._last_sighting = float(features.sighted[-1])
        if len(features.t):
            self._provisional = None
            self._unsettled.extend(features.t.tolist())
            if len(scores := self._scorer.update(features)):
                self._settle(self._decoder.update(scores))

    def _wait_until(self, t: float) -> None:
        if self._scorer is None or self._last_sighting is None:
            return
        due = t - self._patience_s - 2 * TIME_TOLERANCE_S
        if t - self._last_sighting > _HIDDEN_S:
            self._end_run()
        elif self._unsettled and self._unsettled[0] < due:
            self._settle(self._peek(self._scorer), due)

    def _end_run(self) -> None:
        if self._scorer is None or self._last_sighting is None:
            return
        self._settle(self._decoder.update(self._scorer.peek()))
        self._settle(self._decoder.flush())
        self._spans.end(self._last_sighting)
        self._scorer = self._provisional = None

    def _peek(self, scorer: Scorer) -> hmm_core.Decisions:
        if self._provisional is None:
            self._provisional = self._decoder.peek(scorer.peek())
        return self._provisional

    def _settle(self, decisions: hmm_core.Decisions, before: float = np.inf) -> None:
        count = self._add(decisions, self._spans, self._unsettled, before)
        self._settled += count
        if self._log:
            self._log.settle(count)

    def _add(
        self,
        decisions: hmm_core.Decisions,
        spans: SpanBuilder,
        times: deque[float],
        before: float = np.inf,
    ) -> int:
        """Add the decided steps to `spans`, except those settled early, and return how many."""
        skip, waiting = self._settled - decisions.first_frame, len(times)
        outcomes, shares = decisions.states[skip:].tolist(), decisions.confidence[skip:].tolist()
        for outcome, share in zip(outcomes, shares, strict=True):
            if times[0] >= before:
                break
            spans.add(times.popleft(), self._outcomes[outcome], share)
        return waiting - len(times)


def recognize(model: Model, track: Track, max_delay_s: float = 2.0) -> list[Span]:
    """Return the spans that the service would publish for a whole track."""
    recognizer = Recognizer(model, max_delay_s)
    return recognizer.update(FeatureStream().update(track)) + recognizer.finish()
