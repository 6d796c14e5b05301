"""One writer, any number of readers, and nothing announced until it is on the disk."""

import contextlib
import json
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Self, TypeVar, cast

from filelock import Timeout
from pydantic import TypeAdapter

from capture.errors import InputError
from service.domain.events import Hello, Segment, Stored
from service.domain.samples import MotionSample
from service.store import access, rollup
from service.store.categories import CategoryMapping, categorizer
from service.store.pages import SegmentFilter, find_segments
from service.store.rows import SEGMENTS, TABLES, EventFields
from service.store.schema import is_outdated, migrate
from service.store.scratch import scratch_folder

FILE_NAME = "workface.db"
Value = TypeVar("Value")
Numbered = list[tuple[int, Stored]]

_SAMPLE_COLUMNS = ", ".join(MotionSample._fields)
_IDLE_READERS = 4
_PATIENCE_S = 10.0


_adapter: Callable[[object], TypeAdapter[object]] = cache(TypeAdapter)


def read_meta(connection: sqlite3.Connection, key: str, shape: type[Value]) -> Value | None:
    """Read the value that was `put` under a key, as a `shape`."""
    row = connection.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    written = json.loads(row[0]) if row else None
    return None if written is None else cast(Value, _adapter(shape).validate_python(written))


class Transaction:
    """Changes that reach the disk together or not at all."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.stored: Numbered = []

    def put(self, key: str, value: object) -> None:
        self.connection.execute("REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))

    def append(self, events: Iterable[Stored], samples: Iterable[MotionSample] = ()) -> None:
        """Numbers and stores whatever is not stored yet."""
        execute = self.connection.execute
        seq = read_meta(self.connection, "last_seq", int) or 0
        new: Numbered = []
        for event in events:
            table = TABLES[type(event)]
            insert = (
                f"INSERT INTO {table.name} (seq, {table.columns}) VALUES (?, {table.slots}) "
                "ON CONFLICT (id) DO NOTHING"
            )
            if execute(insert, (seq + 1, *table.row(event))).rowcount:
                seq += 1
                new.append((seq, event))
        if new:
            self.put("last_seq", seq)
            rollup.add_segments(self.connection, [e for _, e in new if isinstance(e, Segment)])
            self.stored += new
        insert = (
            f"INSERT INTO samples ({_SAMPLE_COLUMNS}) "
            f"VALUES ({', '.join('?' * len(MotionSample._fields))}) ON CONFLICT DO NOTHING"
        )
        if new_samples := [sample for sample in samples if execute(insert, sample).rowcount]:
            rollup.add_samples(self.connection, new_samples)

    def set_open_segments(self, source: str, segments: Iterable[Segment]) -> None:
        self.connection.execute("DELETE FROM open_segments WHERE source = ?", (source,))
        self.connection.executemany(
            f"INSERT INTO open_segments ({SEGMENTS.columns}) VALUES ({SEGMENTS.slots})",
            map(SEGMENTS.row, segments),
        )


class Store:
    """A data folder's SQLite file.

    `exclusive` claims the folder for a service. Without it the store must exist already. A store
    that is not `durable` does not wait for the disk, which suits a throw-away one. One that is
    `for_reading` opens on a full or read-only disk too, and as a temporary copy if it is of an
    older version, so what is written to it may not last.
    """

    def __init__(
        self,
        data_dir: Path,
        *,
        exclusive: bool = True,
        durable: bool = True,
        for_reading: bool = False,
    ) -> None:
        self.path = Path(data_dir) / FILE_NAME
        self.error: str | None = None
        """Why the latest write failed, if it did."""
        self.on_stored: Callable[[Numbered], None] | None = None
        """Told of new events once they are committed, in order."""
        self._write_lock = threading.Lock()
        self._readers: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
        self._turn_lock = access.lock_on(self.path.with_name("write.lock"))
        with contextlib.ExitStack() as opened:
            if exclusive := exclusive and not for_reading:
                opened.enter_context(access.claimed(self.path.parent))
                # Here, not in SQLite, so that only the owner may read it; the log inherits that.
                if not self.path.exists():
                    self.path.touch(0o600)
            elif not self.path.is_file():
                raise InputError(
                    f"{data_dir} holds no store. Name the folder that `workface serve` uses."
                )
            self._address = self._original = self.path.absolute().as_uri()
            try:
                if for_reading:
                    self._address = self._original = access.readable_address(self.path)
                    self._copy_if_outdated(opened)
                self._writer = opened.enter_context(contextlib.closing(self._connect()))
                self._writer.executescript(
                    f"PRAGMA synchronous = {'FULL' if durable else 'OFF'};"
                    "PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216;"
                )
                # An older service that is running must not have its tables changed under it.
                shared = not (exclusive or for_reading) and is_outdated(self._writer)
                with access.claimed(self.path.parent) if shared else contextlib.nullcontext():
                    migrate(self._writer)
                self._writer.execute("PRAGMA journal_mode = WAL")
                self.id = read_meta(self._writer, "store_id", str) or ""
                noted = read_meta(self._writer, "categories", dict[str, CategoryMapping])
                self.use_mappings(noted or {})
                self._saved_mappings = self.mappings
            except sqlite3.DatabaseError as error:
                raise access.disk_fault(self.path, error) or InputError(
                    f"{self.path} is not a sound Workface store ({error}). Restore a backup, or "
                    "move the file away to start a new one."
                ) from None
            self._opened = opened.pop_all()

    def close(self) -> None:
        with self._write_lock:
            while not self._readers.empty():
                self._readers.get().close()
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._turn():
            transaction = Transaction(self._writer)
            try:
                with self._writer:
                    self._writer.execute("BEGIN IMMEDIATE")
                    yield transaction
            except sqlite3.OperationalError as error:
                if (fault := access.disk_fault(self.path, error)) is None:
                    raise
                self.error = str(fault)
                raise fault from None
            self.error = None
            if transaction.stored and self.on_stored:
                self.on_stored(transaction.stored)

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A read-only snapshot, for any one thread. It never delays the writer."""
        try:
            connection = self._readers.get_nowait()
        except queue.Empty:
            connection = self._connect()
            connection.execute("PRAGMA query_only = ON")
        connection.execute("BEGIN")
        try:
            yield connection
        finally:
            connection.rollback()
            if self._readers.qsize() < _IDLE_READERS:
                self._readers.put(connection)
            else:
                connection.close()

    def append(self, events: Iterable[Stored], samples: Iterable[MotionSample] = ()) -> Numbered:
        """Stores what is new, and returns it. Repeats are known by their ids."""
        with self.writing() as transaction:
            transaction.append(events, samples)
        return transaction.stored

    def get(self, key: str, shape: type[Value]) -> Value | None:
        with self.reading() as connection:
            return read_meta(connection, key, shape)

    def put(self, key: str, value: object) -> None:
        with self.writing() as transaction:
            transaction.put(key, value)

    def use_mappings(self, mappings: dict[str, CategoryMapping]) -> None:
        """Use these category mappings, one for each box, in this process only."""
        self.mappings, self.categorize = mappings, categorizer(mappings)

    def save_mappings(self, changed: dict[str, CategoryMapping]) -> None:
        """Apply and save category mappings. On a full disk, the next call saves them."""
        if (mappings := self.mappings | changed) != self.mappings:
            self.use_mappings(mappings)
        if mappings != self._saved_mappings:
            self.put("categories", {box: each.model_dump() for box, each in mappings.items()})
            self._saved_mappings = mappings

    def hello(self) -> Hello:
        firsts = " UNION ALL ".join(f"SELECT min(seq) s FROM {t.name}" for t in TABLES.values())
        with self.reading() as connection:
            (oldest,) = connection.execute(f"SELECT min(s) FROM ({firsts})").fetchone()
            newest = read_meta(connection, "last_seq", int) or 0
        return Hello(store_id=self.id, oldest_seq=oldest, newest_seq=newest)

    def events_after(self, seq: int, limit: int = 1000) -> Numbered:
        return [
            (n, shape.model_validate(fields))
            for n, shape, fields in self.event_fields_after(seq, limit)
        ]

    def event_fields_after(
        self, seq: int, limit: int
    ) -> list[tuple[int, type[Stored], EventFields]]:
        numbers = " UNION ALL ".join(
            f"SELECT seq FROM {table.name} WHERE seq > :after" for table in TABLES.values()
        )
        with self.reading() as connection:
            (last,) = connection.execute(
                f"SELECT max(seq) FROM ({numbers} ORDER BY seq LIMIT :limit)",
                {"after": seq, "limit": limit},
            ).fetchone()
            return sorted(
                (number, shape, fields)
                for shape, table in TABLES.items()
                for number, fields in table.select(
                    connection, f"FROM {table.name} WHERE seq > ? AND seq <= ?", (seq, last)
                )
            )

    def samples_after(self, n: int, limit: int = 1000) -> list[tuple[int, MotionSample]]:
        with self.reading() as connection:
            rows = connection.execute(
                f"SELECT n, {_SAMPLE_COLUMNS} FROM samples WHERE n > ? ORDER BY n LIMIT ?",
                (n, limit),
            )
            return [(row[0], MotionSample(*row[1:])) for row in rows]

    def segments(
        self, wanted: SegmentFilter | None = None, after: int = 0, limit: int = 1000
    ) -> list[tuple[int, EventFields]]:
        with self.reading() as connection:
            return find_segments(connection, wanted or SegmentFilter(), after, limit)

    def all_segments(
        self, wanted: SegmentFilter | None = None, after: int = 0
    ) -> Iterator[EventFields]:
        """Yield segments page by page, so that a slow consumer holds no snapshot open."""
        while page := self.segments(wanted, after):
            yield from (segment for _, segment in page)
            after = page[-1][0]

    def copy_to(self, copy: sqlite3.Connection) -> None:
        """Copy the file as of one instant, in its own version even if it is read upgraded."""
        with contextlib.closing(sqlite3.connect(self._original, _PATIENCE_S, uri=True)) as original:
            original.backup(copy)

    def empty_log(self) -> bool:
        """Moves the write-ahead log into the file, leaving no copy of what was deleted.

        False if a reader of the older state would not let go.
        """
        deadline = time.monotonic() + _PATIENCE_S
        # Writers wait while it waits for readers, so it tries often and briefly.
        with contextlib.closing(self._connect(timeout_s=0.02)) as connection:
            while time.monotonic() < deadline:
                with self._turn(), contextlib.suppress(sqlite3.OperationalError):
                    if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                        return True
                time.sleep(0.1)
        return False

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """One commit or checkpoint at a time, among threads and processes.

        SQLite's own locks let a checkpoint run beside another connection's commit, and before
        3.51.3 that race can corrupt the file (its "WAL-reset bug").
        """
        with self._write_lock:
            try:
                self._turn_lock.acquire(_PATIENCE_S, poll_interval=0.001)
            except OSError as error:
                fault = (
                    access.held_elsewhere(self.path)
                    if isinstance(error, Timeout)
                    else access.not_writable(self.path, error.strerror)
                )
                self.error = str(fault)
                raise fault from None
            try:
                yield
            finally:
                self._turn_lock.release()

    def _connect(self, timeout_s: float = _PATIENCE_S) -> sqlite3.Connection:
        opened = sqlite3.connect(
            self._address, timeout_s, isolation_level=None, check_same_thread=False, uri=True
        )
        opened.create_function("category", 3, lambda *kind: self.categorize(*kind))
        return opened

    def _copy_if_outdated(self, opened: contextlib.ExitStack) -> None:
        """Work on a copy, so that the Workface that made the store can go on using it."""
        with contextlib.closing(self._connect()) as original:
            if not is_outdated(original):
                return
            path = opened.enter_context(scratch_folder("workface-copy-")) / FILE_NAME
            try:
                with contextlib.closing(sqlite3.connect(path)) as copy:
                    original.backup(copy)
            except sqlite3.OperationalError as error:
                raise InputError(
                    f"{self.path} is of an older version, and is read through a copy, which failed:"
                    f" {error}. Set TMPDIR to a folder with room."
                ) from None
        self._address, self._turn_lock = path.as_uri(), access.lock_on(path.with_name("write.lock"))
