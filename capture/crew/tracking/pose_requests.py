"""Runs the landmark network where workers and leads are expected."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.isolate import erase, isolate
from capture.crew.detection.lifting import LiftedPose, place_body
from capture.crew.detection.proposals import Proposal
from capture.crew.tracking.worker import Worker
from capture.pose.landmarks import PoseBackend, Region
from capture.site.geometry import Array, unproject
from capture.sources.frames import Frame

_FAINTEST_SCORE = 0.1


@dataclass(frozen=True, slots=True)
class PoseRequest:
    """Where to look, and for whom."""

    sought: Worker | Proposal
    region: Region
    centre: Array | None
    """Where the trunk should be, if that is known."""

    @staticmethod
    def at_worker(worker: Worker, frame: Frame, centre: Array) -> "PoseRequest":
        region = worker.region_at(centre, frame.calibration.color)
        if not worker.admitted:
            # A person stays put when the crop is nudged; what the network imagines does not.
            way = 1 if worker.sightings % 2 else -1
            region = Region(
                region.x + way * 0.04 * region.size,
                region.y,
                region.size * 1.05,
                region.angle + way * 0.15,
            )
        return PoseRequest(worker, region, centre)

    @staticmethod
    def at_lead(lead: Proposal, frame: Frame) -> "PoseRequest":
        ray = unproject(np.array([lead.region.x, lead.region.y]), frame.calibration.color)
        return PoseRequest(lead, lead.region, None if lead.z is None else ray * lead.z)


@dataclass(frozen=True, slots=True)
class Detection:
    sought: Worker | Proposal
    body: LiftedPose
    is_new: bool
    """Without depth: the image there differs from its background."""


def look(
    backend: PoseBackend,
    frame: Frame,
    up: Array,
    aims: Sequence[PoseRequest],
    crew: Sequence[Worker],
    is_new: Callable[[Array], bool],
) -> list[Detection]:
    """What the network finds at each aim, leaving out those where it finds nothing at all."""
    if not aims:
        return []
    images = [_image_for(aim, frame, up, aims, crew) for aim in aims]
    looks = []
    for aim, landmarks in zip(
        aims, backend.estimate(images, [aim.region for aim in aims]), strict=True
    ):
        if landmarks.score > _FAINTEST_SCORE:
            sought = aim.sought
            scale = sought.figure.scale if isinstance(sought, Worker) and sought.admitted else None
            z = None if aim.centre is None else float(aim.centre[2])
            body = place_body(landmarks, frame, z, scale)
            looks.append(Detection(sought, body, body.support is None and is_new(body.pixels)))
    return looks


def second_chances(looks: Sequence[Detection]) -> list[Proposal]:
    """A lead that was framed badly gives a faint body, whose own region is worth one more look."""
    return [
        replace(look.sought, region=look.body.region, is_second_chance=True)
        for look in looks
        if isinstance(look.sought, Proposal)
        and not look.sought.is_second_chance
        and look.body.conviction > 0.15
    ]


def _image_for(
    aim: PoseRequest, frame: Frame, up: Array, aims: Sequence[PoseRequest], crew: Sequence[Worker]
) -> NDArray[np.uint8]:
    sought = aim.sought
    others = [w for w in crew if w is not sought and w.admitted and not w.misses]
    if aim.centre is None or frame.depth is None:
        others = [w for w in others if _intrudes(w.body.region, aim.region)]
        if isinstance(sought, Worker):
            others = [
                w for w in others if sought.misses or w.body.region.size > 0.95 * aim.region.size
            ]
        return erase(frame.color, [w.expected_pixels(frame) for w in others])
    crowded = any(_intrudes(other.region, aim.region) for other in aims if other is not aim)
    if isinstance(sought, Worker):
        # After a miss, both ways are tried in turn.
        if sought.body.support is None or not (crowded or sought.misses % 2):
            return frame.color
    elif not (crowded or sought.looks % 3):
        return frame.color
    rivals = [worker.expected_centre(frame.t) for worker in others]
    return isolate(frame, aim.region, aim.centre, up, rivals)


def _intrudes(other: Region, region: Region) -> bool:
    across = abs(other.x - region.x) < 0.3 * region.size + 0.15 * other.size
    return across and abs(other.y - region.y) < 0.4 * (region.size + other.size)
