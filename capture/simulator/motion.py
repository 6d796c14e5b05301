"""One body's movement through the site, and recorded motion fitted to a body."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.settings import FloorPoint
from capture.simulator.body import Body
from capture.simulator.camera import Array, rotation
from capture.simulator.rig import RATE_HZ
from capture.site.geometry import unit
from capture.skeleton import joints as sk
from capture.skeleton.tracks import Track

UNLABELLED = ""


@dataclass(frozen=True, slots=True)
class Motion:
    """The worker is on the site from `t[0]` to `t[-1]`."""

    body: Body
    t: Array
    joints: Array
    """`[T, 13, 3]` in the site frame."""
    activity: NDArray[np.str_]
    """`[T]`"""
    load: Array
    """`[T, 7]`: the centre, size and yaw in degrees of a box in the hands; zero size if none."""

    def index(self, t: float | Array) -> NDArray[np.intp]:
        """The last sample at or before `t`."""
        return np.maximum(np.searchsorted(self.t, t + 1e-9) - 1, 0)

    def joints_at(self, t: float | Array) -> Array:
        before = np.minimum(self.index(t), len(self.t) - 2)
        share = ((t - self.t[before]) / (self.t[before + 1] - self.t[before]))[..., None, None]
        return np.asarray(self.joints[before] * (1 - share) + self.joints[before + 1] * share)

    def delayed(self, seconds: float) -> "Motion":
        return replace(self, t=self.t + seconds)

    def placed(self, at: FloorPoint, facing_deg: float) -> "Motion":
        """Moved so that on average it is at `at` and faces `facing_deg` (0: along z; 90: x)."""
        left = (self.joints[:, sk.LEFT_HIP] - self.joints[:, sk.RIGHT_HIP]).mean(axis=0)
        turn_deg = facing_deg - np.degrees(np.arctan2(-left[2], left[0]))
        turn = rotation(1, np.radians(turn_deg))[:3, :3].T
        middle = self.joints[:, [sk.LEFT_HIP, sk.RIGHT_HIP]].mean(axis=(0, 1)) * (1, 0, 1)
        shift = (at[0], 0, at[1]) - middle @ turn
        load = self.load.copy()
        load[:, :3] = load[:, :3] @ turn + shift
        load[:, 6] += turn_deg
        return replace(self, joints=self.joints @ turn + shift, load=load)

    def lasting(self, seconds: float) -> "Motion":
        """Cut short, or played forwards and backwards in turn, to last this long."""
        elapsed = np.arange(np.ceil(seconds * RATE_HZ) + 1) / RATE_HZ
        length = self.t[-1] - self.t[0]
        played = self.t[-1] - np.abs(elapsed % (2 * length) - length)
        rows, t = self.index(played), self.t[0] + elapsed
        return Motion(self.body, t, self.joints_at(played), self.activity[rows], self.load[rows])

    def segments(self) -> list[tuple[float, float, str]]:
        """Each stretch of one activity as `(start_s, end_s, activity)`."""
        starts = [0, *np.flatnonzero(self.activity[1:-1] != self.activity[:-2]) + 1]
        return [
            (float(self.t[start]), float(self.t[end]), str(self.activity[start]))
            for start, end in zip(starts, [*starts[1:], -1], strict=True)
        ]


def whole_frames(track: Track, name: str) -> Track:
    """The frames in which every bone has a direction."""
    inner, outer = np.array([*sk.BONES, (sk.LEFT_SHOULDER, sk.HEAD)]).T
    lengths = np.linalg.norm(track.joints[:, outer] - track.joints[:, inner], axis=2)
    whole = (lengths > 1e-4).all(axis=1)
    if whole.sum() < 2:
        raise InputError(f"{name} has no two frames with all 13 joints. Use a fuller track.")
    return track[whole]


def retarget(track: Track, body: Body, activity: str = UNLABELLED) -> Motion:
    """Recorded motion on `body`, starting at time 0: the same bone directions, its own lengths."""
    track = whole_frames(track, "The motion")
    t, source = track.t, track.joints.astype(np.float64)
    shoulders, hips = [sk.LEFT_SHOULDER, sk.RIGHT_SHOULDER], [sk.LEFT_HIP, sk.RIGHT_HIP]
    source_neck, source_pelvis = source[:, shoulders].mean(axis=1), source[:, hips].mean(axis=1)
    leg = source[:, [sk.LEFT_HIP, sk.LEFT_KNEE, sk.LEFT_ANKLE]]
    source_leg_m = np.median(np.linalg.norm(np.diff(leg, axis=1), axis=2).sum(axis=1))

    joints = np.empty_like(source)
    pelvis = source_pelvis * sum(body.leg_m) / source_leg_m
    neck = pelvis + unit(source_neck - source_pelvis) * body.torso_m
    joints[:, sk.HEAD] = neck + unit(source[:, sk.HEAD] - source_neck) * body.neck_m
    for (left, right), middle, width in (
        (shoulders, neck, body.shoulders_m),
        (hips, pelvis, body.hips_m),
    ):
        half = unit(source[:, left] - source[:, right]) * width / 2
        joints[:, left], joints[:, right] = middle + half, middle - half
    lengths = np.repeat([body.arm_m[0], body.leg_m[0], body.arm_m[1], body.leg_m[1]], 2)
    for (inner, outer), length in zip(sk.LIMB_BONES, lengths, strict=True):
        joints[:, outer] = joints[:, inner] + unit(source[:, outer] - source[:, inner]) * length
    lower_ankle = joints[:, [sk.LEFT_ANKLE, sk.RIGHT_ANKLE], 1].min(axis=1)
    joints[:, :, 1] += body.ankle_m - np.percentile(lower_ankle, 10)
    return Motion(body, t - t[0], joints, np.full(len(t), activity), np.zeros((len(t), 7)))
