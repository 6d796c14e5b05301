"""The page, its files, and every route that exists for its sake."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, FileSystemLoader

from capture.skeleton.joints import BONES
from service.domain.events import Schema
from service.reports import document
from service.reports.charts import plotly_script
from service.reports.palette import CATEGORY_COLORS
from service.runtime.study.service import StudyService
from service.runtime.supervision.service import Service
from service.web.api.dependencies import Running
from service.web.dashboard import (
    alert_routes,
    analysis_routes,
    audit_routes,
    correction_routes,
    goal_routes,
    review_routes,
    setup_routes,
    study_routes,
    teach_routes,
    track_routes,
)
from service.web.dashboard.setup_routes import CameraPlan

# Plotly styles its charts inline. Nothing may come from, or go to, another host.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'self'"
)
_HERE = Path(__file__).parent
_files = StaticFiles(directory=_HERE / "static")
_files.all_directories.append(document.STATIC)
_templates = Environment(loader=FileSystemLoader(_HERE), trim_blocks=True, autoescape=True)

router = APIRouter()
for _part in (
    analysis_routes,
    audit_routes,
    correction_routes,
    teach_routes,
    track_routes,
    goal_routes,
    review_routes,
    study_routes,
    setup_routes,
    alert_routes,
):
    router.include_router(_part.router)


class PageFacts(Schema):
    time_zone: str
    cameras: list[CameraPlan]
    category_colors: dict[str, str]
    bones: tuple[tuple[int, int], ...]
    throw_away: bool
    keeps_settings: bool
    study: bool


@router.get("/", include_in_schema=False)
async def page(service: Running) -> Response:
    html = _templates.get_template("index.html").render(study=isinstance(service, StudyService))
    return HTMLResponse(html, headers={"Content-Security-Policy": _POLICY})


@router.get("/static/plotly.min.js", include_in_schema=False)
async def chart_library(request: Request) -> Response:
    script = plotly_script()
    return _files.file_response(script, script.stat(), request.scope)


@router.get("/static/{path:path}", include_in_schema=False)
async def static_file(path: str, request: Request) -> Response:
    return await _files.get_response(path, request.scope)


@router.get("/api/v1/dashboard", include_in_schema=False)
async def page_facts(service: Running) -> PageFacts:
    return PageFacts(
        time_zone=service.site.time_zone.key,
        cameras=[
            CameraPlan(name=name, zones=camera.zones, stations=camera.stations)
            for name, camera in service.cameras.items()
        ],
        category_colors=CATEGORY_COLORS,
        bones=BONES,
        throw_away=service.throw_away,
        keeps_settings=not service.throw_away or _has_own_site_file(service),
        study=isinstance(service, StudyService),
    )


def _has_own_site_file(service: Service) -> bool:
    path = service.site.path
    return path is not None and not path.is_relative_to(service.data_dir)
