"""Fifty boxes and a hub

Fifty simulated boxes, each a real store and publisher without a camera, store segments while a real
`nats-server` and a real `workface hub` are killed with SIGKILL and started again. In the last round
the broker also loses its disk while it holds batches that the hub has not seen. At the end every
segment is read back through the hub's REST API and compared, field by field, with the boxes' own.
The boxes share one process and report every half second. Catching up counts from the restart until
the hub holds everything, and includes the boxes' back-off.
"""

import contextlib
import logging
import shutil
import signal
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.page import table
from benchmarks.routes import median_ms
from harness.fleet import (
    Broker,
    SimulatedBox,
    by_id,
    everything_of,
    has_sent_everything,
    publishing,
    run_hub,
    wait_until_held,
    work,
)
from harness.serving import wait_until
from service.store import Store

BOXES = 50
SEGMENTS_A_ROUND = 100
HEARTBEAT_S = 0.5


def measure() -> str:
    logging.disable(logging.WARNING)
    rows: list[tuple[str, int, str]] = []
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        boxes = [SimulatedBox(f"box-{n}", folder / f"box-{n}") for n in range(BOXES)]
        broker = cleanup.enter_context(Broker(folder / "broker"))
        cleanup.enter_context(publishing(boxes, broker.address, HEARTBEAT_S))

        def start_hub():
            return cleanup.enter_context(
                run_hub(folder / "hub", broker.address, heartbeat_s=HEARTBEAT_S)
            )

        def catch_up(name, hub, started):
            wait_until_held(hub, boxes)
            rows.append(
                (name, sum(box.count for box in boxes), f"{time.monotonic() - started:.1f}")
            )

        def work_through(fault):
            """The fault strikes while batches are on their way."""
            work(boxes, SEGMENTS_A_ROUND // 2)
            fault()
            work(boxes, SEGMENTS_A_ROUND // 2)

        work(boxes, SEGMENTS_A_ROUND)
        started, hub = time.monotonic(), start_hub()
        catch_up("Boxes ran before there was a hub", hub, started)

        work_through(broker.kill)
        started = time.monotonic()
        broker.start()
        catch_up("Broker killed", hub, started)

        work_through(lambda: hub.stop(signal.SIGKILL))
        started, hub = time.monotonic(), start_hub()
        catch_up("Hub killed", hub, started)

        work_through(lambda: hub.stop(signal.SIGKILL))
        wait_until(lambda: all(map(has_sent_everything, boxes)))
        broker.kill()
        shutil.rmtree(broker.storage)
        started = time.monotonic()
        broker.start()
        hub = start_hub()
        catch_up("Both killed, and the broker's disk lost", hub, started)

        held, expected = by_id(hub.segments()), everything_of(boxes)
        boxes_ms = median_ms(lambda: hub.get("/api/v1/boxes"))
        memory_mb = psutil.Process(hub.process.pid).memory_info().rss / 1e6
        with Store(folder / "hub", exclusive=False) as store:
            samples = len(store.samples_after(0, 10**7))
    at_hub = {segment["id"]: segment for segment in held}
    outcome = [
        ("Segments on the boxes", len(expected)),
        ("Segments at the hub", len(held)),
        ("Missing or different", sum(at_hub.get(each["id"]) != each for each in expected)),
        ("Position samples on the boxes / at the hub", f"{5 * len(expected)} / {samples}"),
        ("`GET /api/v1/boxes`, ms", f"{boxes_ms:.1f}"),
        ("The hub's memory, MB", f"{memory_mb:.0f}"),
    ]
    return "\n\n".join(
        [
            table(["Round", "Segments so far", "Catching up, s"], rows),
            table(["At the end", ""], outcome),
        ]
    )
