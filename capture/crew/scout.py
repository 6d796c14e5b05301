"""Decides where to look for people who are not being followed yet."""

import math
from collections.abc import Sequence

from capture.crew.depth_leads import DepthLeads
from capture.crew.leads import Lead, Rations
from capture.crew.motion_leads import MotionLeads
from capture.crew.worker import Worker
from capture.frames import Frame
from capture.pose.landmarks import PoseBackend, Region
from capture.site.cloud import Cloud
from capture.site.survey import Survey

_DETECT_STIRRING_S = 1.0
_DETECT_STILL_S = 10.0


class Scout:
    def __init__(self, backend: PoseBackend) -> None:
        self._backend = backend
        self.depth = DepthLeads()
        self._motion = MotionLeads()
        self._rations = Rations()
        self._detected_at = -math.inf
        self._detections = 0

    def leads(
        self, frame: Frame, cloud: Cloud | None, survey: Survey, workers: Sequence[Worker]
    ) -> list[Lead]:
        """`workers` are those whose whereabouts are known."""
        t = frame.t
        if cloud is None:
            leads = self._motion.find(t, frame.color, [worker.body.pixels for worker in workers])
            stirring = self._motion.stirring
        else:
            site = survey.camera_to_site
            height = None if site is None else float(site[1, 3])
            skeletons = [w.figure.joints + w.expected_centre(t) - w.centre for w in workers]
            leads = self.depth.find(t, cloud, frame.calibration.color, survey.up, height, skeletons)
            stirring = False
        chosen = self._rations.choose(t, leads, most=3)
        wait = min(_DETECT_STIRRING_S if stirring else _DETECT_STILL_S, 0.1 * 2**self._detections)
        if t - self._detected_at >= wait:
            chosen += self._detect(frame, workers)
        return chosen

    def _detect(self, frame: Frame, workers: Sequence[Worker]) -> list[Lead]:
        """The detector sees small heads poorly, so it takes the image and its halves in turn."""
        height, width = frame.color.shape[:2]
        side = min(height, width)
        views = (
            None,
            Region(side / 2, side / 2, side),
            Region(width - side / 2, height - side / 2, side),
        )
        found = self._backend.detect(frame.color, views[self._detections % len(views)])
        self._detected_at = frame.t
        # Past the quick first rounds the count only picks the view.
        self._detections = self._detections + 1 if self._detections < 11 else 9
        return [
            Lead(region, detected=True)
            for region in found
            if not any(_same_place(region, worker.body.region) for worker in workers)
        ]


def _same_place(first: Region, second: Region) -> bool:
    return math.hypot(first.x - second.x, (first.y - second.y) / 3) < 0.08 * second.size
