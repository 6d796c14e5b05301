"""The hub's side: a durable consumer of every box's batches."""

import asyncio
import contextlib
import logging
import time

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js import errors as jetstream_errors
from pydantic import ValidationError

from service.domain.fleet_settings import BOX_NAME, FleetSettings
from service.publish.fleet.boxes import BoxRegistry, BoxStatus
from service.publish.fleet.broker import NatsLink
from service.publish.fleet.intake import Delivery, Intake
from service.publish.fleet.protocol import BATCHES, HEARTBEATS, STREAM, Batch, Heartbeat, Reply
from service.publish.link import TIMEOUT_S
from service.store import Store, StoreFull

_CONSUMER = "hub"
_BATCHES_A_TRANSACTION = 32
_STREAM_BYTES = 1 << 29
_CHECK_S = 30.0

log = logging.getLogger(__name__)


def _box_of(message: Msg) -> str | None:
    name = message.subject.rpartition(".")[2]
    return name if BOX_NAME.fullmatch(name) else None


def _delivery(message: Msg) -> Delivery | None:
    box = _box_of(message)
    try:
        batch = Batch.model_validate_json(message.data)
    except ValidationError as error:
        log.warning(
            "A batch from the box %s was dropped (%s). Run one version on the boxes and the hub.",
            box,
            error.errors()[0]["msg"],
        )
        return None
    return Delivery(box, batch, message.metadata.timestamp.timestamp()) if box else None


class Hub:
    def __init__(self, settings: FleetSettings) -> None:
        self.link = NatsLink(settings, inbox="_HUB")
        self._registry = BoxRegistry()
        self._intake: Intake | None = None

    def boxes(self) -> list[BoxStatus]:
        return self._registry.boxes(self._intake.installations.values() if self._intake else ())

    async def consume(self, store: Store) -> None:
        """Store the boxes' batches as they arrive, until cancelled."""
        intake = self._intake = Intake(store)
        await self.link.keep_connected(lambda client: self._session(client, intake))

    async def _session(self, client: Client, intake: Intake) -> None:
        jetstream = client.jetstream(timeout=TIMEOUT_S)
        # What the operator has changed on an existing stream, such as its replicas, stays.
        if not await _has_stream(client):
            await jetstream.add_stream(
                name=STREAM,
                subjects=[f"{BATCHES}.*"],
                storage=api.StorageType.FILE,
                # The broker keeps nothing that the hub has stored. When full it refuses more,
                # and the boxes wait.
                retention=api.RetentionPolicy.WORK_QUEUE,
                discard=api.DiscardPolicy.NEW,
                max_bytes=_STREAM_BYTES,
            )
        # The stream holds just what is not stored yet, so a consumer has nothing to remember. An
        # old one would withhold what a killed hub had in hand, or lie ahead of a cut stream.
        with contextlib.suppress(jetstream_errors.NotFoundError):
            await jetstream.delete_consumer(STREAM, _CONSUMER)
        batches = await jetstream.pull_subscribe(f"{BATCHES}.*", _CONSUMER, STREAM)
        await client.subscribe(f"{HEARTBEATS}.*", cb=self._on_heartbeat)
        self.link.works()
        checked = time.monotonic()
        while True:
            messages: list[Msg] = []
            with contextlib.suppress(TimeoutError):
                messages = await batches.fetch(_BATCHES_A_TRANSACTION, timeout=1)
            if messages:
                await self._store(intake, messages)
            elif time.monotonic() - checked > _CHECK_S:
                await batches.consumer_info()  # raises if it was deleted under us
                checked = time.monotonic()

    async def _store(self, intake: Intake, messages: list[Msg]) -> None:
        deliveries = await asyncio.to_thread(lambda: list(filter(None, map(_delivery, messages))))
        while True:
            try:
                await asyncio.to_thread(intake.store, deliveries)
                break
            except StoreFull:  # the status says so
                await asyncio.sleep(2)
        for message in messages:
            await message.ack()

    async def _on_heartbeat(self, message: Msg) -> None:
        box = _box_of(message)
        try:
            heartbeat = Heartbeat.model_validate_json(message.data)
        except ValidationError:
            return
        if box is None or self._intake is None:
            return
        running = {(i.box, i.runs[-1].token): i for i in self._intake.installations.values()}
        if known := running.get((box, heartbeat.run)):
            self._registry.record(known.label, heartbeat)
        lacks = known and known.broken_attempt == heartbeat.attempt
        reply = Reply(known=bool(known), resend_after=known.held if known and lacks else None)
        await message.respond(reply.model_dump_json().encode())


async def _has_stream(client: Client) -> bool:
    try:
        await client.jetstream(timeout=TIMEOUT_S).stream_info(STREAM)
    except jetstream_errors.NotFoundError:
        return False
    return True
