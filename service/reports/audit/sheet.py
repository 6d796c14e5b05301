"""The audit sheet: random instants for a checker to fill in, and reading it back."""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from capture.errors import InputError
from service.domain.checks import CANNOT_TELL, Answer, AuditRecord, Check, Footage
from service.domain.spreadsheet import table_csv
from service.domain.tables import MissingColumns, Row, TimeReader, read_table
from service.reports.audit.frames import BY_CHANCE, SamplingFrame
from service.reports.audit.vocabulary import NO_ANSWER, Vocabulary, find_source
from service.store.annotations import epoch_ms, recorded_footage
from service.store.audits import workers_in_view
from service.store.scope import recorded_places, recorded_span

COLUMNS = ("source", "time_s", "worker", "activity")
STEP_MS = 10
"""Instants have two decimals. With three, a decimal comma would look like a thousands mark."""
NEAR_MS = 500
"""A time that is typed this near to a drawn instant, or to the footage's end, means that."""
MISTAKES_SHOWN = 20
_ALIASES = {"category": "activity", "answer": "activity", "time": "time_s", "sequence": "source"}
_WORKER = re.compile(r"(?:worker|w|no\.?|#)? ?(\d{1,15})(?:[.,]0+)?", re.IGNORECASE)

_Instant = tuple[str, int]


class _Row(NamedTuple):
    number: int
    instant: _Instant
    answer: Answer


def all_footage(connection: sqlite3.Connection) -> list[Footage]:
    """Return each recording's extent, and for other sources the time from first to last segment."""
    footage = recorded_footage(connection)
    others = set(recorded_places(connection, None)[0]) - {each.source for each in footage}
    spans = {source: recorded_span(connection, source) for source in sorted(others)}
    return footage + [Footage(source, *span) for source, span in spans.items() if span]


