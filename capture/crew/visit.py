"""Turns one worker's skeletons into sightings in the site frame."""

import math

import numpy as np

from capture.crew.body import TRUNK
from capture.crew.sighting import Sighting
from capture.crew.worker import Worker
from capture.frames import Intrinsics
from capture.site.geometry import Array, project, site_frame, transform
from capture.site.survey import Survey
from capture.site.zones import ZoneFollower
from capture.skeleton import LEFT_ANKLE, LEFT_KNEE

_ANKLE_M = 0.08
_KNEE_M = 0.06


class Visit:
    def __init__(self, zones: ZoneFollower) -> None:
        self.zones = zones
        self.held: list[Sighting] = []
        """Sightings not yet handed out."""
        self._centre: Array | None = None
        self._spot = np.zeros(3)
        self._lift = 0.0
        self._t = -math.inf

    def record(self, worker: Worker, survey: Survey, lens: Intrinsics) -> Sighting:
        figure = worker.figure
        site = survey.camera_to_site
        if site is not None and worker.body.support is not None:
            joints, self._centre = transform(site, figure.joints), None
        else:
            joints = self._stood_on_floor(worker, survey.up)
        sighting = Sighting(
            worker=worker.number or 0,
            t=figure.t,
            joints=joints.astype(np.float32),
            confidence=figure.confidence.astype(np.float32),
            pixels=project(figure.joints, lens).astype(np.float32),
            zone=None if site is None else self.zones.update(joints),
        )
        self.held.append(sighting)
        return sighting

    def _stood_on_floor(self, worker: Worker, up: Array) -> Array:
        """Without a measured floor, the feet say where it is."""
        turn = site_frame(up, 0.0)[:3, :3]
        joints = worker.figure.joints
        shape = (joints - joints[TRUNK].sum(axis=0) / 4) @ turn.T
        # Steps are added up, so that a better idea of up does not move a worker who stands still.
        if self._centre is None:
            self._spot = turn @ worker.centre
        else:
            self._spot = self._spot + turn @ (worker.centre - self._centre)
        self._centre = worker.centre
        lift = max(
            _ANKLE_M - shape[LEFT_ANKLE:, 1].min(), _KNEE_M - shape[LEFT_KNEE:LEFT_ANKLE, 1].min()
        )
        # Legs that are only guessed must not bounce the body.
        settle_s = 0.05 if worker.figure.confidence[LEFT_KNEE:].max() > 0.5 else 1.0
        self._lift += (lift - self._lift) * (1 - math.exp((self._t - worker.figure.t) / settle_s))
        self._t = worker.figure.t
        placed: Array = shape + np.array([self._spot[0], self._lift, self._spot[2]])
        return placed
