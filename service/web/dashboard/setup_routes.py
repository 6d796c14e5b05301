"""The settings that the page can change. They are saved in the site file."""

from fastapi import APIRouter

from capture.errors import InputError
from capture.settings import Station, Zone
from service.domain.events import Schema
from service.domain.site import DEFAULT_CATEGORIES, Shift
from service.recognition.dataset import UNKNOWN
from service.store.categories import CategoryMapping
from service.web.api.dependencies import ADMIN, Running
from service.web.dashboard.teach_routes import Teaching

router = APIRouter(prefix="/api/v1/setup", dependencies=[ADMIN], tags=["set-up"])


class CameraPlan(Schema):
    name: str
    zones: tuple[Zone, ...]
    stations: tuple[Station, ...]


class Hours(Schema):
    time_zone: str
    crew_size: int | None
    shifts: tuple[Shift, ...]


@router.put("/plan", status_code=204)
def save_plan(service: Running, plan: CameraPlan) -> None:
    cameras = service.cameras
    if plan.name not in cameras:
        raise InputError(f"No camera is called {plan.name!r}. Reload the page.")
    elsewhere = (zone for name, each in cameras.items() if name != plan.name for zone in each.zones)
    gone = {zone.name for zone in cameras[plan.name].zones}
    gone -= {zone.name for zone in (*plan.zones, *elsewhere)}
    for zone in sorted(gone & service.site.zone_categories.keys()):
        raise InputError(
            f"The zone {zone!r} has categories of its own. Set them back under Categories before "
            "you rename or delete it."
        )
    service.change_site(plan.model_dump(exclude={"name"}, exclude_defaults=True), camera=plan.name)


@router.get("/categories")
def categories(service: Running, teach: Teaching) -> CategoryMapping:
    site = service.site
    labelled = (label.activity for label in teach.workspace.labels())
    activities = (*service.model.activities, *site.categories, *labelled)
    return CategoryMapping.model_validate(
        {
            "categories": {name: site.categorize(name) for name in activities if name != UNKNOWN},
            "zone_categories": site.zone_categories,
        }
    )


@router.put("/categories", status_code=204)
def save_categories(service: Running, mapping: CategoryMapping) -> None:
    changed = {
        activity: category
        for activity, category in mapping.categories.items()
        if category != DEFAULT_CATEGORIES.get(activity, "unclassified")
    }
    by_zone = {zone: table for zone, table in mapping.zone_categories.items() if table}
    service.change_site({"categories": changed or None, "zone_categories": by_zone or None})


@router.get("/hours")
def hours(service: Running) -> Hours:
    site = service.site
    return Hours(time_zone=site.time_zone.key, crew_size=site.crew_size, shifts=site.shifts)


@router.put("/hours", status_code=204)
def save_hours(service: Running, hours: Hours) -> None:
    changes = hours.model_dump(exclude_defaults=True)
    service.change_site({key: None if value == () else value for key, value in changes.items()})
