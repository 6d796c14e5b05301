"""Keeps the networks that are built on this machine, so that each is built once."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from capture.files import replacing

_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    return user_cache_path("workface") / "weights"


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    """Return the cache's file of that name, building it first if it is missing or damaged."""
    if (content := read_checked(cache_folder() / name)) is None:
        content = build()
        # A read-only home folder only makes each start slower.
        with contextlib.suppress(OSError):
            write_checked(cache_folder() / name, content)
    return content


def write_checked(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(hashlib.sha256(content).digest())
        file.write(content)


def read_checked(path: Path) -> bytes | None:
    """Return what `write_checked` wrote, or None if the file is missing or damaged."""
    with contextlib.suppress(OSError), path.open("rb", buffering=0) as file:
        checksum, content = file.read(_CHECKSUM_BYTES), file.readall()
        if hashlib.sha256(content).digest() == checksum:
            return content
    return None


def has_sha256(path: Path, digest: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == digest