def draw_sheet(connection: sqlite3.Connection, count: int, seed: int | None) -> Iterator[str]:
    """Write a sheet of random instants, in random order so that any first part is a fair sample."""
    footage = all_footage(connection)
    epochs = {each.source: epoch_ms(connection, each.source) for each in footage}
    steps = SamplingFrame(
        Footage(source, *(-((epochs[source] - ms) // STEP_MS) for ms in span))
        for source, *span in footage
    )
    if steps.length_ms < count:
        raise InputError(
            f"The input holds {steps.length_ms * STEP_MS / 1000:g} s, too little for {count} "
            "instants. Give a lower --count, or more input."
        )
    drawn = np.random.default_rng(seed).choice(steps.length_ms, count, replace=False)
    rows: list[tuple[object, ...]] = []
    for source, step in steps.instants(drawn):
        crew = workers_in_view(connection, source, epochs[source] + step * STEP_MS)
        workers: Sequence[int | None] = [each.worker for each in crew] or [None]
        rows += [(source, step * STEP_MS / 1000, worker, None) for worker in workers]
    return table_csv(COLUMNS, rows)


def checks_csv(connection: sqlite3.Connection, checks: Iterable[Check]) -> Iterator[str]:
    """Write stored checks as a filled sheet."""
    nobody = [Answer(activity="nobody")]
    rows = [
        (check.source, time_s, answer.worker, answer.activity)
        for check in checks
        for time_s in [(check.time_ms - epoch_ms(connection, check.source)) / 1000]
        for answer in check.answers or nobody
    ]
    return table_csv(COLUMNS, rows)


def holds_answers(path: Path) -> bool:
    """A file that cannot be read may hold some, such as a sheet with one stray comma."""
    try:
        return _any_answer(_table(path))
    except MissingColumns:
        return False
    except InputError:
        return path.stat().st_size > 0


def filled_table(path: Path) -> list[Row]:
    """Return a sheet's rows as text, or refuse it. This needs no analysis of the footage."""
    if not _any_answer(table := _table(path)):
        raise InputError(
            f"No row of {path} has an activity yet. Fill in what each worker was doing, or leave "
            "out --audit."
        )
    return table


def _table(path: Path) -> list[Row]:
    return read_table(path, ["time_s", "activity"], ["source", "worker"], _ALIASES)


def _any_answer(table: Iterable[Row]) -> bool:
    return any(row["activity"].casefold() not in NO_ANSWER for _, row in table)


def read_sheet(
    connection: sqlite3.Connection, path: Path, vocabulary: Vocabulary
) -> tuple[AuditRecord, list[str]]:
    """Read a sheet that is filled in wholly or partly. Also return notes for the user."""
    footage, notes = all_footage(connection), list[str]()
    rows = _snapped(connection, _read_rows(connection, path, footage, vocabulary, notes))
    answers: dict[_Instant, list[Answer]] = defaultdict(list)
    for before, row in zip([None, *rows], rows, strict=False):
        earlier, worker = answers[row.instant], row.answer.worker
        twin = next(
            (each for each in earlier if worker is not None and each.worker == worker), None
        )
        if twin and twin.activity is None:
            earlier.remove(twin)
        elif twin == row.answer and before and before.instant != row.instant:
            continue  # two sheets were put together, and both drew this instant
        elif twin and row.answer.activity:
            notes.append(
                f"Row {row.number} of {path.name} repeats worker {worker}, and is taken for "
                "someone whom the tracker missed."
            )
        earlier.append(row.answer)
    done = _checked(connection, answers)
    if len(done) < len(answers):
        notes.append(f"{len(done)} of the {len(answers)} instants of {path.name} are filled in.")
    short = {each for each in done if len(answers[each]) < len(workers_in_view(connection, *each))}
    if short:
        first = next(row.number for row in rows if row.instant in short)
        notes.append(
            f"At {len(short)} of the instants, first in row {first} of {path.name}, a tracked "
            "worker has no row and so counts as not a worker. Unless you deleted such rows, check "
            "the time, and give `report` the inputs and options that `audit` had."
        )
    checks = [Check(n, 0, *each, answers[each]) for n, each in enumerate(done)]
    return AuditRecord({0: footage}, _skipped_as_untold(checks, notes)), notes


def _read_rows(
    connection: sqlite3.Connection,
    path: Path,
    footage: Sequence[Footage],
    vocabulary: Vocabulary,
    notes: list[str],
) -> list[_Row]:
    table = filled_table(path)
    clock = TimeReader(row["time_s"] for _, row in table)
    spans = {each.source: (epoch_ms(connection, each.source), *each[1:]) for each in footage}
    names = {name: find_source(name, spans) for name in {row.get("source", "") for _, row in table}}
    drawn = {row.get("source") for _, row in table if _WORKER.fullmatch(row.get("worker", ""))}
    rows, foreign, mistakes = [], set(), dict[str, int]()
    name, time = next(iter(spans)) if len(spans) == 1 else "", ""
    for number, row in table:
        # An added row may leave its source and time to the row above.
        name, time = row.get("source") or name, row["time_s"] or time
        source = names.get(name) or find_source(name, spans)
        if source is None and name in drawn and any(names.values()):
            foreign.add(name)
            continue
        try:
            if source is None:
                raise ValueError(
                    f"no input is called {name[:100]!r}. Give `report` the inputs that the sheet "
                    f"was drawn from; these are {', '.join(list(spans)[:10])}."
                )
            time_ms = _time_ms(clock.seconds("time_s", time), source, *spans[source])
            worker = _WORKER.fullmatch(row.get("worker", ""))
            activity = _activity(row["activity"], vocabulary)
        except ValueError as error:
            mistakes.setdefault(str(error), number)
            continue
        answer = Answer(worker=int(worker[1]) if worker else None, activity=activity)
        rows.append(_Row(number, (source, time_ms), answer))
    # All at once, since each new try analyses the footage again.
    if lines := [f"{path}, row {number}: {error}" for error, number in mistakes.items()]:
        raise InputError("\n".join(lines[:MISTAKES_SHOWN]))
    if foreign:
        notes.append(f"The checks of {', '.join(sorted(foreign))} are left out: it is no input.")
    return rows


def _time_ms(time_s: float, source: str, epoch: int, start_ms: int, end_ms: int) -> int:
    time_ms = epoch + round(time_s * 1000)
    if not start_ms - NEAR_MS <= time_ms <= end_ms + NEAR_MS:
        first, last = ((ms - epoch) / 1000 for ms in (start_ms, end_ms))
        raise ValueError(
            f"{time_s:.12g} s lies outside {source}, which runs from {first:.12g} to "
            f"{last:.12g} s. Keep the times that `workface audit` wrote."
        )
    return min(max(time_ms, start_ms), end_ms - 1)


def _activity(written: str, vocabulary: Vocabulary) -> str | None:
    if written.casefold() in NO_ANSWER:
        return None
    if found := vocabulary.find(written):
        return found
    close = vocabulary.closest(written)
    raise ValueError(
        f"{written[:100]!r} is no activity or category of this site. "
        + (f"Did you mean {close!r}? Otherwise write" if close else "Write")
        + " direct work, material handling, travel, waiting, another category, 'not a worker' or "
        "'cannot tell', or give the activity a category in the site file."
    )


def _snapped(connection: sqlite3.Connection, rows: Sequence[_Row]) -> list[_Row]:
    """Move an added row whose time was typed roughly to the instant that it is about."""
    crews = {
        instant: {each.worker for each in workers_in_view(connection, *instant)}
        for instant in {row.instant for row in rows}
    }
    numbered = {row.instant for row in rows if row.answer.worker in crews[row.instant]}

    def snapped(row: _Row) -> _Row:
        source, time_ms = row.instant
        # The sheet has no instant without numbers at which the tracker saw anyone.
        if row.instant in numbered or not crews[row.instant]:
            return row
        near = [(abs(ms - time_ms), ms) for name, ms in numbered if name == source]
        distance, nearest = min(near, default=(NEAR_MS + 1, 0))
        return row._replace(instant=(source, nearest)) if distance <= NEAR_MS else row

    return list(map(snapped, rows))


def _checked(
    connection: sqlite3.Connection, answers: Mapping[_Instant, Sequence[Answer]]
) -> list[_Instant]:
    """Tell which instants the checker has looked at, given in the sheet's order.

    A row with no worker stays blank both where nobody was there and where the checker never got
    to it. So such instants count as far as the workers' rows just before them are filled in.
    """
    filled = {instant for instant, each in answers.items() if any(a.activity for a in each)}
    empty = {instant for instant in answers if not workers_in_view(connection, *instant)}
    rows = [each for instant, each in answers.items() if instant not in empty]
    reached = not rows or rows[0][0].activity is not None
    blank, quota = [], -len(filled & empty)
    for instant, each in answers.items():
        if instant not in empty:
            own = [answer for answer in each if answer.worker is not None] or each
            reached = own[-1].activity is not None
        elif reached:
            quota += 1
            blank += [] if instant in filled else [instant]
    done = filled.union(blank[: max(quota, 0)])
    return [instant for instant in answers if instant in done]


def _skipped_as_untold(checks: Sequence[Check], notes: list[str]) -> list[Check]:
    """Count a worker whom the checker evidently passed over as one who cannot be told.

    Otherwise the others would speak for them, as in a sheet that is sorted by worker and half done.
    """
    rows, blank = Counter[tuple[str, int]](), Counter[tuple[str, int]]()
    for check in checks:
        for answer in check.answers:
            if answer.worker is not None:
                rows[check.source, answer.worker] += 1
                blank[check.source, answer.worker] += answer.activity is None
    rate = blank.total() / max(rows.total(), 1)
    skipped = {
        key for key, count in rows.items() if blank[key] == count and rate**count < BY_CHANCE
    }
    if skipped:
        source, worker = min(skipped)
        others = f", nor of {len(skipped) - 1} more" if len(skipped) > 1 else ""
        notes.append(
            f"No row of worker {worker} of {source} is filled in{others}. Those rows count as "
            "'cannot tell', which widens the intervals."
        )
    return [
        check._replace(
            answers=[
                Answer(worker=each.worker, activity=CANNOT_TELL)
                if (check.source, each.worker) in skipped
                else each
                for each in check.answers
            ]
        )
        for check in checks
    ]
