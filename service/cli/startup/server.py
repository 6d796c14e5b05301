"""Runs uvicorn and the background tasks, and stops in the order that loses nothing."""

import asyncio
import contextlib
import gc
import logging
import signal
import socket
import threading
import time
import webbrowser
from collections.abc import Iterator, Sequence
from pathlib import Path

import uvicorn
from fastapi import APIRouter

from capture.errors import InputError
from service.cli.startup.chores import CHORES
from service.publish.outbox import undelivered_from_ms
from service.runtime.supervision.service import Service, Task
from service.web.api.access import Access
from service.web.api.tokens import Tokens
from service.web.app import create_app

log = logging.getLogger(__name__)

CERTIFICATE_INTERVAL_S = 60.0
FAREWELL_S = 0.2
"""Time for subscribers to be sent the segments that stopping closed."""
LARGEST_CLIENT_MESSAGE = 4096


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to us: uvicorn would drop subscribers before the last segments."""
        yield


def serve(
    service: Service,
    listener: socket.socket,
    home: Path,
    *,
    exposed: bool,
    tasks: Sequence[Task],
    routers: Sequence[APIRouter],
    browse: bool = False,
) -> None:
    """Serve HTTP until stopped. `home` keeps the tokens and the certificate."""
    site, settings = service.site, service.site.server
    tokens = Tokens(home) if exposed or settings.allowed_hosts else None
    secure = (exposed or settings.certificate is not None) if settings.tls is None else settings.tls
    certificate = key = None
    if secure:
        from service.web.api.tls import tls_files

        certificate, key = tls_files(settings, home)
    identity = str(listener.getsockname()[1]) if service.throw_away else service.store.id
    config = uvicorn.Config(
        create_app(service, Access(settings, tokens, identity), routers),
        loop="asyncio",
        http="h11",
        ws="websockets-sansio",
        ws_max_size=LARGEST_CLIENT_MESSAGE,
        ws_per_message_deflate=False,
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(settings.allowed_hosts),
        timeout_graceful_shutdown=2,
        ssl_certfile=certificate,
        ssl_keyfile=key and str(key),
    )

    async def announce(_: Service) -> None:
        # Not at once, so that a source that cannot be opened gives its one message and no more.
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline and any(
            source.state == "starting" for source in service.status().sources
        ):
            await asyncio.sleep(0.02)
        if service.fatal:
            return
        print(f"Dashboard: {_address(listener, secure=secure)}", flush=True)
        if browse:
            # On a thread that may be left behind, since some browsers are waited for.
            address = _address(listener, secure=secure)
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        if tokens:
            log.info("Logging in needs a token: `workface token --data-dir %s` prints it.", home)
        mapped = {
            name for table in (site.categories, *site.zone_categories.values()) for name in table
        }
        if strangers := sorted(mapped - {"unknown", *service.model.activities}):
            log.warning("categories: the model has no activity called %s.", ", ".join(strangers))
        if exposed and not secure:
            log.warning("server.tls is off, so tokens cross the network readable.")

    async def renew_certificate(_: Service) -> None:
        """Load it again now and then, since it expires, and the clock may have been wrong."""
        while secure:
            await asyncio.sleep(CERTIFICATE_INTERVAL_S)
            try:
                files = tls_files(settings, home)
                if config.ssl:
                    config.ssl.load_cert_chain(*files)
            except (InputError, OSError) as error:
                log.warning("The certificate could not be renewed: %s", error)

    chores = (announce, renew_certificate, *CHORES)
    # What start-up made lives for good; left in, each full collection would pause the stream.
    gc.freeze()
    asyncio.run(_run(service, _Server(config), listener, tasks, chores))
    if service.fatal:
        raise service.fatal


async def _run(
    service: Service,
    server: _Server,
    listener: socket.socket,
    tasks: Sequence[Task],
    chores: Sequence[Task],
) -> None:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        # nohup asks for SIGHUP to be ignored. Windows has none, and no signals in its event loop.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: stop.set())
    running = [asyncio.create_task(_run_or_give_up(service, task)) for task in tasks]
    # Each publisher takes its position in the store before anything is stored or expires.
    await asyncio.sleep(0)
    service.start()
    serving = asyncio.create_task(server.serve([listener]))
    running += [asyncio.create_task(_run_or_give_up(service, chore)) for chore in chores]
    while not (stop.is_set() or service.fatal or serving.done()):
        await asyncio.sleep(0.05)
    await asyncio.to_thread(service.stop)
    if service.broadcast.subscribers:
        await asyncio.sleep(FAREWELL_S)
    for task in running:
        task.cancel()
    server.should_exit = True
    await asyncio.gather(*running, return_exceptions=True)
    await serving
    service.broadcast.close()
    if service.throw_away and undelivered_from_ms(service.store, service.status().links):
        log.warning("Some events of this replay were never sent. With --data-dir they would wait.")


async def _run_or_give_up(service: Service, chore: Task) -> None:
    """Run a background task, and end the service if it fails."""
    try:
        await chore(service)
    except InputError as error:
        service.give_up(error)
    except Exception as error:
        log.exception("A background task failed.")
        service.give_up(InputError(f"A background task failed ({error!r}); see the log above."))


def _address(listener: socket.socket, *, secure: bool) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"{'https' if secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"
