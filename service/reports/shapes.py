"""The figures, as the API sends them and as the page and the report show them.

Times are workers' time added together: three workers for a minute are 180 seconds.
"""

from datetime import date

from service.domain.events import Schema, Timestamp

UNCLASSIFIED = "unclassified"


class Coverage(Schema):
    """What the direct-work rate rests on, and what it cannot speak for."""

    in_view_s: float
    classified_s: float
    unclassified_s: float
    classified_share: float | None
    """Of the time in view."""
    seen_twice_s: float
    """Left out of every figure, because another camera counted the same worker."""
    gap_s: float
    """Camera time, not workers' time, in which nothing was seen; added over the cameras."""
    scheduled_s: float | None
    """Crew size times the shift hours that have passed. Null unless the site gives both."""
    out_of_view_s: float | None
    """Scheduled time in which nobody was seen, camera gaps included."""


class CategoryShare(Schema):
    category: str
    seconds: float
    share: float | None
    """Of classified time. Null for unclassified time, which stands apart."""


class ActivityShare(CategoryShare):
    activity: str


class Split(Schema):
    direct_work_rate: float | None
    categories: dict[str, float]
    """Seconds in each category."""


class HourSplit(Split):
    start: Timestamp


class DaySplit(Split):
    day: date


class ZoneSplit(Split):
    zone: str | None


class Posture(Schema):
    seconds: float
    share: float | None
    """Of the time in which the joints that tell it were seen."""


class MotionSummary(Schema):
    walked_m: float | None
    """Null where there was no depth."""
    walked_m_per_hour: float | None
    bent: Posture
    kneeling: Posture
    overhead: Posture


class Wait(Schema):
    source: str
    worker: int
    zone: str | None
    start: Timestamp
    seconds: float


class Cycles(Schema):
    """The runs of one goal that ended in the period. Times are of the completed ones."""

    goal: str
    completed: int
    unfinished: int
    mean_s: float | None = None
    median_s: float | None = None
    fastest_s: float | None = None
    slowest_s: float | None = None
    latest_s: list[float]
    """The last few, oldest first."""


class DeviationCount(Schema):
    goal: str
    kind: str
    activity: str
    cause: str | None
    count: int


class Summary(Schema):
    start: Timestamp
    end: Timestamp
    source: str | None
    zone: str | None
    time_zone: str
    direct_work_rate: float | None
    """Direct work over classified time in view."""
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


class Stretch(Schema):
    start: Timestamp
    seconds: float
    activity: str
    category: str


class Lane(Schema):
    """Visits to one camera's view that follow one another without overlap."""

    source: str
    number: int
    visits: int
    worker: int | None
    """Set if the lane holds just one visit."""
    direct_work_rate: float | None
    categories: dict[str, float]
    stretches: list[Stretch]


class CrewBalance(Schema):
    start: Timestamp
    end: Timestamp
    whole_period: bool
    """If not, the period held too much, and this is its latest part."""
    slot_s: float | None
    """If set, each stretch shows the main activity of slots this long. Totals stay exact."""
    lanes: list[Lane]


class FloorMap(Schema):
    source: str
    cell_m: float
    cells: list[tuple[float, float, int]]
    """The x and z of a square's centre, and the seconds spent on it."""


class Estimate(Schema):
    """A share with its 95% interval, which is null where there is too little time to tell."""

    value: float | None
    low: float | None = None
    high: float | None = None


class Change(Schema):
    category: str
    before: Estimate
    after: Estimate
    difference: Estimate
    clear: bool
    """The difference's interval leaves out zero."""


class Side(Schema):
    start: Timestamp
    end: Timestamp
    coverage: Coverage


class Comparison(Schema):
    before: Side
    after: Side
    changes: list[Change]


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
