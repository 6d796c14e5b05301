"""Sensor data as it arrives, and the clock that turns its timestamps into frame time."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from capture.errors import InputError

FIRST_FRAME_S = 10.0
"""How long a live source may take to start."""
FROZEN_S = 3.0
"""A live stream that is silent for this long is lost."""
STOP_S = 2.0
"""How long to wait for a driver to stop."""


class SourceLost(InputError):
    """A live source is absent, unplugged or frozen. Opening it again may work."""


@dataclass(frozen=True, slots=True)
class SensorData:
    """One image or IMU reading of one stream."""

    data: NDArray[Any]
    stamp: float
    """Seconds on the device's clock, which may wrap or jump."""
    host_stamp: float | None = None
    """Seconds on the clock of the computer that received it: jittery, but a second opinion."""
    unix_time: float | None = None
    arrived: float = 0.0
    unit_m: float = 0.0
    """Of a depth image that tells it. The Viewer lets it be changed while recording."""


class FrameClock:
    """Seconds since the first sample: strictly rising, whatever the device's clock does."""

    def __init__(self, fps: float, *, live: bool, duration_s: float | None = None) -> None:
        self._period = 1 / fps
        self._live = live
        self._longest_pause = duration_s + 1 if duration_s else float("inf")
        self._last: SensorData | None = None
        self._first_arrived = 0.0
        self._t = 0.0

    def time_of(self, sample: SensorData) -> float:
        if self._last is None:
            self._first_arrived = sample.arrived
        else:
            step = self._step(self._last, sample)
            lag = sample.arrived - self._first_arrived - self._t - step
            if self._live and abs(lag) > 0.25:
                # A camera's crystal drifts by seconds a day, which would shift every report.
                step *= 1.01 if lag > 0 else 0.99
            self._t += step
        self._last = sample
        return round(self._t, 6)

    def _step(self, last: SensorData, sample: SensorData) -> float:
        step = sample.stamp - last.stamp
        if 1e-5 < step <= 1:
            return step
        if sample.host_stamp is not None and last.host_stamp is not None:
            host_step = sample.host_stamp - last.host_stamp
            if step <= 1 or abs(step - host_step) > 0.5:
                step = host_step
        return step if 1e-5 < step <= self._longest_pause else self._period


def stop_or_abandon(stop: Callable[[], object]) -> None:
    """Drivers can hang for good when asked to stop a stream that has failed."""
    thread = threading.Thread(target=stop, name="stop source", daemon=True)
    thread.start()
    thread.join(STOP_S)
