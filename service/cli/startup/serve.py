"""Starts the service, in an order that puts quick refusals first and slow imports last."""

import contextlib
import ipaddress
import logging
import math
import signal
import socket
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from capture.errors import InputError
from capture.runtime.startup import load_numba
from capture.sources import is_live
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

log = logging.getLogger(__name__)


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


@contextlib.contextmanager
def listening(
    site: Site, host: str | None, port: int | None
) -> Iterator[tuple[socket.socket, contextlib.ExitStack]]:
    """Give the server's socket, and a stack that is unwound on Ctrl-C or SIGTERM too."""
    _allow_many_connections()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        listener = _listen(host or site.server.host, site.server.port if port is None else port)
        yield cleanup.enter_context(listener), cleanup


def is_exposed(listener: socket.socket) -> bool:
    return not ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def _listen(host: str, port: int) -> socket.socket:
    try:
        # IPv4 sorts first, so that `localhost` is reached by 127.0.0.1 as well.
        family, _, _, _, address = min(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
        listener = socket.create_server(
            (address[0], port), family=family, backlog=2048, dualstack_ipv6=host == "::"
        )
    except (OSError, OverflowError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        remedy = (
            "Stop the program that uses it, or choose another with --port."
            if "in use" in cause
            else "Give --host an address of this machine, and --port a number from 1024 to 65535."
        )
        raise InputError(
            f"Cannot listen on {host} port {port}: {cause.partition(' (')[0]}. {remedy}"
        ) from None
    # Connections inherit it. Without it a small event can wait 40 ms for the one before.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _allow_many_connections() -> None:
    """Raise the limit on open files, since the usual 1024 is too few for the subscribers."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 1 << 17 if hard == resource.RLIM_INFINITY else min(hard, 1 << 17)
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
