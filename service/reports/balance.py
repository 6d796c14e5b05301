"""The crew-balance chart: who did what beside whom."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from service.domain.events import from_ms
from service.reports.shapes import CrewBalance, Lane, RoleSplit, Stretch
from service.reports.shares import split
from service.store.annotations import recorded_footage
from service.store.columns import Column
from service.store.overlay import VisitKey
from service.store.period_segments import SegmentColumns, segment_columns
from service.store.rollup import QUARTER_MS
from service.store.scope import Scope
from service.store.totals import TimeTotals, time_totals

MOST_WORKER_HOURS = 2000
"""A period with more than this, about a month of a large crew, is charted by its latest part."""
LATEST_WORKER_HOURS = 100
LONGEST_PAUSE_MS = 7_200_000
SLOTS = 480
"""A lane with more segments than this is drawn in as many equal slots."""


class _LaneRows(NamedTuple):
    role: str | None
    number: int
    visits: list[tuple[int, str, int]]
    """The start, source and worker of each."""
    start_ms: Column
    end_ms: Column
    activity: Column
    """An index into the chart's list of activities, each with its category."""


def charted_part(scope: Scope, totals: TimeTotals) -> Scope:
    """Return the period, or its latest part if it holds too many segments to read each."""
    if totals.kinds.total() <= MOST_WORKER_HOURS * 3_600_000:
        return scope
    latest = list(reversed(totals.quarters))
    held_ms = np.cumsum([totals.quarters[quarter].total() for quarter in latest])
    first = latest[np.searchsorted(held_ms, LATEST_WORKER_HOURS * 3_600_000)]
    return scope.during(max(scope.from_ms, first * QUARTER_MS), scope.to_ms)


