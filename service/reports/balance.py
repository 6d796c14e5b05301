"""The crew-balance chart: who did what beside whom."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from service.events import from_ms
from service.reports.scope import CUT_TIMES, SEGMENTS_IN_SCOPE, Scope, last_seen_ms
from service.reports.shapes import CrewBalance, Lane, Stretch
from service.reports.shares import split
from service.reports.totals import time_totals
from service.store.rollup import QUARTER_MS
from service.store.rows import CATEGORY

LONGEST_QUARTERS = 96
MOST_WORKER_HOURS = 100
SLOTS = 480
"""A lane with more segments than this is drawn in as many equal slots."""

_Piece = tuple[int, int, str, str]
"""Start, end, activity and category."""
_Kinds = dict[tuple[str, str], int]
"""Milliseconds by activity and category."""


@dataclass(slots=True)
class _Lane:
    pieces: list[_Piece] = field(default_factory=list)
    workers: list[int] = field(default_factory=list)


def crew_balance(connection: sqlite3.Connection, scope: Scope) -> CrewBalance:
    shown = _latest_part(connection, scope)
    visits: dict[str, dict[int, list[_Piece]]] = defaultdict(lambda: defaultdict(list))
    # The category is looked up once for each kind, not for each of 100,000 segments.
    categories = {
        row[:3]: row[3]
        for row in connection.execute(
            f"SELECT source, activity, zone, {CATEGORY} FROM segment_kinds"
        )
    }
    for source, worker, start, end, activity, zone in connection.execute(
        f"SELECT source, worker, {CUT_TIMES}, activity, ifnull(zone, '') FROM {SEGMENTS_IN_SCOPE}",
        shown.parameters,
    ):
        visits[source][worker].append((start, end, activity, categories[source, activity, zone]))
    lanes = [
        (source, number, lane)
        for source in sorted(visits)
        for number, lane in enumerate(_packed(visits[source]), 1)
    ]
    start = min((lane.pieces[0][0] for *_, lane in lanes), default=scope.from_ms)
    end = max((lane.pieces[-1][1] for *_, lane in lanes), default=scope.to_ms)
    crowded = any(len(lane.pieces) > SLOTS for *_, lane in lanes)
    slot_ms = 1000 * -((start - end) // (1000 * SLOTS)) if crowded else None
    return CrewBalance(
        start=from_ms(start),
        end=from_ms(end),
        whole_period=shown == scope,
        slot_s=slot_ms and slot_ms / 1000,
        lanes=[_describe(source, number, lane, slot_ms) for source, number, lane in lanes],
    )


def _latest_part(connection: sqlite3.Connection, scope: Scope) -> Scope:
    """As much of the period's end as one chart can hold."""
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


def _packed(visits: dict[int, list[_Piece]]) -> list[_Lane]:
    """Each visit takes the first lane that is free, which needs the fewest lanes."""
    lanes: list[_Lane] = []
    for visit, worker in sorted((sorted(pieces), worker) for worker, pieces in visits.items()):
        lane = next((each for each in lanes if each.pieces[-1][1] <= visit[0][0]), None)
        if lane is None:
            lanes.append(lane := _Lane())
        lane.pieces += visit
        lane.workers.append(worker)
    return sorted(lanes, key=lambda lane: lane.workers[0])


def _describe(source: str, number: int, lane: _Lane, slot_ms: int | None) -> Lane:
    ms: Counter[str] = Counter()
    for start, end, _, category in lane.pieces:
        ms[category] += end - start
    pieces = _in_slots(lane.pieces, slot_ms) if slot_ms else lane.pieces
    stretches = [
        Stretch(
            start=from_ms(start), seconds=(end - start) / 1000, activity=name, category=category
        )
        for start, end, name, category in pieces
    ]
    return Lane(
        source=source,
        number=number,
        visits=len(lane.workers),
        worker=lane.workers[0] if len(lane.workers) == 1 else None,
        stretches=stretches,
        **split(ms),
    )


def _in_slots(pieces: Iterable[_Piece], slot_ms: int) -> Iterator[_Piece]:
    """The main activity of each slot's main category, where someone was mostly in view."""
    slots: dict[int, _Kinds] = defaultdict(lambda: defaultdict(int))
    for start, end, activity, category in pieces:
        for slot in range(start // slot_ms, -(-end // slot_ms)):
            low, high = slot * slot_ms, (slot + 1) * slot_ms
            inside = (end if end < high else high) - (start if start > low else low)
            slots[slot][activity, category] += inside
    kept = [(slot, _main(ms)) for slot, ms in slots.items() if 2 * sum(ms.values()) >= slot_ms]
    for (_, (activity, category)), run in groupby(
        enumerate(kept), lambda at: (at[1][0] - at[0], at[1][1])
    ):
        numbers = [slot for _, (slot, _) in run]
        yield numbers[0] * slot_ms, (numbers[-1] + 1) * slot_ms, activity, category


def _main(ms: _Kinds) -> tuple[str, str]:
    categories: dict[str, int] = defaultdict(int)
    for (_, category), each in ms.items():
        categories[category] += each
    return max(ms, key=lambda kind: (categories[kind[1]], ms[kind]))
