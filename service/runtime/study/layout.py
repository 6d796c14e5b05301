"""What lies where in a study's folder. The store and the site file are at the top."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path

from capture.runtime.observe import is_track_file
from capture.sources.folders import is_recording
from service.store.database import FILE_NAME

ANALYSIS_FOLDER = ".workface"
"""Holds a folder of chunks for each recording."""


def is_study(folder: Path) -> bool:
    return (folder / ANALYSIS_FOLDER).is_dir()


def recording_files(folder: Path) -> Iterator[tuple[str, tuple[int, int]]]:
    """Give each recording's path within the folder, with its size and its time of change.

    A folder that cannot be listed raises, or its recordings would be taken for deleted.
    """
    for parent, subfolders, names in os.walk(folder, onerror=_raise):
        subfolders[:] = [s for s in subfolders if s[0] != "." and _may_enter(Path(parent, s))]
        for path in (Path(parent, name) for name in names):
            # Closing a file of the store would release this process's locks on it.
            is_ours = path.name.startswith((".", FILE_NAME)) or path.suffix == ".lock"
            # Tracks in sub-folders are Teach's, or were extracted from the footage beside them.
            if is_ours or (is_track_file(str(path)) and path.parent != folder):
                continue
            try:
                status = path.stat()
            except OSError:
                continue
            if _is_recording(path, stamp := (status.st_size, status.st_mtime_ns)):
                yield path.relative_to(folder).as_posix(), stamp


def _may_enter(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and not is_study(folder)


def _raise(error: OSError) -> None:
    raise error


@functools.lru_cache(maxsize=10_000)
def _is_recording(path: Path, stamp: tuple[int, int]) -> bool:
    return is_recording(path)
