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
    """Scheduled time in which no camera saw the crew, gaps included. Each shift counts alone."""
    corrected_s: float
    """The time in view whose activity a person gave."""
    dropped_s: float
    """Left out of every figure, because a person said that it was no worker."""


class CategoryShare(Schema):
    category: str
    seconds: float
    share: float | None
    """Of classified time. Null for unclassified time, which stands apart."""
    share_in_view: float
    """Of all time in view."""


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
    seen_s: float
    """That time."""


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
    corrected: bool


class Moment(Schema):
    """Where to look in the footage."""

    source: str
    worker: int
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
    latest: list[Moment]
    """The same cycles."""
    slowest: Moment | None


class DeviationCount(Schema):
    goal: str
    kind: str
    activity: str
    cause: str | None
    count: int
    latest: Moment


class AuditedShare(Schema):
    """A share of all workers' time in view, with its 95% interval."""

    share: float
    low: float
    high: float


class Confusion(Schema):
    """How often the model named one category where the checker saw another, or no worker."""

    model: str
    checker: str
    count: int


class AuditFigures(Schema):
    """What random checks by a person show, with missed and false workers allowed for."""

    categories: dict[str, AuditedShare]
    checks: int
    """Instants."""
    answers: int
    """One for each person at each instant."""
    answers_needed: int | None
    """About how many more bring every interval within 5 points. Null if none would."""
    cannot_tell: int
    missed_share: float
    """Of the time in view: the tracker did not see the worker."""
    covered_share: float
    """Of the tracked time: that open to the draw. The intervals allow anything in the rest."""
    start: Timestamp
    end: Timestamp
    """The first and last moment of that time."""
    trained_on: int
    """Checks that the model has learnt from. They count as plain work sampling does."""
    scored_answers: int
    """Those that name a worker, and that the model was not trained on."""
    agreement: float | None
    """The share of them for which the model had the same category."""
    confusions: list[Confusion]

    @property
    def speaks_for_period(self) -> bool:
        """Whether enough of the period was open to the draw for a report to lead with it."""
        return self.covered_share >= 0.75


class RateRange(Schema):
    low: float
    high: float


class Summary(Schema):
    start: Timestamp
    end: Timestamp
    source: str | None
    zone: str | None
    time_zone: str
    direct_work_rate: float | None
    """Direct work over classified time in view."""
    direct_work_range: RateRange | None
    """Direct work over all time in view, if none or all of the unclassified time was work."""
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


class Stretch(Schema):
    start: Timestamp
    seconds: float
    activity: str
    category: str
    source: str
    worker: int


class Lane(Schema):
    """Visits that follow one another without overlap: of one role, or else to one camera's view.

    Recordings that follow one another count as one camera.
    """

    source: str
    """Of its first visit."""
    role: str | None
    number: int
    visits: int
    worker: int | None
    """Set if the lane holds just one visit."""
    direct_work_rate: float | None
    categories: dict[str, float]
    stretches: list[Stretch]


class RoleSplit(Split):
    role: str


class CrewBalance(Schema):
    start: Timestamp
    end: Timestamp
    whole_period: bool
    """If not, the period held too much, and this is its latest part."""
    slot_s: float | None
    """If set, each stretch shows the main activity of slots this long. Totals stay exact."""
    spans: list[tuple[Timestamp, Timestamp]]
    """The stretches in which anyone was seen. A chart leaves out the long pauses between them."""
    lanes: list[Lane]
    roles: list[RoleSplit]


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
    audit: AuditFigures | None


class Comparison(Schema):
    before: Side
    after: Side
    changes: list[Change]
    """In shares of classified time, as the model has them."""
    audited_changes: list[Change] | None
    """In shares of all time in view, where both periods are audited."""


class Loss(Schema):
    """The time of one category other than direct work, in one zone."""

    category: str
    zone: str | None
    seconds: float
    share_in_view: float
    worst_hour: Timestamp
    worst_hour_s: float
    longest: Wait | None


class StepTime(Schema):
    """One activity's time within the cycles in which it occurs."""

    activity: str
    category: str
    cycles: int
    median_s: float
    fastest_s: float
    slowest_s: float
    share: float
    """Of all the cycles' time."""


class HourLifts(Schema):
    start: Timestamp
    lifts: int


class Productivity(Schema):
    amount: float
    unit: str
    counted: bool
    """They are cycles that the model counted, not a quantity that a person entered."""
    labour_s: float
    scheduled: bool
    """The labour is crew size times shift hours. Otherwise it is workers' time in view."""
    per_labour_hour: float


class Findings(Schema):
    productivity: list[Productivity]
    losses: list[Loss]
    steps: dict[str, list[StepTime]]
    """By goal. These and the lifts cover the same time as the crew balance."""
    lifts: list[HourLifts]
    lifts_per_worker_hour: float | None


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
