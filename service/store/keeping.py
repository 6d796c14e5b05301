"""Backs a store up and checks it, beside a running service."""

import contextlib
import os
import secrets
import shutil
import sqlite3
import tempfile
from pathlib import Path

from capture.errors import InputError
from service.store.database import FILE_NAME, Store, Transaction
from service.store.pages import BLOCK_BITS
from service.store.rows import TABLES

_EVERY_EVENT = " UNION ALL ".join(
    f"SELECT seq, start_ms, end_ms FROM {table.name}" for table in TABLES.values()
)
_FAULTS = {
    "events have negative length": f"SELECT count(*) FROM ({_EVERY_EVENT}) WHERE end_ms < start_ms",
    "events have a number that is taken or not yet given": f"""
        SELECT count(*) - count(DISTINCT seq)
            + ifnull(sum(seq > (SELECT value + 0 FROM meta WHERE key = 'last_seq')), 0)
        FROM ({_EVERY_EVENT})""",
    "segments overlap their worker's previous one": """
        SELECT count(*) FROM (
            SELECT start_ms, lag(end_ms) OVER (PARTITION BY source, worker ORDER BY seq) AS before
            FROM segments
        ) WHERE start_ms < before""",
    "segments cannot be found by time": f"""
        SELECT count(*) FROM segments WHERE NOT EXISTS (
            SELECT 1 FROM segment_blocks
            WHERE block = seq >> {BLOCK_BITS} AND first_ms <= start_ms AND last_ms >= end_ms
        )""",
    "milliseconds differ between the segments and their totals": """
        SELECT abs((SELECT ifnull(sum(end_ms - start_ms), 0) FROM segments)
            - (SELECT ifnull(sum(ms), 0) FROM time_totals))""",
}


def find_faults(store: Store) -> list[str]:
    with store.reading() as connection:
        try:
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                return [" ".join(verdict.split())]
            counts = {what: connection.execute(sql).fetchone()[0] for what, sql in _FAULTS.items()}
        except sqlite3.DatabaseError as error:
            return [str(error)]
    return [f"{count} {what}" for what, count in counts.items() if count]


def back_up(store: Store, target: Path) -> None:
    """The store as of one instant, with the site, models and labels beside it but no secrets."""
    folder = store.path.parent.resolve()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{target} exists already. Name a new folder for the backup.")
    if target.resolve().is_relative_to(folder):
        raise InputError(f"{target} is inside the data folder. Name a folder on another disk.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # Built beside its place and then renamed, so that a backup that exists is whole.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        draft = Path(scratch) / "draft"
        # A data folder that is a disk of its own has a lost+found, which only root may read.
        left_out = shutil.ignore_patterns(
            f"{FILE_NAME}*", "*.lock", "*.token", "*.pem", ".*", "lost+found"
        )
        try:
            shutil.copytree(folder, draft, ignore=left_out)
            draft.chmod(0o700)
            with (
                store.reading() as live,
                contextlib.closing(sqlite3.connect(draft / FILE_NAME)) as copy,
            ):
                live.backup(copy)
                # Once restored it gives out the original's later numbers again, for other events.
                with copy:
                    # So that a hub knows the restored box for the one whose history it holds.
                    Transaction(copy).put("first_store_id", store.get("first_store_id") or store.id)
                    Transaction(copy).put("store_id", secrets.token_hex(16))
        except (sqlite3.Error, shutil.Error) as error:
            raise InputError(
                f"The backup failed: {error}. Check the room in {target.parent}."
            ) from None
        # A backup's disk is often pulled out as soon as the command returns.
        for path in (*draft.rglob("*"), draft):
            _sync(path)
        os.replace(draft, target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    file = os.open(path, os.O_RDONLY)
    try:
        os.fsync(file)
    finally:
        os.close(file)
