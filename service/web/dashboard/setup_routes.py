"""The settings that the page can change. They are saved in the site file.

A save says in `based_on` what its form had loaded, so that other people's changes since are kept.
"""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from fastapi import APIRouter

from capture.errors import InputError
from capture.settings import Station, Zone
from service.domain.events import Schema
from service.domain.merging import StaleSave, merge
from service.domain.site import Category, Shift, Site
from service.recognition.dataset import UNKNOWN
from service.store.categories import CategoryMapping
from service.web.api.dependencies import ADMIN, Running
from service.web.dashboard.teach_routes import Teaching

router = APIRouter(prefix="/api/v1/setup", dependencies=[ADMIN], tags=["set-up"])
Shape = TypeVar("Shape", Zone, Station)


class CameraPlan(Schema):
    name: str
    zones: tuple[Zone, ...]
    stations: tuple[Station, ...]


class Hours(Schema):
    time_zone: str
    crew_size: int | None
    shifts: tuple[Shift, ...]


class PlanEdit(CameraPlan):
    based_on: CameraPlan | None = None


class CategoryEdit(CategoryMapping):
    based_on: CategoryMapping | None = None


class HoursEdit(Hours):
    based_on: Hours | None = None


@router.put("/plan", status_code=204)
def save_plan(service: Running, edit: PlanEdit) -> None:
    if edit.name not in service.cameras:
        raise InputError(f"No camera is called {edit.name!r}. Reload the page.")
    shapes: list[Zone | Station] = [*edit.zones, *edit.stations]
    for shape in (shape for shape in shapes if not _has_area(shape)):
        raise InputError(
            f"“{shape.name}” has no area, since its corners lie in a line. Drag one aside, or "
            "delete it."
        )
    with service.editing:
        site = service.saved_site()
        camera = service.saved_camera(edit.name, site)
        base = edit.based_on or camera
        zones = _merge_shapes(base.zones, edit.zones, camera.zones, "the zone")
        stations = _merge_shapes(base.stations, edit.stations, camera.stations, "the station")
        excluded = {zone.name for zone in camera.zones if zone.exclude}
        if not edit.based_on and excluded - {zone.name for zone in zones if zone.exclude}:
            raise StaleSave(
                "Nothing was saved: this would remove an exclusion zone, which someone else may "
                "have just drawn. Reload the page, or send `based_on`."
            )
        elsewhere = (
            z for each in site.cameras if each.zones is not camera.zones for z in each.zones
        )
        gone = {zone.name for zone in camera.zones} - {zone.name for zone in (*zones, *elsewhere)}
        for zone in sorted(gone & site.zone_categories.keys()):
            raise InputError(
                f"The zone {zone!r} has categories of its own. Set them back under Categories "
                "before you rename or delete it."
            )
        plan = CameraPlan(name=edit.name, zones=zones, stations=stations)
        service.change_site(plan.model_dump(exclude={"name"}, exclude_defaults=True), edit.name)


def _has_area(shape: Zone | Station) -> bool:
    """Tell whether a shape is more than a sliver along a line."""
    corners = np.array(shape.polygon).clip(-1e6, 1e6)
    along, across = np.linalg.svd(corners - corners.mean(axis=0), compute_uv=False)
    return bool(across > along / 200)


def _merge_shapes(
    base: Sequence[Shape], mine: Sequence[Shape], theirs: Sequence[Shape], what: str
) -> tuple[Shape, ...]:
    def by_name(shapes: Sequence[Shape]) -> dict[str, list[Shape]]:
        """Keep namesakes, which the site file's own check then refuses by name."""
        return {each.name: [s for s in shapes if s.name == each.name] for each in shapes}

    merged = merge(by_name(base), by_name(mine), by_name(theirs), what)
    return tuple(shape for namesakes in merged.values() for shape in namesakes)


@router.get("/categories")
def categories(service: Running, teach: Teaching) -> CategoryMapping:
    site = service.saved_site()
    activities = (*teach.activities(), *site.categories)
    return CategoryMapping.model_validate(
        {
            "categories": {name: site.categorize(name) for name in activities if name != UNKNOWN},
            "zone_categories": site.zone_categories,
        }
    )


@router.put("/categories", status_code=204)
def save_categories(service: Running, edit: CategoryEdit) -> None:
    with service.editing:
        saved = CategoryMapping.of(service.saved_site())
        base = edit.based_on or saved
        everywhere = merge(_changed(base), _changed(edit), _changed(saved), "the category of")
        by_zone = {
            zone: table
            for zone in {**saved.zone_categories, **edit.zone_categories}
            if (
                table := merge(
                    base.zone_categories.get(zone, {}),
                    edit.zone_categories.get(zone, {}),
                    saved.zone_categories.get(zone, {}),
                    f"the category in {zone} of",
                )
            )
        }
        service.change_site({"categories": everywhere or None, "zone_categories": by_zone or None})


def _changed(mapping: CategoryMapping) -> dict[str, Category]:
    defaults = Site.model_construct()
    return {
        activity: category
        for activity, category in mapping.categories.items()
        if category != defaults.categorize(activity)
    }


@router.get("/hours")
def hours(service: Running) -> Hours:
    site = service.saved_site()
    return Hours(time_zone=site.time_zone.key, crew_size=site.crew_size, shifts=site.shifts)


@router.put("/hours", status_code=204)
def save_hours(service: Running, edit: HoursEdit) -> None:
    with service.editing:
        saved = hours(service)
        base, mine, theirs = (
            each.model_dump(include={*Hours.model_fields}, exclude_defaults=True)
            for each in (edit.based_on or saved, edit, saved)
        )
        merged = merge(base, mine, theirs, "the setting")
        service.change_site({key: merged.get(key) or None for key in Hours.model_fields})
