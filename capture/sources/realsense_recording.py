"""Lossless replay of a RealSense `.bag` or `.db3`."""

import contextlib
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from capture.errors import InputError
from capture.sources.file_checks import SdkContainer, count_color_images, damaged
from capture.sources.frames import SIMULATED_CAMERA, Frame, SourceInfo
from capture.sources.pairing import Role
from capture.sources.realsense import RealSenseSource, Stream, usable_streams
from capture.sources.sdk import describe, new_context, rs


class RealSenseRecording(RealSenseSource):
    def __init__(
        self, path: Path, container: SdkContainer, start: float | None, from_s: float
    ) -> None:
        self._path, self._container, self._from_s = path, container, from_s
        # The SDK picks its reader by a lower-case suffix, and reopens the file by name.
        self._folder = tempfile.TemporaryDirectory(prefix="workface-")
        link = Path(self._folder.name, f"recording.{container}")
        if path.suffix == link.suffix and str(path.absolute()).isascii():
            link = path.absolute()  # Windows lets few users make links
        else:
            link.symlink_to(path.absolute())
        try:
            self._context = new_context()
            device = self._context.load_device(str(link))
            self._playback = device.as_playback()
            # It waits for the SDK's reader, which may be waiting for us to take frames.
            self._resuming = threading.Thread(target=self._playback.resume, daemon=True)
            duration_s = self._playback.get_duration().total_seconds()
            super().__init__(self._choose_streams(device), live=False, duration_s=duration_s)
            simulated = describe(device, "name") == SIMULATED_CAMERA
        except (RuntimeError, ValueError) as error:
            self._folder.cleanup()
            reason = " ".join(str(error).replace(str(link), path.name).split())
            raise InputError(
                f"{path} is not a RealSense recording that the SDK can play ({reason}). "
                "Record with `workface record` or the RealSense Viewer."
            ) from None
        try:
            self._play()
            started_at = self._await_first_frame()
        except BaseException:
            self.close()
            raise
        self.info = SourceInfo(
            live=False,
            has_depth="depth" in self._streams,
            started_at=started_at if start is None else start,
            duration_s=duration_s + 1 / self._streams["color"].fps,  # to the last frame's end
            fps=self._streams["color"].fps,
            simulated=simulated,
            size=(self._lenses["color"].pinhole.width, self._lenses["color"].pinhole.height),
        )

    def __iter__(self) -> Iterator[Frame]:
        yield from (frame for frame in super().__iter__() if frame.t >= self._from_s)
        self.info = replace(self.info, colorless_tail_s=self._pairing.depth_after_color_s())

    def _choose_streams(self, device: Any) -> dict[Role, Stream]:
        streams = {stream.role: stream for stream in reversed(usable_streams(device))}
        if "color" not in streams:
            held = ", ".join(
                f"{profile.stream_name()} ({profile.format().name})"
                for sensor in device.query_sensors()
                for profile in sensor.get_stream_profiles()
            )
            self._folder.cleanup()
            raise InputError(
                f"{self._path} has no colour stream that can be read, and poses are found in "
                f"colour. It holds: {held or 'no streams'}. Record again with RGB8 colour on."
            )
        return streams

    def _play(self) -> None:
        try:
            self._playback.set_real_time(False)
            for sensor, streams in self._by_sensor():
                self._open(sensor, streams)
            # Otherwise the first sensor to start sets the file going, and the others lose frames.
            self._playback.pause()
            for sensor in self._opened:
                sensor.start(self._on_frame)
            self._resuming.start()
        except RuntimeError as error:
            raise damaged(self._path, self._container, f"is damaged ({error})") from None

    def _has_played_out(self) -> bool:
        """Asked, because after a read error the SDK may never call back with its status."""
        started = not self._resuming.is_alive()
        return started and self._playback.current_status() == rs.playback_status.stopped

    def _stop_sensors(self) -> None:
        """Stopping rewinds the file, which crashes the SDK's reader if it is still at work."""
        with contextlib.suppress(RuntimeError):
            self._resuming.join()
            self._playback.pause()
        super()._stop_sensors()

    def _stalled(self, role: Role) -> InputError:
        return damaged(self._path, self._container, "made the RealSense SDK hang")

    def _check_end(self) -> None:
        """The SDK reports a read error as an ordinary end."""
        if self._fault:
            raise damaged(self._path, self._container, f"holds a damaged image ({self._fault})")
        read, held = self._received["color"], count_color_images(self._path, self._container)
        if read < held:
            fault = f"is damaged: only {read} of its {held} colour images could be read"
            raise damaged(self._path, self._container, fault)
        if read == 0:
            raise InputError(f"{self._path} holds no colour images. Record again, for longer.")

    def close(self) -> None:
        super().close()
        self._folder.cleanup()
