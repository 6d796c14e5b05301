"""What every service does at intervals, for as long as it runs."""

import asyncio
import contextlib
import logging
import time

from service.publish.outbox import undelivered_from_ms
from service.runtime.overlap.doubles import mark_doubles
from service.runtime.supervision.clock import SteadyClock
from service.runtime.supervision.service import Service, Task
from service.store import StoreFull
from service.store.erasure import expire
from service.store.rollup import DAY_MS

log = logging.getLogger(__name__)

STATUS_INTERVAL_S = 1.0
RETENTION_INTERVAL_S = 3600.0
DOUBLES_INTERVAL_S = 5.0
DOUBLES_SHARE = 0.05
"""The most of a core that matching cameras may take, on a hub with many boxes."""


async def _publish_status(service: Service) -> None:
    while True:
        await asyncio.sleep(STATUS_INTERVAL_S)
        service.publish_status()


async def _check_alerts(service: Service) -> None:
    clock, checked = SteadyClock(), time.monotonic()
    while True:
        await asyncio.sleep(STATUS_INTERVAL_S)
        elapsed_s, checked = time.monotonic() - checked, time.monotonic()
        if not service.stopping.is_set():
            await asyncio.to_thread(service.check_alerts, clock.now_ms(), elapsed_s)


async def _apply_retention(service: Service) -> None:
    while days := service.site.store.retention_days:
        with contextlib.suppress(StoreFull):
            now_ms = round(time.time() * 1000)
            kept_ms = undelivered_from_ms(service.store, service.status().links)
            if kept_ms is not None and kept_ms < now_ms - days * DAY_MS:
                log.warning("Events past their retention still wait for a broker or a webhook.")
            if deleted := await asyncio.to_thread(
                expire, service.store, days, now_ms, service.stopping, kept_ms
            ):
                log.info("Deleted %d events older than %g days.", deleted, days)
        await asyncio.sleep(RETENTION_INTERVAL_S)


async def _mark_doubles(service: Service) -> None:
    while True:
        started = time.monotonic()
        with contextlib.suppress(StoreFull):
            await asyncio.to_thread(mark_doubles, service.store, service.stopping)
        rest_s = (time.monotonic() - started) / DOUBLES_SHARE
        await asyncio.sleep(min(60, max(DOUBLES_INTERVAL_S, rest_s)))


CHORES: tuple[Task, ...] = (_publish_status, _check_alerts, _apply_retention, _mark_doubles)
