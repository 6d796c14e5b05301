"""The analysis as HTML. The dashboard shows it, and a report is the same thing in one file."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from capture.settings import CameraSettings
from service.domain.site import Site
from service.reports import charts, wording
from service.reports.balance import crew_balance
from service.reports.comparison import compare
from service.reports.palette import category_color
from service.reports.provenance import model_notices, simulated_among
from service.reports.summary import floor_map, summarize
from service.store import SegmentFilter, Store
from service.store.scope import make_scope, recorded_span
from service.store.totals import time_totals

if TYPE_CHECKING:
    import jinja2

STATIC = Path(__file__).parent / "static"
"""The style and script that the page shares with the report."""
MOST_FLOOR_MAPS = 4
MOST_LANES = 48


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


def analysis_html(request: ReportRequest) -> str:
    return _render("analysis.html", request)


def report_html(request: ReportRequest) -> str:
    return _render(
        "report.html",
        request,
        style=(STATIC / "theme.css").read_text("utf-8"),
        library=charts.plotly_script().read_text("utf-8"),
        script=(STATIC / "charts.js").read_text("utf-8"),
        version=version("workface"),
    )


def _render(template: str, request: ReportRequest, **more: str) -> str:
    def local(moment: datetime, pattern: str = "%a %d %b %Y, %H:%M") -> str:
        return moment.astimezone(request.site.time_zone).strftime(pattern)

    with request.store.reading() as connection:
        figures = _figures(connection, request)
    page = _templates().get_template(template)
    return page.render(figures, request=request, local=local, **more)


def _figures(connection: sqlite3.Connection, request: ReportRequest) -> dict[str, object]:
    scope = make_scope(connection, request.wanted)
    baseline = request.baseline and make_scope(connection, request.baseline)
    totals = time_totals(connection, scope)
    sources = sorted(totals.sources)
    mapped = sources if len(sources) <= MOST_FLOOR_MAPS else []
    floors = (floor_map(connection, scope, source) for source in mapped)
    return {
        "nothing_recorded": not totals.quarters and recorded_span(connection) is None,
        "sources": sources,
        "simulated": simulated_among(connection, sources),
        "notices": model_notices(connection, [baseline, scope] if baseline else [scope]),
        "summary": summarize(connection, scope, request.site, totals),
        "balance": crew_balance(connection, scope),
        "comparison": baseline and compare(connection, baseline, scope, request.site),
        "floors": [floor for floor in floors if floor.cells],
        "too_many_cameras": sources != mapped,
    }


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
        "points": wording.points,
        "duration": wording.duration,
        "distance": wording.distance,
        "color": category_color,
    }
    templates.globals |= {
        "charts": charts,
        "most_lanes": MOST_LANES,
        "almost_a_minute": timedelta(seconds=59.999),
    }
    return templates
