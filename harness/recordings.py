"""Small recordings in which every pixel of an image holds that image's number."""

import struct
from contextlib import closing

import cv2
import numpy as np

from capture.settings import CameraSettings
from capture.sources import open_source
from capture.sources.bag_writer import COLOR, DEPTH, BagWriter, StreamWriter
from capture.sources.frames import Calibration, DepthCalibration, Frame, Intrinsics
from capture.sources.video import silence_opencv

LENS = Intrinsics(64, 48, 60.0, 61.0, 31.0, 24.5)
DEPTH_LENS = Intrinsics(32, 24, 30.0, 30.5, 16.0, 12.0)
TO_COLOR = np.eye(4)
TO_COLOR[:3, :3] = cv2.Rodrigues(np.array([0.1, -0.2, 0.05]))[0]
TO_COLOR[:3, 3] = (0.015, 0.002, -0.001)
CALIBRATION = Calibration(LENS, DepthCalibration(DEPTH_LENS, TO_COLOR, 0.00025))
MORNING = 1_799_049_600.0


def opened(source, from_s=0.0, **settings):
    return closing(open_source(CameraSettings(source=str(source), **settings), from_s))


def frames_of(source, from_s=0.0, **settings):
    with opened(source, from_s, **settings) as frames:
        return list(frames)


def color_image(number):
    return np.full((LENS.height, LENS.width, 3), number % 256, np.uint8)


def depth_image(number):
    return np.full((DEPTH_LENS.height, DEPTH_LENS.width), number, np.uint16)


def numbers(frames):
    return [
        (int(frame.color[0, 0, 0]), None if frame.depth is None else int(frame.depth[0, 0]))
        for frame in frames
    ]


def write_bag(path, count=30, *, up=None, simulated=False, started_at=MORNING):
    with BagWriter(path, CALIBRATION, 30, started_at, simulated) as writer:
        for n in range(count):
            writer.write(Frame(n / 30, color_image(n), depth_image(n), CALIBRATION, up))
    return path


def stream_writer(path, *, color="rgb8", color_fps=30, depth_fps=30, lens=LENS, **distortion):
    """For what `BagWriter` never writes. A rate of zero leaves the stream out."""
    writer = StreamWriter(path, "Test camera")
    writer.add_sensor(DEPTH, "Stereo Module", "Depth Units", 0.001)
    if depth_fps:
        writer.add_video(DEPTH, "mono16", depth_fps, DEPTH_LENS, np.eye(4), **distortion)
    if color_fps:
        writer.add_sensor(COLOR, "RGB Camera", "Frames Queue Size", 16)
        writer.add_video(COLOR, color, color_fps, lens, np.eye(4), **distortion)
    return closing(writer)


def write_timed(path, color_times, depth_times, clock=lambda stream, t: t, arrival=True, **rates):
    """`clock` gives the device's stamp for a true time."""
    images = [(t, COLOR, color_image(n)) for n, t in enumerate(color_times)]
    images += [(t, DEPTH, depth_image(n)) for n, t in enumerate(depth_times)]
    with stream_writer(path, **rates) as writer:
        for t, stream, image in sorted(images, key=lambda entry: entry[:2]):
            metadata = {"Time Of Arrival": str(round((MORNING + t) * 1000))} if arrival else {}
            writer.write_image(stream, image, t, clock(stream, t), metadata)
    return path


def write_usb_port(root, number, speed=5000, nodes=1):
    """A D435 as Linux lists it under `root`."""
    port = root / f"sys/bus/usb/devices/2-{number}"
    port.mkdir(parents=True)
    if nodes:
        (port / f"2-{number}:1.0/video4linux/video{number}").mkdir(parents=True)
    files = {"product": "Intel(R) RealSense(TM) Depth Camera 435", "speed": speed}
    for name, text in (files | {"idVendor": "8086", "idProduct": "0b07"}).items():
        (port / name).write_text(f"{text}\n")
    return port


def stamp_video(path, unix_time):
    """Sets an MP4's creation time, which counts from 1904."""
    content = bytearray(path.read_bytes())
    struct.pack_into(">I", content, content.rindex(b"mvhd") + 8, int(unix_time) + 2_082_844_800)
    path.write_bytes(content)
    return path


def write_video(path, codec="mp4v", count=40, fps=10):
    """Red rises from frame to frame. The noise in green gives the file some bulk."""
    silence_opencv()  # FFmpeg takes its log level from whoever uses it first
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), fps, (160, 120))
    noise = np.random.default_rng(0)
    for n in range(count):
        image = np.zeros((120, 160, 3), np.uint8)
        image[..., 1], image[..., 2] = noise.integers(0, 60, (120, 160)), 100 + 2 * n % 150
        writer.write(image)
    writer.release()
    return path


def write_with_b_frames(path, images, fps):
    """In MPEG-2, OpenCV writes two of each three frames as B-frames, on which nothing depends."""
    silence_opencv()
    size = images[0].shape[1::-1]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mpg2"), fps, size)
    for image in images:
        writer.write(image[..., ::-1])
    writer.release()
    return path
