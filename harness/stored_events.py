"""Events to put in a store."""

from service.domain.events import Segment, from_ms, segment_id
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
