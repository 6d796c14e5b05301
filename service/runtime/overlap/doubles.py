"""Marks in the store the time that one of a box's cameras shares with another of them."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from capture.runtime.observe import is_track_file
from capture.settings import CameraSettings
from capture.sources import source_name
from capture.sources.frames import SourceInfo
from service.runtime.overlap.matching import (
    Alignment,
    Paths,
    find_alignment,
    match_visits,
    postures_differ,
)
from service.store import Store, overlap
from service.store.categories import box_of
from service.store.database import read_meta
from service.store.rollup import QUARTER_MS, Double

ALIGNMENT_QUARTERS = 48
"""How long a proof holds. Longer suits crews who seldom walk; a camera may have been moved."""
LONGEST_STEP_MS = 2000
_QUARTERS_A_COMMIT = 16

_Alignments = dict[str, tuple[int, float, float, float, float]]
"""For each pair of cameras, the quarter of its latest alignment, and the turn and shift."""


class _View(NamedTuple):
    source: str
    workers: list[int]
    paths: Paths
    postures: NDArray[np.float64]
    """`[visit, second]`: 1 while bent, kneeling or reaching overhead, else 0; NaN if unknown."""


def note_source(store: Store, camera: CameraSettings, info: SourceInfo) -> None:
    """Record whether a source may be matched with others: only cameras with a clock may."""
    # A track file is one worker, whose companion's file may hold the same path. Recordings
    # without a clock are only made to start together.
    key = f"unmatched:{source_name(camera)}"
    unmatched = is_track_file(camera.source) or not (info.live or info.started_at is not None)
    if unmatched != bool(store.get(key, bool)):
        store.put(key, unmatched)


def mark_doubles(store: Store, stop: threading.Event | None = None) -> None:
    """Find doubly seen workers in the quarter hours that changed since the last call."""
    with store.reading() as connection:
        pairs = _neighbours(store, connection, overlap.recorded_sources(connection))
        if not (pairs and overlap.has_changed_quarters(connection)):
            return
    alignments = store.get("alignments", _Alignments) or {}
    after = -1
    while not (stop and stop.is_set()) and (
        quarters := overlap.take_changed_quarters(store, after, _QUARTERS_A_COMMIT)
    ):
        with store.reading() as connection:
            found = {q: _doubles(store, connection, q, alignments) for q in quarters}
        with store.writing() as transaction:
            overlap.save_doubles(transaction, found)
            transaction.put("alignments", alignments)
        after = quarters[-1]


def _neighbours(
    store: Store, connection: sqlite3.Connection, sources: Iterable[str]
) -> list[tuple[str, str]]:
    boxes = defaultdict(list)
    for source in sorted(sources):
        if not read_meta(connection, f"unmatched:{source}", bool):
            boxes[box_of(source, store.mappings)].append(source)
    return [pair for cameras in boxes.values() for pair in combinations(cameras, 2)]


def _doubles(
    store: Store, connection: sqlite3.Connection, quarter: int, alignments: _Alignments
) -> list[Double]:
    pairs = _neighbours(store, connection, overlap.placed_sources(connection, quarter))
    views = _views(connection, quarter) if pairs else {}
    matches = [
        match
        for a, b in pairs
        if {a, b} <= views.keys()
        for match in _matches(views[a], views[b], quarter, alignments)
    ]
    # The view that more often knows the activity and the zone is the one that counts.
    quality = overlap.view_quality(connection, quarter) if matches else {}
    doubled: dict[tuple[str, int], set[int]] = defaultdict(set)
    for visits, seconds in matches:
        doubled[min(visits, key=lambda visit: (quality.get(visit, 0), visit))].update(seconds)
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


def _matches(
    first: _View, second: _View, quarter: int, alignments: _Alignments
) -> Iterator[tuple[list[tuple[str, int]], list[int]]]:
    key, known = repr((first.source, second.source)), None
    if key in alignments and abs(quarter - alignments[key][0]) <= ALIGNMENT_QUARTERS:
        known = Alignment(complex(*alignments[key][1:3]), complex(*alignments[key][3:]))
    found = find_alignment(first.paths, second.paths, known)
    matches = match_visits(found, first.paths, second.paths) if found else []
    if matches and postures_differ(
        np.concatenate([first.postures[a, seconds] for a, _, seconds in matches]),
        np.concatenate([second.postures[b, seconds] for _, b, seconds in matches]),
    ):
        found = None
    if found is None:
        if known:
            del alignments[key]
        return
    if found is not known:
        alignments[key] = (
            quarter,
            found.turn.real,
            found.turn.imag,
            found.shift.real,
            found.shift.imag,
        )
    for a, b, seconds in matches:
        yield [(first.source, first.workers[a]), (second.source, second.workers[b])], seconds


def _views(connection: sqlite3.Connection, quarter: int) -> dict[str, _View]:
    """Resample every camera's paths at the middle of each second, so that they compare."""
    start_ms = quarter * QUARTER_MS
    visits: dict[str, dict[int, list[tuple[int, float, float, int | None]]]]
    visits = defaultdict(lambda: defaultdict(list))
    period = start_ms - LONGEST_STEP_MS, start_ms + QUARTER_MS + LONGEST_STEP_MS
    for source, worker, ms, x, z, posture in overlap.positions(connection, *period):
        visits[source][worker].append((ms - start_ms, x, z, posture))
    views = {}
    for source, crew in visits.items():
        paths, postures = zip(*map(_resampled, crew.values()), strict=True)
        views[source] = _View(source, list(crew), np.array(paths), np.array(postures))
    return views


def _resampled(
    samples: list[tuple[int, float, float, int | None]],
) -> tuple[Paths, NDArray[np.float64]]:
    ms, x, z, posture = np.array(samples, np.float64).T
    middles = np.arange(500, QUARTER_MS, 1000)
    steps_ms = np.diff(ms, prepend=-np.inf, append=np.inf)[np.searchsorted(ms, middles)]
    path = np.where(steps_ms <= LONGEST_STEP_MS, np.interp(middles, ms, x + 1j * z), np.nan)
    return path, np.interp(middles, ms, posture).round()
