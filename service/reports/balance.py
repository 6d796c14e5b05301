"""The crew-balance chart: who did what beside whom."""

import sqlite3
from collections import Counter
from typing import NamedTuple

import numpy as np

from service.domain.events import from_ms
from service.reports.shapes import CrewBalance, Lane, Stretch
from service.reports.shares import split
from service.store.columns import Column
from service.store.period_segments import segment_columns
from service.store.rollup import QUARTER_MS
from service.store.scope import Scope, last_seen_ms
from service.store.totals import time_totals

LONGEST_QUARTERS = 96
MOST_WORKER_HOURS = 100
SLOTS = 480
"""A lane with more segments than this is drawn in as many equal slots."""


class _LaneRows(NamedTuple):
    source: str
    number: int
    workers: list[int]
    start_ms: Column
    end_ms: Column
    activity: Column
    """An index into the chart's list of activities, each with its category."""


def crew_balance(connection: sqlite3.Connection, scope: Scope) -> CrewBalance:
    shown = _latest_part(connection, scope)
    lanes, activities = _read_lanes(connection, shown)
    start = min((int(lane.start_ms[0]) for lane in lanes), default=scope.from_ms)
    end = max((int(lane.end_ms[-1]) for lane in lanes), default=scope.to_ms)
    crowded = any(len(lane.activity) > SLOTS for lane in lanes)
    slot_ms = 1000 * -((start - end) // (1000 * SLOTS)) if crowded else None
    return CrewBalance(
        start=from_ms(start),
        end=from_ms(end),
        whole_period=shown == scope,
        slot_s=slot_ms and slot_ms / 1000,
        lanes=[_describe(lane, activities, slot_ms) for lane in lanes],
    )


def _latest_part(connection: sqlite3.Connection, scope: Scope) -> Scope:
    """Shorten the period to as much of its end as one chart can hold."""
    last_ms = last_seen_ms(connection, scope)
    if last_ms is None:
        return scope
    first, held_ms = (last_ms - 1) // QUARTER_MS - LONGEST_QUARTERS + 1, 0
    day = scope.during(max(scope.from_ms, first * QUARTER_MS), scope.to_ms)
    for quarter, ms in reversed(time_totals(connection, day).quarters.items()):
        if (held_ms := held_ms + ms.total()) > MOST_WORKER_HOURS * 3_600_000:
            first = quarter
            break
    earlier = scope.during(scope.from_ms, first * QUARTER_MS)
    if earlier.from_ms >= earlier.to_ms or last_seen_ms(connection, earlier) is None:
        return scope
    return scope.during(earlier.to_ms, scope.to_ms)


def _read_lanes(
    connection: sqlite3.Connection, scope: Scope
) -> tuple[list[_LaneRows], list[tuple[str, str]]]:
    kinds, kind, worker, start_ms, end_ms = segment_columns(connection, scope)
    activities = {activity: n for n, activity in enumerate(sorted({row[1:] for row in kinds}))}
    activity = np.array([activities[row[1:]] for row in kinds], np.int64)[kind]
    sources, source_of = np.unique([row[0] for row in kinds], return_inverse=True)
    source = source_of[kind]
    order = np.lexsort((start_ms, worker, source))
    changes = np.flatnonzero(np.diff(worker[order]) | np.diff(source[order])) + 1
    visits: dict[str, list[Column]] = {}
    for visit in np.split(order, changes) if len(order) else ():
        visits.setdefault(str(sources[source[visit[0]]]), []).append(visit)
    lanes = []
    for name, its_visits in visits.items():
        packed = sorted(_packed(its_visits, start_ms, end_ms), key=lambda each: worker[each[0][0]])
        for number, lane in enumerate(packed, 1):
            rows, workers = np.concatenate(lane), [int(worker[visit[0]]) for visit in lane]
            lanes.append(
                _LaneRows(name, number, workers, start_ms[rows], end_ms[rows], activity[rows])
            )
    return lanes, list(activities)


def _packed(visits: list[Column], start_ms: Column, end_ms: Column) -> list[list[Column]]:
    """Pack visits (lists of rows) into the fewest lanes: each takes the first that is free."""
    lanes: list[list[Column]] = []
    for visit in sorted(visits, key=lambda rows: start_ms[rows[0]]):
        lane = next((each for each in lanes if end_ms[each[-1][-1]] <= start_ms[visit[0]]), None)
        if lane is None:
            lanes.append(lane := [])
        lane.append(visit)
    return lanes


def _describe(lane: _LaneRows, activities: list[tuple[str, str]], slot_ms: int | None) -> Lane:
    ms: Counter[str] = Counter()
    for activity, total in enumerate(
        np.bincount(lane.activity, lane.end_ms - lane.start_ms).tolist()
    ):
        ms[activities[activity][1]] += round(total)
    drawn = _in_slots(lane, activities, slot_ms) if slot_ms else lane
    stretches = [
        Stretch(
            start=from_ms(start),
            seconds=(end - start) / 1000,
            activity=activities[activity][0],
            category=activities[activity][1],
        )
        for start, end, activity in np.transpose(
            [drawn.start_ms, drawn.end_ms, drawn.activity]
        ).tolist()
    ]
    return Lane(
        source=lane.source,
        number=lane.number,
        visits=len(lane.workers),
        worker=lane.workers[0] if len(lane.workers) == 1 else None,
        stretches=stretches,
        **split(+ms),
    )


def _in_slots(lane: _LaneRows, activities: list[tuple[str, str]], slot_ms: int) -> _LaneRows:
    """Reduce a lane to the main activity of each slot in which someone was mostly in view."""
    edges = slot_ms * np.arange(lane.start_ms[0] // slot_ms, lane.end_ms[-1] // slot_ms + 2)
    # Cut at every edge of either kind, each piece lies in one slot and in at most one segment.
    cuts = np.union1d(edges, [lane.start_ms, lane.end_ms])
    segment = np.searchsorted(lane.start_ms, cuts[:-1], "right") - 1
    in_view = (segment >= 0) & (cuts[:-1] < lane.end_ms[segment])
    ms = np.zeros((len(edges), len(activities)))
    np.add.at(
        ms, ((cuts[:-1] - edges[0]) // slot_ms, lane.activity[segment]), np.diff(cuts) * in_view
    )
    _, category = np.unique([category for _, category in activities], return_inverse=True)
    main_category = (ms @ np.eye(category.max() + 1)[category]).argmax(axis=1)
    main = np.where(category == main_category[:, None], ms, -1).argmax(axis=1)
    main[2 * ms.sum(axis=1) < slot_ms] = -1
    # The last row is a slot past the end, so every run that is drawn has one after it.
    firsts = np.flatnonzero(np.diff(main, prepend=-1))
    drawn = main[firsts[:-1]] >= 0
    starts, ends = firsts[:-1][drawn], firsts[1:][drawn]
    return lane._replace(start_ms=edges[starts], end_ms=edges[ends], activity=main[starts])