def crew_balance(
    connection: sqlite3.Connection,
    scope: Scope,
    read: tuple[Scope, SegmentColumns] | None = None,
) -> CrewBalance:
    """Pack the visits into lanes. Pass the charted part and its segments if they are `read`."""
    if read is None:
        part = charted_part(scope, time_totals(connection, scope))
        read = part, segment_columns(connection, part)
    lanes, activities = _lanes(read[1], scope.overlay.roles, consecutive_recordings(connection))
    start = min((int(lane.start_ms[0]) for lane in lanes), default=scope.from_ms)
    end = max((int(lane.end_ms[-1]) for lane in lanes), default=scope.to_ms)
    spans = _busy_spans(read[1].start_ms, read[1].end_ms)
    crowded = any(len(lane.activity) > SLOTS for lane in lanes)
    slot_ms = 1000 * -(sum(a - b for a, b in spans) // (1000 * SLOTS)) if crowded else None
    roles: dict[str, Counter[str]] = defaultdict(Counter)
    for lane in lanes:
        if lane.role:
            roles[lane.role] += _category_ms(lane, activities)
    return CrewBalance(
        start=from_ms(start),
        end=from_ms(end),
        whole_period=read[0] == scope,
        slot_s=slot_ms and slot_ms / 1000,
        spans=[(from_ms(a), from_ms(b)) for a, b in spans],
        lanes=[_describe(lane, activities, slot_ms) for lane in lanes],
        roles=[RoleSplit(role=role, **split(ms)) for role, ms in roles.items()],
    )


def _busy_spans(start_ms: Column, end_ms: Column) -> list[tuple[int, int]]:
    """Split the time where nobody is seen for long, as at night or between two short clips."""
    if not len(start_ms):
        return []
    order = np.argsort(start_ms)
    starts, ends = start_ms[order], np.maximum.accumulate(end_ms[order])
    pauses = (starts[1:] - ends[:-1]).clip(0)
    busy_ms = ends[-1] - starts[0] - pauses.sum()
    long = pauses > np.clip(2 * busy_ms, 60_000, LONGEST_PAUSE_MS)
    return list(
        zip(starts[np.r_[True, long]].tolist(), ends[np.r_[long, True]].tolist(), strict=True)
    )


def consecutive_recordings(connection: sqlite3.Connection) -> set[str]:
    """Return the recordings, if they follow one another as the clips of one camera do."""
    footage = recorded_footage(connection)
    in_turn = all(a.end_ms <= b.start_ms + 1000 for a, b in pairwise(footage))
    return {each.source for each in footage if in_turn}


def _lanes(
    segments: SegmentColumns, roles: Mapping[VisitKey, str], one_camera: Collection[str]
) -> tuple[list[_LaneRows], list[tuple[str, str]]]:
    kinds, kind, worker, start_ms, end_ms = segments
    activities = {each: n for n, each in enumerate(sorted({row[1:] for row in kinds}))}
    activity = np.array([activities[row[1:]] for row in kinds], np.int64)[kind]
    source = np.unique([row[0] for row in kinds], return_inverse=True)[1][kind]
    order = np.lexsort((start_ms, worker, source))
    changes = np.flatnonzero(np.diff(worker[order]) | np.diff(source[order])) + 1

    def visitor(rows: Column) -> VisitKey:
        return kinds[kind[rows[0]]][0], int(worker[rows[0]])

    groups: dict[tuple[bool, str], list[Column]] = defaultdict(list)
    for visit in np.split(order, changes) if len(order) else ():
        role, camera = roles.get(visitor(visit)), visitor(visit)[0]
        groups[not role, role or ("" if camera in one_camera else camera)].append(visit)
    lanes = []
    for (no_role, name), visits in sorted(groups.items()):
        packed = sorted(_packed(visits, start_ms, end_ms), key=lambda each: worker[each[0][0]])
        for number, lane in enumerate(packed, 1):
            rows = np.concatenate(lane)
            its_visits = [(int(start_ms[visit[0]]), *visitor(visit)) for visit in lane]
            times = start_ms[rows], end_ms[rows]
            lanes.append(
                _LaneRows(None if no_role else name, number, its_visits, *times, activity[rows])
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


def _category_ms(lane: _LaneRows, activities: list[tuple[str, str]]) -> Counter[str]:
    ms: Counter[str] = Counter()
    for activity, total in enumerate(np.bincount(lane.activity, lane.end_ms - lane.start_ms)):
        ms[activities[activity][1]] += round(total)
    return +ms


def _describe(lane: _LaneRows, activities: list[tuple[str, str]], slot_ms: int | None) -> Lane:
    drawn = _in_slots(lane, activities, slot_ms) if slot_ms else lane
    middles = (drawn.start_ms + drawn.end_ms) // 2
    visit = np.searchsorted([each[0] for each in lane.visits], middles, "right").clip(1) - 1
    rows = np.transpose([drawn.start_ms, drawn.end_ms, drawn.activity, visit]).tolist()
    return Lane(
        source=lane.visits[0][1],
        role=lane.role,
        number=lane.number,
        visits=len(lane.visits),
        worker=lane.visits[0][2] if len(lane.visits) == 1 else None,
        stretches=[
            Stretch(
                start=from_ms(start),
                seconds=(end - start) / 1000,
                activity=activities[activity][0],
                category=activities[activity][1],
                source=lane.visits[visit][1],
                worker=lane.visits[visit][2],
            )
            for start, end, activity, visit in rows
        ],
        **split(_category_ms(lane, activities)),
    )


def _in_slots(lane: _LaneRows, activities: list[tuple[str, str]], slot_ms: int) -> _LaneRows:
    """Reduce a lane to the main activity of each slot in which someone was mostly in view."""
    # Only the slots that hold anything, and the one after: clips may lie years apart.
    first, last = lane.start_ms // slot_ms, lane.end_ms // slot_ms + 1
    long = np.flatnonzero(last - first > 1)
    edges = slot_ms * np.unique(
        np.concatenate([first, last, *map(np.arange, first[long], last[long])])
    )
    # Cut at every edge of either kind, each piece lies in one slot and in at most one segment.
    cuts = np.union1d(edges, [lane.start_ms, lane.end_ms])
    segment = np.searchsorted(lane.start_ms, cuts[:-1], "right") - 1
    in_view = (segment >= 0) & (cuts[:-1] < lane.end_ms[segment])
    ms = np.zeros((len(edges), len(activities)))
    np.add.at(
        ms,
        (np.searchsorted(edges, cuts[:-1], "right") - 1, lane.activity[segment]),
        np.diff(cuts) * in_view,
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
