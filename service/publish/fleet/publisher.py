"""A box's side: sends its store to the broker, and a heartbeat to the hub."""

import asyncio
import logging
import time

from nats import errors
from nats.aio.client import Client

from capture.errors import InputError
from service.domain.fleet_settings import FleetSettings
from service.publish.fleet.batches import BatchOutbox
from service.publish.fleet.broker import NatsLink
from service.publish.fleet.protocol import BATCHES, HEARTBEATS, Heartbeat, Reply
from service.publish.link import TIMEOUT_S, Link, Publisher, PublishingService

_MARKER_HEARTBEATS = 30
"""An idle box sends an empty batch this often, which shows the hub a loss at the very end."""
_LONGEST_REWIND_PAUSE_S = 3600.0
_SLOW_LINK_BYTES = 256_000
"""A batch of this size passes a 256 kbit/s uplink within the time-out."""

log = logging.getLogger(__name__)


def publisher(settings: FleetSettings) -> Publisher:
    """Checks the settings at once, and returns the task that publishes until it is cancelled."""
    name = settings.box
    if name is None:
        raise InputError('fleet.box: this box needs a name for the hub, such as "north-tower".')
    link = NatsLink(settings, inbox=f"_INBOX.{name}")

    async def publish(box: PublishingService) -> None:
        await link.keep_connected(_BatchSender(box, name, link, settings.heartbeat_s).session)

    return publish


class _BatchSender:
    def __init__(self, box: PublishingService, name: str, link: Link, heartbeat_s: float) -> None:
        self._box, self._name, self._link, self._heartbeat_s = box, name, link, heartbeat_s
        self._outbox = BatchOutbox(box.store, name)
        box.links.append(lambda: link.status(self._outbox.state.sent.seq))
        self._state_sent: object = None
        self._marker_due = 0.0
        self._rewind_allowed = 0.0
        self._rewind_pause_s = heartbeat_s
        self._last_reply = Reply()

    async def session(self, client: Client) -> None:
        self._marker_due = 0.0
        while True:
            due = time.monotonic() + self._heartbeat_s
            # First, so that the hub hears of a box whose batches the broker refuses.
            await self._beat(client)
            while (behind := await self._send_batch(client)) and time.monotonic() < due:
                pass
            if not behind:
                await asyncio.sleep(due - time.monotonic())

    async def _send_batch(self, client: Client) -> bool:
        """Send the next batch, and say whether more is waiting."""
        largest = min(client.max_payload - 1024, _SLOW_LINK_BYTES)
        batch, payload = await asyncio.to_thread(self._outbox.next_batch, largest)
        state = batch.open_segments, batch.mapping
        news = batch.through != batch.after or state != self._state_sent
        if news or time.monotonic() >= self._marker_due:
            await client.jetstream().publish(f"{BATCHES}.{self._name}", payload, TIMEOUT_S)
            self._link.works()
            await asyncio.to_thread(self._outbox.acknowledge, batch.through)
            self._state_sent = state
            self._marker_due = time.monotonic() + _MARKER_HEARTBEATS * self._heartbeat_s
        return batch.open_segments is None

    async def _beat(self, client: Client) -> None:
        heartbeat = Heartbeat(
            run=self._outbox.run.token,
            attempt=self._outbox.attempt,
            interval_s=self._heartbeat_s,
            status=self._box.status(),
            workers=self._box.workers(),
        )
        try:
            answer = await client.request(
                f"{HEARTBEATS}.{self._name}", heartbeat.model_dump_json().encode(), timeout=2
            )
        except (errors.NoRespondersError, TimeoutError):
            return  # the hub is away; the broker holds the batches
        await self._handle_reply(Reply.model_validate_json(answer.data))

    async def _handle_reply(self, reply: Reply) -> None:
        if not reply.known:
            self._marker_due = min(self._marker_due, time.monotonic() + 3 * self._heartbeat_s)
        if reply.resend_after is None:
            return
        if reply != self._last_reply:
            self._rewind_pause_s = self._heartbeat_s
        elif time.monotonic() < self._rewind_allowed:
            return
        # A hub that keeps refusing one batch, being of an older version, must not be flooded.
        self._rewind_pause_s = min(2 * self._rewind_pause_s, _LONGEST_REWIND_PAUSE_S)
        self._rewind_allowed = time.monotonic() + self._rewind_pause_s
        self._last_reply = reply
        log.info("The hub lacks events after %d; sending them again", reply.resend_after.seq)
        await asyncio.to_thread(self._outbox.rewind, reply.resend_after)
        self._marker_due = 0.0
