"""Imports the RealSense SDK, or says how to install it."""

import os
from typing import Any

from capture.errors import InputError

# The SDK's switch against uploading its usage statistics, whatever its Viewer was told.
os.environ["RS2_RUM_CLOUD_ENABLED"] = "0"

try:
    import pyrealsense2 as rs
except ImportError as error:
    if "libusb" in str(error):
        raise InputError(
            "The RealSense SDK needs the system's libusb. "
            "Install it, on Debian or Ubuntu with: sudo apt install libusb-1.0-0"
        ) from None
    raise InputError(
        f"RealSense cameras and recordings need pyrealsense2, which did not load ({error}). "
        "It runs on Windows, on x86_64 Linux, and on aarch64 Linux with Python 3.12 and glibc "
        "2.38 or later (Debian 13, Ubuntu 24.04). There is none for macOS, where videos work."
    ) from None

__all__ = ["describe", "new_context", "rs"]


def new_context(*, network_discovery: bool = False) -> Any:
    return rs.context({"dds": {"enabled": network_discovery}})


def describe(device: Any, field: str) -> str:
    """One of `rs.camera_info`, or nothing if the device does not tell."""
    key = getattr(rs.camera_info, field)
    return str(device.get_info(key)) if device.supports(key) else ""
