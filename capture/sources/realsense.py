"""The frame handling that live RealSense cameras and their recordings share.

It uses the SDK's sensors directly: `rs.pipeline` loses and repeats frames.
"""

import atexit
import contextlib
import ctypes
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.sources.frames import Calibration, DepthCalibration, Frame, SourceInfo
from capture.sources.lens import Lens
from capture.sources.pairing import Match, Pairing, Role, Stalled
from capture.sources.pixels import COLOR_DECODERS, decode_depth
from capture.sources.sdk import rs
from capture.sources.stream import FROZEN_S, FrameClock, SensorData, stop_or_abandon

_YEAR_2000 = 946_684_800
_GRAVITY_SMOOTHING_S = 0.5
_ANY_BYTES = ctypes.c_uint8 * 2**30
"""One type for all sizes: ctypes would keep a type for the size of every JPEG."""
_STALE_DEPTH_S = 0.45
"""Over two images at the slowest rate, 5 fps."""
_NO_DEPTH = (
    "Depth froze or stopped for a time, in which workers are followed in colour alone. "
    "Check the camera's cable."
)
_ARRIVAL = rs.frame_metadata_value.time_of_arrival


@dataclass(frozen=True, slots=True)
class Stream:
    role: Role
    sensor: Any
    profile: Any

    @property
    def fps(self) -> float:
        return float(min(self.profile.fps(), 1000) if self.profile.fps() > 0 else 30)


def usable_streams(device: Any) -> list[Stream]:
    """Every mode of the device that we can read. Infrared, gyroscope and the like stay closed."""
    roles: dict[tuple[str, str], Role] = {
        ("depth", "z16"): "depth",
        ("accel", "motion_xyz32f"): "accel",
        ("motion", "combined_motion"): "accel",  # a network camera's, such as the D555's
    }
    roles.update({("color", name): "color" for name in COLOR_DECODERS})
    return [
        Stream(role, sensor, profile)
        for sensor in device.query_sensors()
        for profile in sensor.get_stream_profiles()
        if (role := roles.get((profile.stream_type().name, profile.format().name)))
    ]


def _transform(source: Stream, target: Stream) -> NDArray[np.float64]:
    extrinsics = source.profile.get_extrinsics_to(target.profile)
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(extrinsics.rotation, (3, 3)).T  # column-major in the SDK
    matrix[:3, 3] = extrinsics.translation
    return matrix


def _bytes_of(frame: Any, size: int) -> NDArray[np.uint8]:
    """A view, valid during the callback. The SDK's own shape is wrong for planar formats."""
    address = np.asarray(frame.get_data()).ctypes.data
    return np.frombuffer(memoryview(_ANY_BYTES.from_address(address)), np.uint8, size)


class _DepthWatch:
    """Depth is noisy, so an image that repeats exactly is stale, whatever its timestamp says."""

    def __init__(self) -> None:
        self.is_lost = False
        self._pixels: NDArray[Any] | None = None
        self._changed_at = 0.0

    def unless_frozen(self, t: float, depth: SensorData | None) -> SensorData | None:
        if depth and (self._pixels is None or (depth.data[::4] != self._pixels).any()):
            self._pixels, self._changed_at = depth.data[::4], t
        self.is_lost = t - self._changed_at > FROZEN_S / 2
        return depth if t - self._changed_at <= _STALE_DEPTH_S else None


