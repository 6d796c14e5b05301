"""The analysis as HTML. The dashboard shows it, and a report is the same thing in one file."""

import base64
import re
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from capture.settings import CameraSettings
from service.domain.checks import AuditRecord
from service.domain.corrections import Edit
from service.domain.events import to_ms
from service.domain.site import Site
from service.reports import balance_chart, charts, wording
from service.reports.balance import charted_part, consecutive_recordings, crew_balance
from service.reports.comparison import compare
from service.reports.findings import largest_losses, lifts_by_hour, step_times
from service.reports.palette import category_color
from service.reports.productivity import Quantity, productivity, quantities_in, read_quantities
from service.reports.provenance import model_notices, simulated_among
from service.reports.shapes import CrewBalance, Findings, Summary, Wait, ratio
from service.reports.shares import direct_work_range
from service.reports.site_clock import SiteClock
from service.reports.summary import floor_map, summarize
from service.store import SegmentFilter, Store
from service.store.period_segments import segment_columns
from service.store.scope import Scope, make_scope, recorded_span
from service.store.totals import TimeTotals, time_totals

if TYPE_CHECKING:
    import jinja2

STATIC = Path(__file__).parent / "static"
"""The style and script that the page shares with the report."""
MOST_FLOOR_MAPS = 4
MOST_LANES = 48
LEAST_POSTURE_SEEN = 0.25
"""A posture whose joints were seen for less than this share of the time in view gets no figure."""

Still = Callable[[str, int, int | None], bytes | None]
"""From a source, a time in Unix milliseconds and a worker, to a JPEG with heads blurred."""


@dataclass(frozen=True, slots=True)
class ReportRequest:
    """The store, site and period that a report is about."""

    store: Store
    site: Site
    cameras: Mapping[str, CameraSettings]
    """For the zones on their floor maps."""
    wanted: SegmentFilter
    baseline: SegmentFilter | None = None
    """Another period to compare with."""
    remarks: Sequence[str] = ()
    labels: Sequence[Edit] = ()
    """Corrections that are not in the store."""
    audit: AuditRecord | None = None
    """Checks to use in place of the store's."""
    quantities: Sequence[tuple[float, str]] = ()
    """Amounts and units for the whole period, beside those in the store."""
    still: Still | None = None


def summary_of(request: ReportRequest) -> Summary:
    with request.store.reading() as connection:
        scope = make_scope(connection, request.wanted, request.labels)
        return summarize(connection, scope, request.site, audit=request.audit)


def findings_of(request: ReportRequest) -> Findings:
    with request.store.reading() as connection:
        scope = make_scope(connection, request.wanted, request.labels)
        return _read(connection, request, scope, time_totals(connection, scope))[2]


def analysis_html(request: ReportRequest) -> str:
    return _render("analysis.html", request, printed=False)


def report_html(request: ReportRequest) -> str:
    return _render(
        "report.html",
        request,
        printed=True,
        style=(STATIC / "theme.css").read_text("utf-8"),
        library=charts.plotly_script().read_text("utf-8"),
        script=(STATIC / "charts.js").read_text("utf-8"),
        version=version("workface"),
    )


def dated_name(request: ReportRequest, what: str, suffix: str) -> str:
    """Name a download after its site and days, such as `block-c-report-2027-01-04.html`."""
    with request.store.reading() as connection:
        scope = make_scope(connection, request.wanted)
    ends = (scope.from_ms, max(scope.from_ms, scope.to_ms - 1))
    days = dict.fromkeys(str(SiteClock(request.site).working_day(ms)) for ms in ends)
    site = re.findall("[a-z0-9]+", (request.site.name or "").lower())
    return "-".join([*site, what, "-to-".join(days)]) + suffix


def _render(template: str, request: ReportRequest, **more: object) -> str:
    def local(moment: datetime, pattern: str = "%a %d %b %Y, %H:%M") -> str:
        return moment.astimezone(request.site.time_zone).strftime(pattern)

    def still(stretch: Wait) -> str | None:
        middle_ms = to_ms(stretch.start) + round(stretch.seconds * 500)
        jpeg = request.still and request.still(stretch.source, middle_ms, stretch.worker)
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" if jpeg else None

    with request.store.reading() as connection:
        figures = _figures(connection, request)
    period = partial(wording.period, time_zone=request.site.time_zone)
    page = _templates().get_template(template)
    return page.render(figures, request=request, local=local, period=period, still=still, **more)


def _read(
    connection: sqlite3.Connection, request: ReportRequest, scope: Scope, totals: TimeTotals
) -> tuple[Summary, CrewBalance, Findings]:
    summary = summarize(connection, scope, request.site, totals, request.audit)
    part, clock = charted_part(scope, totals), SiteClock(request.site)
    segments = segment_columns(connection, part)
    here = {"start": summary.start, "end": summary.end, "source": scope.source, "zone": scope.zone}
    given = [
        Quantity(amount=n, unit=unit, **here) for n, unit in request.quantities if totals.kinds
    ]
    quantities = [*quantities_in(read_quantities(connection), scope), *given]
    lifts = lifts_by_hour(segments, clock)
    watched_h = float((segments.end_ms - segments.start_ms).sum()) / 3_600_000
    findings = Findings(
        productivity=productivity(connection, scope, request.site, summary, quantities),
        losses=largest_losses(connection, scope, totals, clock),
        steps=step_times(connection, part, segments),
        lifts=lifts,
        lifts_per_worker_hour=ratio(sum(each.lifts for each in lifts), watched_h),
    )
    return summary, crew_balance(connection, scope, (part, segments)), findings


def _figures(connection: sqlite3.Connection, request: ReportRequest) -> dict[str, object]:
    scope = make_scope(connection, request.wanted, request.labels)
    baseline = request.baseline and make_scope(connection, request.baseline, request.labels)
    totals = time_totals(connection, scope)
    summary, balance, findings = _read(connection, request, scope, totals)
    sources = sorted(totals.sources)
    mapped = sources if len(sources) <= MOST_FLOOR_MAPS else []
    floors = (floor_map(connection, scope, source) for source in mapped)
    return {
        "nothing_recorded": not totals.quarters and recorded_span(connection) is None,
        "sources": sources,
        "consecutive": consecutive_recordings(connection) >= totals.sources,
        "simulated": simulated_among(connection, sources),
        "notices": model_notices(connection, [baseline, scope] if baseline else [scope]),
        "summary": summary,
        "audit": summary.audit if summary.audit and summary.audit.speaks_for_period else None,
        "balance": balance,
        "findings": findings,
        "comparison": baseline
        and compare(connection, baseline, scope, request.site, request.audit),
        "floors": [floor for floor in floors if floor.cells],
        "too_many_cameras": sources != mapped,
    }


def _address(view: str, **query: str | int | datetime | None) -> str:
    """Link to another view of the page."""
    given = {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in query.items()
        if value is not None
    }
    return f"#{view}?{urlencode(given)}"


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "words": wording.words,
        "percent": wording.percent,
        "percent_range": wording.percent_range,
        "points": wording.points,
        "duration": wording.duration,
        "distance": wording.distance,
        "number": wording.number,
        "color": category_color,
        "direct_work_range": direct_work_range,
    }
    templates.globals |= {
        "balance_chart": balance_chart,
        "charts": charts,
        "address": _address,
        "most_lanes": MOST_LANES,
        "least_posture_seen": LEAST_POSTURE_SEEN,
        "an_hour": timedelta(hours=1),
        "almost_a_minute": timedelta(seconds=59.999),
    }
    return templates
