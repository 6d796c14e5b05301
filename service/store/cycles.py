"""Lists the runs of goals one by one, as the summary counts them."""

from collections.abc import Iterator
from typing import NamedTuple

from service.store.database import Store
from service.store.period_events import ended_in_period
from service.store.scope import Scope

_PAGE = 2000
_QUERY = f"""
    SELECT seq, start_ms, end_ms, source, worker, goal, completed, parent, confidence, (
        SELECT count(*) FROM deviations d WHERE d.end_ms BETWEEN own.start_ms AND own.end_ms
        AND d.start_ms >= own.start_ms AND d.source = own.source AND d.worker = own.worker
        AND d.goal = own.goal
    )
    FROM {ended_in_period("goals", "goal")} AND (end_ms, seq) > (:last_ms, :last_seq)
    ORDER BY end_ms, seq LIMIT {_PAGE}
"""


class CycleRow(NamedTuple):
    start_ms: int
    end_ms: int
    source: str
    worker: int
    goal: str
    completed: int
    parent: str | None
    confidence: float
    deviations: int


def cycle_rows(store: Store, scope: Scope) -> Iterator[CycleRow]:
    """Yield them in the order of their ends, page by page, so that no snapshot stays open."""
    last_ms, last_seq = scope.from_ms, 0
    while True:
        rest = scope.during(max(scope.from_ms, last_ms - 1), scope.to_ms).parameters
        with store.reading() as connection:
            parameters = rest | {"last_ms": last_ms, "last_seq": last_seq}
            page = connection.execute(_QUERY, parameters).fetchall()
        if not page:
            return
        yield from (CycleRow(*row[1:]) for row in page)
        last_seq, _, last_ms, *_ = page[-1]
