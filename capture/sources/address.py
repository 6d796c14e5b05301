"""What a `source` setting names. Nothing here touches a device or a file."""

import os
import re
from pathlib import Path
from typing import Literal

from capture.settings import CameraSettings

Kind = Literal["realsense", "webcam", "network", "demo", "file"]

_DEVICE = re.compile(r"(realsense|webcam)(?::(.*))?", re.IGNORECASE)
_VIDEO_NODE = re.compile(r"/dev/(video\d+|v4l/.+)")
# Greedy up to the last @, because people type passwords with @, / and ? unescaped.
_URL = re.compile(r"\s*([a-z][a-z0-9+]+):/+(?:.*@)?([^/?#&;]*)", re.IGNORECASE | re.DOTALL)
_LOGIN_WITHOUT_SCHEME = re.compile(r"[^/:]+:.*@([\w.-]+(:\d+)?/.*|[\d.:]+)", re.DOTALL)


def kind_of(source: str) -> Kind:
    if source == "demo":
        return "demo"
    if device := _DEVICE.fullmatch(source):
        return "realsense" if device[1].lower() == "realsense" else "webcam"
    if _VIDEO_NODE.fullmatch(source):
        return "webcam"
    return "network" if _URL.match(source) or _LOGIN_WITHOUT_SCHEME.fullmatch(source) else "file"


def device_id(source: str) -> str:
    """What follows the colon in `realsense:SERIAL` or `webcam:N`, or else nothing."""
    return source.partition(":")[2].strip()


def redact(source: str) -> str:
    """The source as it may be shown. Some cameras take the password in the path or the query."""
    if kind_of(source) != "network":
        return source
    if (url := _URL.match(source)) is None:
        return "camera"
    host = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?", url[2])
    # With an @ in the path or the query, the "host" may be a password's tail.
    in_path = re.search(r":/+[^/].*[/?#].*@", source, re.DOTALL)
    return f"{url[1].lower()}://{host[0] if host and not in_path else 'camera'}"


def is_live(camera: CameraSettings) -> bool:
    return kind_of(camera.source) not in ("file", "demo")


def source_name(camera: CameraSettings) -> str:
    """The camera's name, or else a file's stem, a stream's host or the device as it was typed."""
    if camera.name:
        return camera.name
    kind = kind_of(camera.source)
    if kind == "network":
        return redact(camera.source).rpartition("://")[2]
    if kind != "file":
        return camera.source
    # A file's name may be in any encoding, and events are UTF-8.
    return os.fsencode(Path(camera.source).stem).decode(errors="replace")
