"""Events to put in a store."""

from service.domain.events import Alert, Deviation, Gap, Goal, Segment, from_ms, segment_id
from service.domain.samples import MotionSample
from service.domain.site import DEFAULT_CATEGORIES

MONDAY_MS = 1_799_049_600_000


def segment(start_s, end_s, *, source="north", worker=1, activity="walk", zone=None):
    return Segment(
        id=segment_id(source, worker, start_s),
        source=source,
        worker=worker,
        activity=activity,
        category=DEFAULT_CATEGORIES.get(activity, "unclassified"),
        start=from_ms(MONDAY_MS + round(start_s * 1000)),
        end=from_ms(MONDAY_MS + round(end_s * 1000)),
        start_s=start_s,
        end_s=end_s,
        confidence=0.9,
        zone=zone,
    )


def sample(t, *, source="north", worker=1):
    return MotionSample(
        source, worker, MONDAY_MS + round(t * 1000), None, 1, 2, 0.5, False, None, True
    )


def _times(start_s, end_s):
    start, end = (from_ms(MONDAY_MS + round(t * 1000)) for t in (start_s, end_s))
    return {"start": start, "end": end, "start_s": start_s, "end_s": end_s}


def goal(start_s, end_s, *, source="north", worker=1, name="fetch", completed=True):
    fields = {"source": source, "worker": worker, "goal": name, "completed": completed}
    id_ = f"{source}:{worker}:{name}:{start_s}"
    return Goal(id=id_, confidence=0.9, **fields, **_times(start_s, end_s))


def deviation(start_s, end_s, *, source="north", worker=1, name="fetch"):
    fields = {"kind": "added", "activity": "idle", "cause": None, "probability": 0.8}
    who = {"source": source, "worker": worker, "goal": name}
    id_ = f"{source}:{worker}:added:{start_s}"
    return Deviation(id=id_, reason="Waited.", **who, **fields, **_times(start_s, end_s))


def gap(start_s, end_s, *, source="north"):
    id_ = f"{source}:gap:{start_s}"
    return Gap(id=id_, source=source, reason="Unplugged.", **_times(start_s, end_s))


def alert(start_s, end_s=None, *, source="north"):
    """The event that raises it, or with an end the one that clears it."""
    times, cleared = _times(start_s, end_s or start_s), end_s is not None
    return Alert(
        id=f"{source}:alert:{start_s}{':cleared' * cleared}",
        source=source,
        rule="long wait",
        kind="waiting",
        state="cleared" if cleared else "raised",
        start=times["start"],
        end=times["end"] if cleared else None,
        message="The crew has waited for 5 minutes.",
    )


def one_of_each(source="north"):
    makers = (segment, gap, goal, deviation)
    events = [make(10 * n, 10 * n + 5, source=source) for n, make in enumerate(makers)]
    return [*events, alert(40, source=source), alert(40, 45, source=source)]
