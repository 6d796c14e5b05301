"""A period's figures, as JSON, as the page's HTML, as a report and as spreadsheets."""

import time
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse, StreamingResponse

from capture.errors import InputError
from service.domain.corrections import TypedName
from service.domain.events import Schema, to_ms
from service.reports import export
from service.reports.balance import crew_balance
from service.reports.comparison import compare
from service.reports.document import (
    ReportRequest,
    Still,
    analysis_html,
    dated_name,
    findings_of,
    report_html,
)
from service.reports.periods import Period, named_periods, selected_baseline
from service.reports.productivity import Quantity, change_quantities, quantities_in, read_quantities
from service.reports.shapes import Comparison, CrewBalance, Findings, FloorMap, Summary
from service.reports.summary import floor_map, summarize
from service.runtime.supervision.service import Service
from service.store import SegmentFilter
from service.store.scope import make_scope, recorded_places, recorded_span, settled_until_ms
from service.web.api.dependencies import ADMIN, Running, Time, Wanted
from service.web.api.downloads import CSV, attachment, csv_download

router = APIRouter(prefix="/api/v1", tags=["analysis"])

_NEWCOMER_MS = 5000
"""A worker who is first reported now was first sighted no longer ago than this."""
_SETTLING_WAIT_S = 10
"""The longest that Analysis waits for the last seconds of a period that has just ended."""


async def _baseline(
    service: Running, wanted: Wanted, baseline_from: Time = None, baseline_to: Time = None
) -> SegmentFilter | None:
    return selected_baseline(service.site, baseline_from, baseline_to, wanted)


Baseline = Annotated[SegmentFilter | None, Depends(_baseline)]


class Choices(Schema):
    periods: list[Period]
    sources: list[str]
    zones: list[str]
    site_name: str | None


class SiteName(Schema):
    name: TypedName | None


@router.get("/summary")
def summary(service: Running, wanted: Wanted) -> Summary:
    """Time shares with their coverage, cycles, posture and waits. By default, of everything.

    Open segments count too, and all are cut at the period's edges.
    """
    with service.store.reading() as connection:
        return summarize(connection, make_scope(connection, wanted), service.site)


@router.get("/crew-balance")
def balance(service: Running, wanted: Wanted) -> CrewBalance:
    """Visits packed into concurrent lanes."""
    with service.store.reading() as connection:
        return crew_balance(connection, make_scope(connection, wanted))


@router.get("/floor-map")
def floor(service: Running, wanted: Wanted, source: str) -> FloorMap:
    """Seconds spent on each square of one camera's floor."""
    with service.store.reading() as connection:
        return floor_map(connection, make_scope(connection, wanted), source)


@router.get("/comparison")
def comparison(service: Running, wanted: Wanted, baseline: Baseline) -> Comparison:
    """Each category's share in the baseline and in the period, with 95% intervals."""
    if baseline is None:
        raise InputError("Name the period to compare with, as baseline_from and baseline_to.")
    with service.store.reading() as connection:
        before, after = make_scope(connection, baseline), make_scope(connection, wanted)
        return compare(connection, before, after, service.site)


@router.get("/choices")
def choices(service: Running, source: str | None = None) -> Choices:
    """The periods, cameras and zones that the store holds."""
    with service.store.reading() as connection:
        sources, zones = recorded_places(connection, source)
        periods = named_periods(connection, service.site)
    return Choices(periods=periods, sources=sources, zones=zones, site_name=service.site.name)


@router.get("/findings")
def findings(service: Running, wanted: Wanted) -> Findings:
    """Units for each labour hour, the largest losses of time, step times and lifts."""
    return findings_of(_request(service, wanted))


@router.get("/quantities")
def quantities(service: Running, wanted: Wanted) -> list[Quantity]:
    """What the crew put in place, as entered for periods within this one."""
    with service.store.reading() as connection:
        return quantities_in(read_quantities(connection), make_scope(connection, wanted))


@router.put("/quantities", dependencies=[ADMIN], status_code=204)
def enter_quantity(service: Running, quantity: Quantity) -> None:
    """Replaces any of the same unit, period, source and zone."""
    change_quantities(service.store, quantity, keep=True)


