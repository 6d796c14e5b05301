"""The cost of following a crew

Simulated workers move by `cmu_mocap` recordings, at 848 x 480 and 30 fps. The peer is `mediapipe`
0.10.32's PoseLandmarker in video mode with `num_poses=6`, on the same frames. Ours is the whole
tracker on one thread: finding people, pose, 3D and identities. The figure is process CPU time for
each second that a worker was tracked, so a worker whom either misses makes its figure worse.

It is the running cost, over three seconds. Each first gets a lead-in of one second, and ours also
the opening frame at 2 Hz for 20 s, in which it rules out the props. What that search costs shows in
the empty scene's first minute.

For real time, six workers are replayed from a `.bag` at their own pace, at default settings,
through the capture process and the default model. Latency runs from the moment a frame is due until
every worker's `current` event has been built from it in the receiving process; the socket is not
included. The first three seconds are left out: a replay catches up there on the frames that fell
due while the kernels loaded, which a live camera would shed. A replay also waits for the detector
and the appearance network, to give the same result on every run. A live camera does not.
"""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.crews import working_crew
from benchmarks.page import table
from capture.crew import CrewTracker
from capture.networks.weights import load_weights
from capture.pose import open_backend
from capture.pose.mediapipe_backend import PoseLandmarker
from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate
from capture.runtime.process import CaptureProcess
from capture.settings import CameraSettings, PoseSettings
from capture.simulator.scene import Scene
from capture.sources.bag_writer import BagWriter
from capture.sources.frames import Frame
from service.default_model import DEFAULT_MODEL
from service.pipeline.segmenter import Segmenter
from service.recognition.model import load_model

SEED = 3000
CREWS = (1, 2, 4, 6)
FPS = 30
SEARCH_S, SETTLE_S, TIMED_S = 20, 1, 3
CATCH_UP_S, REAL_TIME_S = 3, 13
DEFAULT = PoseSettings(threads=1)
EVERY_FRAME = PoseSettings(threads=1, rate_hz=FPS)


def cost(frames: list[Frame], find: Callable[[Frame], int], rate_hz: float) -> tuple[float, float]:
    """Milliseconds of CPU for each worker-second, and the mean number of workers tracked."""
    for frame in frames[: SETTLE_S * FPS]:
        find(frame)
    started = time.process_time()
    worker_seconds = sum(map(find, frames[SETTLE_S * FPS :])) / rate_hz
    return 1000 * (time.process_time() - started) / worker_seconds, worker_seconds / TIMED_S


def ours(frames: list[Frame], pose: PoseSettings) -> tuple[float, float]:
    with closing(open_backend(pose)) as backend:
        tracker = CrewTracker(CameraSettings(source="simulated"), pose, backend, live=False)
        for t in np.arange(0, SEARCH_S, 0.5):
            tracker.update(replace(frames[0], t=t))
        frames = [replace(frame, t=SEARCH_S + frame.t) for frame in frames]

        def find(frame: Frame) -> int:
            # A worker who first moves also brings the sightings of the lead-in.
            return sum(seen.t >= SEARCH_S + SETTLE_S for seen in tracker.update(frame).sightings)

        return cost(frames, find, pose.rate_for(depth=True))


def peer(frames: list[Frame]) -> tuple[float, float]:
    with closing(PoseLandmarker(load_weights(), people=6, video=True)) as landmarker:
        return cost(frames, lambda frame: len(landmarker.find(frame.color, frame.t)), FPS)


def compare(workers: int) -> list[object]:
    seconds = SETTLE_S + TIMED_S
    frames = [frame for frame, _ in working_crew(SEED, workers, seconds).frames(seconds)]
    theirs = peer(frames)
    row: list[object] = [workers, f"{theirs[0]:.0f} ms ({theirs[1]:.1f})"]
    for pose in (DEFAULT, EVERY_FRAME):
        if pose is EVERY_FRAME and workers > 2:
            return [*row, "", ""]
        ms, found = ours(frames, pose)
        row += [f"{ms:.0f} ms ({found:.1f})", f"{ms / theirs[0]:.2f}"]
    return row


def empty_scene() -> str:
    site = working_crew(SEED, 1, 1)
    frames = [frame for frame, _ in Scene([], site.camera, site.props, SEED).frames(1)]
    with closing(open_backend(DEFAULT)) as backend:
        tracker = CrewTracker(CameraSettings(source="simulated"), DEFAULT, backend, live=False)
        shares = []
        for minute in range(3):
            started = time.process_time()
            for k in range(60 * FPS):
                tracker.update(replace(frames[k % len(frames)], t=60 * minute + k / FPS))
            shares.append((time.process_time() - started) / 60)
    return (
        f"With props and nobody in view, the tracker takes {shares[0]:.1%} of a core in the first "
        f"minute and {shares[-1]:.1%} in the third."
    )


def real_time() -> str:
    scene = working_crew(SEED, 6, REAL_TIME_S)
    segmenter = Segmenter("crew", load_model(DEFAULT_MODEL), lambda *_: "unclassified", epoch=None)
    latencies, sightings = [], 0
    with tempfile.TemporaryDirectory() as folder:
        bag = Path(folder, "crew.bag")
        with BagWriter(bag, scene.camera.calibration, FPS, simulated=True) as writer:
            for frame, _ in scene.frames(REAL_TIME_S):
                writer.write(frame)
        with CaptureProcess(CaptureJob(CameraSettings(source=str(bag)), speed=1.0)) as capture:
            for message in capture.messages(silence_s=120):
                if isinstance(message, CrewUpdate):
                    segmenter.update(message)
                    if message.workers and segmenter.current() and message.t >= CATCH_UP_S:
                        latencies.append(time.monotonic() - message.arrived)
                        sightings += sum(len(worker.track.t) for worker in message.workers)
    rate_hz = sightings / 6 / (REAL_TIME_S - CATCH_UP_S)
    figures = [f"{ms:.0f} ms" for ms in 1000 * np.percentile(latencies, [50, 99, 100])]
    header = ["Six workers, real time", "Median latency", "99th percentile", "Longest"]
    return table(header, [[f"{rate_hz:.1f} poses a second each", *figures]])


def measure() -> str:
    header = ["Workers", "PoseLandmarker", "Ours, default", "/ peer", "Ours, every frame", "/ peer"]
    rows = [compare(workers) for workers in CREWS]
    return "\n\n".join(
        [
            "The mean number of workers tracked is in brackets.",
            table(header, rows),
            empty_scene(),
            real_time(),
        ]
    )
