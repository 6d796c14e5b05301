"""Units for each labour hour, from quantities that the engineer enters or from counted cycles."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Self

from pydantic import AwareDatetime, Field, model_validator

from capture.errors import InputError
from service.domain.corrections import TypedName
from service.domain.events import Schema, Timestamp, to_ms
from service.domain.site import Site
from service.reports.shapes import Coverage, Productivity, Summary
from service.reports.shares import coverage
from service.reports.site_clock import merged
from service.reports.wording import words
from service.store import Store
from service.store.annotations import QUANTITIES_KEY
from service.store.database import read_meta
from service.store.scope import Scope
from service.store.totals import time_totals

_ROUNDING_MS = 60_000
"""A period that is typed to the minute still holds a quantity entered for the exact one."""


class Quantity(Schema):
    """What the crew put in place in one period, such as 42 `m² of board`."""

    amount: float = Field(gt=0, lt=1e12)
    unit: TypedName
    start: Annotated[Timestamp, AwareDatetime]
    end: Annotated[Timestamp, AwareDatetime]
    source: str | None = None
    zone: str | None = None

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.end <= self.start:
            raise ValueError("give an end that is later than the start")
        return self


def parse_quantity(text: str) -> tuple[float, str]:
    """Read an amount and its unit from text such as `42.5 m² of board`."""
    found = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+|,\d\d?)?)\s*([^\d\s.,].{0,99}?)\s*", text)
    if not found or not (amount := float(found[1].replace(",", "."))):
        raise InputError(
            f"A quantity cannot be {text!r}. Write an amount with no thousands separator, and "
            "then its unit, such as '1250 blocks' or '42.5 m2 of board'."
        )
    return amount, found[2]


def read_quantities(connection: sqlite3.Connection) -> list[Quantity]:
    return read_meta(connection, QUANTITIES_KEY, list[Quantity]) or []


def change_quantities(store: Store, quantity: Quantity, *, keep: bool) -> None:
    """Remove the quantity of this unit, period and place, and with `keep` put this in its stead."""
    with store.writing() as transaction:
        others = [
            each
            for each in read_quantities(transaction.connection)
            if each.model_copy(update={"amount": quantity.amount}) != quantity
        ]
        kept = [*others, quantity] if keep else others
        transaction.put(QUANTITIES_KEY, [each.model_dump(mode="json") for each in kept])


def quantities_in(quantities: Sequence[Quantity], scope: Scope) -> list[Quantity]:
    return [
        each
        for each in quantities
        if scope.from_ms - _ROUNDING_MS < to_ms(each.start) < scope.to_ms
        and scope.from_ms < to_ms(each.end) < scope.to_ms + _ROUNDING_MS
        and scope.source in (None, each.source)
        and scope.zone in (None, each.zone)
    ]


def productivity(
    connection: sqlite3.Connection,
    scope: Scope,
    site: Site,
    summary: Summary,
    quantities: Sequence[Quantity],
) -> list[Productivity]:
    """Set each unit's quantities against the labour of the periods that they were entered for."""
    alike = defaultdict(list)
    for each in quantities:
        alike[each.unit, each.source, each.zone].append(each)
    found = []
    for (unit, source, zone), entered in alike.items():
        place = replace(scope, source=source, zone=zone)
        parts = [
            place.during(max(start, scope.from_ms), min(end, scope.to_ms))
            for start, end in merged((to_ms(each.start), to_ms(each.end)) for each in entered)
        ]
        labour = [coverage(connection, part, site, time_totals(connection, part)) for part in parts]
        found.append(_rate(sum(each.amount for each in entered), unit, place, labour))
    # Cycles are counted for all zones, and only where a camera saw them.
    for cycles in summary.cycles if scope.zone is None else ():
        if cycles.completed:
            unit = f"cycles of {words(cycles.goal).lower()}"
            found.append(_rate(cycles.completed, unit, scope, [summary.coverage], counted=True))
    return [each for each in found if each.labour_s]


def _rate(
    amount: float, unit: str, place: Scope, labour: Sequence[Coverage], *, counted: bool = False
) -> Productivity:
    """The schedule is the whole crew's, so one camera or zone has only its time in view."""
    whole_crew = not counted and place.source is None and place.zone is None
    scheduled_s = sum(each.scheduled_s or 0 for each in labour) if whole_crew else 0
    labour_s = scheduled_s or sum(each.in_view_s for each in labour)
    return Productivity(
        amount=amount,
        unit=unit,
        counted=counted,
        labour_s=labour_s,
        scheduled=bool(scheduled_s),
        per_labour_hour=amount / labour_s * 3600 if labour_s else 0,
    )
