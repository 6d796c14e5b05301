"""Reads a box's outbox in batches for the hub."""

import secrets

from pydantic import TypeAdapter

from service.domain.samples import MotionSample
from service.publish.fleet.protocol import Batch, Entry, Run
from service.publish.outbox import Outbox, OutboxState, Position
from service.store import Store, replication
from service.store.amendments import amendments_after, latest_redating
from service.store.categories import OWN

_KEY = "fleet.outbox"
_EVENTS_A_BATCH = 500
_SAMPLES_AN_EVENT = 4
_RUNS_TOLD = 12
_SAMPLES = TypeAdapter(list[MotionSample])
"""SQLite gives booleans back as numbers."""


class _FleetState(OutboxState):
    box: str
    store_id: str
    inherited: Position = Position()
    runs: tuple[Run, ...] = ()


class BatchOutbox(Outbox[_FleetState]):
    def __init__(self, store: Store, box: str) -> None:
        super().__init__(store, _KEY, _FleetState(box=box, store_id=store.id))
        self._family = store.get("first_store_id", str) or store.id
        if (self.state.box, self.state.store_id) != (box, store.id):  # renamed, or restored
            sent = self.state.sent
            self.state = _FleetState(box=box, store_id=store.id, inherited=sent, sent=sent)
        self.attempt = secrets.token_hex(8)
        self.run = Run(token=secrets.token_hex(8), began=Position.end_of(store))

    def next_batch(self, largest_bytes: int) -> tuple[Batch, bytes]:
        # Only now, so that starts which never reached the broker push no run out of the list.
        if self.run not in self.state.runs:
            runs = (*self.state.runs, self.run)[-_RUNS_TOLD:]
            self.save(self.state.model_copy(update={"runs": runs}))
        limit = _EVENTS_A_BATCH
        while True:
            batch = self._batch(limit)
            payload = batch.model_dump_json(exclude_defaults=True).encode()
            if len(payload) <= largest_bytes or limit == 1:
                return batch, payload
            limit = max(1, limit // 4)

    def _batch(self, limit: int) -> Batch:
        sent, dated_by = self.state.sent, latest_redating(self._store)
        # Before the events, which then hold nothing that these erasures deleted.
        erasures = amendments_after(self._store, sent.erasure)
        # Before them too: one that closes meanwhile then comes twice, which the hub can tell.
        still_open = replication.all_open_segments(self._store)
        events = self._store.events_after(sent.seq, limit)
        samples = self._store.samples_after(sent.sample, limit * _SAMPLES_AN_EVENT)
        if latest_redating(self._store) != dated_by:  # some times are from before it, some after
            return self._batch(limit)
        caught_up = len(events) < limit and len(samples) < limit * _SAMPLES_AN_EVENT
        sources = {each.source for _, each in (*events, *samples)}
        return Batch.model_construct(
            store_id=self._store.id,
            family=self._family,
            runs=self.state.runs,
            mapping=self._store.mappings.get(OWN),
            sources={name: replication.source_flags(self._store, name) for name in sorted(sources)},
            inherited=self.state.inherited,
            attempt=self.attempt,
            after=sent,
            through=Position(
                seq=events[-1][0] if events else sent.seq,
                sample=samples[-1][0] if samples else sent.sample,
                erasure=sent.erasure + len(erasures),
            ),
            erasures=erasures,
            dated_by=dated_by,
            events=[Entry.of(event) for _, event in events],
            samples=_SAMPLES.validate_python([sample for _, sample in samples]),
            open_segments=still_open if caught_up else None,
        )

    def rewind(self, held: Position) -> None:
        """Go back to `held`, up to which the hub has everything."""
        self.attempt = secrets.token_hex(8)
        self.acknowledge(held.at_most(self.state.sent))
