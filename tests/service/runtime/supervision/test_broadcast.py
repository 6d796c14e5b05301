import asyncio
import contextlib
import json

from harness.stored_events import segment
from service.domain.events import Status
from service.runtime.supervision.broadcast import BACKLOG, Broadcast
from service.store import Store


def test_a_stalled_subscriber_holds_little_and_loses_nothing(tmp_path):
    total = 3 * BACKLOG

    async def read_all(subscription):
        seqs, passing = [], []
        while len(seqs) < total:
            stored, latest = await subscription.take()
            seqs += [json.loads(text)["seq"] for _, text in stored]
            passing += latest
        return seqs, passing

    async def scenario(store):
        broadcast = Broadcast(store)
        store.append([segment(0, 1)])
        with broadcast.subscribe(0) as quick, broadcast.subscribe(0) as stalled:
            reading = asyncio.create_task(read_all(quick))
            for first in range(0, total, 100):
                broadcast.publish([Status(sources=(), store_error=str(first))])
                batch = [segment(n, n + 1) for n in range(first, first + 100)]
                await asyncio.to_thread(store.append, batch)
                assert len(stalled._stored) <= BACKLOG
            assert (await reading)[0] == list(range(1, total + 1))
            seqs, passing = await read_all(stalled)
            passing = passing or (await stalled.take())[1]
        assert seqs == list(range(1, total + 1))
        assert [json.loads(text)["status"]["store_error"] for text in passing] == [str(first)]
        broadcast.close()

    with Store(tmp_path, durable=False) as store:
        asyncio.run(scenario(store))


def test_in_a_crowd_a_stored_event_overtakes_passing_ones_and_all_get_both(tmp_path):
    async def scenario(store):
        broadcast, arrived = Broadcast(store), []

        async def listen(subscription):
            while True:
                stored, passing = await subscription.take()
                arrived.extend(["stored"] * len(stored) + ["passing"] * len(passing))

        with contextlib.ExitStack() as stack:
            crowd = [stack.enter_context(broadcast.subscribe(0)) for _ in range(200)]
            await asyncio.gather(*(each.take() for each in crowd))
            listening = asyncio.gather(*map(listen, crowd))
            broadcast.publish([Status(sources=())])
            store.append([segment(0, 1)])
            async with asyncio.timeout(30):
                while len(arrived) < 400:
                    await asyncio.sleep(0)
            listening.cancel()
        assert arrived.count("stored") == 200
        assert set(arrived[250:]) == {"passing"}
        broadcast.close()

    with Store(tmp_path, durable=False) as store:
        asyncio.run(scenario(store))
