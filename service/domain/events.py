"""The shapes that the stream, the REST routes, the store and `analyze` share."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, PlainSerializer, WithJsonSchema


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def to_ms(moment: datetime) -> int:
    """Unix milliseconds, cut as `format_time` cuts them."""
    return (moment - _UNIX_EPOCH) // _MILLISECOND


def from_ms(unix_ms: int) -> datetime:
    return _UNIX_EPOCH + unix_ms * _MILLISECOND


Timestamp = Annotated[
    datetime,
    PlainSerializer(format_time, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True)


class Segment(Schema):
    """A stretch of time in which one worker did one thing in one zone."""

    id: str
    source: str
    """The camera's name, or the file's stem."""
    worker: int
    """One visit to the camera's view. A store never reuses the number for a source."""
    activity: str
    category: str
    """As the site file maps the activity now. No other field changes after publication."""
    start: Timestamp | None
    """A recording's is its own, or counts from the replay's start if it has no clock."""
    end: Timestamp | None
    start_s: float
    """Seconds from the first frame of the recording, or of this run of the camera. For a track
    file, its own `t`."""
    end_s: float
    confidence: float
    zone: str | None = None
    goal: str | None = None


def segment_id(source: str, worker: int, start_s: float) -> str:
    """Build an id that is the same on every replay, so that a store can drop repeats."""
    return f"{source}:{worker}:{round(start_s * 1000)}"


class Gap(Schema):
    """Time in which a source saw nothing, so that nobody knows what was done.

    It is stored when frames return.
    """

    id: str
    source: str
    start: Timestamp | None
    end: Timestamp | None
    reason: str
    start_s: float | None = None
    end_s: float | None = None
    """For a recording, counted like a segment's."""


def gap_between(source: str, start_ms: int, end_ms: int, reason: str) -> Gap:
    start, end = from_ms(start_ms), from_ms(end_ms)
    return Gap(id=f"{source}:gap:{start_ms}", source=source, start=start, end=end, reason=reason)


class Goal(Schema):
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


class Deviation(Schema):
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


AlertKind = Literal["waiting", "overrun", "empty", "silent"]


class Alert(Schema):
    """Trouble in the process that a rule looks for. It never names a worker.

    Each is stored twice: when it is raised, with no `end`, and when it is cleared. The two have
    the same `source`, `rule` and `start`.
    """

    id: str
    source: str
    rule: str
    kind: AlertKind
    state: Literal["raised", "cleared"]
    start: Timestamp | None
    """When the trouble began, which is the rule's `minutes` before it was raised."""
    end: Timestamp | None
    """When the trouble was last seen."""
    message: str


class Current(Schema):
    """A worker's provisional activity, which the final segments may yet contradict.

    The stream sends it at once on a change, and otherwise twice a second.
    """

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


Stored = Segment | Gap | Goal | Deviation | Alert


def type_name(shape: type[Schema]) -> str:
    """Return the `type` under which the stream sends a shape."""
    return shape.__name__.lower()


STORED_TYPES: dict[str, type[Stored]] = {type_name(shape): shape for shape in get_args(Stored)}


class Hello(Schema):
    """Lets a client tell a new store, or events that have expired, from a quiet site."""

    store_id: str
    oldest_seq: int | None
    """The first event still held; null if none is."""
    newest_seq: int
    """The last event ever stored; zero in a new store."""


class Pose(Schema):
    """A worker's latest skeleton, in metres, in the site frame where there is depth.

    The stream sends one with each sighting, up to about 30 a second.
    """

    source: str
    worker: int
    time: Timestamp | None
    time_s: float
    joints: list[tuple[float, float, float] | None]
    """Head, then left and right shoulder, elbow, wrist, hip, knee and ankle. Null if missing."""
    confidence: list[float]
    zone: str | None = None


SourceState = Literal["starting", "running", "stalled", "finished", "failed"]


class SourceStatus(Schema):
    name: str
    state: SourceState
    live: bool
    simulated: bool = False
    has_depth: bool | None = None
    time: Timestamp | None = None
    """When the latest frame was taken."""
    time_s: float | None = None
    duration_s: float | None = None
    workers: tuple[int, ...] = ()
    """Who is in view. Anyone else has left."""
    frames: int = 0
    dropped: int = 0
    frame_rate_hz: float = 0.0
    pose_rate_hz: float = 0.0
    restarts: int = 0
    notes: tuple[str, ...] = ()
    error: str | None = None


class LinkStatus(Schema):
    """A connection that this service keeps: to the hub's broker, to MQTT or to a webhook."""

    name: str
    error: str | None
    sent_seq: int | None
    """The other end has taken every event up to here. Null for a link that only receives."""


class Status(Schema):
    """The stream sends it every second, and on a change."""

    sources: tuple[SourceStatus, ...]
    store_error: str | None = None
    """Why events cannot be stored, and so are not being published."""
    alerts: tuple[Alert, ...] = ()
    """Those that are raised and not yet cleared."""
    links: tuple[LinkStatus, ...] = ()
    history_version: str = ""
    """Changes when events that were read earlier are erased, or get other categories."""


class SegmentEvent(Schema):
    type: Literal["segment"] = "segment"
    seq: int
    segment: Segment


class GapEvent(Schema):
    type: Literal["gap"] = "gap"
    seq: int
    gap: Gap


class GoalEvent(Schema):
    type: Literal["goal"] = "goal"
    seq: int
    goal: Goal


class DeviationEvent(Schema):
    type: Literal["deviation"] = "deviation"
    seq: int
    deviation: Deviation


class AlertEvent(Schema):
    type: Literal["alert"] = "alert"
    seq: int
    alert: Alert


class HelloEvent(Schema):
    type: Literal["hello"] = "hello"
    hello: Hello


class CurrentEvent(Schema):
    type: Literal["current"] = "current"
    current: Current


class StatusEvent(Schema):
    type: Literal["status"] = "status"
    status: Status


class PoseEvent(Schema):
    type: Literal["pose"] = "pose"
    pose: Pose


StoredEvent = SegmentEvent | GapEvent | GoalEvent | DeviationEvent | AlertEvent
StreamEvent = StoredEvent | HelloEvent | CurrentEvent | StatusEvent | PoseEvent


def event_json(body: Stored | Hello | Current | Status | Pose, seq: int | None = None) -> str:
    return envelope(type(body), body.model_dump_json(), seq)


def envelope(shape: type[Schema], body_json: str, seq: int | None) -> str:
    """Wrap an event's JSON as the stream sends it: by type, with `seq` if it is stored."""
    name = type_name(shape)
    number = "" if seq is None else f'"seq":{seq},'
    return f'{{"type":"{name}",{number}"{name}":{body_json}}}'
