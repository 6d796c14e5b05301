"""Two periods side by side.

What a crew does now says much about the next minutes, so seconds are not independent trials.
Each period is cut into a few long batches, and the interval comes from how those differ.
"""

import math
import sqlite3
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from service.domain.events import from_ms
from service.domain.site import Site
from service.reports.shapes import UNCLASSIFIED, Change, Comparison, Estimate, Side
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


def compare(connection: sqlite3.Connection, before: Scope, after: Scope, site: Site) -> Comparison:
    totals = [time_totals(connection, scope) for scope in (before, after)]
    first, second = (
        Side(
            start=from_ms(scope.from_ms),
            end=from_ms(scope.to_ms),
            coverage=coverage(connection, scope, site, its_totals),
        )
        for scope, its_totals in zip((before, after), totals, strict=True)
    )
    return Comparison(
        before=first, after=second, changes=changes(*(each.quarters for each in totals))
    )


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
