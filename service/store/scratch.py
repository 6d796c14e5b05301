"""Temporary folders that are gone afterwards, even if the process that made them was killed."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from service.store.access import lock_on

_MARK = ".throw-away"
"""A name is no proof that a folder is ours: a user may have given a data folder one like it."""
_LOCK = ".throw-away.lock"


@contextlib.contextmanager
def scratch_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """Make a folder, after removing those with this prefix whose makers have died."""
    parent = parent or Path(tempfile.gettempdir())
    for left in parent.glob(f"{prefix}*"):
        # A lock that is held raises Timeout, which is an OSError.
        with contextlib.suppress(OSError):
            # A backup of version 0.1.0 left no mark, but always just this one folder.
            ours = (left / _MARK).exists() or [each.name for each in left.iterdir()] == ["draft"]
            if ours and not left.is_symlink():
                for lock in map(lock_on, left.glob("*.lock")):
                    lock.acquire(blocking=False)
                    lock.release()
                shutil.rmtree(left)
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as name,
        lock_on(Path(name, _LOCK)),
    ):
        Path(name, _MARK).touch()
        yield Path(name)
