"""Changes a site from the dashboard, leaving the rest of its file as the operator wrote it."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic_core import to_jsonable_python

from capture.errors import InputError
from capture.settings import CameraSettings
from capture.sources import source_name
from capture.sources.address import kind_of
from service.domain.files import write_private
from service.domain.site import Site
from service.domain.site_file import build_site, load_site, read_site_text

_OF_THIS_RUN = {"server", "store", "log", "pose", "fleet", "mqtt", "webhooks"}
"""With no site file these come from the environment, and must end when they are unset there."""


def change_site(
    site: Site,
    path: Path,
    changes: Mapping[str, object],
    camera: CameraSettings | None,
    check: Callable[[Site], None] = lambda _: None,
) -> Site:
    """Saves top-level keys, or those of `camera`, and returns the site that results.

    None removes a key. Nothing is written unless the whole file would load, and passes `check`.
    """
    for key in ["cameras"] if camera else changes:
        if (variable := f"WORKFACE_{key.upper()}") in os.environ:
            raise InputError(f"{variable} overrides the site file. Unset it to change this here.")
    if path.exists():
        document = tomlkit.parse(read_site_text(path))
        site = load_site(path)
    else:
        document = tomlkit.document()
        document.update(_plain(site.model_dump(exclude_defaults=True, exclude=_OF_THIS_RUN)))
    table: Any = document if camera is None else _camera_table(document, site, camera)
    for key, value in changes.items():
        if value is None:
            table.pop(key, None)
        else:
            table[key] = _plain(value)
    text = tomlkit.dumps(document)
    changed = build_site(tomlkit.parse(text).unwrap(), path)
    check(changed)
    write_private(path, text.encode())
    return changed


def _camera_table(document: Any, site: Site, camera: CameraSettings) -> Any:
    """The table that gives a running camera its settings; a new one if none does."""
    if (origin := site.camera_behind(camera)) is not None:
        return document["cameras"][site.cameras.index(origin)]
    source = camera.source
    if kind_of(source) == "file":
        source = str(Path(source).absolute())
    cameras = document.setdefault("cameras", tomlkit.aot())
    cameras.append({"source": source, "name": source_name(camera)})
    return cameras[-1]


def _plain(value: object) -> Any:
    """Convert a value for TOML, leaving out nulls, which it lacks."""
    value = to_jsonable_python(value, fallback=str)
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items() if inner is not None}
    return [_plain(inner) for inner in value] if isinstance(value, list) else value
