"""Stores, lists and undoes corrections. `overlay` applies them."""

import json
import sqlite3
import time
from collections.abc import Mapping, Sequence
from itertools import groupby

from capture.errors import InputError
from service.domain.corrections import Correction, Edit
from service.domain.events import from_ms, to_ms
from service.store.annotations import recorded_footage
from service.store.pages import LARGEST_INTEGER, SegmentFilter

LONGEST_REACH_MS = 3_600_000
"""How far a label may reach beyond a visit, where no recording's ends limit it."""
JOIN_OVERLAP_MS = 1000
"""Two visits may share this much time and still be one person, as when a track is handed over."""


def add_correction(connection: sqlite3.Connection, edits: Sequence[Edit]) -> Correction:
    made_ms = round(time.time() * 1000)
    (number,) = connection.execute(
        "SELECT ifnull(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'edits'"
    ).fetchone()
    edits = [_checked(connection, edit) for edit in edits]
    connection.executemany(
        "INSERT INTO edits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (number, made_ms, e.kind, e.source, json.dumps(e.workers), *span, e.activity, e.role)
            for e in edits
            for span in [[moment and to_ms(moment) for moment in (e.start, e.end)]]
        ],
    )
    return Correction(id=number, made=from_ms(made_ms), edits=tuple(edits))


def undo_correction(connection: sqlite3.Connection, number: int) -> bool:
    """Delete a correction, and tell whether there was one."""
    return connection.execute("DELETE FROM edits WHERE correction = ?", (number,)).rowcount > 0


def read_corrections(connection: sqlite3.Connection, wanted: SegmentFilter) -> list[Correction]:
    """List corrections, oldest first, with their edits of the source and period."""
    rows = connection.execute(
        "SELECT correction, made_ms, kind, source, workers, start_ms, end_ms, activity, role"
        " FROM edits WHERE source = ifnull(?, source)"
        " AND (start_ms IS NULL OR (end_ms >= ? AND start_ms <= ?)) ORDER BY n",
        (wanted.source, wanted.from_ms or 0, wanted.to_ms or LARGEST_INTEGER),
    )
    return [
        Correction.model_construct(
            id=number,
            made=from_ms(made_ms),
            edits=tuple(
                Edit(
                    kind=kind,
                    source=source,
                    workers=json.loads(workers),
                    start=None if start is None else from_ms(start),
                    end=None if end is None else from_ms(end),
                    activity=activity,
                    role=role,
                )
                for _, _, kind, source, workers, start, end, activity, role in edits
            ),
        )
        for (number, made_ms), edits in groupby(rows, lambda row: row[:2])
    ]


def read_edits(connection: sqlite3.Connection, wanted: SegmentFilter) -> list[Edit]:
    return [edit for each in read_corrections(connection, wanted) for edit in each.edits]


def visit_spans(
    connection: sqlite3.Connection, source: str, workers: Sequence[int] | None = None
) -> dict[int, tuple[int, int]]:
    """Return when each of a source's visits starts and ends, as published."""
    named = "" if workers is None else "AND worker IN (SELECT value FROM json_each(:workers))"
    rows = connection.execute(
        "SELECT worker, min(start_ms), max(end_ms) FROM ("
        + " UNION ALL ".join(
            f"SELECT worker, start_ms, end_ms FROM {table} WHERE source = :source {named}"
            for table in ("segments", "open_segments")
        )
        + ") GROUP BY worker ORDER BY 2",
        {"source": source, "workers": json.dumps(workers)},
    )
    return {worker: (start, end) for worker, start, end in rows}


def joined_workers(edits: Sequence[Edit]) -> dict[tuple[str, int], frozenset[int]]:
    """Map each joined visit to all the visits of its worker."""
    groups: dict[tuple[str, int], frozenset[int]] = {}
    for edit in (edit for edit in edits if edit.kind == "join"):
        group = frozenset().union(*(groups.get((edit.source, n), [n]) for n in edit.workers))
        groups |= {(edit.source, n): group for n in group}
    return groups


def seen_together(spans: Mapping[int, tuple[int, int]]) -> tuple[int, int] | None:
    """Return two visits that share too much time to be one person, if there are any."""
    last: int | None = None  # the visit that ends latest so far
    for worker, (start, end) in sorted(spans.items(), key=lambda item: item[1]):
        if last is not None and min(spans[last][1], end) - start > JOIN_OVERLAP_MS:
            return last, worker
        if last is None or end > spans[last][1]:
            last = worker
    return None


def _checked(connection: sqlite3.Connection, edit: Edit) -> Edit:
    """Refuse an edit that cannot be meant, and cut a stretch at its recording's ends."""
    earlier = read_edits(connection, SegmentFilter(edit.source, from_ms=LARGEST_INTEGER))
    group = joined_workers([*earlier, edit]).get((edit.source, edit.workers[0]), ())
    spans = visit_spans(connection, edit.source, [*edit.workers, *group])
    for worker in set(edit.workers) - spans.keys():
        raise InputError(f"{edit.source} has no worker {worker}. Reload the page.")
    if edit.kind == "join" and (both := seen_together(spans)):
        raise InputError(
            f"Workers {both[0]} and {both[1]} are in view at the same time, so they cannot be "
            "joined. If they are one person seen twice, drop one of them."
        )
    if not (edit.start and edit.end):
        return edit
    times = [moment for span in spans.values() for moment in span]
    low, high = next(
        (each[1:] for each in recorded_footage(connection) if each.source == edit.source),
        (min(times) - LONGEST_REACH_MS, max(times) + LONGEST_REACH_MS),
    )
    start, end = max(low, to_ms(edit.start)), min(high, to_ms(edit.end))
    if start >= end:
        raise InputError(f"That stretch lies outside what {edit.source} saw of the worker.")
    return edit.model_copy(update={"start": from_ms(start), "end": from_ms(end)})
