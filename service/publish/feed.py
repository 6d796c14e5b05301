"""Reads an outbox event by event, in the stream's form, for MQTT and webhooks."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import NamedTuple

from service.domain.events import type_name
from service.domain.publish_settings import FeedSettings
from service.publish.link import LinkError
from service.publish.outbox import Outbox, OutboxState, Position
from service.store import Store
from service.store.event_pages import stream_text

POLL_S = 0.1
FAREWELL_S = 2.0
"""How long a stopping service goes on sending. What is left goes out at its next start."""
_PAGE = 100


class OutgoingEvent(NamedTuple):
    seq: int
    type: str
    source: str
    text: str


class Feed:
    def __init__(self, store: Store, key: str, settings: FeedSettings) -> None:
        start = Position() if settings.backfill else Position.end_of(store)
        self._outbox = Outbox(store, key, OutboxState(sent=start))
        self._store, self._types = store, settings.types
        self._in_flight: asyncio.Task[None] | None = None
        self.is_new = self._outbox.is_new
        self.sent_seq = self.saved_seq
        """The destination has taken everything up to here. It runs ahead of `saved_seq`."""

    @property
    def saved_seq(self) -> int:
        return self._outbox.state.sent.seq

    async def save(self, seq: int) -> None:
        if seq != self.saved_seq:
            await asyncio.to_thread(self._outbox.acknowledge, Position(seq=seq))

    async def send_page(
        self, send: Callable[[Sequence[OutgoingEvent]], Awaitable[None]], window: int
    ) -> bool:
        """Hand the next events to `send`, `window` at a time. Say whether more are waiting."""
        if self._in_flight and not self._in_flight.done():
            await self._in_flight
        page = await asyncio.to_thread(self._store.event_fields_after, self.sent_seq, _PAGE)
        wanted = [
            OutgoingEvent(
                seq, type_name(shape), str(fields["source"]), stream_text(seq, shape, fields)
            )
            for seq, shape, fields in page
            if type_name(shape) in self._types
        ]

        async def deliver(part: Sequence[OutgoingEvent]) -> None:
            await send(part)
            self.sent_seq = part[-1].seq

        for first in range(0, len(wanted), window):
            # Stopping lets it finish, or the farewell would send it a second time.
            self._in_flight = asyncio.create_task(deliver(wanted[first : first + window]))
            await asyncio.shield(self._in_flight)
        if page:
            self.sent_seq = page[-1][0]
        return len(page) == _PAGE


@contextlib.asynccontextmanager
async def on_stopping(farewell: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Run `farewell` on cancellation, since stopping has just closed the last segments."""
    try:
        yield
    except asyncio.CancelledError:
        with contextlib.suppress(LinkError, TimeoutError):
            async with asyncio.timeout(FAREWELL_S):
                await farewell()
        raise
