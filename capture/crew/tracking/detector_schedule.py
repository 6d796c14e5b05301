"""Decides when the person detector runs, and at what size. A run costs 5 to 15 poses."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from capture.crew.detection.boxes import camera_flow, size_of
from capture.crew.detection.motion import unexplained_motion
from capture.crew.tracking.worker import Worker
from capture.site.flow import Thumbnail
from capture.site.geometry import Array

COARSE_CELLS, FINE_CELLS = 112, 300
"""The sizes of the detector's picture, in cells of 32 x 32 pixels: about 448 and 736 wide."""
INTERVALS_S = {
    "doubt": 0.25,  # something moved unexplained, someone is entering, or a pose was just lost
    "walking box": 0.7,  # a worker without a pose walks
    "waiting": 1.0,  # depth or a sign of life will probably settle the doubt
    "still box": 2.0,
    "routine": 2.5,
    "fine": 12.0,  # the larger picture, for small people
    "empty": 15.0,
}
"""Between runs. The shortest that applies counts."""
RUNS_PER_S, MOST_SAVED_RUNS = 2.0, 8.0
"""The budget, in coarse runs. More finds people sooner in a restless scene, at more CPU."""
_ENOUGH_PX = 56
"""The picture is made large enough for the smallest worker without a pose to be this tall."""
_ENTERING_S = 0.8
_WALKING_M_PER_S = 0.4
_LONGEST_HABIT = 4
_HABIT_FADES_S = 10.0
_MOST_PATIENCE = 4
"""While runs change nothing, the routine and the fine ones get up to this many times rarer."""
_NEW_VIEW_SHARE = 0.1
"""A pan by this share of the picture may have brought in someone who stands still."""


class DetectorSchedule:
    def __init__(self) -> None:
        self._ran_at = self._fine_at = self._t = -math.inf
        self._budget = MOST_SAVED_RUNS
        self._moving = np.zeros((1, 1), np.bool_)
        self._habit: Array = np.zeros((1, 1))
        """For each part of the picture, how often motion there has lately called for a run."""
        self._camera_moved = False
        self._pan = np.zeros(2)
        self._crew: list[tuple[Worker, bool]] = []
        self._runs_in_vain = 0
        self._stirred = False
        """Something has changed since the last fine run."""
        self.saw_motion = False
        """Something that is no known worker moved in the last frame."""

    def watch(
        self, before: Thumbnail, after: Thumbnail, step: Array | None, crew: Sequence[Worker]
    ) -> None:
        """Note what has moved between two frames. `step` is the camera's."""
        moving = unexplained_motion(before, after, step, [w.box for w in crew if w.in_sight])
        if moving.shape != self._moving.shape:
            self._moving, self._habit = moving, np.zeros(moving.shape)
        self._moving |= moving
        self.saw_motion = bool(moving.any())
        self._camera_moved |= step is not None
        size = np.array(after.grey.shape[::-1]) * after.scale
        self._pan += camera_flow(step, size / 2)[0] / size
        known = [(worker, worker.posed) for worker in crew if not worker.lifeless]
        if np.abs(self._pan).max() > _NEW_VIEW_SHARE or known != self._crew:
            self._pan, self._runs_in_vain, self._stirred = np.zeros(2), 0, True
        self._crew = known
        self._stirred |= self.saw_motion

    def due(self, t: float, thumbnail: Thumbnail, crew: Sequence[Worker]) -> float | None:
        """Return the cells of the run that is to start now, if one is."""
        self._budget = min(MOST_SAVED_RUNS, self._budget + RUNS_PER_S * (t - self._t))
        self._t, waited = t, t - self._ran_at
        interval = self._interval(t, crew)
        if self._budget < 1 or waited < interval:
            return None
        cells = self._cells(thumbnail, crew)
        fine_s = INTERVALS_S["fine"] * (1 if self._stirred else _MOST_PATIENCE)
        if t - self._fine_at >= fine_s and self._budget >= MOST_SAVED_RUNS / 2:
            cells, self._fine_at, self._stirred = FINE_CELLS, t, False
        self._runs_in_vain += 1
        self._budget -= cells / COARSE_CELLS
        self._habit = (self._habit - waited / _HABIT_FADES_S).clip(0, _LONGEST_HABIT)
        self._habit += cv2.dilate(self._moving.view(np.uint8), np.ones((3, 3), np.uint8))
        self._moving, self._ran_at, self._camera_moved = np.zeros_like(self._moving), t, False
        return cells

    def _interval(self, t: float, crew: Sequence[Worker]) -> float:
        anyone = self._camera_moved or any(worker.liveness.is_alive(t) for worker in crew)
        # A worker without a pose is held only by the detector.
        in_vain = self._runs_in_vain if all(posed for _, posed in self._crew) else 0
        patience = min(max(in_vain - 1, 1), _MOST_PATIENCE)
        intervals = [INTERVALS_S["routine"] * patience if anyone else INTERVALS_S["empty"]]
        if self._moving.any():
            # A flag or a road is looked at ever more rarely, and a newcomer elsewhere at once.
            intervals.append(INTERVALS_S["doubt"] * 2 ** self._habit[self._moving].min())
        for worker in crew:
            alive = worker.liveness.is_alive(t)
            walking = math.hypot(*worker.filter.velocity) > _WALKING_M_PER_S
            if worker.lifeless:
                continue
            if not worker.confirmed:
                if worker.score > 0 and worker.in_sight:
                    entering = walking and not worker.ranged and t - worker.first_seen < _ENTERING_S
                    intervals.append(INTERVALS_S["doubt" if alive or entering else "waiting"])
            elif not worker.posed:
                # Whoever is just entering has outgrown the first box within a moment.
                if t - worker.first_seen < _ENTERING_S:
                    intervals.append(INTERVALS_S["doubt"])
                elif worker.boxed and worker.detected_at > worker.posed_at:
                    intervals.append(INTERVALS_S["walking box" if walking else "still box"])
                elif worker.misses > 1:
                    # The longer someone has been lost, the less often they are sought.
                    lost_s = max(0.0, self._ran_at - worker.last_seen)
                    intervals.append(INTERVALS_S["waiting" if worker.ranged else "doubt"] + lost_s)
        return max(min(intervals), INTERVALS_S["doubt"])

    def _cells(self, thumbnail: Thumbnail, crew: Sequence[Worker]) -> float:
        heights = [size_of(w.box).max() for w in crew if not w.posed and w.liveness.is_alive(w.t)]
        cell_px = 32 * max(min(heights, default=math.inf), 1.0) / _ENOUGH_PX / thumbnail.scale
        return float(min(max(thumbnail.grey.size / cell_px**2, COARSE_CELLS), FINE_CELLS))
