"""The analysis as HTML. The dashboard shows it, and a report is the same thing in one file."""

import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from capture.settings import CameraSettings
from service.config import Site
from service.reports import charts, wording
from service.reports.balance import crew_balance
from service.reports.comparison import compare
from service.reports.palette import category_color
from service.reports.provenance import model_notices, simulated_among
from service.reports.scope import Scope, recorded_sources
from service.reports.summary import floor_map, summarize

if TYPE_CHECKING:
    import jinja2

STATIC = Path(__file__).parent.parent / "dashboard" / "static"
MOST_FLOOR_MAPS = 4
MOST_LANES = 48


@dataclass(frozen=True, slots=True)
class Study:
    site: Site
    cameras: Mapping[str, CameraSettings]
    scope: Scope
    baseline: Scope | None
    """An earlier period to compare with."""


def analysis_html(connection: sqlite3.Connection, study: Study) -> str:
    return _render("analysis.html", connection, study)


def report_html(connection: sqlite3.Connection, study: Study) -> str:
    return _render(
        "report.html",
        connection,
        study,
        style=(STATIC / "theme.css").read_text("utf-8"),
        library=charts.plotly_script().read_text("utf-8"),
        script=(STATIC / "charts.js").read_text("utf-8"),
        version=version("workface"),
    )


def _render(template: str, connection: sqlite3.Connection, study: Study, **more: str) -> str:
    site, scope = study.site, study.scope
    sources = recorded_sources(connection, scope)
    mapped = sources if len(sources) <= MOST_FLOOR_MAPS else []
    floors = (floor_map(connection, scope, source) for source in mapped)

    def local(moment: datetime, pattern: str = "%a %d %b %Y, %H:%M") -> str:
        return moment.astimezone(site.time_zone).strftime(pattern)

    # A change of model between the two periods matters as much as one within them.
    both = scope.during(
        min(scope.from_ms, (study.baseline or scope).from_ms),
        max(scope.to_ms, (study.baseline or scope).to_ms),
    )
    page = _templates().get_template(template)
    return page.render(
        study=study,
        sources=sources,
        simulated=simulated_among(connection, sources),
        notices=model_notices(connection, both),
        summary=summarize(connection, scope, site),
        balance=crew_balance(connection, scope),
        comparison=study.baseline and compare(connection, study.baseline, scope, site),
        floors=[floor for floor in floors if floor.cells],
        too_many_cameras=sources != mapped,
        most_lanes=MOST_LANES,
        charts=charts,
        local=local,
        **more,
    )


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
    return templates
