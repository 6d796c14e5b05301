"""Runs the hub inside the ordinary service, so that it has the same API, dashboard and reports."""

import asyncio
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import APIRouter

from service.cli.startup.serve import run_service
from service.domain.events import Current, Schema
from service.domain.site import Site
from service.publish.fleet.boxes import BoxStatus
from service.publish.fleet.hub import Hub

if TYPE_CHECKING:
    from service.runtime.supervision.service import Service


class Boxes(Schema):
    items: list[BoxStatus]
    broker_error: str | None


def run_hub(site: Site, *, host: str | None, port: int | None, data_dir: Path | None) -> None:
    hub = Hub(site.fleet)
    router = APIRouter()

    @router.get("/api/v1/boxes")
    async def boxes() -> Boxes:
        """Every box, and whether it has fallen silent."""
        return Boxes(items=hub.boxes(), broker_error=hub.link.error)

    async def consume(service: "Service") -> None:
        service.links.append(hub.link.status)
        await hub.consume(service.store)

    async def show(service: "Service") -> None:
        while True:
            _show_boxes(hub, service)
            await asyncio.sleep(min(1.0, site.fleet.heartbeat_s))

    run_service(
        site,
        host=host,
        port=port,
        data_dir=data_dir,
        capture=False,
        tasks=[consume, show],
        routers=[router],
    )


def _show_boxes(hub: Hub, service: "Service") -> None:
    boxes = hub.boxes()
    sources = {source.name: source for box in boxes for source in box.sources}
    crews: dict[str, list[Current]] = defaultdict(list)
    for box in boxes:
        for worker in box.workers:
            crews[worker.source].append(worker)
    changed = [crew for name, crew in crews.items() if crew != service.remote_workers.get(name)]
    service.remote_sources = sources
    service.remote_workers = dict(crews)
    service.broadcast.publish([worker for crew in changed for worker in crew])
