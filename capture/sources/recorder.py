"""Writes frames into a series of bags, and stops while the disk still has room."""

import re
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

from capture.errors import InputError
from capture.sources.bag_writer import BagWriter
from capture.sources.frames import Frame, Intrinsics, SourceInfo


class RollingRecorder:
    def __init__(self, folder: Path, name: str, *, file_s: float, keep_free_bytes: float) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._name = folder, re.sub(r"[^\w.-]+", "-", name).strip("-.") or "camera"
        self._file_s, self._keep_free_bytes = file_s, keep_free_bytes
        self._writer: BagWriter | None = None
        self._file_ends = 0.0
        self._mode: tuple[Intrinsics, float | None] | None = None
        self.paths: list[Path] = []
        self._check_room()

    def write(self, frame: Frame, info: SourceInfo) -> None:
        self._check_room()
        # A file declares its image size and depth unit once.
        depth = frame.calibration.depth
        mode = frame.calibration.color, depth.unit_m if depth else None
        if frame.t >= self._file_ends - 1e-4 or mode != self._mode:
            self.close()
        self._mode = mode
        try:
            (self._writer or self._open(frame, info)).write(frame)
        except OSError as error:
            self._writer = None
            raise self._unwritable(error) from None

    def _open(self, frame: Frame, info: SourceInfo) -> BagWriter:
        taken = info.started_at + frame.t if info.started_at else time.time()
        stem = f"{self._name}-{datetime.fromtimestamp(taken, UTC):%Y%m%dT%H%M%SZ}"
        path, copies = self._folder / f"{stem}.bag", 1
        while path.exists():
            copies += 1
            path = self._folder / f"{stem}_{copies}.bag"
        self.paths.append(path)
        fps = info.fps or 30
        self._writer = BagWriter(path, frame.calibration, fps, info.started_at, info.simulated)
        self._file_ends = frame.t + self._file_s
        return self._writer

    def close(self) -> None:
        """Ends the present file. Another frame would start the next."""
        writer, self._writer = self._writer, None
        try:
            if writer:
                writer.close()
        except OSError as error:
            raise self._unwritable(error) from None

    def _check_room(self) -> None:
        if (free := shutil.disk_usage(self._folder).free) < self._keep_free_bytes:
            kept = "What was recorded is whole. " if self.paths else ""
            raise InputError(
                f"Only {free / 1e9:.1f} GB is free in {self._folder}, so recording stops. {kept}"
                "Free some space, or lower --keep-free-gb."
            )

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(
            f"{self.paths[-1]} could not be written: {error.strerror}. "
            "If it exists, `workface repair` saves what it holds."
        )
