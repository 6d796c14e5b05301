"""Workers and props in front of a camera, as frames with their ground truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.simulator import raster
from capture.simulator.camera import Array, Camera
from capture.simulator.motion import Motion
from capture.simulator.props import CARDBOARD, PLASTER, Box, room
from capture.simulator.shapes import Shapes, join
from capture.site.geometry import unit
from capture.sources.frames import Frame

# How far beneath the visible surface a joint may lie and still count as seen.
JOINT_DEPTHS_M = np.array(
    [0.17, 0.14, 0.14, 0.1, 0.1, 0.12, 0.12, 0.19, 0.19, 0.13, 0.13, 0.13, 0.13]
)
COLOR_NOISE = 2
"""The most by which sensor noise moves a colour level."""
SHEET_THICKNESS_M = 0.04


@dataclass(frozen=True, slots=True)
class WorkerTruth:
    worker: int
    """Counts from 1, in the order of the scene's motions."""
    activity: str
    joints: Array
    """`[13, 3]` in the site frame."""
    pixels: Array
    """`[13, 2]` in the colour image."""
    exposed: NDArray[np.bool_]
    """`[13]`: in the image and behind no prop, load or other worker."""
    visible: NDArray[np.bool_]
    """`[13]`: exposed, and not behind the worker's own body either."""


@dataclass(frozen=True, slots=True)
class _Backdrop:
    present: tuple[bool, ...]
    color: NDArray[np.uint8]
    color_z: raster.Floats
    depth_z: raster.Floats | None


class Scene:
    """Any moment can be rendered, in any order, and always gives the same pixels."""

    def __init__(
        self,
        motions: Sequence[Motion],
        camera: Camera | None = None,
        props: Sequence[Box] | None = None,
        seed: int = 0,
        duration_s: float | None = None,
    ) -> None:
        """`props` is everything that stands there, floor included; by default an empty room.

        By default the scene lasts until the last worker is done.
        """
        self.motions = tuple(motions)
        self.camera = camera or Camera()
        self.props = tuple(room(seed) if props is None else props)
        self.seed = seed
        self.duration_s = duration_s or max(
            (float(motion.t[-1]) for motion in motions), default=0.0
        )
        random = np.random.default_rng(seed)
        self._light = unit(np.array([random.uniform(-0.6, 0.6), 0.7, random.uniform(-0.9, -0.5)]))
        shape = (2 * self.camera.height, self.camera.width, 3)
        self._grain = random.integers(0, 2 * COLOR_NOISE + 1, shape, np.uint8)
        self._backdrop: _Backdrop | None = None

    @property
    def frame_count(self) -> int:
        return round(self.duration_s * self.camera.fps)

    def frames(self, duration_s: float | None = None) -> Iterator[tuple[Frame, list[WorkerTruth]]]:
        """Every frame at the camera's rate, by default to the scene's end."""
        count = self.frame_count if duration_s is None else round(duration_s * self.camera.fps)
        for number in range(count):
            yield self.render(number / self.camera.fps)

    def render(self, t: float) -> tuple[Frame, list[WorkerTruth]]:
        """The frame at `t`, and the truth about each worker on the site, in view or not."""
        camera, backdrop = self.camera, self._backdrop_at(t)
        random = np.random.default_rng([self.seed, round(t * 1000)])
        posed = [
            (number, motion, motion.joints_at(t))
            for number, motion in enumerate(self.motions, 1)
            if motion.t[0] <= t <= motion.t[-1]
        ]
        bodies = [motion.body.shapes(joints) for _, motion, joints in posed]
        loads = [motion.load[motion.index(t)] for _, motion, _ in posed]
        shapes = join([*bodies, *(_load_shapes(load) for load in loads if load[3:6].all())])

        lens = camera.calibration.color
        traced = raster.trace(shapes, camera.site_to_camera, lens, backdrop.color_z)
        color = backdrop.color.copy()
        raster.paint(shapes, traced, self._light, color)
        row = random.integers(camera.height)
        cv2.add(color, self._grain[row : row + camera.height], dst=color)
        depth_z = self._trace_depth(shapes, backdrop.depth_z)
        depth = None if depth_z is None else raster.sense(depth_z, camera.depth_noise_m, random)
        up = camera.site_to_camera[:3, 1].copy() if camera.has_imu else None

        truths, first_shape = [], 0
        for (number, motion, joints), body in zip(posed, bodies, strict=True):
            own = range(first_shape, first_shape + len(body.poses))
            activity = str(motion.activity[motion.index(t)])
            truths.append(WorkerTruth(number, activity, joints, *self._sight(joints, own, traced)))
            first_shape = own.stop
        return Frame(t, color, depth, camera.calibration, up), truths

    def _sight(
        self, joints: Array, own: range, traced: raster.Trace
    ) -> tuple[Array, NDArray[np.bool_], NDArray[np.bool_]]:
        seen = self.camera.project(joints)
        pixels = np.rint(seen[:, :2])
        clipped = pixels.clip(0, (self.camera.width - 1, self.camera.height - 1))
        u, v = clipped.astype(int).T
        hit = traced.hit[v, u]
        exposed = (pixels == clipped).all(axis=1) & (hit >= own.start) & (hit < own.stop)
        return seen[:, :2], exposed, exposed & (seen[:, 2] - traced.z[v, u] < JOINT_DEPTHS_M)

    def _trace_depth(self, shapes: Shapes, behind: raster.Floats | None) -> raster.Floats | None:
        depth = self.camera.calibration.depth
        if depth is None:
            return None
        site_to_depth = np.linalg.inv(depth.to_color) @ self.camera.site_to_camera
        return raster.trace(shapes, site_to_depth, depth.intrinsics, behind).z

    def _backdrop_at(self, t: float) -> _Backdrop:
        """The props alone, drawn again only when one comes or goes."""
        present = tuple(box.start_s <= t < box.end_s for box in self.props)
        if self._backdrop is None or self._backdrop.present != present:
            camera = self.camera
            shapes = join([box.shapes() for box in self.props if box.start_s <= t < box.end_s])
            traced = raster.trace(shapes, camera.site_to_camera, camera.calibration.color, None)
            color = np.full((camera.height, camera.width, 3), 200, np.uint8)
            raster.paint(shapes, traced, self._light, color)
            self._backdrop = _Backdrop(present, color, traced.z, self._trace_depth(shapes, None))
        return self._backdrop


def _load_shapes(load: Array) -> Shapes:
    x, y, z, width, height, depth, yaw_deg = load
    color = PLASTER if min(width, height, depth) < SHEET_THICKNESS_M else CARDBOARD
    return Box((x, y, z), (width, height, depth), color, yaw_deg).shapes()
