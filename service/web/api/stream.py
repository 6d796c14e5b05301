"""The WebSocket stream."""

import asyncio
import contextlib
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
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(_send(socket, [event_json(hello)], subscription)),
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


async def _send(socket: WebSocket, texts: list[str], subscription: Subscription) -> None:
    while True:
        try:
            async with asyncio.timeout(STALLED_S):
                for text in texts:
                    await socket.send_text(text)
                    await asyncio.sleep(0)  # or a lost connection goes unnoticed until the end
        except (WebSocketDisconnect, TimeoutError, RuntimeError):  # the last: already closed
            return
        stored, passing = await subscription.take()
        texts = [text for _, text in stored] + passing
