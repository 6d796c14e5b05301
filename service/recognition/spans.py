"""Merges decoded steps into spans of one activity."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from service.recognition.dataset import UNKNOWN


@dataclass(frozen=True, slots=True)
class Span:
    activity: str
    start_s: float
    end_s: float
    confidence: float
    """The chance that the activity is right at any one moment of the span. 0 for `unknown`."""


class SpanBuilder:
    """Merges steps of one activity into a span, until a cut or a break in the sightings."""

    def __init__(self, calibrate: Callable[[float], float]) -> None:
        self._calibrate = calibrate
        self.cuts: deque[float] = deque()
        self._final: list[Span] = []
        self._start_s = self._last_step_s = 0.0
        self._activity: str | None = None
        self._total, self._count = 0.0, 0

    def begin(self, t: float) -> None:
        self._start_s = self._last_step_s = t

    def add(self, t: float, activity: str, confidence: float) -> None:
        changed = activity != self._activity
        if self._activity is not None:
            if self.cuts and self.cuts[0] <= t:
                self._cut_until(t)
                self._total, self._count = 0.0, 0
            elif changed:
                self._close((self._last_step_s + t) / 2)
        if changed:
            self._activity, self._total, self._count = activity, 0.0, 0
        self._total += confidence
        self._count += 1
        self._last_step_s = t

    def end(self, t: float) -> None:
        """Closes what is open at `t`. If nothing is, the time until `t` was hidden."""
        self._cut_until(t)
        self._close(t)
        self._activity, self._last_step_s = None, t

    def take(self) -> list[Span]:
        final, self._final = self._final, []
        return final

    def open(self, end_s: float | None = None) -> Span | None:
        if self._activity is None:
            return None
        return self._span(self._last_step_s if end_s is None else end_s)

    def fork(self) -> "SpanBuilder":
        """Return a copy, to which provisional steps can be added."""
        fork = SpanBuilder(self._calibrate)
        vars(fork).update(vars(self), cuts=self.cuts.copy(), _final=[])
        return fork

    def _cut_until(self, t: float) -> None:
        while self.cuts and self.cuts[0] <= t:
            self._close(self.cuts.popleft())

    def _close(self, end_s: float) -> None:
        if end_s > self._start_s:
            self._final.append(self._span(end_s))
            self._start_s = end_s

    def _span(self, end_s: float) -> Span:
        if self._activity is None:
            return Span(UNKNOWN, self._start_s, end_s, 0.0)
        known = self._activity != UNKNOWN
        confidence = self._calibrate(self._total / self._count) if known else 0.0
        return Span(self._activity, self._start_s, end_s, confidence)
