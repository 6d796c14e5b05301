"""Opens a live RealSense camera in the nearest mode that it has, and reports its loss."""

import contextlib
import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from capture.errors import InputError
from capture.settings import StreamSettings
from capture.sources.frames import SourceInfo
from capture.sources.pairing import Role
from capture.sources.pixels import COLOR_DECODERS
from capture.sources.realsense import RealSenseSource, Stream, usable_streams
from capture.sources.sdk import describe, new_context, rs
from capture.sources.stream import SourceLost, stop_or_abandon
from capture.sources.usb import RECOVERY_REMEDY, plugged_cameras

_USB2_BYTES_A_SECOND = 30e6
"""What USB 2 carries in practice. A camera lists modes that fit alone but not together."""
_FORMAT_ORDER = list(COLOR_DECODERS)
_MODELS_WITH_COLOR = re.compile(r"\b(D4(05|15|3[56]|5[5-7])|D5[58]5|L515)|RGB")


def open_camera(serial: str, mode: StreamSettings) -> "RealSenseCamera":
    try:
        context = new_context(network_discovery=mode.network_discovery)
        return RealSenseCamera(context, choose_device(list_devices(context), serial), mode)
    except (RuntimeError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise SourceLost(
            f"The RealSense camera would not start ({reason}). Close other programs that use it, "
            "plug it in again, and run `workface doctor`."
        ) from None


def list_devices(context: Any) -> list[Any]:
    """Each camera, or the error that the SDK raised on trying to create it."""
    listed, devices = context.query_devices(), []
    for index in range(len(listed)):
        try:
            devices.append(listed[index])
        except RuntimeError as error:
            devices.append(error)
    return devices


def choose_device(listed: Sequence[Any], serial: str, usb: Path | None = None) -> Any:
    faults = [" ".join(str(each).split()) for each in listed if isinstance(each, Exception)]
    created = [each for each in listed if not isinstance(each, Exception)]
    # One in recovery mode has no sensors and no serial number.
    working = [each for each in created if not each.is_update_device()]
    devices = {describe(device, "serial_number"): device for device in working}
    present = ", ".join(f"realsense:{number}" for number in sorted(devices))
    if serial in devices:
        return devices[serial]
    if not serial and len(devices) == len(listed) == 1:
        return working[0]
    if not serial and len(devices) > 1:
        # Their order changes between boots, and with it the zones would land on another view.
        raise InputError(f"Several RealSense cameras are connected. Name one of: {present}.")
    others = f" Another camera works: {present}." if devices else ""
    if len(working) < len(created):
        raise SourceLost(f"A RealSense camera {RECOVERY_REMEDY}{others}")
    for camera in plugged_cameras(usb):
        if camera.fault:
            raise SourceLost(f"A RealSense camera {camera.fault}{others}")
    if faults:
        raise SourceLost(
            f"A RealSense camera is connected, but the SDK cannot open it ({faults[0]}). Close "
            f"other programs that use it, and plug it in again.{others}"
        )
    if devices:
        raise SourceLost(f"No RealSense camera has the serial {serial}. Connected: {present}.")
    raise SourceLost(
        "No RealSense camera was found. Plug one into a USB 3 port, name a recording instead, "
        "or try `workface demo`."
    )


def _mode_of(stream: Stream) -> tuple[int, int, int]:
    video = stream.profile.as_video_stream_profile()
    return video.width(), video.height(), video.fps()


def _shortfall(stream: Stream, wanted: StreamSettings) -> float:
    """Zero for the wanted mode. Too few pixels or frames count more than too many."""
    width, height, fps = _mode_of(stream)
    ratios = (width / wanted.width, height / wanted.height, max(fps, 1) / wanted.fps)
    cost = sum(math.log(ratio) if ratio > 1 else -1.5 * math.log(ratio) for ratio in ratios)
    # Poses are estimated at 15 Hz: halving 30 fps loses little, and going lower loses strokes.
    return cost - 0.8 * (fps == 15 and wanted.fps > 15) + 3 * (fps < min(15, wanted.fps))


def choose_streams(
    offered: Sequence[Stream], wanted: StreamSettings, *, usb2: bool
) -> dict[Role, Stream]:
    colors = [stream for stream in offered if stream.role == "color"]
    colors.sort(key=lambda stream: _FORMAT_ORDER.index(stream.profile.format().name))
    depths = [stream for stream in offered if stream.role == "depth"]
    shortfall = {id(stream): _shortfall(stream, wanted) for stream in colors + depths}
    # Both travel as two bytes a pixel.
    traffic = {id(stream): 2 * math.prod(_mode_of(stream)) for stream in colors + depths}

    def cost(streams: tuple[Stream, ...]) -> tuple[bool, bool, float]:
        too_much = usb2 and sum(traffic[id(s)] for s in streams) > _USB2_BYTES_A_SECOND
        # Streams of one sensor must share their rate, and equal rates pair best anyway.
        unequal = streams[0].fps != streams[-1].fps
        return too_much, unequal, sum(shortfall[id(s)] for s in streams)

    best = min(itertools.product(*filter(None, (colors, depths))), key=cost)
    accels = sorted((s for s in offered if s.role == "accel"), key=lambda stream: stream.fps)
    return {stream.role: stream for stream in (*best, *accels[:1])}


def _mode_note(streams: dict[Role, Stream], wanted: StreamSettings, usb2: bool) -> tuple[str, ...]:
    asked = (wanted.width, wanted.height, wanted.fps)
    modes = {role: _mode_of(stream) for role, stream in streams.items() if role != "accel"}
    if all(mode == asked for mode in modes.values()):
        return ()
    text = "{} x {} at {} fps".format
    used = " and ".join(f"{_spoken(role)} {text(*mode)}" for role, mode in modes.items())
    if usb2:
        return (
            f"The camera is on USB 2, too slow for {text(*asked)}, so it runs {used}. "
            "Use a USB 3 port and cable.",
        )
    return (f"The camera does not offer {text(*asked)}, so it runs {used}.",)


def _spoken(role: Role) -> str:
    return "colour" if role == "color" else role


class RealSenseCamera(RealSenseSource):
    def __init__(self, context: Any, device: Any, mode: StreamSettings) -> None:
        self._context, self._device = context, device
        self._name = f"RealSense camera {describe(device, 'serial_number')}"
        usb2 = describe(device, "usb_type_descriptor").startswith("2")
        offered = usable_streams(device)
        if all(stream.role != "color" for stream in offered):
            raise self._without_color()
        streams = choose_streams(offered, mode, usb2=usb2)
        self._notes = _mode_note(streams, mode, usb2)
        super().__init__(streams, live=True)
        try:
            context.set_devices_changed_callback(self._on_devices_changed)
            # In dim light, auto-exposure would otherwise lower the rate and blur the hands.
            _switch_off(streams["color"].sensor, rs.option.auto_exposure_priority)
            # Global time follows the wall clock, and so smears a step of it into durations.
            for sensor in device.query_sensors():
                _switch_off(sensor, rs.option.global_time_enabled)
            self._start()
            started_at = self._await_first_frame()
        except BaseException:
            self.close()
            raise
        self.info = SourceInfo(
            live=True,
            has_depth="depth" in streams,
            started_at=started_at,
            fps=streams["color"].fps,
            notes=self._notes,
        )

    def _without_color(self) -> InputError:
        """The SDK only logs a colour sensor's failure, and offers the camera without it."""
        model = describe(self._device, "name")
        if not _MODELS_WITH_COLOR.search(model):
            return InputError(
                f"{self._name} has no colour sensor, and poses are found in colour. "
                "Use a model that has one, such as the D435 or D455."
            )
        stop_or_abandon(self._reset)
        return SourceLost(
            f"The colour sensor of {self._name} ({model}) failed to start, so the camera was "
            "reset. If this recurs, check its cable and the port's power, that all its "
            "/dev/video nodes reach this program, and its firmware."
        )

    def _start(self) -> None:
        for sensor, streams in self._by_sensor():
            try:
                self._open(sensor, streams)
                sensor.start(self._on_frame)
            except RuntimeError:
                # The IMU is a separate kernel device, and often out of a container's reach.
                if any(stream.role != "accel" for stream in streams):
                    raise
                self._notes += ("The camera's IMU cannot be read; depth alone finds the floor.",)

    def _on_devices_changed(self, change: Any) -> None:
        if change.was_removed(self._device):
            self._pairing.end()

    def _check_end(self) -> None:
        raise SourceLost(f"{self._name} was unplugged. Check its cable.")

    def _stalled(self, role: Role) -> InputError:
        self.close()
        # A frozen camera often stays so until it is reset. It is back in a few seconds.
        stop_or_abandon(self._reset)
        unreadable = f" that can be read ({self._fault})" if self._fault else ""
        return SourceLost(
            f"{self._name} stopped sending {_spoken(role)}{unreadable} and was reset. "
            "If this recurs, check its cable and the port's power."
        )

    def _reset(self) -> None:
        with contextlib.suppress(RuntimeError):
            self._device.hardware_reset()

    def close(self) -> None:
        if not self._closed:
            super().close()
            # The context would otherwise keep this object, and so the camera, for ever.
            self._context.set_devices_changed_callback(lambda change: None)


def _switch_off(sensor: Any, option: Any) -> None:
    with contextlib.suppress(RuntimeError):
        if sensor.supports(option):
            sensor.set_option(option, 0)
