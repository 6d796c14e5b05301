"""Copies what is left of a cut, unindexed or damaged bag into a new one."""

import bz2
import contextlib
import io
import mmap
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import lz4.frame
from rosbags.interfaces import Connection
from rosbags.rosbag1 import Writer

from capture.errors import InputError
from capture.sources.bag_records import (
    LARGEST_BODY,
    MAGIC,
    BadRecord,
    Fields,
    Op,
    Record,
    parse_fields,
    read_header,
    read_index,
    read_record,
)
from capture.sources.bag_writer import create_bag
from capture.sources.file_checks import COLOR_IMAGES, read_start

_CHUNK_MARK = b"\x04\0\0\0op=" + bytes([Op.CHUNK])
_CHUNK_HEADER_BYTES = 64
_MOST_CONNECTIONS = 4096


@dataclass(slots=True)
class Recovery:
    color_images: int = 0
    duration_s: float = 0.0
    damaged_chunks: int = 0


def repair_bag(source: Path, target: Path) -> Recovery:
    """Never changes `source`, and leaves no `target` unless it holds colour images."""
    if not read_start(source).startswith(MAGIC):
        raise InputError(f"{source} is not a .bag, and only a .bag can be repaired.")
    bag = create_bag(target)
    try:
        with (
            contextlib.closing(bag),
            source.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            copier = _Copier(bag)
            # An index, if it survived, describes the topics that a lost chunk introduced.
            with contextlib.suppress(BadRecord):
                for record in read_index(file):
                    copier.copy(record)
            for records in _chunks(content):
                copier.copy_chunk(records)
        if copier.recovery.color_images == 0 or "/file_version" not in copier.written_topics:
            raise InputError(
                f"Nothing playable is left in {source}: it lacks colour images, or the start "
                "that describes the camera. Copy it again from its origin."
            )
    except BaseException as error:
        target.unlink()
        if isinstance(error, OSError):
            raise InputError(f"{target} could not be written: {error.strerror}.") from None
        raise
    return copier.recovery


def _chunks(content: mmap.mmap) -> Iterator[bytes]:
    """Each chunk's records. Chunks are found by their mark, since any length may be wrong."""
    following = content.find(_CHUNK_MARK, 0)
    while (mark := following) >= 0:
        # Pages that have been read would otherwise stay with the process, up to the whole file.
        if sys.platform != "win32":
            content.madvise(mmap.MADV_DONTNEED)
        following = content.find(_CHUNK_MARK, mark + 1)
        if (header := _chunk_header(content, mark)) is None:
            continue
        size, start = int.from_bytes(content.read(4), "little"), content.tell()
        # A recorder fills in the length last, so a killed one leaves zero.
        longest = (following if following >= 0 else len(content)) - start
        size = min(size or longest, longest, LARGEST_BODY)
        yield _unpack(header.text(b"compression"), content[start : start + size])


def _chunk_header(content: mmap.mmap, mark: int) -> Fields | None:
    """Writers order the fields differently, so the header starts somewhere before its mark."""
    for start in range(mark - 4, max(mark - _CHUNK_HEADER_BYTES, -1), -1):
        if (
            mark - start
            < int.from_bytes(content[start : start + 4], "little")
            < _CHUNK_HEADER_BYTES
        ):
            content.seek(start)
            with contextlib.suppress(BadRecord):
                header = read_header(cast(BinaryIO, content))
                if header.keys() == {b"op", b"compression", b"size"}:
                    return header
    return None


def _unpack(compression: str, packed: bytes) -> bytes:
    """A cut stream gives its whole blocks. One that fails its checksum gives nothing."""
    if compression == "none":
        return packed
    unpacker = bz2.BZ2Decompressor() if compression == "bz2" else lz4.frame.LZ4FrameDecompressor()
    try:
        return bytes(unpacker.decompress(packed, min(LARGEST_BODY, 256 * len(packed) + (8 << 20))))
    except (OSError, RuntimeError):
        return b""


class _Copier:
    def __init__(self, bag: Writer) -> None:
        self.recovery = Recovery()
        self.written_topics: set[str] = set()
        self._bag = bag
        self._described: dict[int, tuple[str, ...]] = {}
        self._connections: dict[tuple[str, ...], Connection] = {}

    def copy_chunk(self, records: bytes) -> None:
        stream = io.BytesIO(records)
        try:
            self.copy(read_record(stream))
            while stream.tell() < len(records):
                self.copy(read_record(stream))
        except BadRecord:
            self.recovery.damaged_chunks += 1

    def copy(self, record: Record) -> None:
        if record.op == Op.CONNECTION and len(self._described) < _MOST_CONNECTIONS:
            fields = parse_fields(record.body)
            description = map(fields.text, (b"type", b"message_definition", b"md5sum"))
            described = (record.fields.text(b"topic"), *description)
            if not described[3] or not all(map(str.isidentifier, described[1].split("/"))):
                raise BadRecord("a broken connection")
            self._described.setdefault(record.fields.number(b"conn"), described)
        elif record.op == Op.MESSAGE and (
            known := self._described.get(record.fields.number(b"conn"))
        ):
            time_ns = record.fields.time_ns(b"time")
            self._bag.write(self._connection(known), time_ns, record.body)
            self.written_topics.add(known[0])
            if COLOR_IMAGES.fullmatch(known[0]):
                self.recovery.color_images += 1
                self.recovery.duration_s = time_ns / 1e9

    def _connection(self, described: tuple[str, ...]) -> Connection:
        """Made at its first message: the SDK trips over a topic that has none."""
        if described not in self._connections:
            topic, kind, definition, digest = described
            package, _, name = kind.rpartition("/")
            self._connections[described] = self._bag.add_connection(
                topic, f"{package}/msg/{name}", msgdef=definition, md5sum=digest
            )
        return self._connections[described]
