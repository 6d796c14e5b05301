"""The messages between boxes and the hub.

Batches go through JetStream and survive outages. Each names the position that it follows, so the
hub notices whatever the broker has lost, and asks for it in its reply to the next heartbeat.
"""

from datetime import timedelta
from typing import Annotated, Self

from pydantic import Field, model_validator

from service.domain.events import (
    Alert,
    Current,
    Deviation,
    Gap,
    Goal,
    Segment,
    Status,
    Stored,
    type_name,
)
from service.domain.samples import MotionSample
from service.publish.outbox import Count, Position, Wire
from service.store.amendments import Amendment
from service.store.categories import CategoryMapping
from service.store.replication import SourceFlags

STREAM = "WORKFACE"
BATCHES = "workface.batches"
HEARTBEATS = "workface.heartbeats"
"""Both subjects end in the box's name, so the broker can confine each login to its own."""

LONGEST_SEGMENT = timedelta(days=366)
Token = Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]


class Run(Wire):
    """One start of a box's service. A cloned disk has the same runs until it is started."""

    token: Token
    began: Position
    """The store's end at that start."""


class Entry(Wire):
    """One stored event, under its kind's name."""

    segment: Segment | None = None
    gap: Gap | None = None
    goal: Goal | None = None
    deviation: Deviation | None = None
    alert: Alert | None = None

    @classmethod
    def of(cls, event: Stored) -> Self:
        return cls.model_validate({type_name(type(event)): event})

    @property
    def event(self) -> Stored:
        event = self.segment or self.gap or self.goal or self.deviation or self.alert
        if event is None:
            raise ValueError("an event of an unknown kind")
        return event


class Batch(Wire):
    store_id: Token
    family: Token
    """Shared by a store and its copies, which may hold the same events."""
    runs: tuple[Run, ...] = Field(min_length=1)
    """The latest few, ending with the present one."""
    inherited: Position = Position()
    """What lies before this went out under another name, before a renaming or a copy."""
    attempt: Token
    """New whenever the box starts or rewinds, so that one hole is not asked for twice."""
    after: Position
    through: Position
    mapping: CategoryMapping | None = None
    sources: dict[str, SourceFlags] = Field(default={})
    """Those of this batch's events and samples."""
    erasures: list[Amendment] = Field(default=[])
    """Those after `after.erasure`, with the re-datings. They come before this batch's events."""
    dated_by: Count = 0
    """The number of the latest re-dating, which this batch's times follow."""
    events: list[Entry] = Field(default=[])
    samples: list[MotionSample] = Field(default=[])
    open_segments: list[Segment] | None = None
    """All that are open, or null while the box is still catching up."""

    @model_validator(mode="after")
    def _can_be_stored(self) -> Self:
        for event in [*(each.event for each in self.events), *(self.open_segments or ())]:
            _check_event(event)
        for sample in self.samples:
            _check_numbers(sample)
        return self


def _check_event(event: Stored) -> None:
    start, end = event.start, event.end
    if isinstance(event, Alert) and event.state == "raised":
        end = start
    if not (start and end and start.tzinfo and end.tzinfo):
        raise ValueError("an event without a time")
    if not (1900 < start.year < 9000 and 1900 < end.year < 9000):
        raise ValueError("an event outside the calendar")
    # A gap may be of any length; a segment is added up quarter by quarter of an hour.
    if isinstance(event, Segment) and not timedelta() <= end - start <= LONGEST_SEGMENT:
        raise ValueError("a segment of an impossible length")
    _check_numbers(tuple(vars(event).values()))


def _check_numbers(values: tuple[object, ...]) -> None:
    if not all(abs(value) < 1e15 for value in values if isinstance(value, int | float)):
        raise ValueError("a number out of range")


class Heartbeat(Wire):
    run: Token
    attempt: Token
    interval_s: float = Field(gt=0, le=600)
    status: Status
    workers: list[Current]


class Reply(Wire):
    known: bool = True
    """False until the hub has had a batch of this run."""
    resend_after: Position | None = None
