"""Checks that a recording is whole before a native library, which may crash on it, reads it."""

import os
import re
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, Literal

from capture.errors import InputError
from capture.sources.bag_records import MAGIC, BadRecord, count_messages

SdkContainer = Literal["bag", "db3"]
Container = SdkContainer | Literal["video"]

COLOR_IMAGES = re.compile(r"/device_0/sensor_\d+/Color_\d+/image/data")
_MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")


def damaged(path: Path, container: Container, fault: str) -> InputError:
    remedy = "Copy it again from its origin"
    if container == "bag":
        remedy += f", or save what is left with: workface repair {shlex.quote(str(path))}"
    return InputError(f"{path} {fault}. {remedy}" + ("" if container == "bag" else "."))


def read_start(path: Path) -> bytes:
    """The first bytes of a file that must be there and hold something."""
    try:
        if not path.exists():
            raise InputError(
                f"{path} does not exist. Name a recording, or a camera as realsense, "
                "realsense:SERIAL, webcam or rtsp://ADDRESS."
            )
        if not path.is_file():
            raise InputError(f"{path} is not a file. Name a .bag, a .db3, a video or a track file.")
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if not start:
        raise InputError(f"{path} is empty. Copy or record it again.")
    return start


def check_recording(path: Path) -> Container:
    """Tells the container by content, since suffixes get changed."""
    start = read_start(path)
    if start.startswith(MAGIC) or MAGIC.startswith(start):
        _count_bag_messages(path)
        return "bag"
    if start == b"SQLite format 3\0":
        if _declared_db3_size(path) > path.stat().st_size:
            raise damaged(path, "db3", "is cut short")
        _query_db3(path, "SELECT name, (SELECT max(id) FROM messages) FROM topics")
        return "db3"
    if path.suffix.lower() in (".bag", ".db3"):
        raise InputError(
            f"{path} is not a RealSense recording, despite its suffix. "
            "Record with `workface record` or the RealSense Viewer."
        )
    with path.open("rb") as file:
        if _declared_video_size(file, start) > path.stat().st_size:
            raise damaged(path, "video", "is cut short: the end of the video is missing")
    return "video"


def count_color_images(path: Path, container: SdkContainer) -> int:
    if container == "bag":
        counts = _count_bag_messages(path)
    else:
        counts = _query_db3(
            path,
            "SELECT name, count(*) FROM messages JOIN topics ON topics.id = topic_id "
            "WHERE name LIKE '%/image/data' GROUP BY name",
        )
    return min((n for topic, n in counts.items() if COLOR_IMAGES.fullmatch(topic)), default=0)


def _count_bag_messages(path: Path) -> dict[str, int]:
    try:
        with path.open("rb") as file:
            return count_messages(file)
    except BadRecord:
        raise damaged(path, "bag", "is cut short, or its recorder was killed") from None


def _query_db3(path: Path, query: str) -> dict[str, int]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            return dict(database.execute(query))
    except sqlite3.DatabaseError as error:
        if "no such" in str(error):
            raise InputError(
                f"{path} is a database, but not a RealSense recording. Name a recording."
            ) from None
        raise damaged(path, "db3", f"is cut short or damaged ({error})") from None


def _declared_db3_size(path: Path) -> int:
    """Zero beside a journal, from which SQLite will restore the pages."""
    if any(os.path.exists(f"{path}-{journal}") for journal in ("wal", "journal")):
        return 0
    with path.open("rb") as file:
        header = file.read(32)
    page_size = int.from_bytes(header[16:18])
    return (65536 if page_size == 1 else page_size) * int.from_bytes(header[28:32])


def _declared_video_size(file: BinaryIO, start: bytes) -> int:
    """The bytes that the container promises, or zero. FFmpeg plays a cut file without a word."""
    if start[:4] == b"RIFF":
        size = int.from_bytes(start[4:8], "little")
        return 0 if size == 0xFFFFFFFF else size + 8
    if start[:4] == b"\x1a\x45\xdf\xa3":
        file.seek(4)
        file.seek(_matroska_size(file) + 4, os.SEEK_CUR)  # past the header and the segment's id
        return _matroska_size(file) + file.tell()
    if start[4:8] not in _MP4_FIRST_BOXES:
        return 0
    # Phones append data of their own, which only looks like a box.
    media = (b"mdat", b"moov", b"moof")
    return max((end for name, _, end in _mp4_boxes(file, 0) if name in media), default=0)


def _mp4_boxes(file: BinaryIO, position: int) -> Iterator[tuple[bytes, int, int]]:
    """Each box's name, and where its content starts and ends."""
    while file.seek(min(position, os.fstat(file.fileno()).st_size)) == position:
        box = file.read(16)
        size, header = int.from_bytes(box[:4]), 8
        if size == 1:
            size, header = int.from_bytes(box[8:]), 16
        if len(box) < 8 or not box[4:8].isalnum() or size < 8:
            return
        yield box[4:8], position + header, position + size
        position += size


def _matroska_size(file: BinaryIO) -> int:
    """The first set bit tells the length of the number. All ones means that it is unknown."""
    first = file.read(1)
    length = min(8, 9 - int.from_bytes(first).bit_length())
    ones = (1 << 7 * length) - 1
    size = int.from_bytes(first + file.read(length - 1)) & ones
    return 0 if size == ones else min(size, 1 << 42)
