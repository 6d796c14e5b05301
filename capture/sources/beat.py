"""Picks frames at a steady rate, by their timestamps alone."""

import math


class Beat:
    """Offered only the frames that another beat of its rate took, it takes them all."""

    def __init__(self, rate_hz: float) -> None:
        self.period_s = 1 / rate_hz
        self._next = -math.inf

    def take(self, t: float) -> bool:
        """Return whether the frame at `t` is due, and if so, wait for the next beat."""
        # Frames seldom fall on the beat: take one that is a little early, and keep the mean rate.
        if due := t >= self._next - self.period_s / 4:
            self._next = (self._next if t - self._next < self.period_s else t) + self.period_s
        return due
