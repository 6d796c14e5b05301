"""Cuts a box's store into batches, and remembers how far the broker has them."""

import contextlib
import secrets

from pydantic import TypeAdapter

from service.events import Segment
from service.fleet.protocol import Batch, Entry, Position, Wire
from service.reports.motion import Sample
from service.store import Store, StoreFull
from service.store.rows import SEGMENTS

_KEY = "fleet.outbox"
_EVENTS_A_BATCH = 500
_SAMPLES_AN_EVENT = 4
_SAMPLES = TypeAdapter(list[Sample])
"""SQLite gives booleans back as numbers."""


class _Progress(Wire):
    box: str
    store_id: str
    inherited: Position = Position()
    sent: Position = Position()


class Outbox:
    def __init__(self, store: Store, box: str) -> None:
        self._store = store
        self._family: str = store.get("first_store_id") or store.id
        self._progress = _Progress(box=box, store_id=store.id)
        saved = _Progress.model_validate(store.get(_KEY) or self._progress)
        if (saved.box, saved.store_id) == (box, store.id):
            self._progress = saved
        else:  # renamed, cloned from another box's disk, or restored from a backup
            self._progress = _Progress(
                box=box, store_id=store.id, inherited=saved.sent, sent=saved.sent
            )
        self.attempt = secrets.token_hex(8)

    def next_batch(self, largest_bytes: int) -> tuple[Batch, bytes]:
        limit = _EVENTS_A_BATCH
        while True:
            batch = self._batch(limit)
            payload = batch.model_dump_json(exclude_defaults=True).encode()
            if len(payload) <= largest_bytes or limit == 1:
                return batch, payload
            limit = max(1, limit // 4)

    def _batch(self, limit: int) -> Batch:
        sent = self._progress.sent
        # Read first: one that closes meanwhile then comes twice, which the hub can tell.
        open_segments = self._open_segments()
        events = self._store.events_after(sent.seq, limit)
        samples = self._store.samples_after(sent.sample, limit * _SAMPLES_AN_EVENT)
        caught_up = len(events) < limit and len(samples) < limit * _SAMPLES_AN_EVENT
        return Batch.model_construct(
            store_id=self._store.id,
            family=self._family,
            inherited=self._progress.inherited,
            attempt=self.attempt,
            after=sent,
            through=Position(
                seq=events[-1][0] if events else sent.seq,
                sample=samples[-1][0] if samples else sent.sample,
            ),
            events=[Entry.of(event) for _, event in events],
            samples=_SAMPLES.validate_python([sample for _, sample in samples]),
            open_segments=open_segments if caught_up else None,
        )

    def _open_segments(self) -> list[Segment]:
        with self._store.reading() as connection:
            rows = connection.execute(f"SELECT {SEGMENTS.columns} FROM open_segments")
            return [SEGMENTS.event(row) for row in rows]

    def acknowledge(self, through: Position) -> None:
        if through != self._progress.sent:
            self._progress = self._progress.model_copy(update={"sent": through})
            with contextlib.suppress(StoreFull):  # at worst a restart sends some of it again
                self._store.put(_KEY, self._progress.model_dump())

    def rewind(self, held: Position) -> None:
        """`held` is how far the hub has everything."""
        self.attempt = secrets.token_hex(8)
        self.acknowledge(held.at_most(self._progress.sent))
