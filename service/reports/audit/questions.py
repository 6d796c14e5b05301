"""Chooses the next instants to ask a checker about."""

import zlib
from collections.abc import Sequence

import numpy as np

from service.domain.checks import AuditRecord, Footage
from service.domain.events import Schema, Timestamp, from_ms
from service.reports.audit.frames import SamplingFrame, densities, within
from service.store import Store
from service.store.annotations import epoch_ms
from service.store.audits import add_round, read_audit, workers_in_view
from service.store.overlay import Piece
from service.store.scope import Scope

BEHIND = 0.8
"""Footage checked less densely than this share of the densest is asked about first."""


class Question(Schema):
    """An instant to check. It never holds the model's answer, which would sway the checker."""

    round: int
    source: str
    time: Timestamp
    time_s: float
    """Counted like `start_s`."""
    workers: list[int]


def next_questions(
    store: Store, scope: Scope, footage: Sequence[Footage], count: int
) -> list[Question]:
    """Return the next instants in the scope's part of some footage.

    They stay the same until answered, so that reloading the page skips no hard one.
    """
    with store.reading() as connection:
        record = read_audit(connection)
    frame = _next_frame(record, within(footage, scope))
    if not frame.length_ms:
        return []
    number = next((n for n, each in record.rounds.items() if each == frame.footage), None)
    if number is None:
        with store.writing() as transaction:
            number = add_round(transaction.connection, frame.footage)
    done = {(check.source, check.time_ms) for check in record.checks if check.round == number}
    random = np.random.default_rng([zlib.crc32(store.id.encode()), number])
    positions = (random.random(len(done) + count + 100) * frame.length_ms).astype(np.int64)
    fresh = [each for each in dict.fromkeys(frame.instants(positions)) if each not in done]
    return [
        question_at(store, number, *instant, scope.overlay.dropped) for instant in fresh[:count]
    ]


def question_at(
    store: Store, round_: int, source: str, time_ms: int, dropped: Sequence[Piece] = ()
) -> Question:
    """Ask about the workers in view, except those whom a person has `dropped` already."""
    with store.reading() as connection:
        crew = {each.worker for each in workers_in_view(connection, source, time_ms)}
        time_s = (time_ms - epoch_ms(connection, source)) / 1000
    workers = sorted(
        crew - {each.worker for each in Scope(time_ms, time_ms + 1, source).cut(dropped)}
    )
    time = from_ms(time_ms)
    return Question(round=round_, source=source, time=time, time_s=time_s, workers=workers)


def _next_frame(record: AuditRecord, footage: Sequence[Footage]) -> SamplingFrame:
    """Choose the footage that lags behind, such as a recording added later, or else all of it."""
    whole = SamplingFrame(footage)
    density = {
        stretch: checks
        for stretch, checks in densities(record, footage).items()
        if whole.position(stretch.source, stretch.start_ms) is not None
    }
    most = max(density.values(), default=0)
    behind = {
        stretch: most - checks for stretch, checks in density.items() if checks < BEHIND * most
    }
    owed = sum(lack * (stretch.end_ms - stretch.start_ms) for stretch, lack in behind.items())
    return SamplingFrame(behind) if owed >= 1 else whole
