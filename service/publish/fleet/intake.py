"""Stores the boxes' batches at the hub, under a unique name for each box's store."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

from service.domain.events import Segment, Stored
from service.domain.samples import MotionSample
from service.publish.fleet.amendments import HubAmendments
from service.publish.fleet.protocol import Batch, Run
from service.publish.outbox import Position, Wire
from service.store import Store, Transaction, replication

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
    first_heard_at: float = 0.0
    heard_at: float = 0.0
    open_sources: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.box if self.number == 1 else f"{self.box} ({self.number})"

    def could_have_sent(self, batch: Batch) -> bool:
        """Say whether the batch continues this store's history.

        A clone's does not: one of the two has events from after the other's run took over.
        """
        return batch.store_id == self.store_id and (
            _leads_to(self.runs, self.furthest, batch.runs)
            or _leads_to(batch.runs, batch.through, self.runs)
        )

    def qualify(self, name: str) -> str:
        return f"{self.label}/{name}"

    def adopt(self, event: Event) -> Event:
        """Return the event as the hub stores it, with the box's label before its id and source."""
        names = {"id": self.qualify(event.id), "source": self.qualify(event.source)}
        return event.model_copy(update=names)  # type: ignore[return-value]

    def adopt_sample(self, sample: MotionSample) -> MotionSample:
        return sample._replace(source=self.qualify(sample.source))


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
        self._store, self._amendments = store, HubAmendments(store)
        known = map(Installation.model_validate_json, replication.json_values(store, _KEY))
        self.installations = {each.label: each for each in known}
        """Replaced whole after each commit, so any thread may read it."""

    def store(self, deliveries: Sequence[Delivery]) -> None:
        """Store the batches in order, in one transaction unless they bring amendments."""
        first = 0
        for place, delivery in enumerate(deliveries):
            if delivery.batch.erasures:
                self._append(deliveries[first:place])
                self._amend(delivery)
                first = place
        self._append(deliveries[first:])

    def _amend(self, delivery: Delivery) -> None:
        known = self.installations.values()
        sender = _sender(known, delivery)
        if not self._amendments.can_follow(sender.label, sender.held, delivery.batch):
            return
        # The history from before a renaming, a restore or a cloning lies under the earlier name.
        parted_ms = {
            each.label: round(1000 * max(each.first_heard_at, sender.first_heard_at))
            for each in _relatives(known, sender)
        }
        self._amendments.apply(sender.label, delivery.batch, parted_ms)

    def _append(self, deliveries: Sequence[Delivery]) -> None:
        """Repeats are dropped by their ids."""
        installations, mappings = dict(self.installations), {}
        with self._store.writing() as transaction:
            for delivery in deliveries:
                before = _sender(installations.values(), delivery)
                batch = news = self._amendments.without_erased(before.label, delivery.batch)
                # A batch that follows a hole is kept too, since its box may never come back.
                whole = before.held.covers(batch.after)
                if not self._amendments.can_follow(before.label, before.held, batch):
                    nothing = {"events": (), "samples": (), "open_segments": None}
                    news, whole = batch.model_copy(update=nothing), False
                if relatives := _relatives(installations.values(), before):
                    news = _without_duplicates(transaction, news, relatives)
                after = _apply(transaction, before, news, delivery.sent_at, whole)
                installations[after.label] = after
                transaction.put(f"{_KEY}{after.label}", after.model_dump())
                if batch.mapping:
                    mappings[after.label] = batch.mapping
        self.installations = installations
        self._store.save_mappings(mappings)


def _relatives(known: Collection[Installation], box: Installation) -> list[Installation]:
    """Return the other copies of a box's store."""
    return [each for each in known if each.family == box.family and each.label != box.label]


def _sender(known: Collection[Installation], delivery: Delivery) -> Installation:
    box, batch, sent_at = delivery
    namesakes = [each for each in known if each.box == box]
    if fitting := [each for each in namesakes if each.could_have_sent(batch)]:
        return max(fitting, key=lambda each: each.runs[-1] == batch.runs[-1])
    return Installation(
        box=box,
        store_id=batch.store_id,
        family=batch.family,
        number=1 + len(namesakes),
        runs=batch.runs,
        first_heard_at=sent_at,
        held=max(
            (batch.inherited.at_most(each.held) for each in known if each.family == batch.family),
            key=attrgetter("seq", "sample"),
            default=Position(),
        ),
    )


def _without_duplicates(
    transaction: Transaction, batch: Batch, relatives: list[Installation]
) -> Batch:
    """Leaves out what the original or another copy of the box's store has delivered.

    An id alone does not tell: after parting, the two give out the same worker numbers.
    """

    def is_new(event: Stored) -> bool:
        return not any(replication.has_event(transaction, box.adopt(event)) for box in relatives)

    def is_new_sample(sample: MotionSample) -> bool:
        copies = (box.adopt_sample(sample) for box in relatives)
        return not any(replication.has_sample(transaction, copy) for copy in copies)

    entries = [entry for entry in batch.events if is_new(entry.event)]
    closed = [box.adopt(entry.segment) for entry in entries if entry.segment for box in relatives]
    replication.delete_open_segments(transaction, closed)
    return batch.model_copy(
        update={
            "events": entries,
            "samples": list(filter(is_new_sample, batch.samples)),
            "open_segments": list(filter(is_new, batch.open_segments or ())),
        }
    )


def _apply(
    transaction: Transaction, box: Installation, batch: Batch, at: float, whole: bool
) -> Installation:
    for source, flags in batch.sources.items():
        replication.save_source_flags(transaction, box.qualify(source), flags)
    transaction.append(
        (box.adopt(entry.event) for entry in batch.events), map(box.adopt_sample, batch.samples)
    )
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
        if not replication.has_event(transaction, segment):
            by_source[segment.source].append(segment)
    for source in {*box.open_sources, *by_source}:
        transaction.set_open_segments(source, by_source.get(source, ()))
    return tuple(by_source)
