"""CSV that a spreadsheet opens as data, never as formulas."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pydantic import BaseModel

from service.domain.events import Segment

# Excel reads a file without it in the machine's legacy code page. Downloads start with it.
BYTE_ORDER_MARK = "\ufeff"

_FORMULA_STARTS = ("=", "+", "-", "@")
_ROWS_A_CHUNK = 1000


def as_text(cell: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run. Numbers pass unchanged."""
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def _as_texts(column: Sequence[object]) -> Iterable[object]:
    """Most columns repeat a few harmless names, or hold numbers, and pass as they are."""
    starts = {cell.lstrip()[:1] for cell in set(column) if isinstance(cell, str)}
    return column if starts.isdisjoint(_FORMULA_STARTS) else map(as_text, column)


def table_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Yields the file in chunks, so that a long export needs no more memory than a short one."""
    remaining = iter(rows)
    chunk: list[Iterable[object]] = [header]
    while chunk:
        text = io.StringIO()
        csv.writer(text).writerows(zip(*map(_as_texts, zip(*chunk, strict=True)), strict=True))
        yield text.getvalue()
        chunk = list(islice(remaining, _ROWS_A_CHUNK))


def event_csv(events: Iterable[BaseModel], shape: type[BaseModel] = Segment) -> Iterator[str]:
    """One column for each field of `shape`, holding what the event's JSON holds."""
    header = list(shape.model_fields)
    bodies = (event.model_dump(mode="json") for event in events)
    return table_csv(header, ([body[name] for name in header] for body in bodies))
