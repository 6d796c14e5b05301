"""The WebSocket stream."""

import asyncio
import contextlib
from typing import Annotated

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect, status

from service.api.broadcast import Subscription
from service.api.dependencies import Running
from service.events import event_json

router = APIRouter()
SUBPROTOCOL = "workface"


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
        greeting = [event_json(hello), event_json(service.status())]
        greeting += map(event_json, service.workers())
        async with asyncio.TaskGroup() as tasks:
            sender = tasks.create_task(_send(socket, greeting, subscription))
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass
            sender.cancel()


async def _send(socket: WebSocket, texts: list[str], subscription: Subscription) -> None:
    # uvicorn raises RuntimeError once it has closed a connection that stopped answering pings.
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        while True:
            for text in texts:
                await socket.send_text(text)
            stored, passing = await subscription.take()
            texts = [text for _, text in stored] + passing
