"""Opens and locks a store's file, and words what the disk says when it refuses."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from capture.errors import InputError

_NOT_WRITABLE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class StoreFull(InputError):
    """The disk is full or refuses writes. Nothing was stored, and the write can be tried again."""


def lock_on(path: Path) -> BaseFileLock:
    """Make a lock between processes. The system frees it when its holder dies."""
    # Open to all, or one that a command made under sudo would shut the service out.
    return FileLock(path, mode=0o666, thread_local=False)


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold a data folder against other services, making it if need be."""
    lock = lock_on(folder / "service.lock")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another Workface service is using {folder}. Stop it, or give this one its own "
            "--data-dir."
        ) from None
    except OSError as error:
        raise InputError(
            f"{folder} cannot hold the store: {error.strerror}. Choose another --data-dir."
        ) from None
    try:
        yield
    finally:
        lock.release()


def readable_address(path: Path) -> str:
    """Return an SQLite URI by which the store can be read, even on a full or read-only disk."""
    plain = path.absolute().as_uri()
    # The usual way makes an index file beside the store. `unix-excl` keeps that index in memory,
    # and `immutable` needs no file at all, but is blind to what the log holds.
    addresses = [plain, *([f"{plain}?vfs=unix-excl"] if os.name == "posix" else [])]
    log = path.with_name(f"{path.name}-wal")
    if not (log.exists() and log.stat().st_size):
        addresses.append(f"{plain}?immutable=1")
    for address in addresses:
        try:
            with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
                connection.execute("SELECT 1 FROM sqlite_schema").fetchone()
            return address
        except sqlite3.DatabaseError as error:
            if _code(error) not in (*_NO_ROOM, *_NOT_WRITABLE):
                break
    return plain


def disk_fault(path: Path, error: sqlite3.DatabaseError) -> StoreFull | None:
    """Word an error that the disk or another program caused. None for any other."""
    if _code(error) == sqlite3.SQLITE_BUSY:
        return held_elsewhere(path)
    return not_writable(path, str(error)) if _code(error) in (*_NO_ROOM, *_NOT_WRITABLE) else None


def not_writable(path: Path, cause: str | None) -> StoreFull:
    return StoreFull(
        f"{path} cannot be written: {cause}. Free some space on its disk, and check that this "
        "user may write to its folder."
    )


def held_elsewhere(path: Path) -> StoreFull:
    return StoreFull(f"{path} is locked by another program. Close that program, or let it finish.")


def _code(error: sqlite3.DatabaseError) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
