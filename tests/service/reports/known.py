"""A store small enough to add up by hand: one morning in Berlin, where 08:00 is 07:00 UTC."""

import tomllib
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from service.domain.events import Deviation, Gap, Goal, Segment, to_ms
from service.domain.samples import MotionSample
from service.domain.site import Site
from service.reports.periods import selected
from service.reports.summary import summarize
from service.store.scope import make_scope

BERLIN = ZoneInfo("Europe/Berlin")
HOSTILE = "=1+1<img src=x onerror=document.title='run'><a href=//x>"
SITE_FILE = f"""
time_zone = "Europe/Berlin"
crew_size = 2
categories = {{ "{HOSTILE}" = "direct_work" }}
[[shifts]]
start = "08:00"
end = "09:10"
"""
SITE = Site(**tomllib.loads(SITE_FILE))


def figures(figure, store, *more, start=None, end=None, source=None, zone=None, site=SITE):
    with store.reading() as connection:
        scope = make_scope(connection, selected(site, start, end, source, zone))
        return figure(connection, scope, *more)


def summary_of(store, start=None, end=None, site=SITE, **place):
    return figures(summarize, store, site, start=start, end=end, site=site, **place)


def at(clock, day="2026-03-02"):
    return datetime.fromisoformat(f"{day}T{clock}").replace(tzinfo=BERLIN)


def segment(worker, activity, start, end, zone=None, source="north"):
    start, end = (at(moment) if isinstance(moment, str) else moment for moment in (start, end))
    return Segment(
        id=f"{source}:{worker}:{to_ms(start)}",
        source=source,
        worker=worker,
        activity=activity,
        category=Site().categorize(activity),
        start=start,
        end=end,
        start_s=start.timestamp(),
        end_s=end.timestamp(),
        confidence=0.9,
        zone=zone,
    )


def _span(start, end):
    return {"start": at(start), "end": at(end), "start_s": 0, "end_s": 0}


def goal(start, end, completed=True, name="hang_board"):
    return Goal(
        id=name + start,
        source="north",
        worker=1,
        goal=name,
        confidence=1,
        completed=completed,
        **_span(start, end),
    )


def deviation(start, end, name="hang_board", cause="boards"):
    return Deviation(
        id=name + start,
        source="north",
        worker=1,
        goal=name,
        kind="added",
        activity="walk",
        cause=cause,
        probability=0.9,
        reason=f"Because of {cause}.",
        **_span(start, end),
    )


def fill(store):
    """In minutes: 70 of direct work, 10 carrying, 5 walking, 25 waiting and 10 unknown."""
    events = [
        segment(1, "tool_work", "08:00", "08:20", "wall"),
        segment(1, "idle", "08:20", "08:35", "wall"),
        segment(1, "unknown", "08:35", "08:45", "wall"),
        segment(1, "overhead_work", "08:45", "09:05", "wall"),
        segment(2, "carry", "08:05", "08:15", "stack"),
        segment(2, "walk", "08:15", "08:20"),
        segment(3, "idle", "08:40", "08:50", "stack"),
        segment(1, "low_work", "08:10", "08:20", source="south"),
        Gap(id="gap", source="south", start=at("08:20"), end=at("08:50"), reason="Unplugged."),
        goal("08:00", "08:04"),
        goal("08:04", "08:10"),
        goal("08:10", "08:21"),
        goal("08:45", "08:47", completed=False),
        deviation("08:12", "08:13"),
    ]
    # A hundred seconds across 08:15: half a metre each, bent for 30, with the knees seen for 40.
    samples = [
        MotionSample(
            "north",
            2,
            to_ms(at("08:14") + timedelta(seconds=n)),
            "stack",
            1.1 if n < 70 else -0.1,
            3.0,
            0.5,
            n < 30,
            n < 10 if n < 40 else None,
            False,
        )
        for n in range(100)
    ]
    with store.writing() as transaction:
        transaction.append(events, samples)
        transaction.set_open_segments("north", [segment(3, "tool_work", "08:50", "09:10", "stack")])


def fill_with_hostile_names(store):
    """Two minutes, a day after the rest."""
    start, minute = at("08:00", "2026-03-03"), timedelta(minutes=1)
    moved = {"source": HOSTILE, "start": start, "end": start + minute}
    store.append(
        [
            segment(1, HOSTILE, start, start + minute, HOSTILE, HOSTILE),
            segment(1, "idle", start + minute, start + 2 * minute, HOSTILE, HOSTILE),
            goal("08:00", "08:01", name=HOSTILE).model_copy(update=moved),
            deviation("08:00", "08:01", HOSTILE, HOSTILE).model_copy(update=moved),
        ],
        [MotionSample(HOSTILE, 1, to_ms(start), HOSTILE, 0.0, 3.0, 0.0, False, False, False)],
    )
