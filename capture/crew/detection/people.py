"""Finds people in a whole picture with DETR, on a thread of its own."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.boxes import box_flows, camera_flow, iou, middle_of, moved, share_within
from capture.networks import detr
from capture.networks.hub import load_graph
from capture.networks.onnx_runtime import OnnxNetwork
from capture.site.flow import Thumbnail, resized
from capture.site.geometry import Array
from capture.sources.frames import Frame

LOWEST_SCORE = 0.5
_DUPLICATE_IOU = 0.65
_PART_SHARE, PART_SCORE = 0.8, 0.95
"""A box that lies this far within a surer one, and scores less than this, is a part of it."""
_REPLAY_DELAY_S = 0.12
"""A replay takes the result this much later by the frames' clock, however fast the machine is."""


@dataclass(frozen=True, slots=True)
class PersonBox:
    box: Array
    score: float


@dataclass(frozen=True, slots=True)
class DetectorResult:
    people: list[PersonBox]
    """The surest first, and moved on by optical flow to the frame at which they are handed out."""
    shrink: float
    """The picture's pixels to one that the detector saw."""


class PersonDetector:
    """A live camera never waits for it. A replay does, so that its results repeat."""

    def __init__(self, weights: str | None, *, live: bool) -> None:
        self._live = live
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="detector")
        self._network = self._thread.submit(_load, weights)
        self._pending: tuple[Future[DetectorResult], Thumbnail, float] | None = None
        self._camera_moved = np.eye(3)

    @property
    def busy(self) -> bool:
        return self._pending is not None

    def start(self, frame: Frame, thumbnail: Thumbnail, cells: float, *, urgent: bool) -> None:
        """Look at the frame in about this many cells of 32 x 32 pixels."""
        future = self._thread.submit(
            lambda: find_people(self._network.result(), frame.color, cells)
        )
        self._pending = future, thumbnail, frame.t + (0.0 if urgent else _REPLAY_DELAY_S)
        self._camera_moved = np.eye(3)

    def cancel(self) -> None:
        # Left in the queue, the frames of one cut after another would pile up on a live camera.
        if self._pending is not None:
            self._pending[0].cancel()
        self._pending = None

    def follow_camera(self, step: Array | None) -> None:
        if step is not None:
            self._camera_moved = step @ self._camera_moved

    def collect(self, t: float, thumbnail: Thumbnail) -> DetectorResult | None:
        """Return the result if it is ready."""
        if self._pending is None:
            return None
        future, then, due = self._pending
        if not (future.done() if self._live else t >= due):
            return None
        self._pending, result = None, future.result()
        if then is thumbnail:
            return result
        boxes, people = [person.box for person in result.people], []
        flows = box_flows(then, thumbnail, boxes, self._camera_moved)
        for person, flow in zip(result.people, flows, strict=True):
            shift, _ = flow or camera_flow(self._camera_moved, middle_of(person.box))
            people.append(PersonBox(moved(person.box, shift), person.score))
        return DetectorResult(people, result.shrink)


def find_people(network: OnnxNetwork, image: NDArray[np.uint8], cells: float) -> DetectorResult:
    height, width = image.shape[:2]
    cell_px = math.sqrt(height * width / cells)
    size = [
        detr.STRIDE * min(max(1, round(side / cell_px)), int(cells)) for side in (width, height)
    ]
    picture = resized(image, size[0], size[1])[None]
    (scores,), (shapes,) = network.run(picture, detr.position_codes(size[1], size[0]))
    boxes = np.hstack([shapes[:, :2] - shapes[:, 2:] / 2, shapes[:, :2] + shapes[:, 2:] / 2])
    boxes = boxes.clip(0, 1) * np.array([width, height] * 2, np.float64)
    people: list[PersonBox] = []
    for index in np.argsort(-scores, kind="stable")[: int((scores >= LOWEST_SCORE).sum())]:
        box, score = boxes[index], float(scores[index])
        surer = np.array([person.box for person in people]).reshape(-1, 4)
        is_part = score < PART_SCORE and (share_within(box, surer) > _PART_SHARE).any()
        if not (is_part or (iou(box, surer) > _DUPLICATE_IOU).any()):
            people.append(PersonBox(box, score))
    return DetectorResult(people, cell_px / detr.STRIDE)


@cache
def _load(weights: str | None) -> OnnxNetwork:
    return OnnxNetwork(load_graph(detr.DETR, weights))
