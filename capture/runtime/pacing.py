"""Slows a replay to the pace at which it was recorded."""

import time

from capture.runtime.job import CaptureJob

# A replay further behind than this carries on from where it is, rather than racing to catch up.
MAX_DEBT_S = 1.0
# A longer hole in a recording is cut short, or it would look like a hang.
MAX_HOLE_S = 3.0


class Pacer:
    def __init__(self, job: CaptureJob) -> None:
        self._speed = job.speed
        self._unpaced_until_s = job.unpaced_until_s
        self._origin = -float("inf")

    def wait_for(self, t: float) -> float:
        """Sleeps until frame time `t` is due, and returns when that was on the monotonic clock."""
        now = time.monotonic()
        if not self._speed or (self._unpaced_until_s and t < self._unpaced_until_s):
            return now
        if now - (self._origin + t / self._speed) > MAX_DEBT_S:
            self._origin = now - t / self._speed
        due = min(self._origin + t / self._speed, now + MAX_HOLE_S / min(self._speed, 1))
        self._origin = due - t / self._speed
        time.sleep(max(0.0, due - now))
        return due
