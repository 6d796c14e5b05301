"""Parses the records of a ROS 1 bag, checking every length in them.

A bag is a magic line and then records, each a header of `name=value` fields and a body.
`rosbags` reads only whole bags, and we must also read cut ones.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import BinaryIO

MAGIC = b"#ROSBAG V2.0\n"
_LARGEST_HEADER = 1 << 16
LARGEST_BODY = 1 << 27


class Op(IntEnum):
    MESSAGE = 2
    CHUNK = 5
    CHUNK_INFO = 6
    CONNECTION = 7


class BadRecord(ValueError):
    """The bytes at this place are not a whole record."""


class Fields(dict[bytes, bytes]):
    def __missing__(self, name: bytes) -> bytes:
        raise BadRecord(f"no field {name!r}")

    def number(self, name: bytes) -> int:
        return int.from_bytes(self[name], "little")

    def text(self, name: bytes) -> str:
        return self[name].decode(errors="replace")

    def time_ns(self, name: bytes) -> int:
        nanoseconds, seconds = divmod(self.number(name), 1 << 32)
        if nanoseconds >= 10**9:
            raise BadRecord("a broken time")
        return seconds * 10**9 + nanoseconds


@dataclass(frozen=True, slots=True)
class Record:
    op: int
    fields: Fields
    body: bytes


def parse_fields(header: bytes) -> Fields:
    fields, start = Fields(), 0
    while start < len(header):
        end = start + 4 + int.from_bytes(header[start : start + 4], "little")
        name, equals, value = header[start + 4 : end].partition(b"=")
        if end > len(header) or not equals:
            raise BadRecord("a broken field")
        fields[name], start = value, end
    return fields


def _read_block(file: BinaryIO, limit: int) -> bytes:
    prefix = file.read(4)
    size = int.from_bytes(prefix, "little")
    if len(prefix) < 4 or size > limit or len(block := file.read(size)) < size:
        raise BadRecord("a cut record")
    return block


def read_header(file: BinaryIO) -> Fields:
    return parse_fields(_read_block(file, _LARGEST_HEADER))


def read_record(file: BinaryIO) -> Record:
    fields = read_header(file)
    return Record(fields.number(b"op"), fields, _read_block(file, LARGEST_BODY))


def read_index(file: BinaryIO) -> Iterator[Record]:
    """The connections and chunk summaries that a recorder writes last."""
    file.seek(len(MAGIC))
    header = read_record(file).fields
    position = header.number(b"index_pos")
    if not 0 < position <= file.seek(0, 2):
        raise BadRecord("no index")
    file.seek(position)
    for _ in range(header.number(b"conn_count") + header.number(b"chunk_count")):
        yield read_record(file)


def count_messages(file: BinaryIO) -> dict[str, int]:
    """For each topic, by the index."""
    topics: dict[int, str] = {}
    counts: dict[str, int] = {}
    for record in read_index(file):
        if record.op == Op.CONNECTION:
            topics[record.fields.number(b"conn")] = record.fields.text(b"topic")
            continue
        if record.op != Op.CHUNK_INFO or len(record.body) % 8:
            raise BadRecord("a broken index")
        for connection, count in struct.iter_unpack("<II", record.body):
            topic = topics.get(connection, "")
            counts[topic] = counts.get(topic, 0) + count
    return counts
