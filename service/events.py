"""The shapes that the stream, the REST routes, the store and `analyze` share."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, PlainSerializer, WithJsonSchema


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


Timestamp = Annotated[
    datetime,
    PlainSerializer(format_time, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]


class Body(BaseModel):
    model_config = ConfigDict(frozen=True)


class Segment(Body):
    """A stretch of time in which one worker did one thing in one zone."""

    id: str
    source: str
    worker: int
    activity: str
    category: str
    start: Timestamp | None
    end: Timestamp | None
    start_s: float
    end_s: float
    confidence: float
    zone: str | None = None
    goal: str | None = None


class Gap(Body):
    """Time in which a source saw nothing, so that nobody knows what was done."""

    id: str
    source: str
    start: Timestamp | None
    end: Timestamp | None
    reason: str


class Goal(Body):
    """One whole goal, told with hindsight once it is over."""

    id: str
    source: str
    worker: int
    goal: str
    start: Timestamp | None
    end: Timestamp | None
    start_s: float
    end_s: float
    confidence: float
    completed: bool
    parent: str | None = None
    """The goal that this one interrupted, if it is a sub-goal."""


class Deviation(Body):
    """A departure from the normal way to reach a goal, and its likely cause."""

    id: str
    source: str
    worker: int
    goal: str
    kind: Literal["skipped", "added", "out_of_order", "too_long"]
    activity: str
    start: Timestamp | None
    end: Timestamp | None
    start_s: float
    end_s: float
    cause: str | None
    """The scene feature that explains it, or null for something that the camera cannot see."""
    probability: float
    reason: str


class Current(Body):
    """A worker's provisional activity, which the final segments may yet contradict."""

    source: str
    worker: int
    activity: str
    category: str
    confidence: float
    since: Timestamp | None
    since_s: float
    time: Timestamp | None
    time_s: float
    zone: str | None = None
    position: tuple[float, float] | None = None
    """`[x, z]` on the floor plan."""
    goals: dict[str, float] = {}
    """The live probability of each goal."""
    next_activity: str | None = None


Stored = Segment | Gap | Goal | Deviation
