"""Runs the pose network where workers and proposals are expected, with their neighbours hidden."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.isolate import erase, isolate
from capture.crew.detection.lifting import LiftedPose, place_body
from capture.crew.detection.proposals import Proposal
from capture.crew.tracking.worker import Worker
from capture.pose.landmarks import PoseBackend, Region
from capture.site.flow import Thumbnail
from capture.site.geometry import Array, unproject
from capture.sources.frames import Frame

_LOWEST_SCORE = 0.1
_RETRY_SHARPNESS = 0.15


@dataclass(frozen=True, slots=True)
class PoseRequest:
    """Where to look, and for whom."""

    sought: Worker | Proposal
    region: Region
    centre: Array | None
    """Where the trunk should be, if that is known."""
    from_box: bool = False
    """The region is a guess from the detector's box."""

    @staticmethod
    def for_proposal(proposal: Proposal, frame: Frame) -> "PoseRequest":
        ray = unproject(np.array([proposal.region.x, proposal.region.y]), frame.calibration.color)
        return PoseRequest(proposal, proposal.region, ray * proposal.z)


@dataclass(frozen=True, slots=True)
class Detection:
    """A pose that is not yet anybody's."""

    sought: Worker | Proposal
    body: LiftedPose
    found_on: Thumbnail | None
    """None if it is an earlier pose, used again because the worker has hardly moved."""


def estimate_poses(
    backend: PoseBackend,
    frame: Frame,
    thumbnail: Thumbnail,
    up: Array,
    requests: Sequence[PoseRequest],
    crew: Sequence[Worker],
) -> list[Detection]:
    """Return what the network finds for each request, unless it finds nothing at all."""
    if not requests:
        return []
    images = [_image_for(request, frame, up, requests, crew) for request in requests]
    bodies = _estimate(backend, frame, images, requests)
    # A box frames a body only roughly, which distorts the pose. Its own region is the better one.
    reframed = {
        index: replace(request, region=body.region)
        for index, (request, body) in enumerate(zip(requests, bodies, strict=True))
        if request.from_box and body is not None and not body.fills(request.region)
        if body.sharpness > _RETRY_SHARPNESS
    }
    if reframed:
        better = _estimate(backend, frame, [images[k] for k in reframed], list(reframed.values()))
        for index, body in zip(reframed, better, strict=True):
            bodies[index] = body
    return [
        Detection(request.sought, body, thumbnail)
        for request, body in zip(requests, bodies, strict=True)
        if body is not None
    ]


def retries(unused: Sequence[Detection]) -> list[Proposal]:
    """A proposal that was framed badly gives a faint pose, whose region is worth one more try."""
    return [
        replace(detection.sought, region=detection.body.region, is_retry=True)
        for detection in unused
        if isinstance(detection.sought, Proposal)
        and not detection.sought.is_retry
        and detection.body.sharpness > _RETRY_SHARPNESS
    ]


def _estimate(
    backend: PoseBackend,
    frame: Frame,
    images: Sequence[NDArray[np.uint8]],
    requests: Sequence[PoseRequest],
) -> list[LiftedPose | None]:
    bodies: list[LiftedPose | None] = []
    results = backend.estimate(images, [request.region for request in requests])
    for request, landmarks in zip(requests, results, strict=True):
        sought, z = request.sought, None if request.centre is None else float(request.centre[2])
        known = isinstance(sought, Worker) and sought.confirmed and sought.body is not None
        scale = sought.skeleton.scale if isinstance(sought, Worker) and known else None
        found = landmarks.score > _LOWEST_SCORE
        bodies.append(place_body(landmarks, frame, z, scale) if found else None)
    return bodies


def _image_for(
    request: PoseRequest,
    frame: Frame,
    up: Array,
    requests: Sequence[PoseRequest],
    crew: Sequence[Worker],
) -> NDArray[np.uint8]:
    sought, region = request.sought, request.region
    others = [worker for worker in crew if worker is not sought and worker.posed]
    poses = [other.expected_pose(other.centre, frame.calibration.color) for other in others]
    if request.centre is None or frame.depth is None:
        # Whoever looks smaller is probably behind, and painting them over would cut into the body.
        least = 0.95 * region.size if isinstance(sought, Worker) and sought.posed else 0.0
        rivals = [pixels for near, pixels in poses if _intrudes(near, region) and near.size > least]
        return erase(frame.color, rivals)
    nearby = [near for near, _ in poses] + [o.region for o in requests if o is not request]
    crowded = any(_intrudes(near, region) for near in nearby)
    # After a miss, the plain and the isolated picture are tried in turn.
    if isinstance(sought, Worker):
        if not sought.ranged or not (crowded or sought.misses % 2):
            return frame.color
    elif not (crowded or sought.attempts % 3):
        return frame.color
    return isolate(frame, region, request.centre, up, [w.centre for w in others if w.confirmed])


def _intrudes(other: Region, region: Region) -> bool:
    across = abs(other.x - region.x) < 0.3 * region.size + 0.15 * other.size
    return across and abs(other.y - region.y) < 0.4 * (region.size + other.size)
