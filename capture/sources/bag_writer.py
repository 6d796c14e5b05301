"""Writes a `.bag` that the RealSense SDK plays, at any speed and without the SDK."""

from functools import cache, partial
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import cv2
import lz4.frame
import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Connection
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from capture.errors import InputError
from capture.sources.frames import SIMULATED_CAMERA, Calibration, Frame, Intrinsics

COLOR = "/device_0/sensor_1/Color_0"
DEPTH = "/device_0/sensor_0/Depth_0"
ACCEL = "/device_0/sensor_2/Accel_0"

_STATIC_NS = 1
"""The SDK reads descriptions from this time, and frames only from later ones."""
_SDK_MESSAGES = {
    "realsense_msgs/msg/StreamInfo": "uint32 fps\nstring encoding\nbool is_recommended",
    "realsense_msgs/msg/ImuIntrinsic": (
        "float32[12] data\nfloat32[3] noise_variances\nfloat32[3] bias_variances"
    ),
}
_GRAVITY = 9.80665


@cache
def _typestore() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)
    for name, definition in _SDK_MESSAGES.items():
        store.register(get_types_from_msg(definition, name))
    return store


def _message(kind: str, *values: Any, **fields: Any) -> Any:
    return _typestore().types[kind.replace("/", "/msg/")](*values, **fields)


def create_bag(path: Path) -> Writer:
    """An open, empty bag with the one flavour of LZ4 that the SDK reads."""
    if path.exists():
        raise InputError(f"{path} exists already. Remove it, or choose another name.")
    bag = Writer(path)
    bag.set_compression(Writer.CompressionFormat.LZ4)
    bag.compressor = partial(
        lz4.frame.compress,
        block_size=lz4.frame.BLOCKSIZE_MAX1MB,
        block_linked=False,
        content_checksum=True,
        store_size=False,
    )
    bag.open()
    return bag