class RealSenseSource(ABC):
    """Subclasses start the streams, and say what it means when they stop."""

    info: SourceInfo

    def __init__(
        self, streams: Mapping[Role, Stream], *, live: bool, duration_s: float | None = None
    ) -> None:
        """Raises `RuntimeError` or `ValueError` if the calibration is missing."""
        self._streams = dict(streams)
        self._live = live
        color = streams["color"]
        self._lenses = {"color": Lens(color.profile, cv2.INTER_LINEAR)}
        self._depth_to_color = np.eye(4)
        self._depth_unit_m = 0.001
        if depth := streams.get("depth"):
            # Blending depths across an edge would invent surfaces.
            self._lenses["depth"] = Lens(depth.profile, cv2.INTER_NEAREST)
            self._depth_to_color = _transform(depth, color)
            if depth.sensor.supports(rs.option.depth_units):
                self._depth_unit_m = depth.sensor.get_option(rs.option.depth_units)
            if not 0 < self._depth_unit_m <= 1:
                raise ValueError("its depth has no unit")
        if accel := streams.get("accel"):
            try:
                self._accel_to_color = _transform(accel, color)[:3, :3]
            except RuntimeError:  # the floor can be found without it
                del self._streams["accel"]
        self._roles = {s.profile.stream_type(): role for role, s in self._streams.items()}
        self._decode_color = COLOR_DECODERS[color.profile.format().name]
        self._pairing = Pairing({role: s.fps for role, s in self._streams.items()}, live=live)
        self._clock = FrameClock(color.fps, live=live, duration_s=duration_s)
        self._received = dict.fromkeys(self._streams, 0)
        self._previous: dict[Role, tuple[float, int]] = {}
        self._gravity: NDArray[np.float64] | None = None
        self._fault: Exception | None = None
        self._opened: list[Any] = []
        self._closed = False
        self._first: Match | None = None
        # A callback that is still running when the interpreter ends aborts the process.
        atexit.register(self.close)

    @abstractmethod
    def _stalled(self, role: Role) -> InputError: ...

    @abstractmethod
    def _check_end(self) -> None:
        """Raises if the streams should not have ended."""

    def _has_played_out(self) -> bool:
        return False

    def _by_sensor(self) -> list[tuple[Any, list[Stream]]]:
        """One sensor may carry both colour and depth, as in the D405."""
        groups: dict[int, list[Stream]] = {}
        for stream in self._streams.values():
            groups.setdefault(id(stream.sensor), []).append(stream)
        return [(streams[0].sensor, streams) for streams in groups.values()]

    def _open(self, sensor: Any, streams: list[Stream]) -> None:
        sensor.open([stream.profile for stream in streams])
        self._opened.append(sensor)

    def _await_first_frame(self) -> float | None:
        """Returns its Unix time, if it has one."""
        self._first = self._next_match()
        return self._first["color"].unix_time if self._first else None

    def _on_frame(self, frame: Any) -> None:
        try:
            role = self._roles[frame.profile.stream_type()]
            self._received[role] += 1
            identity = (frame.timestamp, frame.frame_number)
            if identity != self._previous.get(role) and not self._closed:
                self._previous[role] = identity
                self._pairing.put(role, self._sample(role, frame))
        except Exception as error:  # the SDK would swallow it
            self._fault = error
            if not self._live:  # a live camera's next frame may be whole
                self._pairing.end()

    def _sample(self, role: Role, frame: Any) -> SensorData:
        arrived = time.monotonic()
        stamp = frame.timestamp / 1000
        data = self._smoothed_gravity(frame) if role == "accel" else self._image(role, frame)
        unit_m = frame.as_depth_frame().get_units() if frame.is_depth_frame() else 0.0
        if self._live:
            return SensorData(data, stamp, arrived, time.time(), arrived, unit_m)
        told = frame.supports_frame_metadata(_ARRIVAL)
        host_stamp = frame.get_frame_metadata(_ARRIVAL) / 1000 if told else None
        dates = (date for date in (stamp, host_stamp) if date and _YEAR_2000 < date < 2**32)
        return SensorData(data, stamp, host_stamp, next(dates, None), unit_m=unit_m)

    def _image(self, role: Role, frame: Any) -> NDArray[Any]:
        size, video = self._lenses[role].pinhole, frame.as_video_frame()
        if (video.width, video.height) != (size.width, size.height):
            raise ValueError("an image is not of its stream's size")
        # A device that lends its own buffer to the frame reports no size.
        lent = video.stride_in_bytes * video.height if self._live else 0
        data = _bytes_of(frame, frame.get_data_size() or lent)
        if role == "color":
            return self._decode_color(data, size.width, size.height)
        return decode_depth(data, size.width, size.height)

    def _smoothed_gravity(self, frame: Any) -> NDArray[np.float64]:
        """At rest an accelerometer feels the mount's push, which points up."""
        motion = frame.as_motion_frame()
        if frame.profile.stream_type() == rs.stream.motion:
            reading = motion.get_combined_motion_data().linear_acceleration
        else:
            reading = motion.get_motion_data()
        felt = self._accel_to_color @ np.nan_to_num([reading.x, reading.y, reading.z], posinf=0)
        weight = min(1.0, 1 / (_GRAVITY_SMOOTHING_S * self._streams["accel"].fps))
        before = felt if self._gravity is None else self._gravity
        smoothed: NDArray[np.float64] = before + weight * (felt - before)
        self._gravity = smoothed
        return smoothed

    def _next_match(self) -> Match | None:
        try:
            match = self._pairing.take(self._has_played_out)
        except Stalled as stall:
            raise self._stalled(stall.role) from None
        if match is None and not self._closed:
            self._check_end()
        return match

    def _calibration(self, unit_m: float) -> Calibration:
        depth = None
        if lens := self._lenses.get("depth"):
            unit_m = float(f"{unit_m:.6g}")  # it comes as a float32
            depth = DepthCalibration(lens.pinhole, self._depth_to_color, unit_m)
        return Calibration(self._lenses["color"].pinhole, depth)

    @property
    def dropped(self) -> int:
        return self._pairing.dropped

    def __iter__(self) -> Iterator[Frame]:
        match, self._first = self._first or self._next_match(), None
        unit_m, up = self._depth_unit_m, None
        calibration, watch = self._calibration(unit_m), _DepthWatch()
        while match is not None and not self._closed:
            color, t = match["color"], self._clock.time_of(match["color"])
            depth = watch.unless_frozen(t, match.get("depth"))
            if "depth" in self._streams and watch.is_lost and _NO_DEPTH not in self.info.notes:
                self.info = replace(self.info, notes=(*self.info.notes, _NO_DEPTH))
            if depth and 0 < depth.unit_m != unit_m:
                calibration, unit_m = self._calibration(depth.unit_m), depth.unit_m
            if (accel := match.get("accel")) and (norm := np.linalg.norm(accel.data)) > 1:
                up = accel.data / norm
            yield Frame(
                t=t,
                color=self._lenses["color"].straighten(color.data),
                depth=self._lenses["depth"].straighten(depth.data) if depth else None,
                calibration=calibration,
                up=up,
                arrived=color.arrived or time.monotonic(),
            )
            match = self._next_match()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            atexit.unregister(self.close)
            self._pairing.end()
            stop_or_abandon(self._stop_sensors)

    def _stop_sensors(self) -> None:
        sensors = self._opened
        for action in [sensor.stop for sensor in sensors] + [sensor.close for sensor in sensors]:
            with contextlib.suppress(RuntimeError):  # it has ended or was unplugged
                action()
