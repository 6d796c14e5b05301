"""A period's figures, as JSON, as the page's HTML, as a report and as spreadsheets."""

from typing import Annotated

from fastapi import APIRouter, Depends
from fastapi.responses import HTMLResponse, StreamingResponse

from capture.errors import InputError
from service.domain.events import Schema
from service.reports import export
from service.reports.balance import crew_balance
from service.reports.comparison import compare
from service.reports.document import ReportRequest, analysis_html, report_html
from service.reports.periods import Period, named_periods, selected
from service.reports.shapes import Comparison, CrewBalance, FloorMap, Summary
from service.reports.summary import floor_map, summarize
from service.store import SegmentFilter
from service.store.scope import make_scope, recorded_places
from service.web.api.dependencies import End, Running, Start, Time
from service.web.api.downloads import attachment, csv_download

router = APIRouter(prefix="/api/v1", tags=["analysis"])

_CSV: dict[int | str, dict[str, object]] = {200: {"content": {"text/csv": {}}}}


async def _wanted(
    service: Running,
    start: Start = None,
    end: End = None,
    source: str | None = None,
    zone: str | None = None,
) -> SegmentFilter:
    return selected(service.site, start, end, source, zone)


Wanted = Annotated[SegmentFilter, Depends(_wanted)]


async def _baseline(
    service: Running,
    wanted: Wanted,
    baseline_from: Time = None,
    baseline_to: Time = None,
) -> SegmentFilter | None:
    if not (baseline_from or baseline_to):
        return None
    return selected(service.site, baseline_from, baseline_to, wanted.source, wanted.zone)


Baseline = Annotated[SegmentFilter | None, Depends(_baseline)]


class Choices(Schema):
    periods: list[Period]
    sources: list[str]
    zones: list[str]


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
        periods = named_periods(connection, service.site, source)
    return Choices(periods=periods, sources=sources, zones=zones)


@router.get("/analysis.html", include_in_schema=False)
def analysis(service: Running, wanted: Wanted, baseline: Baseline) -> HTMLResponse:
    return HTMLResponse(
        analysis_html(ReportRequest(service.store, service.site, service.cameras, wanted, baseline))
    )


@router.get("/report.html", response_class=HTMLResponse)
def report(service: Running, wanted: Wanted, baseline: Baseline) -> HTMLResponse:
    """One self-contained, printable file."""
    page = report_html(
        ReportRequest(service.store, service.site, service.cameras, wanted, baseline)
    )
    return HTMLResponse(page, headers=attachment("report.html"))


@router.get("/export/segments.csv", response_class=StreamingResponse, responses=_CSV)
def segments_csv(service: Running, wanted: Wanted) -> StreamingResponse:
    """The segments behind the summary, on the site's clock. Their `seconds` add up to it."""
    with service.store.reading() as connection:
        scope = make_scope(connection, wanted)
    return csv_download(
        "segments.csv", export.segments_csv(service.store, scope, service.site.time_zone)
    )


@router.get("/export/shares.csv", response_class=StreamingResponse, responses=_CSV)
def shares_csv(service: Running, wanted: Wanted) -> StreamingResponse:
    """Each activity's time and share."""
    return csv_download("shares.csv", export.shares_csv(summary(service, wanted)))
