"""The transactional outbox: the store is the queue, and each destination has a position in it.

A position moves on only when the destination has acknowledged what lies before it. So an outage or
a kill can repeat events, but cannot lose one or change their order.
"""

import contextlib
from collections.abc import Iterable
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from service.domain.events import LinkStatus, to_ms
from service.store import Store, StoreFull, replication
from service.store.amendments import amendment_count

Count = Annotated[int, Field(ge=0, lt=2**62)]


class Wire(BaseModel):
    """Something that is saved or sent as JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Position(Wire):
    """How far a store has been read. Events, samples and amendments are numbered separately."""

    seq: Count = 0
    sample: Count = 0
    erasure: Count = 0
    """Counts re-datings too."""

    @classmethod
    def end_of(cls, store: Store) -> "Position":
        return cls(
            seq=store.hello().newest_seq,
            sample=replication.newest_sample(store),
            erasure=amendment_count(store),
        )

    def covers(self, other: "Position") -> bool:
        return self.at_least(other) == self

    def at_most(self, other: "Position") -> "Position":
        return Position(**{key: min(count, getattr(other, key)) for key, count in self})

    def at_least(self, other: "Position") -> "Position":
        return Position(**{key: max(count, getattr(other, key)) for key, count in self})


class OutboxState(Wire):
    sent: Position = Position()


State = TypeVar("State", bound=OutboxState)


class Outbox(Generic[State]):
    """One destination's position, saved in the store under `key`. A new one starts as `first`."""

    def __init__(self, store: Store, key: str, first: State) -> None:
        self._store, self._key = store, key
        saved = store.get(key, type(first))
        self.state = saved or first
        self.is_new = saved is None
        if self.is_new:
            self.save(first)

    def acknowledge(self, through: Position) -> None:
        if through != self.state.sent:
            self.save(self.state.model_copy(update={"sent": through}))

    def save(self, state: State) -> None:
        self.state = state
        with contextlib.suppress(StoreFull):  # at worst a restart sends some of it again
            self._store.put(self._key, state.model_dump())


def undelivered_from_ms(store: Store, links: Iterable[LinkStatus]) -> int | None:
    """Return the time from which some destination lacks events. None if all have them all."""
    sent = [link.sent_seq for link in links if link.sent_seq is not None]
    waiting = store.events_after(min(sent)) if sent else []
    return min((to_ms(event.start) for _, event in waiting if event.start), default=None)
