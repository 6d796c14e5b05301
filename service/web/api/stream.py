"""The WebSocket stream."""

import asyncio
import contextlib
import time
from typing import Annotated

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect, status

from service.domain.events import event_json
from service.runtime.supervision.broadcast import Subscription, keyed_texts
from service.web.api.dependencies import Running

router = APIRouter()
SUBPROTOCOL = "workface"
STALLED_S = 40.0
"""A subscriber that reads nothing for this long loses its place among `max_subscribers`."""


@router.websocket("/api/v1/stream")
async def stream(
    socket: WebSocket,
    service: Running,
    after: Annotated[int | None, Query(ge=0)] = None,
    pose: bool = False,
) -> None:
    # Before the handshake ends, so that "from now" misses nothing that the client then causes.
    hello = await asyncio.to_thread(service.store.hello)
    await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope["subprotocols"] else None)
    limit = service.site.server.max_subscribers
    if service.broadcast.subscribers >= limit:
        reason = f"There are {limit} subscribers already; raise server.max_subscribers."
        await socket.close(status.WS_1013_TRY_AGAIN_LATER, reason)
        return
    start = hello.newest_seq if after is None else min(after, hello.newest_seq)
    with service.broadcast.subscribe(start, pose=pose) as subscription:
        subscription.offer_passing(keyed_texts([service.status(), *service.workers()]))
        sender = _Sender(socket, subscription)
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(sender.run([event_json(hello)])),
                group.create_task(sender.until_stalled()),
                group.create_task(_until_closed(socket)),
                group.create_task(_until_revoked(socket)),
            ]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()


async def _until_closed(socket: WebSocket) -> None:
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass


async def _until_revoked(socket: WebSocket) -> None:
    await socket.app.state.access.until_revoked(socket)
    with contextlib.suppress(WebSocketDisconnect):
        await socket.close(status.WS_1008_POLICY_VIOLATION, "The token is no longer valid.")


class _Sender:
    """Sends a subscription's events. One timer watches it: one for each event slows a crowd."""

    def __init__(self, socket: WebSocket, subscription: Subscription) -> None:
        self._socket, self._subscription = socket, subscription
        self._sending_since: float | None = None

    async def run(self, texts: list[str]) -> None:
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # the last: already closed
            while True:
                self._sending_since = time.monotonic()
                for number, text in enumerate(texts):
                    if number:
                        await asyncio.sleep(0)  # or a lost connection goes unnoticed until the end
                    await self._socket.send_text(text)
                self._sending_since = None
                stored, passing = await self._subscription.take()
                texts = [text for _, text in stored] + passing

    async def until_stalled(self) -> None:
        while (left_s := STALLED_S - self._busy_s()) > 0:
            await asyncio.sleep(left_s)

    def _busy_s(self) -> float:
        return 0 if self._sending_since is None else time.monotonic() - self._sending_since
