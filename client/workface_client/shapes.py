"""The JSON that the service sends. Times are ISO 8601 text in UTC.

Written from the service's own shapes by `python -m harness.client_shapes`.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict


class ActivityShare(TypedDict):
    category: str
    seconds: float
    share: float | None
    share_in_view: float
    activity: str


class Alert(TypedDict):
    id: str
    source: str
    rule: str
    kind: Literal["waiting", "overrun", "empty", "silent"]
    state: Literal["raised", "cleared"]
    start: str | None
    end: str | None
    message: str


class AlertEvent(TypedDict):
    type: Literal["alert"]
    seq: int
    alert: Alert


class AuditFigures(TypedDict):
    categories: dict[str, AuditedShare]
    checks: int
    answers: int
    answers_needed: int | None
    cannot_tell: int
    missed_share: float
    covered_share: float
    start: str
    end: str
    trained_on: int
    scored_answers: int
    agreement: float | None
    confusions: list[Confusion]


class AuditedShare(TypedDict):
    share: float
    low: float
    high: float


class BoxStatus(TypedDict):
    name: str
    silent: bool
    last_heard: str
    stored_seq: int
    sources: list[SourceStatus]
    workers: list[Current]
    store_error: str | None


class CategoryShare(TypedDict):
    category: str
    seconds: float
    share: float | None
    share_in_view: float


class Change(TypedDict):
    category: str
    before: Estimate
    after: Estimate
    difference: Estimate
    clear: bool


class Comparison(TypedDict):
    before: Side
    after: Side
    changes: list[Change]
    audited_changes: list[Change] | None


class Confusion(TypedDict):
    model: str
    checker: str
    count: int


class Coverage(TypedDict):
    in_view_s: float
    classified_s: float
    unclassified_s: float
    classified_share: float | None
    seen_twice_s: float
    gap_s: float
    scheduled_s: float | None
    out_of_view_s: float | None
    corrected_s: float
    dropped_s: float


class CrewBalance(TypedDict):
    start: str
    end: str
    whole_period: bool
    slot_s: float | None
    spans: list[list[str]]
    lanes: list[Lane]
    roles: list[RoleSplit]


class Current(TypedDict):
    source: str
    worker: int
    activity: str
    category: str
    confidence: float
    since: str | None
    since_s: float
    time: str | None
    time_s: float
    zone: str | None
    position: list[float] | None
    goals: dict[str, float]
    next_activity: str | None


class CurrentEvent(TypedDict):
    type: Literal["current"]
    current: Current


class Cycles(TypedDict):
    goal: str
    completed: int
    unfinished: int
    mean_s: float | None
    median_s: float | None
    fastest_s: float | None
    slowest_s: float | None
    latest_s: list[float]
    latest: list[Moment]
    slowest: Moment | None


class DaySplit(TypedDict):
    direct_work_rate: float | None
    categories: dict[str, float]
    day: str


class Deviation(TypedDict):
    id: str
    source: str
    worker: int
    goal: str
    kind: Literal["skipped", "added", "out_of_order", "too_long"]
    activity: str
    start: str | None
    end: str | None
    start_s: float
    end_s: float
    cause: str | None
    probability: float
    reason: str


class DeviationCount(TypedDict):
    goal: str
    kind: str
    activity: str
    cause: str | None
    count: int
    latest: Moment


class DeviationEvent(TypedDict):
    type: Literal["deviation"]
    seq: int
    deviation: Deviation


class Estimate(TypedDict):
    value: float | None
    low: float | None
    high: float | None


class FloorMap(TypedDict):
    source: str
    cell_m: float
    cells: list[list[float | int]]


class Gap(TypedDict):
    id: str
    source: str
    start: str | None
    end: str | None
    reason: str
    start_s: float | None
    end_s: float | None


class GapEvent(TypedDict):
    type: Literal["gap"]
    seq: int
    gap: Gap


class Goal(TypedDict):
    id: str
    source: str
    worker: int
    goal: str
    start: str | None
    end: str | None
    start_s: float
    end_s: float
    confidence: float
    completed: bool
    parent: str | None


class GoalEvent(TypedDict):
    type: Literal["goal"]
    seq: int
    goal: Goal


class Hello(TypedDict):
    store_id: str
    oldest_seq: int | None
    newest_seq: int


class HelloEvent(TypedDict):
    type: Literal["hello"]
    hello: Hello


class HourSplit(TypedDict):
    direct_work_rate: float | None
    categories: dict[str, float]
    start: str


class Lane(TypedDict):
    source: str
    role: str | None
    number: int
    visits: int
    worker: int | None
    direct_work_rate: float | None
    categories: dict[str, float]
    stretches: list[Stretch]


class LinkStatus(TypedDict):
    name: str
    error: str | None
    sent_seq: int | None


class ModelDescription(TypedDict):
    activities: list[str]
    categories: dict[str, str]
    metadata: dict[str, Any]


class Moment(TypedDict):
    source: str
    worker: int
    start: str
    seconds: float


class MotionSummary(TypedDict):
    walked_m: float | None
    walked_m_per_hour: float | None
    bent: Posture
    kneeling: Posture
    overhead: Posture


class Pose(TypedDict):
    source: str
    worker: int
    time: str | None
    time_s: float
    joints: list[list[float] | None]
    confidence: list[float]
    zone: str | None


class PoseEvent(TypedDict):
    type: Literal["pose"]
    pose: Pose


class Posture(TypedDict):
    seconds: float
    share: float | None
    seen_s: float


class RateRange(TypedDict):
    low: float
    high: float


class RoleSplit(TypedDict):
    direct_work_rate: float | None
    categories: dict[str, float]
    role: str


class Segment(TypedDict):
    id: str
    source: str
    worker: int
    activity: str
    category: str
    start: str | None
    end: str | None
    start_s: float
    end_s: float
    confidence: float
    zone: str | None
    goal: str | None


class SegmentEvent(TypedDict):
    type: Literal["segment"]
    seq: int
    segment: Segment


class Side(TypedDict):
    start: str
    end: str
    coverage: Coverage
    audit: AuditFigures | None


class SourceStatus(TypedDict):
    name: str
    state: Literal["starting", "running", "stalled", "finished", "failed"]
    live: bool
    simulated: bool
    has_depth: bool | None
    time: str | None
    time_s: float | None
    duration_s: float | None
    workers: list[int]
    frames: int
    dropped: int
    frame_rate_hz: float
    pose_rate_hz: float
    restarts: int
    notes: list[str]
    error: str | None


class Status(TypedDict):
    sources: list[SourceStatus]
    store_error: str | None
    alerts: list[Alert]
    links: list[LinkStatus]
    history_version: str


class StatusEvent(TypedDict):
    type: Literal["status"]
    status: Status


class Stretch(TypedDict):
    start: str
    seconds: float
    activity: str
    category: str
    source: str
    worker: int


class Summary(TypedDict):
    start: str
    end: str
    source: str | None
    zone: str | None
    time_zone: str
    direct_work_rate: float | None
    direct_work_range: RateRange | None
    audit: AuditFigures | None
    coverage: Coverage
    categories: list[CategoryShare]
    activities: list[ActivityShare]
    hours: list[HourSplit]
    days: list[DaySplit]
    zones: list[ZoneSplit]
    motion: MotionSummary
    longest_waits: list[Wait]
    cycles: list[Cycles]
    deviations: list[DeviationCount]


class Wait(TypedDict):
    source: str
    worker: int
    zone: str | None
    start: str
    seconds: float
    corrected: bool


class ZoneSplit(TypedDict):
    direct_work_rate: float | None
    categories: dict[str, float]
    zone: str | None


StoredType = Literal["segment", "gap", "goal", "deviation", "alert"]
StoredEvent = SegmentEvent | GapEvent | GoalEvent | DeviationEvent | AlertEvent
StreamEvent = StoredEvent | HelloEvent | CurrentEvent | StatusEvent | PoseEvent
