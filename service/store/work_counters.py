"""Counts workers' time and cycles as they are stored, for Prometheus.

The counts start at zero and never fall. Totals of the store would fall with each erasure, expiry or
change of category, and Prometheus would take that for a restart and count the whole store again.
"""

import json
import threading
from collections import Counter

from service.store.database import Store, read_meta
from service.store.rows import CATEGORY

TimeKey = tuple[str, str, str]
"""A source, a category and a zone, which is empty outside every zone."""
CycleKey = tuple[str, str]
"""A source and a goal."""

_KEY = f"source, {CATEGORY}, ifnull(zone, '')"
_COUNTED_OPEN = "(SELECT value FROM json_each(:counted))"
# Summed in SQL, since the first scrape may come months after the start.
_NEW_TIME = f"""
    SELECT {_KEY}, '', 0, sum(end_ms - start_ms), false FROM segments NOT INDEXED
    WHERE seq > :after AND id NOT IN {_COUNTED_OPEN} GROUP BY source, activity, zone
    UNION ALL SELECT {_KEY}, id, start_ms, end_ms, false FROM segments
    WHERE id IN {_COUNTED_OPEN} AND +seq > :after
    UNION ALL SELECT {_KEY}, id, start_ms, end_ms, true FROM open_segments
    WHERE NOT EXISTS (SELECT 1 FROM segments WHERE segments.id = open_segments.id)
"""


class WorkCounters:
    def __init__(self, store: Store) -> None:
        self._store, self._seq = store, store.hello().newest_seq
        self._lock = threading.Lock()
        self._ms: Counter[TimeKey] = Counter()
        self._cycles: Counter[CycleKey] = Counter()
        self._open_until: dict[str, int] = {}
        """How far each open segment has been counted, so that a long wait shows as it happens."""
        with store.reading() as connection:
            self._open_until.update(connection.execute("SELECT id, end_ms FROM open_segments"))

    def read(self) -> tuple[dict[TimeKey, float], dict[CycleKey, int]]:
        """Return the seconds and the completed cycles that have been stored since the start."""
        with self._lock, self._store.reading() as connection:
            execute, after = connection.execute, (self._seq,)
            # At zero from the start, or Prometheus would miss each series' first step.
            for source, category, zone in execute(f"SELECT {_KEY} FROM segment_kinds"):
                self._ms[source, category, zone] += 0
            counted, self._open_until = self._open_until, {}
            rows = execute(_NEW_TIME, {"after": self._seq, "counted": json.dumps(list(counted))})
            for source, category, zone, id_, start_ms, end_ms, is_open in rows:
                since_ms = counted.get(id_, start_ms)
                counted_until = max(end_ms, since_ms)
                self._ms[source, category, zone] += counted_until - since_ms
                if is_open:
                    self._open_until[id_] = counted_until
            cycles = "SELECT source, goal, sum(completed) FROM goals WHERE seq > ? GROUP BY 1, 2"
            for source, goal, count in execute(cycles, after):
                self._cycles[source, goal] += count
            self._seq = read_meta(connection, "last_seq", int) or 0
            return {key: ms / 1000 for key, ms in self._ms.items()}, dict(self._cycles)
