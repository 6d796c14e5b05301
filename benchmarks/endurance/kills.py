"""100 kills

A service follows one track as a recording at 20 times its speed, and another as a live camera. It
or a capture child is killed, start-up included, and a killed service is started again. A subscriber
reconnects with `after` throughout.
"""

import contextlib
import ctypes
import json
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import psutil
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from benchmarks.page import ROOT, table
from harness.serving import wait_until, write_crew_track
from service.domain.events import event_json
from service.store import Store
from service.store.check import find_faults

KILLS = 100
PR_SET_CHILD_SUBREAPER = 36


class Subscriber(threading.Thread):
    def __init__(self, port):
        super().__init__(daemon=True)
        self.address = f"ws://127.0.0.1:{port}/api/v1/stream"
        self.events, self.states, self.done = [], {}, False

    def run(self):
        while not self.done:
            after = self.events[-1]["seq"] if self.events else 0
            with (
                contextlib.suppress(OSError, WebSocketException),
                connect(f"{self.address}?after={after}", proxy=None) as stream,
            ):
                for event in map(json.loads, stream):
                    if "seq" in event:
                        self.events.append(event)
                    elif event["type"] == "status":
                        self.states = {s["name"]: s["state"] for s in event["status"]["sources"]}
            self.states = {}
            time.sleep(0.1)


def count_orphans():
    """This process adopts them, so none can hide. Each has five seconds to end."""
    _, alive = psutil.wait_procs(psutil.Process().children(), timeout=5)
    for orphan in alive:
        orphan.kill()
    return len(alive)


def measure(kills=KILLS):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    rng, killed, orphans = random.Random(0), Counter(), 0
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_crew_track(folder / "camera.npz", 300)
        recording = write_crew_track(folder / "recording.npz", 60 * kills, rate_hz=10)
        site = folder / "site.toml"
        site.write_text("cameras = [{source = 'camera.npz'}, {source = 'recording.npz'}]")

        def start(speed):
            options = ["--config", site, "--data-dir", folder, "--port", port, "--speed", speed]
            command = [sys.executable, "-m", "harness.as_camera", "serve", *map(str, options)]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            return psutil.Popen(command, cwd=ROOT, **quiet)

        subscriber, service = Subscriber(port), start(20)
        subscriber.start()
        try:
            while killed.total() < kills:
                if rng.random() < 0.8:
                    wait_until(lambda: "running" in subscriber.states.values())
                time.sleep(rng.uniform(0, 1.5))
                assert service.poll() is None, "the service ended by itself"
                if rng.random() < 0.5 and (children := service.children()):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        rng.choice(children).kill()
                        killed["capture"] += 1
                    continue
                service.kill()
                service.wait()
                killed["service"] += 1
                orphans += count_orphans()
                service = start(20)
            service.kill()
            service.wait()
            service = start(0)
            wait_until(lambda: subscriber.states.get("recording") == "finished")
        finally:
            service.terminate()
            service.wait()
            subscriber.done = True
        subscriber.join()
        orphans += count_orphans()
        with Store(folder) as store:
            stored = [json.loads(event_json(e, seq)) for seq, e in store.events_after(0, 10**6)]
            faults = find_faults(store)
        analyze = [sys.executable, "-m", "service", "analyze", recording, "--format", "jsonl"]
        expected = subprocess.run(analyze, capture_output=True, check=True).stdout.splitlines()
    replayed = [
        event["segment"] | {"start": None, "end": None}
        for event in stored
        if event.get("segment", {}).get("source") == "recording"
    ]
    verdict = {True: "yes", False: "NO"}
    return table(
        ["figure", "measured"],
        [
            ["Kills of the service, and of capture", f"{killed['service']}, {killed['capture']}"],
            ["Events stored", len(stored)],
            ["Gaps among them", sum(event["type"] == "gap" for event in stored)],
            ["The subscriber got each once, in order", verdict[subscriber.events == stored]],
            [
                "The recording's segments equal `analyze`'s",
                verdict[replayed == [*map(json.loads, expected)]],
            ],
            ["Faults that `workface check` finds", "; ".join(faults) or "none"],
            ["Orphaned processes", orphans],
        ],
    )
