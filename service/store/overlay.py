"""Applies corrections to the published segments as they are read. Nothing stored is rewritten."""

import json
import sqlite3
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from service.domain.corrections import Edit
from service.domain.events import from_ms, to_ms
from service.store.categories import category_of
from service.store.corrections import joined_workers, read_edits
from service.store.pages import LARGEST_INTEGER, SegmentFilter
from service.store.study import excluded_time

VisitKey = tuple[str, int]
"""A source and a worker's number."""


class Piece(NamedTuple):
    """A segment, or the part of one that a correction leaves or makes."""

    start_ms: int
    end_ms: int
    source: str
    worker: int
    """As published, whatever was joined."""
    activity: str
    category: str
    zone: str | None
    goal: str | None
    confidence: float
    corrected: bool = False


@dataclass
class Overlay:
    """The difference that corrections make to a period: `hidden` gives way to `shown`."""

    hidden: dict[str, Piece] = field(default_factory=dict)
    """The published segments that a correction touches, by id."""
    shown: list[Piece] = field(default_factory=list)
    dropped: list[Piece] = field(default_factory=list)
    """The published time of false workers."""
    joined: dict[VisitKey, frozenset[int]] = field(default_factory=dict)
    roles: dict[VisitKey, str] = field(default_factory=dict)
    """By the number that `worker` gives."""

    def worker(self, source: str, published: int) -> int:
        return min(self.joined.get((source, published), [published]))

    @cached_property
    def parameters(self) -> dict[str, str]:
        dropped = [piece[:4] for piece in self.dropped]
        return {"hidden": json.dumps(list(self.hidden)), "dropped": json.dumps(dropped)}


NOT_HIDDEN = "(:hidden = '[]' OR id NOT IN (SELECT value FROM json_each(:hidden)))"
"""A condition on a segment, for `Overlay.parameters`."""


def is_dropped(moment: str) -> str:
    """Return a condition on a row that has a `source` and a `worker`, for `Overlay.parameters`."""
    start, end, source, worker = (f"json_extract(value, '$[{n}]')" for n in range(4))
    # The first test is one look-up, and spares nearly every row the second.
    return (
        "(:dropped != '[]'"
        f" AND (source, worker) IN (SELECT {source}, {worker} FROM json_each(:dropped))"
        f" AND EXISTS (SELECT 1 FROM json_each(:dropped) WHERE {worker} = worker"
        f" AND {source} = source AND {moment} >= {start} AND {moment} < {end}))"
    )


def read_overlay(
    connection: sqlite3.Connection, period: SegmentFilter, more: Sequence[Edit] = ()
) -> Overlay:
    """Work out the stored corrections of a period, followed by `more` that are not stored."""
    edits = [*read_edits(connection, period), *more]
    overlay = Overlay(joined=joined_workers(edits))
    by_worker: dict[VisitKey, list[Edit]] = defaultdict(list)
    for edit in edits:
        for key in {(edit.source, overlay.worker(edit.source, n)) for n in edit.workers}:
            if edit.kind in ("relabel", "drop"):
                by_worker[key].append(edit)
            elif edit.role:
                overlay.roles[key] = edit.role
            elif edit.kind == "role":
                overlay.roles.pop(key, None)
    # A label may be older than an exclusion zone, and must not bring excluded time back.
    for source in {source for source, _ in by_worker}:
        for worker, *times in excluded_time(connection, source):
            if (key := (source, overlay.worker(source, worker))) in by_worker:
                start, end = map(from_ms, times)
                by_worker[key].append(
                    Edit.model_construct(
                        kind="drop", source=source, workers=(worker,), start=start, end=end
                    )
                )
    for key, its_edits in by_worker.items():
        _apply(connection, overlay, key, _in_force(its_edits), period)
    overlay.shown.sort(key=lambda piece: piece[:1] + piece[2:4])
    return overlay


def labelled(connection: sqlite3.Connection, source: str) -> list[Piece]:
    """Return the stretches of a source whose activity a person has given."""
    shown = read_overlay(connection, SegmentFilter(source)).shown
    return [piece for piece in shown if piece.corrected]


