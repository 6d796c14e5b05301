"""The box's wall clock, with leaps believed only once they have lasted."""

import contextlib
import secrets
import sys
import time
from functools import cache
from pathlib import Path

UNSET_CLOCK_MS = 1_735_689_600_000
"""A clock that reads before 2025 has lost its time."""
LEAP_MS = 60_000
"""A smaller step is an ordinary correction, and is followed at once."""
SHORTEST_TRIAL_MS, LONGEST_TRIAL_MS = 30_000, 3_600_000
"""A leap must last as long as the clock before it had, within these bounds. So NTP is soon
believed after a start, and a slip on a box that has run for weeks is not."""


def uptime_ms() -> int:
    """Read a clock that nobody can set. On Linux it counts through a suspend."""
    if sys.platform == "linux":
        return round(1000 * time.clock_gettime(time.CLOCK_BOOTTIME))
    return round(1000 * time.monotonic())


@cache
def boot_id() -> str:
    """Name the span within which readings of `uptime_ms` compare."""
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return secrets.token_hex()


class SteadyClock:
    def __init__(self) -> None:
        self._since_ms = uptime_ms()
        self._offset_ms = round(1000 * time.time()) - self._since_ms
        self._leap: tuple[int, int] | None = None
        """The offset that is on trial, and the uptime at which it appeared."""

    def now_ms(self) -> int:
        """Return the Unix time. While a leap is on trial, the time as it ran before it."""
        wall_ms, up_ms = round(1000 * time.time()), uptime_ms()
        offset_ms = wall_ms - up_ms
        if abs(offset_ms - self._offset_ms) <= LEAP_MS:
            self._offset_ms, self._leap = offset_ms, None
        elif wall_ms >= UNSET_CLOCK_MS:
            if self._leap is None or abs(offset_ms - self._leap[0]) > LEAP_MS:
                self._leap = offset_ms, up_ms
            trial_ms = min(max(self._leap[1] - self._since_ms, SHORTEST_TRIAL_MS), LONGEST_TRIAL_MS)
            if up_ms - self._leap[1] >= trial_ms or up_ms + self._offset_ms < UNSET_CLOCK_MS:
                self._offset_ms, self._since_ms, self._leap = offset_ms, self._leap[1], None
        return up_ms + self._offset_ms
