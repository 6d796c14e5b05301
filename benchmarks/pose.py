"""Pose beside MediaPipe's PoseLandmarker

Both get the same decoded frames of real recordings, from the first, and give a pose for
every frame. The peer is `mediapipe` 0.10.32 in video mode, once with `num_poses=6`, as a site that
does not know its head count must run it, and once told the true count, which spares it the
detector. Figures are process CPU time a frame, the least of three interleaved rounds.

Ours runs inside the real tracker, on one thread. "Pose" is the peer's own job: every crop and
BlazePose run that the tracker asks for, which is none while a worker keeps still. "Whole tracker"
adds what the peer does not do: DETR, the camera's motion, the floor, 3D and identities. DETR runs
most at the start, so the running cost is in [the cost of following a crew](crew_speed.md).

Agreement is the distance between the 13 joints' pixels from our loop and from PoseLandmarker in
image mode, each starting from its own detection, on every fifth frame.
"""

import time
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np

from benchmarks.page import DATA, table
from capture.crew import CrewTracker
from capture.networks.weights import load_weights
from capture.pose import open_backend
from capture.pose.litert_backend import LiteRTBackend
from capture.pose.mediapipe_backend import PoseLandmarker
from capture.settings import CameraSettings, PoseSettings
from capture.sources import open_source
from capture.sources.frames import Frame

RECORDINGS = {"two_people.bag": 2, "overhead_measuring.mp4": 1}
EVERY_FRAME = PoseSettings(rate_hz=1000, threads=1)
MAX_FRAMES = 120
ROUNDS = 3
JOINT_LANDMARKS = [0, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]


def cost(frames: list[Frame], count_people: Callable[[Frame], int]) -> tuple[float, float]:
    """Milliseconds and people, a frame."""
    started = time.process_time()
    people = sum(map(count_people, frames))
    return (time.process_time() - started) * 1000 / len(frames), people / len(frames)


class TimedBackend(LiteRTBackend):
    spent_s = 0.0

    def detect(self, *arguments: Any) -> Any:
        return self._timed(super().detect, *arguments)

    def estimate(self, *arguments: Any) -> Any:
        return self._timed(super().estimate, *arguments)

    def _timed(self, call: Callable[..., Any], *arguments: Any) -> Any:
        started = time.process_time()
        result = call(*arguments)
        self.spent_s += time.process_time() - started
        return result


def ours(camera: CameraSettings, frames: list[Frame]) -> list[tuple[float, float]]:
    """The cost of pose, and of the whole tracker."""
    with closing(TimedBackend(load_weights(), threads=1)) as backend:
        tracker = CrewTracker(camera, EVERY_FRAME, backend, live=False)
        whole_ms, people = cost(frames, lambda frame: len(tracker.update(frame).sightings))
        return [(backend.spent_s * 1000 / len(frames), people), (whole_ms, people)]


def peer(people: int, frames: list[Frame]) -> tuple[float, float]:
    with closing(PoseLandmarker(load_weights(), people=people, video=True)) as landmarker:
        return cost(frames, lambda frame: len(landmarker.find(frame.color, frame.t)))


def disagreement(frames: list[Frame]) -> list[float]:
    """Pixels, for each joint that both take to be visible."""
    distances: list[float] = []
    with (
        closing(open_backend(EVERY_FRAME)) as backend,
        closing(PoseLandmarker(load_weights(), people=6, video=False)) as landmarker,
    ):
        for frame in frames[::5]:
            found = backend.estimate(frame.color, backend.detect(frame.color))
            for theirs in landmarker.find(frame.color):
                apart = [np.hypot(*(body.pixels - theirs.pixels)[:, :2].T) for body in found]
                nearest = min(apart, key=np.mean)[JOINT_LANDMARKS]
                distances += nearest[theirs.visibility[JOINT_LANDMARKS] > 0.5].tolist()
    return distances


def measure() -> str:
    speed, agreement = [], []
    for name, people in RECORDINGS.items():
        camera = CameraSettings(source=str(DATA / "recordings" / name))
        with closing(open_source(camera)) as source:
            frames = list(islice(source, MAX_FRAMES))
        rounds = [
            (*ours(camera, frames), peer(6, frames), peer(people, frames)) for _ in range(ROUNDS)
        ]
        pose, whole, *peers = map(min, zip(*rounds, strict=True))
        for part, own in (("pose", pose), ("whole tracker", whole)):
            costs = (f"{ms:.1f} ms ({found:.2f})" for ms, found in (own, *peers))
            speed.append([name, part, *costs, *(f"{own[0] / ms:.2f}" for ms, _ in peers)])
        distances = disagreement(frames)
        agreement.append([name, *(f"{px:.2f} px" for px in np.percentile(distances, [50, 95]))])
    header = ["recording", "part", "ours", "peer, 6 poses", "peer, true count"]
    return "\n\n".join(
        [
            "People found a frame are in brackets.",
            table([*header, "ours / peer, 6", "ours / peer, true count"], speed),
            table(["recording", "median distance", "95th percentile"], agreement),
        ]
    )
