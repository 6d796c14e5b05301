"""Small files that must survive a power cut whole."""

import contextlib
import os
import sys
from pathlib import Path

from capture.files import replacing


def write_private(path: Path, content: bytes) -> None:
    """Replaces the file in one step. A new one is readable only by its owner."""
    path = path.resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as file:
        if sys.platform != "win32":  # where a file takes its folder's permissions
            os.fchmod(file.fileno(), path.stat().st_mode & 0o777 if path.exists() else 0o600)
            # Or else a token renewed with sudo would be one that the service cannot read.
            owner = (path if path.exists() else path.parent).stat()
            with contextlib.suppress(OSError):
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
        file.write(content)
