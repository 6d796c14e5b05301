"""500 subscribers

A service follows six scripted workers in real time. One subscriber has asked for 30,000 stored
events and stops reading. Ten times a second a further segment is stored. Its latency runs from just
before the commit, which waits for the disk, to each subscriber. The target is 50 ms at the 99th
percentile.
"""

import asyncio
import itertools
import json
import selectors
import socket
import tempfile
import time
from pathlib import Path

import numpy as np
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from benchmarks import scripted_crew
from benchmarks.page import peak_mb
from harness.serving import serve
from harness.stored_events import segment
from service.store import Store

SUBSCRIBERS = 500
BACKLOG = 30_000
SECONDS = 10


class Subscriber:
    """Only notes when bytes arrive. They are parsed afterwards, to leave the CPU to the service."""

    def __init__(self, port, query=""):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.protocol = ClientProtocol(parse_uri(f"ws://127.0.0.1:{port}/api/v1/stream{query}"))
        self.protocol.send_request(self.protocol.connect())
        self.socket.sendall(b"".join(self.protocol.data_to_send()))
        self.arrivals = []

    def read(self):
        data = self.socket.recv(1 << 16)
        assert data, "the service dropped a subscriber"
        self.arrivals.append((time.time(), data))

    def events(self):
        arrivals, self.arrivals = self.arrivals, []
        for arrived, data in arrivals:
            self.protocol.receive_data(data)
            for frame in self.protocol.events_received():
                if isinstance(frame, Frame) and frame.opcode is Opcode.TEXT:
                    yield arrived, json.loads(bytes(frame.data))


def listen(subscribers, seconds):
    with selectors.DefaultSelector() as selector:
        for subscriber in subscribers:
            selector.register(subscriber.socket, selectors.EVENT_READ, subscriber)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for key, _ in selector.select(0.1):
                key.data.read()


def measure():
    with tempfile.TemporaryDirectory() as folder:
        with Store(Path(folder)) as store:
            store.append(segment(n, n + 1, source="earlier") for n in range(BACKLOG))
        with serve(folder, module=__name__) as server:
            stalled = Subscriber(server.port, "?after=0")
            subscribers = [Subscriber(server.port) for _ in range(SUBSCRIBERS - 1)]
            listen(subscribers, 3)
            started = time.time()
            listen(subscribers, SECONDS)
            memory_mb = peak_mb(server.process.pid)
            for subscriber in subscribers:
                subscriber.socket.close()
            with server.stream() as events:
                newest = next(events)["hello"]["newest_seq"]
            resumed = []
            while len(resumed) < newest:
                stalled.read()
                resumed += [event["seq"] for _, event in stalled.events() if "seq" in event]
    latencies, received = [], 0
    for subscriber in subscribers:
        events = [(arrived, event) for arrived, event in subscriber.events() if arrived > started]
        seqs = [event["seq"] for _, event in events if "seq" in event]
        assert seqs == list(range(seqs[0], seqs[-1] + 1))
        received += len(events)
        latencies += [
            1000 * (arrived - event["segment"]["end_s"])
            for arrived, event in events
            if event["type"] == "segment" and event["segment"]["source"] == "probe"
        ]
    median, p99, worst = np.percentile(latencies, [50, 99, 100])
    assert resumed == list(range(1, len(resumed) + 1))
    return (
        f"Of {len(latencies):,} latencies, the median is {median:.0f} ms, **the 99th percentile "
        f"{p99:.0f} ms** and the worst {worst:.0f} ms. The service sends {received / SECONDS:,.0f} "
        f"events a second, in {memory_mb:.0f} MB. The stalled one, reading again, gets each once."
    )


async def store_probes(service):
    def store_one(n):
        service.store.append(
            [segment(n, n + 1, source="probe").model_copy(update={"end_s": time.time()})]
        )

    for n in itertools.count():
        await asyncio.sleep(0.1)
        await asyncio.to_thread(store_one, n)


if __name__ == "__main__":
    scripted_crew.serve_crew(lanes=6, hours=1, step_s=1 / 15, speed=1, tasks=[store_probes])
