"""Starts a real service for a test or a benchmark, and makes cheap input for it."""

import contextlib
import json
import os
import signal
import ssl
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import httpx
import numpy as np
from websockets.sync.client import connect

from capture.skeleton.joints import JOINT_NAMES

PATIENCE_S = 120
ROOT = Path(__file__).parent.parent
_STANDING = np.array(
    [(0, 1.65, 0)]
    + [
        (side * x, y, 0)
        for x, y in [(0.19, 1.44), (0.23, 1.15), (0.24, 0.88), (0.1, 0.93), (0.1, 0.5), (0.1, 0.08)]
        for side in (1, -1)
    ]
)


def write_crew_track(path, seconds=30.0, *, start_s=0.0, rate_hz=15.0, seed=0):
    """A scripted worker who stands, walks and works overhead in turn, and is hidden at times."""
    t = np.arange(0, seconds, 1 / rate_hz)
    joints = np.tile(_STANDING, (len(t), 1, 1))
    walking, overhead = (t // 4 % 3 == phase for phase in (1, 2))
    stride = 0.3 * np.sin(2 * np.pi * t) * walking
    for joint, share in {5: -0.6, 6: 0.6, 9: 0.6, 10: -0.6, 11: 1, 12: -1}.items():
        joints[:, joint, 2] += share * stride
    joints[overhead, 3:7] += [(0, 0.45, 0.2)] * 2 + [(0, 1.0, 0.25)] * 2
    joints[:, 6, 2] += 0.08 * np.sin(4 * np.pi * t) * overhead
    # Round a circle of 2 m radius, facing the way of travel.
    angle = (np.cumsum(walking) * 1.1 / rate_hz / 2)[:, None]
    x, z = joints[..., 0] - 2, joints[..., 2].copy()
    joints[..., 0] = x * np.cos(angle) + z * np.sin(angle)
    joints[..., 2] = z * np.cos(angle) - x * np.sin(angle) + 4
    joints += np.random.default_rng(seed).normal(0, 0.004, joints.shape)
    seen = (t % 12 < 10) | (t % 12 > 11.6)
    np.savez(
        path, t=t[seen] + start_s, joints=joints[seen].astype(np.float32), joint_names=JOINT_NAMES
    )
    return Path(path)


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def unverified_tls():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class Server:
    def __init__(self, process, log_file):
        self.process = process
        self._log_file = log_file
        line = process.stdout.readline()
        assert "://" in line, f"the service did not start: {self.log}"
        address = urlsplit(line.split()[-1])
        self.port, self.secure = address.port, address.scheme == "https"
        self.url = f"{address.scheme}://127.0.0.1:{self.port}"
        self.http = httpx.Client(
            base_url=self.url, verify=unverified_tls(), timeout=PATIENCE_S, trust_env=False
        )

    @property
    def log(self):
        return Path(self._log_file.name).read_text()

    def get(self, path, **query):
        """The JSON of a request that must succeed."""
        response = self.http.get(path, params=query or None)
        assert response.status_code == 200, response.text
        return response.json()

    def sources(self):
        return self.get("/api/v1/status")["sources"]

    def segments(self, **query):
        items, after = [], 0
        while after is not None:
            page = self.get("/api/v1/segments", after=after, **query)
            items, after = items + page["items"], page["next"]
        return items

    def wait_finished(self):
        def states():
            sources = self.sources()
            assert all(source["state"] != "failed" for source in sources), sources
            return {source["state"] for source in sources}

        wait_until(lambda: states() == {"finished"}, "the end of the recording")

    @contextlib.contextmanager
    def stream(self, after=None, pose=False, **options):
        """Gives an iterator over the events, which ends when the service closes the socket."""
        query = urlencode(
            {k: v for k, v in {"after": after, "pose": pose}.items() if v is not None}
        )
        address = f"ws{self.url.removeprefix('http')}/api/v1/stream?{query}"
        tls = unverified_tls() if self.secure else None
        with connect(
            address, ssl=tls, proxy=None, open_timeout=PATIENCE_S, max_queue=None, **options
        ) as socket:
            yield (json.loads(message) for message in socket)

    def stored_events(self, after=0):
        """Everything that is stored by now, as the stream sends it."""
        found = []
        with self.stream(after) as events:
            newest = next(events)["hello"]["newest_seq"]
            while (found[-1]["seq"] if found else after) < newest:
                found += [event] if "seq" in (event := next(events)) else []
        return found

    def try_every_operation(self, folder, *options):
        """Runs Schemathesis against this service, and returns the finished process."""
        # Or nearly every request to Teach would name a track that is not there.
        track = write_crew_track(Path(folder, "known.npz"), 10).read_bytes()
        self.http.put("/api/v1/teach/track?name=known", content=track).raise_for_status()
        Path(folder, "schemathesis.toml").write_text(
            '[[operations]]\ninclude-method = ["GET", "PATCH"]\nparameters = { name = "known" }'
        )
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{self.url}/openapi.json",
        ]
        command += ["--checks", "not_a_server_error", "--seed", "1", *map(str, options)]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE_S)


@contextlib.contextmanager
def serve(*arguments, command="serve", module="service", env=None):
    """Runs `workface serve` on a free port, with a home of its own for default folders."""
    arguments = [*map(str, arguments), *([] if "--port" in arguments else ["--port", "0"])]
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.NamedTemporaryFile() as log_file,
        subprocess.Popen(
            [sys.executable, "-m", module, command, *arguments],
            stdout=subprocess.PIPE,
            stderr=log_file,
            text=True,
            cwd=ROOT,
            env=os.environ | {"XDG_DATA_HOME": home} | (env or {}),
        ) as process,
    ):
        try:
            server = Server(process, log_file)
            with server.http:
                yield server
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()
