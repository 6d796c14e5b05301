"""An audit's raw material: where instants were drawn from, and what a person saw at each."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from service.domain.corrections import TypedName, WorkerNumber
from service.domain.events import Schema

NOT_A_WORKER = "not_a_worker"
CANNOT_TELL = "cannot_tell"


class Answer(Schema):
    """What one person was doing."""

    worker: WorkerNumber | None = None
    """Null for someone whom the tracker missed, or whom the checker did not match to a number."""
    activity: TypedName | None
    """An activity, a category, `not_a_worker` or `cannot_tell`. Null if left unanswered."""


class Footage(NamedTuple):
    """A stretch of one source's time."""

    source: str
    start_ms: int
    end_ms: int


class Check(NamedTuple):
    """The answers for everyone in one source's view at one random instant."""

    id: int
    round: int
    source: str
    time_ms: int
    answers: Sequence[Answer]


class AuditRecord(NamedTuple):
    """Checks, and for each round the footage from which its instants were drawn evenly."""

    rounds: Mapping[int, Sequence[Footage]]
    checks: Sequence[Check]
