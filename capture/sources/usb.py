"""Lists RealSense cameras from Linux's sysfs, including those that the SDK may not open."""

import os
from dataclasses import dataclass
from pathlib import Path

PERMISSION_REMEDY = (
    "this user may not open it. Install docker/99-workface-realsense.rules in /etc/udev/rules.d, "
    "join the group video, and plug the camera in again."
)


@dataclass(frozen=True, slots=True)
class UsbCamera:
    product: str
    megabits: float
    accessible: bool


def plugged_cameras(root: Path | None = None) -> list[UsbCamera]:
    """`root` holds `sys` and `dev`."""
    root = root or Path("/")
    cameras = []
    for label in sorted(root.glob("sys/bus/usb/devices/*/product")):
        port = label.parent
        try:
            product = label.read_text(errors="replace").strip()
            megabits = float((port / "speed").read_text())
        except (OSError, ValueError):  # it was unplugged just now
            continue
        if "realsense" in product.lower():
            nodes = [root / "dev" / node.name for node in port.glob("*:*/video4linux/video*")]
            accessible = all(os.access(node, os.R_OK | os.W_OK) for node in nodes)
            cameras.append(UsbCamera(product, megabits, accessible))
    return cameras
