"""The period, camera and zone that a figure covers, and the SQL that selects them."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from service.domain.checks import Footage
from service.domain.corrections import Edit
from service.domain.events import to_ms
from service.store.annotations import recorded_footage
from service.store.overlay import Overlay, Piece, read_overlay
from service.store.pages import SegmentFilter, overlaps, segments_during
from service.store.rollup import DOUBLED_MS, QUARTER_MS
from service.store.rows import SEGMENTS

LATEST_MS = to_ms(datetime(2200, 1, 1, tzinfo=UTC))
_STALE_MS = 30_000
"""An open segment this far behind the others belongs to a camera that has stopped."""

FROM_SOURCE = "(:source IS NULL OR source = :source)"
IN_PLACE = f"{FROM_SOURCE} AND (:zone IS NULL OR ifnull(zone, '') = :zone)"
WHOLE_QUARTERS = f"quarter >= :first_quarter AND quarter < :stop_quarter AND {IN_PLACE}"
KINDS_IN_PLACE = f"""(
    (:source IS NULL AND :zone IS NULL)
    OR +kind IN (SELECT kind FROM segment_kinds WHERE {IN_PLACE})
)"""
CUT_TIMES = "max(start_ms, :from_ms), min(end_ms, :to_ms)"
"""A segment's start and end, cut at the period's edges."""
SPARE_MS = f"iif(:source IS NULL, {DOUBLED_MS}, 0)"
"""What is left out of a cut segment because another camera counts it. One camera keeps its own."""


def segments_in_scope(start: str, end: str) -> str:
    """A subquery of final and open segments alike, for `Scope.parameters` and the two named."""
    return f"""(
        SELECT {SEGMENTS.columns} FROM {segments_during(start, end)} WHERE {IN_PLACE} UNION ALL
        SELECT {SEGMENTS.columns} FROM open_segments WHERE {overlaps(start, end)} AND {IN_PLACE}
    )"""


SEGMENTS_IN_SCOPE = segments_in_scope(":from_ms", ":to_ms")


@dataclass(frozen=True, slots=True)
class Scope:
    from_ms: int
    to_ms: int
    source: str | None = None
    zone: str | None = None
    """The empty name stands for the floor outside every zone."""
    overlay: Overlay = field(default_factory=Overlay, compare=False, repr=False)
    """The corrections that every figure of this scope takes into account."""

    @property
    def whole_quarters(self) -> range:
        return range(-(-self.from_ms // QUARTER_MS), self.to_ms // QUARTER_MS)

    @property
    def parameters(self) -> dict[str, int | str | None]:
        whole = self.whole_quarters
        return {
            "from_ms": self.from_ms,
            "to_ms": self.to_ms,
            "source": self.source,
            "zone": self.zone,
            "first_quarter": whole.start,
            "stop_quarter": whole.stop,
            **self.overlay.parameters,
        }

    def cut(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """Yield the part of each piece that lies in the scope."""
        for piece in pieces:
            start, end = max(piece.start_ms, self.from_ms), min(piece.end_ms, self.to_ms)
            here = self.source in (None, piece.source) and self.zone in (None, piece.zone or "")
            if start < end and here:
                yield piece._replace(start_ms=start, end_ms=end)

    def during(self, from_ms: int, to_ms: int) -> "Scope":
        return replace(self, from_ms=from_ms, to_ms=to_ms)

    def edges(self, step_ms: int = QUARTER_MS) -> list["Scope"]:
        """The parts of the period that no whole step covers. Each lies within one step."""
        first, stop = -(-self.from_ms // step_ms) * step_ms, self.to_ms // step_ms * step_ms
        if first > stop:
            return [self] if self.from_ms < self.to_ms else []
        return [self.during(a, b) for a, b in ((self.from_ms, first), (stop, self.to_ms)) if a < b]


def make_scope(
    connection: sqlite3.Connection, wanted: SegmentFilter, labels: Sequence[Edit] = ()
) -> Scope:
    """Read a filter's corrections, and close its open sides at the ends of what was recorded.

    `labels` are applied after the stored corrections.
    """
    # Of every source, since a figure of one camera may ask who was seen by any.
    overlay = read_overlay(connection, replace(wanted, source=None), labels)
    start, end = wanted.from_ms, wanted.to_ms
    if start is None or end is None:
        times = [*(recorded_span(connection, wanted.source) or ())]
        # The tracker may have missed someone before its first segment, as labels or checks show.
        more: list[Piece | Footage] = [*overlay.shown, *recorded_footage(connection)]
        times += [
            t for p in more if wanted.source in (None, p.source) for t in (p.start_ms, p.end_ms)
        ]
        times = times or [round(time.time() * 1000)]
        first, last = min(times), max(times)
        if end is None:
            end = last if start is None else max(start, last)
        if start is None:
            start = min(first, end)
    start, end = (min(max(moment, 0), LATEST_MS) for moment in (start, end))
    return Scope(start, end, wanted.source, wanted.zone, overlay)


def recorded_span(
    connection: sqlite3.Connection, source: str | None = None
) -> tuple[int, int] | None:
    """When the first segment starts and the last one ends."""
    times = connection.execute(
        f"SELECT min(start_ms), max(end_ms) FROM open_segments WHERE {FROM_SOURCE}",
        {"source": source},
    ).fetchall()
    for direction in ("ASC", "DESC"):
        for (quarter,) in connection.execute(
            f"SELECT quarter FROM time_totals WHERE ms AND {KINDS_IN_PLACE}"
            f" ORDER BY quarter {direction} LIMIT 1",
            {"source": source, "zone": None},
        ).fetchall():
            scope = Scope(quarter * QUARTER_MS, (quarter + 1) * QUARTER_MS, source)
            times += connection.execute(
                f"SELECT min(start_ms), max(end_ms) FROM {SEGMENTS_IN_SCOPE}", scope.parameters
            )
    known = [moment for pair in times for moment in pair if moment is not None]
    return (min(known), max(known)) if known else None


def settled_until_ms(connection: sqlite3.Connection, source: str | None) -> int | None:
    """Return the time up to which the workers now in view are all decided, if there are any."""
    settled: int | None = connection.execute(
        f"WITH ends AS (SELECT end_ms FROM open_segments WHERE {FROM_SOURCE}) SELECT min(end_ms)"
        f" FROM ends WHERE end_ms > (SELECT max(end_ms) FROM ends) - {_STALE_MS}",
        {"source": source},
    ).fetchone()[0]
    return settled


def recorded_activities(connection: sqlite3.Connection) -> list[str]:
    return [name for (name,) in connection.execute("SELECT DISTINCT activity FROM segment_kinds")]


def recorded_places(
    connection: sqlite3.Connection, source: str | None
) -> tuple[list[str], list[str]]:
    """Every camera that ever saw anyone, and the zones of one camera or of all."""
    places = connection.execute("SELECT DISTINCT source, zone FROM segment_kinds").fetchall()
    zones = {zone for name, zone in places if zone and source in (None, name)}
    return sorted({name for name, _ in places}), sorted(zones)
