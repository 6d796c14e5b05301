"""What one picture of a worker says that they are doing.

The picture's embedding could tell people apart, so it never leaves this module: only the
probabilities of the five `APPEARANCES` do.
"""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from capture.crew import Sighting
from capture.evidence.crops import crop
from capture.evidence.names import APPEARANCE
from capture.networks.hub import load_graph
from capture.networks.onnx_runtime import OnnxNetwork
from capture.networks.siglip import PATCH, SIGLIP, patches_of
from capture.settings import PoseSettings
from capture.skeleton.joints import HEAD, LEFT_HIP, LEFT_WRIST, RIGHT_HIP, RIGHT_WRIST
from capture.sources.frames import Frame

Floats = NDArray[np.float32]

HEAD_FILE = Path(__file__).with_name("appearance_head.npz")
_PATCHES = 144
"""In one picture, which sets its cost. With 64, work is often taken for walking."""
_MARGINS = np.array([0.8, 0.3])
"""Added to the box's width and height, as shares of its longer side, to show loads and tools."""
_WIDEST = 1.35
_RESULT_DELAY_S = 0.3
"""A replay reads each result this long after its frame, so that it never depends on the load."""
_SAME_SCORES = 0.3
"""Two pictures say the same if less of the probability than this lies elsewhere."""
_MOST_PERIODS = {"in place": 4, "moving": 2}
"""Of `pose.appearance_hz`, between the pictures of a worker whose pictures say the same."""
_MOVED_M = 0.3
_TELLING_JOINTS = [HEAD, LEFT_WRIST, RIGHT_WRIST, LEFT_HIP, RIGHT_HIP]


@dataclass(frozen=True)
class AppearanceHead:
    """A softmax over captions, summed for each appearance."""

    weights: Floats
    """`[captions, channels]`"""
    biases: Floats
    appearances: NDArray[np.intp]
    """`[captions]`: an index into `APPEARANCES`."""

    @classmethod
    def load(cls) -> Self:
        with np.load(HEAD_FILE) as arrays:
            return cls(
                arrays["weights"].astype(np.float32), arrays["biases"], arrays["appearances"]
            )

    def __call__(self, embedding: Floats) -> Floats:
        logits = self.weights @ embedding + self.biases
        odds = np.bincount(self.appearances, np.exp(logits - logits.max()))
        return np.asarray(odds / odds.sum(), np.float32)


@cache
def picture_network(weights: str | None) -> OnnxNetwork:
    """Loaded once for all the recordings that a capture process reads."""
    return OnnxNetwork(load_graph(SIGLIP, weights))


def portrait(image: NDArray[np.uint8], box_px: Floats) -> NDArray[np.uint8]:
    """The worker and what is within their reach, in about `_PATCHES` patches."""
    size = np.maximum(box_px[2:] - box_px[:2], 1)
    window = np.minimum(size + size.max() * _MARGINS, size.max() * _WIDEST)
    centre = (box_px[:2] + box_px[2:]) / 2
    low, high = (centre - window / 2).clip(0), (centre + window / 2).clip(max=image.shape[1::-1])
    centre, window = (low + high) / 2, np.maximum(high - low, 1)
    patch_px = float(np.sqrt(window.prod() / _PATCHES))
    width, height = (PATCH * np.rint(window / patch_px).clip(1, _PATCHES).astype(int)).tolist()
    return crop(image, centre, PATCH / patch_px, (width, height))


def embed(network: OnnxNetwork, picture: NDArray[np.uint8]) -> Floats:
    """Of unit length."""
    embedding = network.run(*patches_of(picture))[0].ravel()
    return np.asarray(embedding / np.linalg.norm(embedding), np.float32)


@dataclass
class _LatestPicture:
    scores: Floats
    taken_s: float = -math.inf
    joints: Floats | None = None
    """Where the worker's `_TELLING_JOINTS` were then."""
    periods: int = 1
    """Until the next one."""
    pending: Future[Floats] | None = None

    def is_stale(self, seen: Sighting, periods_old: float) -> bool:
        if periods_old >= self.periods:
            return True
        if periods_old < _MOST_PERIODS["moving"] or self.joints is None:
            return False
        return bool(
            (np.linalg.norm(seen.joints[_TELLING_JOINTS] - self.joints, axis=1) > _MOVED_M).any()
        )

    def settle(self) -> None:
        if self.pending:
            scores, self.pending = self.pending.result(), None
            alike = np.abs(scores - self.scores).sum() / 2 < _SAME_SCORES
            self.periods = min(2 * self.periods, _MOST_PERIODS["in place"]) if alike else 1
            self.scores = scores


class AppearanceReader:
    """Scores a picture of each worker now and then, on a thread of its own.

    While one picture after another says the same, they are taken ever more rarely.
    """

    names = APPEARANCE

    def __init__(self, pose: PoseSettings, *, live: bool) -> None:
        self._rate_hz, self._live = pose.appearance_hz, live
        self._head = AppearanceHead.load()
        self._thread = ThreadPoolExecutor(1, "appearance")
        self._network = self._thread.submit(picture_network, pose.weights)
        self._latest: dict[int, _LatestPicture] = {}
        self._t = -math.inf

    def read(self, frame: Frame, sightings: Sequence[Sighting]) -> Floats:
        """`[len(sightings), len(names)]`: each worker's latest scores, or NaN before the first."""
        if self._network.done():
            self._network.result()  # A fault in the weights must not wait for the first worker.
        crew = {seen.worker: seen for seen in sightings}
        for worker in crew.keys() - self._latest.keys():
            self._latest[worker] = _LatestPicture(np.full(len(self.names), np.nan, np.float32))
        # A crew's pictures are spread over the frames, lest one frame wait for them all.
        room = min(frame.t - self._t, 1 / self._rate_hz) * self._rate_hz * len(crew)
        self._t = frame.t if crew else self._t
        for seen in sorted(crew.values(), key=lambda seen: self._latest[seen.worker].taken_s):
            latest = self._latest[seen.worker]
            age_s = frame.t - latest.taken_s + 1e-3
            if latest.pending and self._is_ready(latest.pending, age_s):
                latest.settle()
            first = age_s == math.inf
            due = first or (room > 0 and latest.is_stale(seen, age_s * self._rate_hz))
            if due and not latest.pending and np.isfinite(seen.box).all():
                picture = portrait(frame.color, seen.box * np.tile(frame.color.shape[1::-1], 2))
                latest.pending, room = self._thread.submit(self._score, picture), room - 1
                latest.taken_s, latest.joints = frame.t, seen.joints[_TELLING_JOINTS]
                # A new worker brings earlier sightings, which only the first picture can serve.
                if first and not self._live:
                    latest.settle()
        rows = [self._latest[seen.worker].scores for seen in sightings]
        return np.array(rows, np.float32).reshape(-1, len(self.names))

    def forget(self, workers: Iterable[int]) -> None:
        for worker in workers:
            self._latest.pop(worker, None)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _is_ready(self, pending: Future[Floats], age_s: float) -> bool:
        return pending.done() if self._live else age_s >= min(_RESULT_DELAY_S, 1 / self._rate_hz)

    def _score(self, picture: NDArray[np.uint8]) -> Floats:
        return self._head(embed(self._network.result(), picture))
