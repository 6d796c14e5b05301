"""Room that is set aside, so that a service stopped on a full disk can store what it holds."""

import contextlib
import os
import shutil

from service.store.database import Store

RESERVE_BYTES = 48 << 20
"""Enough for a full write buffer, in the log and then in the store."""
_NAME = ".reserve"


def keep_reserve(store: Store) -> None:
    """Set the room aside, unless that would itself fill the disk."""
    path = store.path.with_name(_NAME)
    # Random, since a file system that compresses would set nothing aside for zeros.
    block = os.urandom(1 << 20)
    with contextlib.suppress(OSError), path.open("ab") as file:
        while file.tell() < RESERVE_BYTES < shutil.disk_usage(path).free:
            file.write(block)


def release_reserve(store: Store) -> None:
    with contextlib.suppress(OSError):
        store.path.with_name(_NAME).unlink()
