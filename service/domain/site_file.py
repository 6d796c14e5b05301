"""Reads a site file, and decides which one holds for a data folder."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError
from pydantic_settings import SettingsError

from capture.errors import InputError
from capture.settings import CameraSettings, Settings
from capture.sources import source_name
from capture.sources.address import kind_of
from service.domain.site import Site
from service.domain.site_errors import check_variables, describe, unknown_key

LARGEST_SITE_FILE = 1 << 20
SAVED_SITE = "site.toml"
"""In the data folder: where the dashboard saves a site that has no file of its own."""


def load_site(path: Path | str | None = None) -> Site:
    """Reads a site file, or gives the defaults. The environment overrides either."""
    if path is None:
        return build_site({}, None)
    path = Path(path)
    text = read_site_text(path)
    try:
        written = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        pasted = re.search("[\u00a0\u201c\u201d]", text)
        hint = " Retype any curly quote or non-breaking space there." if pasted else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from None
    return build_site(written, path)


def with_saved_site(site: Site, data_dir: Path) -> Site:
    """What the dashboard saved in a data folder applies, unless the site has a file of its own.

    That file must not reopen a place that the saved one excludes.
    """
    saved = data_dir / SAVED_SITE
    if not saved.exists():
        return site
    if site.path is None:
        return load_site(saved)
    for camera in load_site(saved).cameras:
        # With no counterpart, a camera could still be opened by name, without any zones.
        successor = site.camera_behind(camera)
        kept = _excludes(successor) if successor else site.has_exclusion_zones
        if _excludes(camera) and not kept:
            raise InputError(
                f"{saved} has exclusion zones for {source_name(camera)}, and {site.path}, which "
                "replaces it, has none. Copy them over, or delete the first file."
            )
    return site


def _excludes(camera: CameraSettings) -> bool:
    return any(zone.exclude for zone in camera.zones)


def with_served_time_zone(site: Site, served: str | None) -> Site:
    """Use the time zone that a data folder was served with, unless the site sets one."""
    if served is None or "time_zone" in site.model_fields_set:
        return site
    return site.model_copy(update={"time_zone": ZoneInfo(served)})


def read_site_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_SITE_FILE + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the site file as UTF-8.") from None
    except OSError as error:
        raise InputError(f"The site file {path} cannot be read: {error.strerror}.") from None
    if len(text) > LARGEST_SITE_FILE:
        raise InputError(f"{path} is over 1 MB, which is too large for a site file.")
    return text


def build_site(written: Mapping[str, Any], path: Path | None) -> Site:
    where = path or "Settings"
    # BaseSettings would take these for its own options.
    for key in written.keys() - Site.model_fields.keys():
        raise InputError(f"{where}: {unknown_key((key,), Site)}")
    check_variables(os.environ, Site)
    try:
        site = Site(**written)
    except ValidationError as error:
        # One only, since others follow from it: a misspelt key is also a missing one.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        variable = f"WORKFACE_{'__'.join(map(str, first['loc']))}".upper()
        where = variable if variable in os.environ else where
        raise InputError(f"{where}: {describe(first, Site)}") from None
    except SettingsError as error:
        raise InputError(f"A WORKFACE_ variable must hold JSON: {error}.") from None
    if path is not None:
        site = _with_paths_from(site, path.absolute().parent)
        site._path = path
    return site


def _with_paths_from(site: Site, folder: Path) -> Site:
    """Make the site's relative paths count from `folder`, not from the working directory."""

    def anchored(table: Any) -> Any:
        changes = {
            key: anchored(value) if isinstance(value, Settings) else folder / value.expanduser()
            for key, value in table
            if isinstance(value, Settings | Path)
        }
        return table.model_copy(update=changes)

    def anchor(table: Settings, key: str) -> Settings:
        return table.model_copy(update={key: str(folder / Path(getattr(table, key)).expanduser())})

    cameras = tuple(anchor(c, "source") if kind_of(c.source) == "file" else c for c in site.cameras)
    pose = anchor(site.pose, "weights") if site.pose.weights else site.pose
    webhooks = {name: anchored(each) for name, each in site.webhooks.items()}
    tables = {"cameras": cameras, "pose": pose, "webhooks": webhooks}
    located: Site = anchored(site).model_copy(update=tables)
    return located
