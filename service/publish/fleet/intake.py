"""Stores the boxes' batches at the hub, each box under a name that nothing else has had."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

from service.domain.events import Segment, Stored, to_ms
from service.domain.samples import MotionSample
from service.publish.fleet.protocol import Batch, Position, Run, Wire
from service.store import Store
from service.store.database import Transaction
from service.store.rows import TABLES

_KEY = "fleet.box."
Event = TypeVar("Event", bound=Stored)


class Installation(Wire):
    """One store of one box. A reinstall or a clone numbers its own workers, so it is another."""

    box: str
    store_id: str
    family: str
    number: int
    runs: tuple[Run, ...]
    furthest: Position = Position()
    """The end of all that has arrived, holes or not."""
    held: Position = Position()
    """The hub has everything up to here."""
    broken_attempt: str | None = None
    """The attempt in which the box is known to be past `held`."""
    heard_at: float = 0.0
    open_sources: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.box if self.number == 1 else f"{self.box} ({self.number})"

    def could_have_sent(self, batch: Batch) -> bool:
        """False for a clone: one of the two has events from after the other's run took over."""
        return batch.store_id == self.store_id and (
            _leads_to(self.runs, self.furthest, batch.runs)
            or _leads_to(batch.runs, batch.through, self.runs)
        )

    def qualify(self, name: str) -> str:
        return f"{self.label}/{name}"

    def adopt(self, event: Event) -> Event:
        names = {"id": self.qualify(event.id), "source": self.qualify(event.source)}
        return event.model_copy(update=names)  # type: ignore[return-value]


def _leads_to(earlier: Sequence[Run], reached: Position, later: Sequence[Run]) -> bool:
    if earlier[-1] not in later:
        return False
    following = later[later.index(earlier[-1]) + 1 :]
    return not following or following[0].began.covers(reached)


class Delivery(NamedTuple):
    box: str
    batch: Batch
    sent_at: float


class Intake:
    def __init__(self, store: Store) -> None:
        self._store = store
        with store.reading() as connection:
            rows = connection.execute("SELECT value FROM meta WHERE key GLOB ?", (f"{_KEY}*",))
            known = [Installation.model_validate_json(value) for (value,) in rows]
        self.installations = {each.label: each for each in known}
        """Replaced whole after each commit, so any thread may read it."""

    def store(self, deliveries: Sequence[Delivery]) -> None:
        """In one transaction. Repeats are dropped by their ids."""
        installations, mappings = dict(self.installations), {}
        with self._store.writing() as transaction:
            for box, batch, sent_at in deliveries:
                before = _sender(installations.values(), box, batch)
                relatives = [
                    each
                    for each in installations.values()
                    if each.family == batch.family and each is not before
                ]
                news = _without_twins(transaction, batch, relatives) if relatives else batch
                after = installations[before.label] = _apply(transaction, before, news, sent_at)
                transaction.put(f"{_KEY}{after.label}", after.model_dump())
                if batch.mapping:
                    mappings[after.label] = batch.mapping
        self.installations = installations
        self._store.save_mappings(mappings)


def _sender(known: Collection[Installation], box: str, batch: Batch) -> Installation:
    namesakes = [each for each in known if each.box == box]
    if fitting := [each for each in namesakes if each.could_have_sent(batch)]:
        return max(fitting, key=lambda each: each.runs[-1] == batch.runs[-1])
    return Installation(
        box=box,
        store_id=batch.store_id,
        family=batch.family,
        number=1 + len(namesakes),
        runs=batch.runs,
        held=max(
            (batch.inherited.at_most(each.held) for each in known if each.family == batch.family),
            key=attrgetter("seq", "sample"),
            default=Position(),
        ),
    )


def _without_twins(transaction: Transaction, batch: Batch, relatives: list[Installation]) -> Batch:
    """Leaves out what the original or another copy of the box's store has delivered.

    An id alone does not tell: after parting, the two give out the same worker numbers.
    """
    execute = transaction.connection.execute

    def twins(event: Stored) -> tuple[str, list[object]]:
        assert event.start is not None, "a batch is checked on arrival"
        ids = [each.qualify(event.id) for each in relatives]
        return f"id IN ({', '.join('?' * len(ids))}) AND start_ms = ?", [*ids, to_ms(event.start)]

    def is_new(event: Stored) -> bool:
        where, values = twins(event)
        query = f"SELECT 1 FROM {TABLES[type(event)].name} WHERE {where}"
        return execute(query, values).fetchone() is None

    def is_new_sample(sample: MotionSample) -> bool:
        alike = " AND ".join(f"{name} IS ?" for name in MotionSample._fields[1:])
        rows = execute(f"SELECT source FROM samples WHERE {alike}", sample[1:])
        return {source for (source,) in rows}.isdisjoint(
            each.qualify(sample.source) for each in relatives
        )

    entries = [entry for entry in batch.events if is_new(entry.event)]
    for segment in filter(None, (entry.segment for entry in entries)):
        where, values = twins(segment)
        execute(f"DELETE FROM open_segments WHERE {where}", values)
    return batch.model_copy(
        update={
            "events": entries,
            "samples": list(filter(is_new_sample, batch.samples)),
            "open_segments": list(filter(is_new, batch.open_segments or ())),
        }
    )


def _apply(transaction: Transaction, box: Installation, batch: Batch, at: float) -> Installation:
    transaction.append(
        [box.adopt(entry.event) for entry in batch.events],
        [sample._replace(source=box.qualify(sample.source)) for sample in batch.samples],
    )
    # A batch that follows a hole is kept too, since its box may never come back.
    whole = box.held.covers(batch.after)
    changes = {
        "runs": batch.runs if box.runs[-1] in batch.runs else box.runs,
        "furthest": box.furthest.at_least(batch.through),
        "held": batch.through if whole else box.held,
        "broken_attempt": None if whole else batch.attempt,
        "heard_at": max(at, box.heard_at),
        "open_sources": _mirror_open_segments(transaction, box, batch.open_segments or []),
    }
    return box.model_copy(update=changes)


def _mirror_open_segments(
    transaction: Transaction, box: Installation, segments: list[Segment]
) -> tuple[str, ...]:
    by_source: dict[str, list[Segment]] = defaultdict(list)
    for segment in map(box.adopt, segments):
        closed = "SELECT 1 FROM segments WHERE id = ?"
        if not transaction.connection.execute(closed, (segment.id,)).fetchone():
            by_source[segment.source].append(segment)
    for source in {*box.open_sources, *by_source}:
        transaction.set_open_segments(source, by_source.get(source, ()))
    return tuple(by_source)
