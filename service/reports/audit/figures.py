"""Sets a period's checks beside what the model published, and estimates the true shares.

The model's side is what it published, without corrections. People correct what a check has just
shown them, and a model mended at the very instants that test it would seem faultless.
"""

import math
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from service.domain.checks import CANNOT_TELL, NOT_A_WORKER, AuditRecord, Check
from service.domain.events import from_ms
from service.domain.site import CATEGORIES
from service.reports.audit import estimator
from service.reports.audit.frames import SamplingFrame, densities, within
from service.reports.provenance import trained_instants
from service.reports.shapes import AuditedShare, AuditFigures, Confusion, ratio
from service.reports.trained_marks import instant_key
from service.store.annotations import epoch_ms
from service.store.audits import WorkerInView, crews_in_view, published_time, read_audit
from service.store.categories import category_of
from service.store.overlay import Overlay
from service.store.scope import Scope
from service.store.totals import time_totals

_MISSED = "missed"
_ROWS = {name: n for n, name in enumerate((*CATEGORIES, _MISSED))}
_COLUMNS = {name: n for n, name in enumerate((*CATEGORIES, NOT_A_WORKER, CANNOT_TELL))}


class _Pair(NamedTuple):
    """What the model and the checker said of one person."""

    model: str
    checker: str | None
    numbered: bool
    """The checker named this worker. Otherwise the two were only matched up by their counts."""


def audit_figures(
    connection: sqlite3.Connection, scope: Scope, record: AuditRecord | None = None
) -> AuditFigures | None:
    """Use the store's checks unless given others. None if none in the scope names a category."""
    record = record or read_audit(connection)
    density = {
        part: checks for each, checks in densities(record).items() for part in within([each], scope)
    }
    frame = SamplingFrame(density)
    checks, weights = [], []
    for check in record.checks:
        for (source, start, end), rate in density.items():
            if source == check.source and start <= check.time_ms < end:
                checks.append(check)
                weights.append(1 / rate)
    crews = crews_in_view(connection, ((check.source, check.time_ms) for check in checks))
    categorize = cache(partial(category_of, connection))
    pairs = [list(_pairs(c, crews[c.source, c.time_ms], scope, categorize)) for c in checks]
    if not any(pair.checker in CATEGORIES for each in pairs for pair in each):
        return None

    counts = np.zeros((len(checks), len(_ROWS), len(_COLUMNS)))
    for n, each in enumerate(pairs):
        for model, checker, _ in each:
            if checker:
                counts[n, _ROWS[model], _COLUMNS[checker]] += 1
    asked = ([bool(p.checker) for p in each if p.model != _MISSED] or [True] for each in pairs)
    done = list(map(fmean, asked))
    unseen = _unseen_by_model(connection, scope, checks)
    model_ms = sum((published_time(connection, scope, each) for each in density), Counter[str]())
    model_crew = np.array([model_ms[name] for name in CATEGORIES]) / frame.length_ms
    estimate = estimator.estimate_shares(
        estimator.Tally(counts, np.array(weights), np.array(done), np.array(unseen), model_crew)
    )

    whole_ms = time_totals(connection, replace(scope, overlay=Overlay())).kinds.total()
    covered = min(1, model_ms.total() / whole_ms) if whole_ms else 1
    # Time that no instant could have been drawn from may hold anything.
    low, high = covered * estimate.low, np.minimum(1, covered * estimate.high + 1 - covered)
    growth, answers = estimate.growth_needed(), int(counts.sum())
    scored = Counter(
        (pair.model, pair.checker)
        for each, fresh in zip(pairs, unseen, strict=True)
        for pair in each
        if fresh and pair.numbered and pair.checker not in (None, CANNOT_TELL)
    )
    return AuditFigures(
        categories={
            name: AuditedShare(share=estimate.share[n], low=low[n], high=high[n])
            for n, name in enumerate(CATEGORIES)
        },
        checks=len(checks),
        answers=answers,
        answers_needed=None if growth is None else math.ceil(answers * (growth - 1)),
        cannot_tell=int(counts[..., estimator.CANNOT_TELL].sum()),
        missed_share=float(estimate.missed),
        covered_share=covered,
        start=from_ms(min(each.start_ms for each in density)),
        end=from_ms(max(each.end_ms for each in density)),
        trained_on=unseen.count(False),
        scored_answers=scored.total(),
        agreement=ratio(sum(n for (a, b), n in scored.items() if a == b), scored.total()),
        confusions=[
            Confusion(model=model, checker=checker, count=count)
            for (model, checker), count in scored.most_common()
            if checker and model != checker
        ],
    )


def _unseen_by_model(
    connection: sqlite3.Connection, scope: Scope, checks: list[Check]
) -> list[bool]:
    trained = trained_instants(connection, scope)
    epochs = {source: epoch_ms(connection, source) for source in {each.source for each in checks}}
    return [instant_key(c.source, c.time_ms - epochs[c.source]) not in trained for c in checks]


def _pairs(
    check: Check, in_view: list[WorkerInView], scope: Scope, categorize: Callable[..., str]
) -> Iterator[_Pair]:
    """Match a check's answers with the workers whom the model had in view.

    Answers with no worker of their own go to the workers who have none, like with like first.
    Those left over were missed by the tracker, and workers left over were no workers. Any such
    matching leaves the estimate unbiased; a poor one only widens the interval.
    """
    crew = {each.worker: each for each in in_view}

    def category(activity: str | None, worker: WorkerInView | None) -> str | None:
        if activity is None or activity in _COLUMNS:
            return activity
        return categorize(check.source, activity, worker and worker.zone)

    matched: list[tuple[WorkerInView, str | None, bool]] = []
    loose = []
    for answer in check.answers:
        if answer.worker in crew:
            matched.append((crew.pop(answer.worker), answer.activity, True))
        elif answer.activity not in (None, NOT_A_WORKER):
            loose.append(answer.activity)
    for worker in list(crew.values()):
        for alike in [name for name in loose if category(name, worker) == worker.category][:1]:
            loose.remove(alike)
            matched.append((crew.pop(worker.worker), alike, False))
    matched += [(each, loose.pop() if loose else NOT_A_WORKER, False) for each in crew.values()]
    for worker, activity, numbered in matched:
        counted = scope.source is not None or not worker.doubled
        if counted and scope.zone in (None, worker.zone or ""):
            yield _Pair(worker.category, category(activity, worker), numbered)
    # Nobody knows in which zone a missed person stood.
    if scope.zone is None:
        yield from (_Pair(_MISSED, category(activity, None), False) for activity in loose)