@router.delete("/quantities", dependencies=[ADMIN], status_code=204)
def remove_quantity(service: Running, quantity: Quantity) -> None:
    change_quantities(service.store, quantity, keep=False)


@router.put("/site-name", dependencies=[ADMIN], status_code=204)
def name_site(service: Running, heading: SiteName) -> None:
    """Saves the name that heads a report."""
    service.change_site({"name": heading.name})


async def _stills(service: Running, request: Request) -> Still | None:
    """Pictures of workers are for admins, in a report as on the other pages."""
    return service.still if request.state.role == "admin" else None


Stills = Annotated[Still | None, Depends(_stills)]


@router.get("/analysis.html", include_in_schema=False)
def analysis(service: Running, wanted: Wanted, baseline: Baseline, still: Stills) -> HTMLResponse:
    request = _request(service, _settled(service, wanted), baseline, still)
    return HTMLResponse(analysis_html(request))


@router.get("/report.html", response_class=HTMLResponse)
def report(service: Running, wanted: Wanted, baseline: Baseline, still: Stills) -> HTMLResponse:
    """One self-contained, printable file."""
    request = _request(service, wanted, baseline, still)
    name = dated_name(request, "report", ".html")
    return HTMLResponse(report_html(request), headers=attachment(name))


@router.get("/export/segments.csv", response_class=StreamingResponse, responses=CSV)
def segments_csv(service: Running, wanted: Wanted) -> StreamingResponse:
    """The segments behind the summary, on the site's clock. Their `seconds` add up to it.

    `corrected` marks a person's labels. The file is UTF-8 with a byte-order mark, commas and
    decimal points. Text that starts with `=`, `+`, `-` or `@` gets an apostrophe, so that a
    spreadsheet does not run it.
    """
    with service.store.reading() as connection:
        scope = make_scope(connection, wanted)
    rows = export.segments_csv(service.store, scope, service.site.time_zone)
    return csv_download(dated_name(_request(service, wanted), "segments", ".csv"), rows)


@router.get("/export/shares.csv", response_class=StreamingResponse, responses=CSV)
def shares_csv(service: Running, wanted: Wanted) -> StreamingResponse:
    """Each activity's time and share."""
    rows = export.shares_csv(summary(service, wanted))
    return csv_download(dated_name(_request(service, wanted), "shares", ".csv"), rows)


def _request(
    service: Service,
    wanted: SegmentFilter,
    baseline: SegmentFilter | None = None,
    still: Still | None = None,
) -> ReportRequest:
    return ReportRequest(
        service.store, service.site, service.cameras, wanted, baseline, still=still
    )


def _settled(service: Service, wanted: SegmentFilter) -> SegmentFilter:
    """End a period that is still being recorded where its figures will change no more.

    The page downloads that very period, so a report made minutes later agrees with the screen.
    A period that has just ended, as after a live audit, is waited for and shown whole.
    """
    deadline = time.monotonic() + _SETTLING_WAIT_S
    while True:
        settled, now = _settled_now(service, wanted)
        # A live audit's period ends one millisecond after its last question.
        has_ended = wanted.to_ms is not None and wanted.to_ms <= now + 1
        if settled == wanted or not has_ended or time.monotonic() > deadline:
            return settled
        time.sleep(0.2)


def _settled_now(service: Service, wanted: SegmentFilter) -> tuple[SegmentFilter, int]:
    """Return the part of a period that is decided, and the time of the running sources."""
    sources = [each for each in service.status().sources if wanted.source in (None, each.name)]
    clocks = [to_ms(each.time) for each in sources if each.state == "running" and each.time]
    if not clocks:
        return wanted, 0
    with service.store.reading() as connection:
        end = settled_until_ms(connection, wanted.source) or max(clocks) - _NEWCOMER_MS
        scope, recorded = make_scope(connection, wanted), recorded_span(connection, wanted.source)
    # A recording that is being replayed may lie before what else the store holds.
    is_latest = recorded is not None and recorded[1] <= max(clocks) + _NEWCOMER_MS
    is_cut = is_latest and scope.from_ms < end < scope.to_ms
    return replace(wanted, to_ms=end) if is_cut else wanted, max(clocks)
