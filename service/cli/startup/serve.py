"""Starts the service, in an order that puts quick refusals first and slow imports last."""

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from capture.errors import InputError
from capture.runtime.startup import load_numba
from capture.sources import is_live
from service.cli.startup.listener import is_exposed, listening
from service.domain.site import Site
from service.domain.site_file import with_saved_site
from service.publish.destinations import publishers
from service.runtime.supervision.logs import start_logging
from service.runtime.supervision.plan import plan_sources
from service.runtime.timing import with_timing
from service.store import Store
from service.store.scratch import scratch_folder

if TYPE_CHECKING:
    from fastapi import APIRouter

    from service.runtime.supervision.service import Task


def run_service(
    site: Site,
    *,
    source: str | None = None,
    model: Path | None = None,
    host: str | None = None,
    port: int | None = None,
    data_dir: Path | None = None,
    speed: float = 1.0,
    loop: bool = False,
    start: datetime | None = None,
    fps: float | None = None,
    capture: bool = True,
    tasks: "Sequence[Task]" = (),
    routers: "Sequence[APIRouter]" = (),
) -> None:
    """Serves until Ctrl-C or SIGTERM. `tasks` run on the server's loop; a hub has no `capture`."""
    if not 0 <= speed < math.inf:
        raise InputError("--speed must be 0, for unpaced, or a multiple of real time such as 2.")
    home = (data_dir or site.data_dir).absolute()
    cameras = site.cameras_for(source) if capture else ()
    throw_away = capture and data_dir is None and not any(map(is_live, cameras))
    if loop and not throw_away:
        raise InputError(
            "--loop would count a recording again and again, so it is only for a throw-away "
            "store. Give it a recording and no --data-dir."
        )
    if not throw_away:
        site = with_saved_site(site, home)
        cameras = site.cameras_for(source) if capture else ()
    cameras = with_timing(cameras, site.time_zone, start, fps)
    start_logging(site.log)
    tasks = (*tasks, *publishers(site, is_hub=not capture, throw_away=throw_away))
    with listening(site, host, port) as (listener, cleanup):
        folder = cleanup.enter_context(scratch_folder("workface-replay-")) if throw_away else home
        store = cleanup.enter_context(Store(folder, durable=not throw_away))
        sources = plan_sources(
            cameras,
            site.pose,
            store,
            cleanup,
            speed=speed,
            loop=loop,
            throw_away=throw_away,
            unattended=source is None and bool(site.cameras),
        )

        load_numba()
        from service.cli.startup.server import serve
        from service.runtime.supervision.service import Service

        service = Service(
            site, store, sources, model_path=model or site.model, throw_away=throw_away
        )
        cleanup.callback(service.stop)
        serve(service, listener, home, exposed=is_exposed(listener), tasks=tasks, routers=routers)
