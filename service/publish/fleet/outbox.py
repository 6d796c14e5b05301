"""Cuts a box's store into batches, and remembers how far the broker has them."""

import contextlib
import secrets

from pydantic import TypeAdapter

from service.domain.samples import MotionSample
from service.publish.fleet.protocol import Batch, Entry, Position, Run, Wire
from service.store import Store, StoreFull, replication
from service.store.categories import OWN

_KEY = "fleet.outbox"
_EVENTS_A_BATCH = 500
_SAMPLES_AN_EVENT = 4
_RUNS_TOLD = 12
_SAMPLES = TypeAdapter(list[MotionSample])
"""SQLite gives booleans back as numbers."""


class _SavedOutbox(Wire):
    box: str
    store_id: str
    inherited: Position = Position()
    sent: Position = Position()
    runs: tuple[Run, ...] = ()


class Outbox:
    def __init__(self, store: Store, box: str) -> None:
        self._store = store
        self._family = store.get("first_store_id", str) or store.id
        self._progress = _SavedOutbox(box=box, store_id=store.id)
        saved = store.get(_KEY, _SavedOutbox) or self._progress
        if (saved.box, saved.store_id) == (box, store.id):
            self._progress = saved
        else:  # renamed, or restored from a backup
            self._progress = _SavedOutbox(
                box=box, store_id=store.id, inherited=saved.sent, sent=saved.sent
            )
        self.attempt = secrets.token_hex(8)
        end = Position(seq=store.hello().newest_seq, sample=replication.newest_sample(store))
        self.run = Run(token=secrets.token_hex(8), began=end)

    def next_batch(self, largest_bytes: int) -> tuple[Batch, bytes]:
        # Only now, so that starts which never reached the broker push no run out of the list.
        if self.run not in self._progress.runs:
            self._note(runs=(*self._progress.runs, self.run)[-_RUNS_TOLD:])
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
        still_open = replication.all_open_segments(self._store)
        events = self._store.events_after(sent.seq, limit)
        samples = self._store.samples_after(sent.sample, limit * _SAMPLES_AN_EVENT)
        caught_up = len(events) < limit and len(samples) < limit * _SAMPLES_AN_EVENT
        return Batch.model_construct(
            store_id=self._store.id,
            family=self._family,
            runs=self._progress.runs,
            mapping=self._store.mappings.get(OWN),
            inherited=self._progress.inherited,
            attempt=self.attempt,
            after=sent,
            through=Position(
                seq=events[-1][0] if events else sent.seq,
                sample=samples[-1][0] if samples else sent.sample,
            ),
            events=[Entry.of(event) for _, event in events],
            samples=_SAMPLES.validate_python([sample for _, sample in samples]),
            open_segments=still_open if caught_up else None,
        )

    def acknowledge(self, through: Position) -> None:
        if through != self._progress.sent:
            self._note(sent=through)

    def rewind(self, held: Position) -> None:
        """Go back to `held`, up to which the hub has everything."""
        self.attempt = secrets.token_hex(8)
        self.acknowledge(held.at_most(self._progress.sent))

    def _note(self, **changes: object) -> None:
        self._progress = self._progress.model_copy(update=changes)
        with contextlib.suppress(StoreFull):  # at worst a restart sends some of it again
            self._store.put(_KEY, self._progress.model_dump())
