import asyncio
from types import SimpleNamespace

from service.domain.events import Status
from service.runtime.supervision.broadcast import Broadcast
from service.store import Store
from service.web.api import stream


def test_only_a_send_that_hangs_counts_as_a_stall(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "STALLED_S", 0.05)

    async def send_text(text):
        if text != "hello":
            await asyncio.Event().wait()  # as when the subscriber's buffers are full

    async def scenario(broadcast):
        with broadcast.subscribe(0) as subscription:
            sender = stream._Sender(SimpleNamespace(send_text=send_text), subscription)
            sending, stalled = map(
                asyncio.create_task, (sender.run(["hello"]), sender.until_stalled())
            )
            await asyncio.sleep(0.2)
            assert not stalled.done()
            broadcast.publish([Status(sources=())])
            await asyncio.wait_for(stalled, 30)
            sending.cancel()
        broadcast.close()

    with Store(tmp_path, durable=False) as store:
        asyncio.run(scenario(Broadcast(store)))