class StreamWriter:
    """The SDK's topics, one stream at a time. `at` is seconds into the file."""

    def __init__(self, path: Path, camera_name: str) -> None:
        self._bag = create_bag(path)
        self._connections: dict[str, Connection] = {}
        self._formats: dict[str, tuple[str, Intrinsics]] = {}
        self._counts: dict[str, int] = {}
        self._put("/file_version", _message("std_msgs/UInt32", 3))
        self._put_pair("/device_0/info", "Name", camera_name)

    def _put(self, topic: str, message: Any, time_ns: int = _STATIC_NS) -> None:
        kind, store = message.__msgtype__, _typestore()
        if topic not in self._connections:
            self._connections[topic] = self._bag.add_connection(topic, kind, typestore=store)
        self._bag.write(self._connections[topic], time_ns, store.serialize_ros1(message, kind))

    def _put_pair(self, topic: str, key: str, value: str, time_ns: int = _STATIC_NS) -> None:
        self._put(topic, _message("diagnostic_msgs/KeyValue", key, value), time_ns)

    def add_sensor(self, stream: str, name: str, option: str, value: float) -> None:
        """The SDK refuses a sensor without options."""
        sensor = stream.rpartition("/")[0]
        self._put_pair(f"{sensor}/info", "Name", name)
        self._put(f"{sensor}/option/{option}/value", _message("std_msgs/Float32", value))
        self._put(f"{sensor}/option/{option}/description", _message("std_msgs/String", option))

    def _add_stream(
        self, stream: str, encoding: str, fps: float, from_depth: NDArray[np.float64]
    ) -> None:
        info = _message("realsense_msgs/StreamInfo", max(1, round(fps)), encoding, True)
        self._put(f"{stream}/info", info)
        turn = cv2.Rodrigues(np.array(from_depth[:3, :3]))[0].ravel()
        angle = np.linalg.norm(turn)
        axis = turn * np.sinc(angle / 2 / np.pi) / 2
        transform = _message(
            "geometry_msgs/Transform",
            _message("geometry_msgs/Vector3", *from_depth[:3, 3]),
            _message("geometry_msgs/Quaternion", *axis, np.cos(angle / 2)),
        )
        self._put(f"{stream}/tf/0", transform)
        self._counts[stream] = 0

    def add_video(
        self,
        stream: str,
        encoding: str,
        fps: float,
        lens: Intrinsics,
        from_depth: NDArray[np.float64],
        distortion: tuple[str, tuple[float, ...]] = ("None", (0, 0, 0, 0, 0)),
    ) -> None:
        self._add_stream(stream, encoding, fps, from_depth)
        self._formats[stream] = (encoding, lens)
        info = _message(
            "sensor_msgs/CameraInfo",
            header=self._header(0, 0),
            height=lens.height,
            width=lens.width,
            distortion_model=distortion[0],
            D=np.array(distortion[1], float),
            K=np.array([lens.fx, 0, lens.cx, 0, lens.fy, lens.cy, 0, 0, 1], float),
            R=np.zeros(9),
            P=np.zeros(12),
            binning_x=0,
            binning_y=0,
            roi=_message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
        )
        self._put(f"{stream}/info/camera_info", info)

    def add_motion(self, stream: str, fps: float, from_depth: NDArray[np.float64]) -> None:
        self._add_stream(stream, "MOTION_XYZ32F", fps, from_depth)
        scale, zeros = np.eye(3, 4, dtype=np.float32).ravel(), np.zeros(3, np.float32)
        intrinsic = _message("realsense_msgs/ImuIntrinsic", scale, zeros, zeros)
        self._put(f"{stream}/imu_intrinsic", intrinsic)

    @staticmethod
    def _header(number: int, stamp: float) -> Any:
        seconds, microseconds = divmod(round(stamp * 1e6), 10**6)
        time = _message("builtin_interfaces/Time", seconds, microseconds * 1000)
        # The SDK keeps a version in frame_id: after "1" it expects bytes that ROS does not know.
        return _message("std_msgs/Header", seq=number, stamp=time, frame_id="0")

    def _put_sample(self, topic: str, message: Any, at: float, metadata: dict[str, str]) -> None:
        time_ns = _STATIC_NS + 1000 + round(at * 1e9)
        self._put(f"{topic}/data", message, time_ns)
        for key, value in metadata.items():
            self._put_pair(f"{topic}/metadata", key, value, time_ns)

    def _next_header(self, stream: str, stamp: float) -> Any:
        self._counts[stream] += 1
        return self._header(self._counts[stream], stamp)

    def write_image(
        self, stream: str, pixels: NDArray[Any], at: float, stamp: float, metadata: dict[str, str]
    ) -> None:
        encoding, lens = self._formats[stream]
        data = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8)
        step = max(lens.width, data.size // lens.height)
        header = self._next_header(stream, stamp)
        image = _message(
            "sensor_msgs/Image", header, lens.height, lens.width, encoding, 0, step, data
        )
        self._put_sample(f"{stream}/image", image, at, metadata)

    def write_motion(
        self, stream: str, xyz: NDArray[Any], at: float, stamp: float, metadata: dict[str, str]
    ) -> None:
        vector, unknown = _message("geometry_msgs/Vector3", *xyz), np.zeros(9)
        level = _message("geometry_msgs/Quaternion", 0, 0, 0, 1)
        fields = (level, unknown, vector, unknown, vector, unknown)
        imu = _message("sensor_msgs/Imu", self._next_header(stream, stamp), *fields)
        self._put_sample(f"{stream}/imu", imu, at, metadata)

    def close(self) -> None:
        self._bag.close()


class BagWriter:
    """Writes frames so that `open_source` gives them back. A frame's `up` becomes an IMU reading.

    `started_at` is the Unix time at which `t` is zero, if there is one. The file must be new.
    """

    def __init__(
        self,
        path: Path | str,
        calibration: Calibration,
        fps: float,
        started_at: float | None = None,
        simulated: bool = False,
    ) -> None:
        self._streams = StreamWriter(
            Path(path), SIMULATED_CAMERA if simulated else "Workface recording"
        )
        self._fps = fps
        self._epoch = started_at or 0.0
        self._metadata = {"timestamp_domain": "Global Time" if started_at else "Hardware Clock"}
        self._first_t: float | None = None
        self._has_imu = False
        depth = calibration.depth
        self._from_depth = depth.to_color if depth else np.eye(4)
        # The SDK wants sensors numbered from zero without holes.
        self._streams.add_sensor(
            DEPTH, "Stereo Module", "Depth Units", depth.unit_m if depth else 1
        )
        if depth:
            self._streams.add_video(DEPTH, "mono16", fps, depth.intrinsics, np.eye(4))
        self._streams.add_sensor(COLOR, "RGB Camera", "Frames Queue Size", 16)
        self._streams.add_video(COLOR, "rgb8", fps, calibration.color, self._from_depth)

    def write(self, frame: Frame) -> None:
        if self._first_t is None:
            self._first_t = frame.t
        when = (frame.t - self._first_t, self._epoch + frame.t, self._metadata)
        if frame.up is not None:
            if not self._has_imu:
                self._streams.add_sensor(ACCEL, "Motion Module", "Frames Queue Size", 16)
                self._streams.add_motion(ACCEL, self._fps, self._from_depth)
                self._has_imu = True
            self._streams.write_motion(ACCEL, frame.up * _GRAVITY, *when)
        if frame.depth is not None:
            self._streams.write_image(DEPTH, frame.depth, *when)
        self._streams.write_image(COLOR, frame.color, *when)

    def close(self) -> None:
        self._streams.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
