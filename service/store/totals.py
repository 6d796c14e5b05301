"""Reads a period's totals: whole quarters from the store's running sums, the rest from events."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from service.store import rollup
from service.store.columns import read_columns
from service.store.overlay import Piece
from service.store.rows import CATEGORY
from service.store.scope import (
    CUT_TIMES,
    IN_PLACE,
    KINDS_IN_PLACE,
    SEGMENTS_IN_SCOPE,
    SPARE_MS,
    WHOLE_QUARTERS,
    Scope,
)

_SAMPLES = f"samples WHERE time_ms >= :from_ms AND time_ms < :to_ms AND {IN_PLACE}"
_QUARTERS_A_READ = 1000

ByQuarter = dict[int, Counter[str]]


class TimeTotals(NamedTuple):
    """Milliseconds of workers' time, with a worker whom several cameras saw counted once."""

    quarters: ByQuarter
    """By category, in order of time."""
    kinds: Counter[tuple[str, str, str]]
    """By zone, activity and category."""
    spare_ms: int
    """What was left out because another camera counted it."""
    sources: set[str]
    """The cameras that saw anyone."""
    corrected_ms: int = 0
    """The part whose activity a person gave."""
    dropped_ms: int = 0
    """What a person took out as no worker's."""

    @property
    def categories(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for (_, _, category), ms in self.kinds.items():
            total[category] += ms
        return total


def time_totals(connection: sqlite3.Connection, scope: Scope) -> TimeTotals:
    quarters, kinds, spare_ms, sources, *_ = _whole_quarters(connection, scope)
    kind = f"source, ifnull(zone, ''), activity, {CATEGORY}"
    rest: list[tuple[int, str, str, str, str, int, int]] = [
        (quarter, source, zone, activity, category, ms, 0)
        for start_ms, end_ms, source, zone, activity, category in connection.execute(
            f"SELECT max(start_ms, :first_quarter * {rollup.QUARTER_MS}),"
            f" min(end_ms, :stop_quarter * {rollup.QUARTER_MS}), {kind}"
            f" FROM open_segments WHERE {IN_PLACE}",
            scope.parameters,
        )
        for quarter, ms in rollup.quarters(start_ms, end_ms)
    ]
    for edge in scope.edges():
        rest += connection.execute(
            "WITH cut (from_ms, to_ms, spare_ms, source, zone, activity) AS"
            f" (SELECT {CUT_TIMES}, {SPARE_MS}, source, zone, activity FROM {SEGMENTS_IN_SCOPE})"
            f" SELECT :quarter, {kind}, sum(to_ms - from_ms), sum(spare_ms) FROM cut"
            " GROUP BY source, zone, activity",
            edge.parameters | {"quarter": edge.from_ms // rollup.QUARTER_MS},
        )
    corrected_ms = 0
    for sign, pieces in ((-1, scope.overlay.hidden.values()), (1, scope.overlay.shown)):
        for piece in scope.cut(pieces):
            start, place = piece.start_ms, (piece.source, piece.zone or "")
            for quarter, ms in rollup.quarters(piece.start_ms, piece.end_ms):
                spare = spare_of(
                    connection, scope, piece._replace(start_ms=start, end_ms=start + ms)
                )
                rest.append(
                    (quarter, *place, piece.activity, piece.category, sign * ms, sign * spare)
                )
                corrected_ms += piece.corrected * (ms - spare)
                start += ms
    dropped_ms = sum(each.end_ms - each.start_ms for each in scope.cut(scope.overlay.dropped))
    for quarter, source, zone, activity, category, ms, spare in rest:
        sources.add(source)
        quarters[quarter][category] += ms - spare
        kinds[zone, activity, category] += ms - spare
        spare_ms += spare
    counted = {quarter: +ms for quarter, ms in sorted(quarters.items()) if ms.total() > 0}
    return TimeTotals(counted, +kinds, spare_ms, sources, corrected_ms, dropped_ms)


def spare_of(connection: sqlite3.Connection, scope: Scope, piece: Piece) -> int:
    """Return how much of a piece is left out because another camera counts it."""
    if scope.source is not None:
        return 0
    spare: int = connection.execute(
        f"SELECT {rollup.DOUBLED_MS} FROM (SELECT :source AS source, :worker AS worker,"
        " :from_ms AS start_ms, :to_ms AS end_ms)",
        dict(zip(("from_ms", "to_ms", "source", "worker"), piece, strict=False)),
    ).fetchone()[0]
    return spare


def _whole_quarters(connection: sqlite3.Connection, scope: Scope) -> TimeTotals:
    """Add up the running sums as arrays, some days at a time, since a year has a million."""
    quarters: ByQuarter = defaultdict(Counter)
    parameters, whole, spare_ms = scope.parameters, scope.whole_quarters, 0
    if not whole:
        return TimeTotals(quarters, Counter(), 0, set())
    named = connection.execute(
        f"SELECT kind, zone, activity, {CATEGORY}, source FROM segment_kinds WHERE {IN_PLACE}"
        " ORDER BY kind",
        parameters,
    ).fetchall()
    numbers = np.array([row[0] for row in named])
    categories, category_of = np.unique([row[3] for row in named], return_inverse=True)
    by_kind, seen = np.zeros(len(named), np.int64), np.zeros(len(named), bool)
    while named and (first := _next_quarter(connection, whole)) is not None:
        part = range(first, min(whole.stop, first + _QUARTERS_A_READ))
        rows, kind, ms, spare = read_columns(
            connection,
            ["quarter - :first", "kind", "ms", "iif(:source IS NULL, spare_ms, 0)"],
            f"FROM time_totals WHERE quarter >= :first AND quarter < :stop AND {KINDS_IN_PLACE}",
            parameters | {"first": part.start, "stop": part.stop},
        )
        ms -= spare
        kind = np.searchsorted(numbers, kind)
        table = np.zeros((len(part), len(categories)), np.int64)
        np.add.at(table, (rows, category_of[kind]), ms)
        np.add.at(by_kind, kind, ms)
        seen[kind] = True
        spare_ms += int(spare.sum())
        names = categories.tolist()
        for row in np.flatnonzero(table.any(axis=1)).tolist():
            quarters[first + row] = Counter(dict(zip(names, table[row].tolist(), strict=True)))
        whole = range(part.stop, whole.stop)
    kinds: Counter[tuple[str, str, str]] = Counter()
    for row, total in zip(named, by_kind.tolist(), strict=True):
        kinds[row[1:4]] += total
    return TimeTotals(quarters, kinds, spare_ms, {named[n][4] for n in np.flatnonzero(seen)})


def _next_quarter(connection: sqlite3.Connection, among: range) -> int | None:
    first: int | None = connection.execute(
        "SELECT min(quarter) FROM time_totals WHERE quarter >= ? AND quarter < ?",
        (among.start, among.stop),
    ).fetchone()[0]
    return first


def motion_totals(connection: sqlite3.Connection, scope: Scope) -> dict[str, float]:
    """The sum of each column of `rollup.MOTION`."""

    def sums(terms: Iterable[str]) -> str:
        return ", ".join(f"total({term})" for term in terms)

    rows = connection.execute(
        f"SELECT {sums(f'sign * {column}' for column in rollup.MOTION)} FROM motion_totals"
        f" WHERE {WHOLE_QUARTERS} AND (sign = 1 OR :source IS NULL)",
        scope.parameters,
    ).fetchall()
    counts = f"(:source IS NOT NULL OR NOT {rollup.is_doubled('time_ms')})"
    for edge in scope.edges():
        query = f"SELECT {sums(rollup.MOTION.values())} FROM {_SAMPLES} AND {counts}"
        rows += connection.execute(query, edge.parameters)
    for query, parameters in _dropped_samples(scope):
        taken = sums(f"-({term})" for term in rollup.MOTION.values())
        rows += connection.execute(f"SELECT {taken} FROM {query} AND {counts}", parameters)
    return dict(zip(rollup.MOTION, map(sum, zip(*rows, strict=True)), strict=True))


def floor_totals(connection: sqlite3.Connection, scope: Scope) -> Counter[tuple[int, int]]:
    """Seconds spent on each square of the floor."""
    day_ms = rollup.DAY_MS
    first_day, stop_day = -(-scope.from_ms // day_ms), scope.to_ms // day_ms
    rows = connection.execute(
        "SELECT cell_x, cell_z, sum(s) FROM floor_days"
        f" WHERE day >= :first_day AND day < :stop_day AND {IN_PLACE} GROUP BY 1, 2",
        scope.parameters | {"first_day": first_day, "stop_day": stop_day},
    ).fetchall()
    for part in scope.edges(day_ms):
        rows += connection.execute(
            f"SELECT cell_x, cell_z, sum(s) FROM floor_totals WHERE {WHOLE_QUARTERS} GROUP BY 1, 2",
            part.parameters,
        )
    for edge in scope.edges():
        rows += connection.execute(
            f"SELECT {rollup.CELL}, count(*) FROM {_SAMPLES} AND x IS NOT NULL GROUP BY 1, 2",
            edge.parameters,
        )
    for query, parameters in _dropped_samples(scope):
        rows += connection.execute(
            f"SELECT {rollup.CELL}, -count(*) FROM {query} AND x IS NOT NULL GROUP BY 1, 2",
            parameters,
        )
    seconds: Counter[tuple[int, int]] = Counter()
    for x, z, total in rows:
        seconds[x, z] += total
    return +seconds


def _dropped_samples(scope: Scope) -> Iterator[tuple[str, dict[str, int | str | None]]]:
    """Yield a query, from its table on, for the samples of each stretch of a false worker."""
    query = f"{_SAMPLES} AND source = :false_source AND worker = :false_worker"
    for piece in scope.cut(scope.overlay.dropped):
        part = scope.during(piece.start_ms, piece.end_ms)
        yield query, part.parameters | {"false_source": piece.source, "false_worker": piece.worker}
