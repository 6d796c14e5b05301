"""Lists RealSense cameras from Linux's sysfs, including those that the SDK may not open."""

import os
from dataclasses import dataclass
from pathlib import Path

RECOVERY_REMEDY = (
    "is in recovery mode, as after a firmware update that was cut short. Install its firmware "
    "with the RealSense Viewer or `rs-fw-update -r -f FIRMWARE`."
)
_NO_PERMISSION = (
    "is plugged in, but this user may not open it. Install docker/99-workface-realsense.rules in "
    "/etc/udev/rules.d, join the group video, and plug the camera in again."
)
_NO_DRIVER = (
    "is plugged in, but Linux has made no video device for it. Run `sudo modprobe uvcvideo`, "
    "close any program that has taken it over, and plug the camera in again."
)
_NO_NODES = (
    "is plugged in, but its /dev/video devices are missing here. In a container, pass them in as "
    "docker/compose.yaml does."
)
_RECOVERY_IDS = {f"8086:{product}" for product in ("0adb", "0adc", "0add", "0ade")}
"""Vendor and product, from librealsense's d400-private.h and d500-private.h."""


@dataclass(frozen=True, slots=True)
class UsbCamera:
    product: str
    megabits: float
    fault: str | None
    """Why it cannot be used and what to do, worded to follow the camera's name."""


def plugged_cameras(root: Path | None = None) -> list[UsbCamera]:
    """`root` holds `sys` and `dev`."""
    root = root or Path("/")
    cameras = []
    for label in sorted(root.glob("sys/bus/usb/devices/*/product")):
        port = label.parent
        try:
            product = label.read_text(errors="replace").strip()
            megabits = float((port / "speed").read_text())
            ids = ":".join((port / name).read_text().strip() for name in ("idVendor", "idProduct"))
        except (OSError, ValueError):  # it was unplugged just now
            continue
        if ids in _RECOVERY_IDS:
            cameras.append(UsbCamera(product, megabits, RECOVERY_REMEDY))
        elif "realsense" in product.lower():
            nodes = [root / "dev" / node.name for node in port.glob("*:*/video4linux/video*")]
            cameras.append(UsbCamera(product, megabits, _fault_of(nodes)))
    return cameras


def _fault_of(nodes: list[Path]) -> str | None:
    if not nodes:
        return _NO_DRIVER
    if not all(node.exists() for node in nodes):
        return _NO_NODES
    return None if all(os.access(node, os.R_OK | os.W_OK) for node in nodes) else _NO_PERMISSION
