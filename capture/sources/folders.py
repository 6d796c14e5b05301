"""Finds the recordings in a folder."""

import re
from pathlib import Path

from capture.sources.video_header import read_video_header

# Files with these suffixes are read even if damaged, so that the damage is reported.
_SUFFIXES = (
    "bag db3 npz mp4 m4v mov mkv webm avi ts mts m2ts mpg mpeg vob mod tod 3gp 3g2 wmv asf flv "
    "ogv mxf dv dav h264 264 h265 265 hevc mjpeg mjpg"
)
_RECORDINGS = {f".{suffix}" for suffix in _SUFFIXES.split()}
_PROXIES = {".lrv", ".lrf"}
"""Small copies that GoPro and DJI cameras write beside each video."""


def list_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """Its recordings and track files, and everything else. Hidden files are in neither list."""
    recordings: list[Path] = []
    skipped: list[Path] = []
    # A Mac leaves a hidden ._NAME beside each file that it copies to a stick.
    for path in sorted(folder.glob("[!.]*"), key=natural_order):
        (recordings if is_recording(path) else skipped).append(path)
    return recordings, skipped


def is_recording(path: Path) -> bool:
    """Tell a recording or a track file by its suffix, or else by its content."""
    suffix = path.suffix.lower()
    return not path.is_dir() and (
        suffix in _RECORDINGS
        or (suffix not in _PROXIES and path.is_file() and read_video_header(path).is_video)
    )


def natural_order(path: Path) -> str:
    """A sort key under which `part2` comes before `part10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))
