"""Marks in the store the time that one of a box's cameras shares with another of them."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from capture.runtime.observe import is_track_file
from capture.settings import CameraSettings
from capture.sources import source_name
from capture.sources.frames import SourceInfo
from service.reports.scope import CUT_TIMES, SEGMENTS_IN_SCOPE, Scope
from service.runtime.overlap.matching import Alignment, Paths, find_alignment, find_twins
from service.store import Store, rollup
from service.store.categories import box_of
from service.store.database import read_meta
from service.store.rollup import QUARTER_MS, Double

ALIGNMENT_QUARTERS = 48
"""How long a proof holds. Longer suits crews who seldom walk; a camera may have been moved."""
LONGEST_STEP_MS = 2000
_QUARTERS_A_COMMIT = 16

_Proofs = dict[str, tuple[int, float, float, float, float]]
"""For each pair of cameras, the quarter of its latest alignment, and the turn and shift."""


class _View(NamedTuple):
    source: str
    workers: list[int]
    paths: Paths


def note_source(store: Store, camera: CameraSettings, info: SourceInfo) -> None:
    """Only cameras with a clock are compared. A track file is one worker, whose companion's file
    may hold the same path, and recordings without a clock are only made to start together."""
    key = f"unmatched:{source_name(camera)}"
    unmatched = is_track_file(camera.source) or not (info.live or info.started_at is not None)
    if unmatched != bool(store.get(key)):
        store.put(key, unmatched)


def mark_doubles(store: Store, stop: threading.Event | None = None) -> None:
    """Goes through the quarter hours that have changed since it last ran."""
    with store.reading() as connection:
        sources = connection.execute("SELECT DISTINCT source FROM segment_kinds")
        if not _neighbours(store, connection, sources):
            return
    proofs: _Proofs = store.get("alignments") or {}
    after = -1
    while not (stop and stop.is_set()) and (quarters := _take_changed(store, after)):
        with store.reading() as connection:
            found = {q: _doubles(store, connection, q, proofs) for q in quarters}
        with store.writing() as transaction:
            for quarter, doubles in found.items():
                rollup.set_doubles(transaction.connection, quarter, doubles)
            transaction.connection.executemany(
                "DELETE FROM changed_quarters WHERE quarter = ? AND taken", zip(quarters)
            )
            transaction.put("alignments", proofs)
        after = quarters[-1]


def _take_changed(store: Store, after: int) -> list[int]:
    """A quarter that changes meanwhile is no longer `taken`, and so stays for the next run."""
    with store.writing() as transaction:
        taken = transaction.connection.execute(
            "UPDATE changed_quarters SET taken = true WHERE quarter IN (SELECT quarter FROM"
            " changed_quarters WHERE quarter > ? ORDER BY quarter LIMIT ?) RETURNING quarter",
            (after, _QUARTERS_A_COMMIT),
        )
        return sorted(quarter for (quarter,) in taken)


def _neighbours(
    store: Store, connection: sqlite3.Connection, sources: Iterable[tuple[str]]
) -> list[tuple[str, str]]:
    boxes = defaultdict(list)
    for (source,) in sorted(sources):
        if not read_meta(connection, f"unmatched:{source}"):
            boxes[box_of(source, store.mappings)].append(source)
    return [pair for cameras in boxes.values() for pair in combinations(cameras, 2)]


def _doubles(
    store: Store, connection: sqlite3.Connection, quarter: int, proofs: _Proofs
) -> list[Double]:
    placed = connection.execute(
        "SELECT DISTINCT source FROM motion_totals WHERE quarter = ? AND placed_s", (quarter,)
    )
    pairs = _neighbours(store, connection, placed)
    views = _views(connection, quarter) if pairs else {}
    twins = [
        twin
        for a, b in pairs
        if {a, b} <= views.keys()
        for twin in _twins(views[a], views[b], quarter, proofs)
    ]
    worth = _worth(connection, quarter) if twins else {}
    doubled: dict[tuple[str, int], set[int]] = defaultdict(set)
    for visits, seconds in twins:
        doubled[min(visits, key=lambda visit: (worth.get(visit, 0), visit))].update(seconds)
    start_ms = quarter * QUARTER_MS
    return [
        Double(*visit, start_ms + 1000 * first, start_ms + 1000 * (last + 1))
        for visit, seconds in doubled.items()
        for first, last in zip(
            sorted(s for s in seconds if s - 1 not in seconds),
            sorted(s for s in seconds if s + 1 not in seconds),
            strict=True,
        )
    ]


def _twins(
    first: _View, second: _View, quarter: int, proofs: _Proofs
) -> Iterator[tuple[list[tuple[str, int]], list[int]]]:
    key, known = repr((first.source, second.source)), None
    if key in proofs and abs(quarter - proofs[key][0]) <= ALIGNMENT_QUARTERS:
        known = Alignment(complex(*proofs[key][1:3]), complex(*proofs[key][3:]))
    if (found := find_alignment(first.paths, second.paths, known)) is None:
        if known:
            del proofs[key]
        return
    if found is not known:
        proofs[key] = quarter, found.turn.real, found.turn.imag, found.shift.real, found.shift.imag
    for a, b, seconds in find_twins(found, first.paths, second.paths):
        yield [(first.source, first.workers[a]), (second.source, second.workers[b])], seconds


def _views(connection: sqlite3.Connection, quarter: int) -> dict[str, _View]:
    """Each camera samples at instants of its own, so all are read at the middle of each second."""
    start_ms = quarter * QUARTER_MS
    visits: dict[str, dict[int, list[tuple[int, float, float]]]]
    visits = defaultdict(lambda: defaultdict(list))
    for source, worker, ms, x, z in connection.execute(
        "SELECT source, worker, time_ms - :start, x, z FROM samples WHERE x IS NOT NULL"
        " AND time_ms BETWEEN :start - :step AND :end + :step ORDER BY time_ms",
        {"start": start_ms, "end": start_ms + QUARTER_MS, "step": LONGEST_STEP_MS},
    ):
        visits[source][worker].append((ms, x, z))
    return {
        source: _View(source, list(crew), np.array(list(map(_path, crew.values()))))
        for source, crew in visits.items()
    }


def _path(samples: list[tuple[int, float, float]]) -> Paths:
    ms, x, z = np.array(samples).T
    middles = np.arange(500, QUARTER_MS, 1000)
    steps_ms = np.diff(ms, prepend=-np.inf, append=np.inf)[np.searchsorted(ms, middles)]
    return np.where(steps_ms <= LONGEST_STEP_MS, np.interp(middles, ms, x + 1j * z), np.nan)


def _worth(connection: sqlite3.Connection, quarter: int) -> dict[tuple[str, int], float]:
    """The view that more often knows the activity and the zone is the one that counts."""
    rows = connection.execute(
        f"WITH cut (source, worker, from_ms, to_ms, known) AS (SELECT source, worker, {CUT_TIMES},"
        f" (activity != 'unknown') + (zone IS NOT NULL) FROM {SEGMENTS_IN_SCOPE})"
        " SELECT source, worker, total(known * (to_ms - from_ms)) / max(1, sum(to_ms - from_ms))"
        " FROM cut GROUP BY 1, 2",
        Scope(quarter * QUARTER_MS, (quarter + 1) * QUARTER_MS).parameters,
    )
    return {(source, worker): worth for source, worker, worth in rows}
