"""A folder for a replay's store, which is gone afterwards even if the service was killed."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from capture.errors import InputError
from service.store.database import FILE_NAME, Store

_PREFIX = "workface-replay-"
_MARK = ".throw-away"
"""A name is no proof: a user may have given a data folder one like it."""


@contextlib.contextmanager
def throw_away_folder() -> Iterator[Path]:
    for left in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        # A store that can be claimed has no service.
        with contextlib.suppress(InputError, OSError):
            if not left.is_symlink() and (left / _MARK).exists() and (left / FILE_NAME).exists():
                Store(left, durable=False).close()
                shutil.rmtree(left)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder:
        Path(folder, _MARK).touch()
        yield Path(folder)
