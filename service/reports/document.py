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
from service.reports.scope import make_scope, recorded_span
from service.reports.summary import floor_map, summarize
from service.reports.totals import time_totals
from service.store import SegmentFilter, Store

if TYPE_CHECKING:
    import jinja2

STATIC = Path(__file__).parent.parent / "web" / "dashboard" / "static"
MOST_FLOOR_MAPS = 4
MOST_LANES = 48


@dataclass(frozen=True, slots=True)
class Study:
    store: Store
    site: Site
    cameras: Mapping[str, CameraSettings]
    """For the zones on their floor maps."""
    wanted: SegmentFilter
    baseline: SegmentFilter | None = None
    """Another period to compare with."""
    remarks: Sequence[str] = ()


def analysis_html(study: Study) -> str:
    return _render("analysis.html", study)


def report_html(study: Study) -> str:
    return _render(
        "report.html",
        study,
        style=(STATIC / "theme.css").read_text("utf-8"),
        library=charts.plotly_script().read_text("utf-8"),
        script=(STATIC / "charts.js").read_text("utf-8"),
        version=version("workface"),
    )


def _render(template: str, study: Study, **more: str) -> str:
    def local(moment: datetime, pattern: str = "%a %d %b %Y, %H:%M") -> str:
        return moment.astimezone(study.site.time_zone).strftime(pattern)

    with study.store.reading() as connection:
        figures = _figures(connection, study)
    page = _templates().get_template(template)
    return page.render(figures, study=study, local=local, **more)


def _figures(connection: sqlite3.Connection, study: Study) -> dict[str, object]:
    scope = make_scope(connection, study.wanted)
    baseline = study.baseline and make_scope(connection, study.baseline)
    totals = time_totals(connection, scope)
    sources = sorted(totals.sources)
    mapped = sources if len(sources) <= MOST_FLOOR_MAPS else []
    floors = (floor_map(connection, scope, source) for source in mapped)
    return {
        "nothing_recorded": not totals.quarters and recorded_span(connection) is None,
        "sources": sources,
        "simulated": simulated_among(connection, sources),
        "notices": model_notices(connection, [baseline, scope] if baseline else [scope]),
        "summary": summarize(connection, scope, study.site, totals),
        "balance": crew_balance(connection, scope),
        "comparison": baseline and compare(connection, baseline, scope, study.site),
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