def _in_force(edits: Sequence[Edit]) -> list[tuple[int, int, str | None]]:
    """Return the stretches that differ from the model, in order. No activity means dropped."""
    spans = [
        (to_ms(edit.start), to_ms(edit.end)) if edit.start and edit.end else (0, LARGEST_INTEGER)
        for edit in edits
    ]
    edges = sorted({edge for span in spans for edge in span})
    latest: list[Edit | None] = [None] * (len(edges) - 1)
    for edit, (start, end) in zip(edits, spans, strict=True):
        first, stop = bisect_left(edges, start), bisect_left(edges, end)
        latest[first:stop] = [edit] * (stop - first)
    return [
        (start, end, edit.activity)
        for (start, end), edit in zip(pairwise(edges), latest, strict=True)
        if edit and (edit.activity or edit.kind == "drop")
    ]


def _apply(
    connection: sqlite3.Connection,
    overlay: Overlay,
    key: VisitKey,
    changes: Sequence[tuple[int, int, str | None]],
    period: SegmentFilter,
) -> None:
    if not changes:
        return
    source, visits = key[0], sorted(overlay.joined.get(key, key[1:]))
    starts, ends, _ = zip(*changes, strict=True)
    low = max(starts[0], period.from_ms or 0)
    high = min(ends[-1], period.to_ms or LARGEST_INTEGER)
    # Segments that only touch a change are taken too, so that a lengthened wait is seen as one.
    touched = {
        id_: piece
        for id_, piece in _published(connection, source, visits, low, high)
        if bisect_left(ends, piece.start_ms) < bisect_right(starts, piece.end_ms)
    }
    overlay.hidden |= touched
    for piece in touched.values():
        first, stop = bisect_right(ends, piece.start_ms), bisect_left(starts, piece.end_ms)
        overlay.dropped += [
            piece._replace(start_ms=max(a, piece.start_ms), end_ms=min(b, piece.end_ms))
            for a, b, activity in changes[first:stop]
            if not activity
        ]
        edges = [
            piece.start_ms,
            *(t for each in changes[first:stop] for t in each[:2]),
            piece.end_ms,
        ]
        overlay.shown += [
            piece._replace(start_ms=a, end_ms=b)
            for a, b in zip(edges[::2], edges[1::2], strict=True)
            if a < b
        ]
    under = list(touched.values())
    for start, end, activity in changes:
        if activity:
            label = Piece(start, end, *key, activity, "", None, None, 1.0, corrected=True)
            for part in _by_zone(label, under):
                category = category_of(connection, source, activity, part.zone)
                overlay.shown.append(part._replace(category=category))


def _by_zone(label: Piece, under: Sequence[Piece]) -> Iterator[Piece]:
    """Cut a label where the zone, goal or visit under it changes. Unseen time stays in place."""
    first = max(0, bisect_right(under, label.start_ms, key=lambda piece: piece.start_ms) - 1)
    stop = bisect_left(under, label.end_ms, key=lambda piece: piece.start_ms)
    for n, piece in enumerate(under[first : max(stop, first + 1)]):
        place = label._replace(worker=piece.worker, zone=piece.zone, goal=piece.goal)
        if n and place != label:
            yield label._replace(end_ms=piece.start_ms)
            place = place._replace(start_ms=piece.start_ms)
        label = place
    yield label


def _published(
    connection: sqlite3.Connection, source: str, visits: Sequence[int], low: int, high: int
) -> Iterator[tuple[str, Piece]]:
    query = " UNION ALL ".join(
        "SELECT id, start_ms, end_ms, source, worker, activity, category(source, activity, zone),"
        f" zone, goal, confidence FROM {table} WHERE source = :source AND end_ms >= :low"
        " AND start_ms <= :high AND worker IN (SELECT value FROM json_each(:visits))"
        for table in ("segments INDEXED BY segments_by_worker", "open_segments")
    )
    given = {"source": source, "visits": json.dumps(visits), "low": low, "high": high}
    return ((row[0], Piece(*row[1:])) for row in connection.execute(f"{query} ORDER BY 2", given))
