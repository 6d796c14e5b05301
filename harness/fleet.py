"""A real broker on loopback, and simulated boxes: real stores and publishers with no cameras."""

import asyncio
import contextlib
import os
import shutil
import socket
import subprocess
import threading
from datetime import UTC, datetime, timedelta

from harness.serving import serve, wait_until
from service.domain.events import Current, Segment, SourceStatus, Status
from service.domain.fleet_settings import FleetSettings
from service.domain.samples import MotionSample
from service.publish.fleet.publisher import publisher
from service.store import Store

MORNING = datetime(2027, 1, 4, 8, tzinfo=UTC)
# Debian installs it outside an ordinary user's path.
NATS_SERVER = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")


class Broker:
    """`config` is in the broker's own format. It keeps its port over restarts."""

    def __init__(self, folder, config="", env=None):
        # Bound but not listening, so that nothing else is given the port while the broker is down.
        self._claim = socket.socket()
        self._claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._claim.bind(("127.0.0.1", 0))
        self.folder, self.port, self._env = folder, self._claim.getsockname()[1], env or {}
        self.storage = folder / "storage"
        folder.mkdir()
        (folder / "nats.conf").write_text(config)

    def start(self):
        self.process = subprocess.Popen(
            [
                *(NATS_SERVER, "--config", self.folder / "nats.conf", "--jetstream"),
                *("--addr", "127.0.0.1", "--port", str(self.port)),
                *("--store_dir", self.storage, "--ports_file_dir", self.folder),
            ],
            stderr=subprocess.DEVNULL,
            env=os.environ | self._env,
        )
        ports = self.folder / f"nats-server_{self.process.pid}.ports"

        def is_listening():
            assert self.process.poll() is None, "the broker did not start"
            return ports.exists() and ports.read_text()

        wait_until(is_listening)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def address(self):
        return f"nats://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._claim.close()


class SimulatedBox:
    def __init__(self, name, folder):
        self.name = name
        self.store = Store(folder, durable=False)
        self.count = 0
        self.in_view, self.links = [], []
        self.sources = [SourceStatus(name="cam", state="running", live=True)]

    def segment(self, n):
        """Every box makes the same ids and worker numbers, as real ones can."""
        start_s = 5.0 * n
        return Segment(
            id=f"segment-{n}",
            source="cam",
            worker=1 + n // 10,
            activity=("walk", "tool_work")[n % 2],
            category=("travel", "direct_work")[n % 2],
            start=MORNING + timedelta(seconds=start_s),
            end=MORNING + timedelta(seconds=start_s + 5),
            start_s=start_s,
            end_s=start_s + 5,
            confidence=int(self.store.id[:2], 16) / 256,
        )

    def work(self, segments):
        """Each segment brings its five samples, as on a real box."""
        made = [self.segment(n) for n in range(self.count, self.count + segments)]
        samples = [
            MotionSample("cam", s.worker, at_ms, None, 0.5, 3.0, 0.4, False, False, None)
            for s in made
            for at_ms in range(int(s.start.timestamp()) * 1000, int(s.end.timestamp()) * 1000, 1000)
        ]
        self.store.append(made, samples)
        self.count += segments

    def show_open_segment(self):
        segment = self.segment(self.count)
        with self.store.writing() as transaction:
            transaction.set_open_segments("cam", [segment])
        times = {"since": segment.start, "since_s": 0, "time": segment.end, "time_s": 5}
        self.in_view = [Current(**segment.model_dump(), **times)]

    def status(self):
        return Status(sources=self.sources)

    def workers(self):
        return self.in_view

    def expected_at_hub(self, label=None):
        label = label or self.name
        return [
            segment | {"id": f"{label}/{segment['id']}", "source": f"{label}/cam"}
            for segment in self.store.all_segments()
        ]


def publishing(boxes, broker, heartbeat_s=0.1, **settings):
    """Runs each box's publisher to the hub."""
    fleet = {"broker": broker, "heartbeat_s": heartbeat_s, **settings}
    return running([publisher(FleetSettings(box=box.name, **fleet))(box) for box in boxes])


@contextlib.contextmanager
def running(coroutines):
    """Runs them on one thread of their own, and cancels them at the end."""
    stop = threading.Event()

    async def run():
        tasks = [asyncio.create_task(each) for each in coroutines]
        await asyncio.to_thread(stop.wait)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(60)
        assert not thread.is_alive(), "a publisher would not stop"


def fleet_environment(broker, heartbeat_s=0.1, **settings):
    settings |= {"broker": broker, "heartbeat_s": heartbeat_s}
    return {f"WORKFACE_FLEET__{key.upper()}": str(value) for key, value in settings.items()}


def run_hub(folder, broker, port=0, **settings):
    env = fleet_environment(broker, **settings)
    return serve("--data-dir", folder, "--port", port, command="hub", env=env)


def wait_until_held(hub, boxes):
    def held():
        stored = {box["name"]: box["stored_seq"] for box in hub.get("/api/v1/boxes")["items"]}
        return all(stored.get(box.name) == box.store.hello().newest_seq for box in boxes)

    wait_until(held, "the hub to catch up")


def by_id(segments):
    return sorted(segments, key=lambda segment: segment["id"])


def everything_of(boxes):
    return by_id(segment for box in boxes for segment in box.expected_at_hub())


def work(boxes, segments):
    for box in boxes:
        box.work(segments)


def has_sent_everything(box):
    progress = box.store.get("fleet.outbox", dict)
    return progress and progress["sent"]["seq"] == box.count
