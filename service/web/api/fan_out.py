"""Sends a batch of events to a subscriber in one write, each framed once for all subscribers.

ASGI frames and writes each message for each client, which for a crew's events and 500 clients
takes longer than the time between frames.
"""

from collections.abc import Sequence
from functools import lru_cache

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame, Opcode
from websockets.protocol import State

SEND_BATCH = "workface.send_batch"
"""The key in a WebSocket's `scope["state"]`."""


@lru_cache(maxsize=256)
def _frame(text: str) -> bytes:
    return Frame(Opcode.TEXT, text.encode()).serialize(mask=False)


class BatchingProtocol(WebSocketsSansIOProtocol):
    async def run_asgi(self) -> None:
        self.scope["state"][SEND_BATCH] = self._send_batch
        await super().run_asgi()

    async def _send_batch(self, texts: Sequence[str]) -> bool:
        """Waits while the client is not reading. False once it has gone."""
        await self.writable.wait()
        if self.conn.state is not State.OPEN or self.transport.is_closing():
            return False
        self.transport.write(b"".join(map(_frame, texts)))
        return True

    def keepalive_timeout(self) -> None:
        super().keepalive_timeout()
        # Closing waits for the buffer to drain, which for a stalled client it never does.
        self.transport.abort()
