"""A period's cycles as a spreadsheet table."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from service.domain.events import from_ms
from service.domain.spreadsheet import table_csv
from service.store import Store
from service.store.cycles import cycle_rows
from service.store.scope import Scope

_HEADER = (
    *("start", "end", "seconds", "source", "worker", "goal"),
    *("completed", "parent", "confidence", "deviations"),
)


def cycles_csv(store: Store, scope: Scope, time_zone: ZoneInfo) -> Iterator[str]:
    def clock(unix_ms: int) -> str:
        # Spreadsheets read a time as a date only if it has no offset.
        return f"{from_ms(unix_ms).astimezone(time_zone):%Y-%m-%d %H:%M:%S}"

    rows = (
        (clock(run.start_ms), clock(run.end_ms), (run.end_ms - run.start_ms) / 1000, *run[2:])
        for run in cycle_rows(store, scope)
    )
    return table_csv(_HEADER, rows)
