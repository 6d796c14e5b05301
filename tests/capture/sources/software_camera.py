"""A camera made of the SDK's software device, fed by a thread."""

import contextlib
import threading
import time

import numpy as np
import pyrealsense2 as rs

SMALL = [(64, 48, 30)]


class SoftwareCamera:
    """Every pixel of an image holds its number, and `clock` stamps it in milliseconds."""

    def __init__(self, serial="123", usb="3.2", color=SMALL, depth=SMALL, one_sensor=False):
        self.device = rs.software_device()
        self.device.register_info(rs.camera_info.serial_number, serial)
        self.device.register_info(rs.camera_info.usb_type_descriptor, usb)
        stereo = self.device.add_sensor("Stereo Module")
        stereo.add_read_only_option(rs.option.depth_units, 0.0001)
        self.sensors = {
            "depth": stereo,
            "color": stereo if one_sensor else self.device.add_sensor("RGB"),
        }
        self.sending = {"depth", "color"}
        self.clock = lambda number: number * 1000 / 30
        self.sent = 0
        self.stuck = False
        depths = [self._add("depth", rs.format.z16, 2, mode) for mode in depth]
        for profile in [self._add("color", rs.format.rgb8, 3, mode) for mode in color]:
            shift = rs.extrinsics()
            shift.rotation, shift.translation = np.eye(3).ravel().tolist(), [0.015, 0, 0]
            for each in depths:
                each.register_extrinsics_to(profile, shift)

    def _add(self, kind, pixel_format, bytes_a_pixel, mode):
        stream, lens = rs.video_stream(), rs.intrinsics()
        lens.width, lens.height, stream.fps = mode
        lens.fx = lens.fy = lens.width
        lens.ppx, lens.ppy = lens.width / 2, lens.height / 2
        stream.type, stream.fmt, stream.bpp = getattr(rs.stream, kind), pixel_format, bytes_a_pixel
        stream.width, stream.height, stream.intrinsics = lens.width, lens.height, lens
        stream.uid = 1 + (kind == "color")
        return self.sensors[kind].add_video_stream(stream)

    def _send(self, kind):
        for profile in self.sensors[kind].get_active_streams():
            if profile.stream_type().name != kind:
                continue
            video, frame = profile.as_video_stream_profile(), rs.software_video_frame()
            shape = (video.height(), video.width())
            frame.bpp = 3 if kind == "color" else 2
            frame.stride = frame.bpp * video.width()
            frame.pixels = (
                np.full((*shape, 3), self.sent % 256, np.uint8)
                if kind == "color"
                else np.full(shape, self.sent % 256, np.uint16)
            )
            frame.timestamp, frame.frame_number = self.clock(self.sent), self.sent
            frame.domain, frame.profile = rs.timestamp_domain.hardware_clock, video
            self.sensors[kind].on_video_frame(frame)

    @contextlib.contextmanager
    def running(self):
        stop = threading.Event()

        def feed():
            while not stop.is_set():
                for kind in sorted(self.sending, reverse=True):
                    self._send(kind)
                self.sent += not self.stuck
                time.sleep(1 / 30)

        thread = threading.Thread(target=feed)
        thread.start()
        try:
            yield self
        finally:
            stop.set()
            thread.join()
