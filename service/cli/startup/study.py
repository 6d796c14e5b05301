"""Starts the service of a study."""

import sys
from datetime import datetime
from pathlib import Path

from capture.errors import InputError
from capture.runtime.startup import load_numba
from service.cli.startup.listener import is_exposed, listening
from service.domain.site_file import load_site, with_saved_site
from service.runtime.supervision.logs import start_logging
from service.store import Store


def run_study(
    folder: Path, *, host: str | None, port: int | None, start: datetime | None, fps: float | None
) -> None:
    """Serve until Ctrl-C or SIGTERM. Run from a terminal, it also opens the browser."""
    folder = folder.expanduser().resolve()
    if folder.is_file():
        raise InputError(f"{folder} is a file. Put it into a folder of its own, and name that.")
    if folder in (Path.home().resolve(), folder.parent):
        raise InputError(
            f"A study takes in every video under its folder, and {folder} holds too much. Name a "
            "folder for it, as in `workface study my-study`."
        )
    site = with_saved_site(load_site(), folder)
    if site.store.retention_days:
        raise InputError(
            "A study keeps its footage and tracks until you remove them, so it cannot honour "
            "store.retention_days. Unset that, and remove recordings on the Footage page."
        )
    start_logging(site.log)
    with listening(site, host, port) as (listener, cleanup):
        store = cleanup.enter_context(Store(folder))
        load_numba()
        from service.cli.startup.server import serve
        from service.runtime.study.service import StudyService

        study = StudyService(site, store, start, fps)
        cleanup.callback(study.stop)
        exposed, browse = is_exposed(listener), sys.stdout.isatty()
        serve(study, listener, folder, exposed=exposed, tasks=(), routers=(), browse=browse)
