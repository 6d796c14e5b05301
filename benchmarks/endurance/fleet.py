"""Fifty boxes and a hub

Each box is a real store and publisher. They start before the hub. Then `nats-server` is killed,
then the hub, and then both, and the broker loses batches that the hub has not seen. Every segment
is read back through the hub's API and compared with its box's, field by field.
"""

import contextlib
import logging
import shutil
import signal
import tempfile
from pathlib import Path

from benchmarks.page import peak_mb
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
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        boxes = [SimulatedBox(f"box-{n}", folder / f"box-{n}") for n in range(BOXES)]
        broker = cleanup.enter_context(Broker(folder / "broker"))
        cleanup.enter_context(publishing(boxes, broker.address, HEARTBEAT_S))

        def start_hub():
            return cleanup.enter_context(
                run_hub(folder / "hub", broker.address, heartbeat_s=HEARTBEAT_S)
            )

        def work_through(fault):
            """The fault strikes while batches are on their way."""
            work(boxes, SEGMENTS_A_ROUND // 2)
            fault()
            work(boxes, SEGMENTS_A_ROUND // 2)

        work(boxes, SEGMENTS_A_ROUND)
        hub = start_hub()
        wait_until_held(hub, boxes)

        work_through(broker.kill)
        broker.start()
        wait_until_held(hub, boxes)

        work_through(lambda: hub.stop(signal.SIGKILL))
        hub = start_hub()
        wait_until_held(hub, boxes)

        work_through(lambda: hub.stop(signal.SIGKILL))
        wait_until(lambda: all(map(has_sent_everything, boxes)))
        broker.kill()
        shutil.rmtree(broker.storage)
        broker.start()
        hub = start_hub()
        wait_until_held(hub, boxes)

        held, expected = by_id(hub.segments()), everything_of(boxes)
        mb = peak_mb(hub.process.pid)
        with Store(folder / "hub", exclusive=False) as store:
            samples = len(store.samples_after(0, 10**7))
    at_hub = {segment["id"]: segment for segment in held}
    wrong = sum(at_hub.get(each["id"]) != each for each in expected)
    return (
        f"The hub has {len(held):,} of {len(expected):,} segments, with {wrong} missing or "
        f"different, and {samples:,} of {5 * len(expected):,} positions. It took {mb:.0f} MB."
    )
