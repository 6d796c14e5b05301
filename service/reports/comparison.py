"""Two periods side by side.

What a crew does now says much about the next minutes, so seconds are not independent trials.
Each period is cut into a few long batches, and the interval comes from how those differ.
"""

import math
import sqlite3
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from capture.errors import InputError
from service.domain.checks import AuditRecord
from service.domain.events import from_ms
from service.domain.site import Site
from service.reports.audit.figures import audit_figures
from service.reports.shapes import UNCLASSIFIED, AuditFigures, Change, Comparison, Estimate, Side
from service.reports.shares import classified, coverage, in_order
from service.store.scope import Scope
from service.store.totals import ByQuarter, time_totals

FEWEST_BATCHES = 4
MOST_BATCHES = 8
QUARTERS_A_BATCH = 8
"""The least, once there are enough. Longer batches allow for slower drift, and widen intervals."""
SHORTEST_S = 3600
"""A period with less classified time than this gets no interval."""


class _Share(NamedTuple):
    value: float
    variance: float
    freedom: float
    """Degrees of freedom; zero where the variance cannot be estimated."""


def compare(
    connection: sqlite3.Connection,
    before: Scope,
    after: Scope,
    site: Site,
    audit: AuditRecord | None = None,
) -> Comparison:
    if max(before.from_ms, after.from_ms) < min(before.to_ms, after.to_ms):
        raise InputError(
            "The baseline and the period overlap, so time would be compared with itself. Choose a "
            "baseline that ends before the period starts, or starts after it ends."
        )
    totals = [time_totals(connection, scope) for scope in (before, after)]
    first, second = (
        Side(
            start=from_ms(scope.from_ms),
            end=from_ms(scope.to_ms),
            coverage=coverage(connection, scope, site, its_totals),
            audit=audit_figures(connection, scope, audit),
        )
        for scope, its_totals in zip((before, after), totals, strict=True)
    )
    modelled = changes(*(each.quarters for each in totals))
    audited = None
    if (
        first.audit
        and second.audit
        and first.audit.speaks_for_period
        and second.audit.speaks_for_period
    ):
        audited = audited_changes(first.audit, second.audit, modelled)
    return Comparison(before=first, after=second, changes=modelled, audited_changes=audited)


def audited_changes(
    before: AuditFigures, after: AuditFigures, modelled: Sequence[Change]
) -> list[Change]:
    """Compare audited shares. A change must stand out from both audits' errors, and from the drift.

    The three margins are added in quadrature, each on its own side (Newcombe, 1998).
    """
    drifts = {
        each.category: (each.difference.high - each.difference.low) / 2
        for each in modelled
        if each.difference.high is not None and each.difference.low is not None
    }
    found = []
    for category in in_order(before.categories):
        a, b, drift = (
            before.categories[category],
            after.categories[category],
            drifts.get(category, 0),
        )
        change = b.share - a.share
        low = max(-1, change - math.hypot(b.share - b.low, a.high - a.share, drift))
        high = min(1, change + math.hypot(b.high - b.share, a.share - a.low, drift))
        if a.share or b.share:
            found.append(
                Change(
                    category=category,
                    before=Estimate(value=a.share, low=a.low, high=a.high),
                    after=Estimate(value=b.share, low=b.low, high=b.high),
                    difference=Estimate(value=change, low=low, high=high),
                    clear=low > 0 or high < 0,
                )
            )
    return found


def changes(before: ByQuarter, after: ByQuarter) -> list[Change]:
    batches = _batches(before), _batches(after)
    categories = {category for side in batches for batch in side for category in batch}
    found = []
    for category in in_order(categories - {UNCLASSIFIED}):
        first, second = (_share(side, category) for side in batches)
        difference = _estimate(first and second and _difference(first, second), lowest=-1)
        found.append(
            Change(
                category=category,
                before=_estimate(first),
                after=_estimate(second),
                difference=difference,
                clear=(difference.low or 0) > 0 or (difference.high or 0) < 0,
            )
        )
    return found


def _batches(quarters: ByQuarter) -> list[Counter[str]]:
    """Group consecutive quarters into batches of about equal classified time (batch means)."""
    busy = [ms for ms in quarters.values() if classified(ms)]
    count = min(max(len(busy) // QUARTERS_A_BATCH, FEWEST_BATCHES), MOST_BATCHES)
    whole, passed = sum(map(classified, busy)), 0.0
    batches: list[Counter[str]] = [Counter() for _ in range(count)]
    for ms in busy:
        batches[int((passed + classified(ms) / 2) / whole * count)].update(ms)
        passed += classified(ms)
    return [batch for batch in batches if batch]


def _share(batches: Sequence[Counter[str]], category: str) -> _Share | None:
    if not batches:
        return None
    total, count = sum(batches, Counter[str]()), len(batches)
    whole = classified(total)
    value = total[category] / whole
    if count < FEWEST_BATCHES or whole < SHORTEST_S * 1000:
        return _Share(value, 0, 0)
    squares = sum((batch[category] - value * classified(batch)) ** 2 for batch in batches)
    return _Share(value, squares / whole**2 * count / (count - 1), count - 1)


def _difference(first: _Share, second: _Share) -> _Share:
    value, variance = second.value - first.value, first.variance + second.variance
    if not (first.freedom and second.freedom and variance):
        return _Share(value, variance, min(first.freedom, second.freedom))
    # Welch's degrees of freedom.
    spread = sum(share.variance**2 / share.freedom for share in (first, second))
    return _Share(value, variance, variance**2 / spread)


def _estimate(share: _Share | None, lowest: float = 0) -> Estimate:
    from scipy.special import stdtrit

    if share is None or not share.freedom:
        return Estimate(value=None if share is None else share.value)
    margin = float(stdtrit(share.freedom, 0.975)) * math.sqrt(share.variance)
    return Estimate(
        value=share.value, low=max(lowest, share.value - margin), high=min(1, share.value + margin)
    )
