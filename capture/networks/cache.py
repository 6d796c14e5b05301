"""Keeps the networks that are built on this machine, so that each is built once."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from capture.files import replacing

CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    return user_cache_path("workface") / "weights"


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    """Return the cache's file of that name, building it first if it is missing or damaged."""
    if is_intact(path := cache_folder() / name):
        return path.read_bytes()[CHECKSUM_BYTES:]
    content = build()
    # A read-only home folder only makes each start slower.
    with contextlib.suppress(OSError):
        write_checked(path, content)
    return content


def write_checked(path: Path, content: bytes | bytearray) -> None:
    with replacing(path) as file:
        file.write(hashlib.sha256(content).digest())
        file.write(content)


def is_intact(path: Path) -> bool:
    """Whether the file is there, and as `write_checked` wrote it."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(CHECKSUM_BYTES) == hashlib.file_digest(file, "sha256").digest()
    return False


def has_sha256(path: Path, digest: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == digest
