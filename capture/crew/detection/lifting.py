"""Places a pose, or a bare box, in camera coordinates: by depth, or else by apparent size."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.boxes import area_of, middle_of, size_of
from capture.crew.detection.clothing import sample_clothing
from capture.crew.detection.surface import read_surface
from capture.pose.landmarks import LANDMARK_COUNT, Landmarks, Region
from capture.site.geometry import Array, in_image, unit, unproject
from capture.skeleton.joints import HEAD, JOINT_COUNT, LIMB_BONES
from capture.sources.frames import DepthCalibration, Frame, Intrinsics

# The head lies between the ears; every other joint is one landmark.
_FROM_LANDMARKS = np.zeros((JOINT_COUNT, LANDMARK_COUNT))
_FROM_LANDMARKS[0, [7, 8]] = 0.5
_FROM_LANDMARKS[range(1, JOINT_COUNT), [11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]] = 1

TRUNK = [1, 2, 7, 8]
FLESH_M = np.array([0.09, 0.06, 0.06, 0.04, 0.04, 0.03, 0.03, 0.09, 0.09, 0.055, 0.055, 0.04, 0.04])
"""How far each joint lies beneath the surface that the camera sees."""

# Depth is read at the joints and at four places on the trunk, which is the hardest to miss.
_PROBES = np.vstack([np.eye(JOINT_COUNT), np.zeros((4, JOINT_COUNT))])
_PROBES[JOINT_COUNT:, TRUNK] = [
    [0.4, 0.4, 0.1, 0.1],
    [0.25, 0.25, 0.25, 0.25],
    [0.1, 0.1, 0.4, 0.4],
    [0.33, 0.33, 0.17, 0.17],
]
_PROBE_FLESH_M = np.append(FLESH_M, [0.11] * 4)
_PROBE_WEIGHTS = np.array([1.5, 1, 1, 0.5, 0.5, 0.3, 0.3, 1, 1, 0.6, 0.6, 0.3, 0.3, 1, 1, 1, 1])
_SPINE = np.zeros((3, JOINT_COUNT))
_SPINE[0, HEAD], _SPINE[1, TRUNK[:2]], _SPINE[2, TRUNK[2:]] = 1, 0.5, 0.5
_USUAL_SCALE = 1.06
"""The network's bodies are a little smaller than most workers."""
_REACH_M = 0.55
"""How far from the network's estimate a surface may lie and still belong to the body."""
_BOX_SIDE_M = 0.9
"""The square root of the area of a person's box, which changes little as they bend."""
_OUTLINE_M = np.array([0.16, 0.08, 0.08, 0.06, 0.06, 0.08, 0.08, 0.1, 0.1, 0.07, 0.07, 0.1, 0.1])
"""How far the body reaches beyond each joint, with hat, hands and feet."""


@dataclass(frozen=True, slots=True)
class LiftedPose:
    """Positions are in camera coordinates."""

    score: float
    sharpness: float
    """How sharply the network finds the clearest joints. Unlike `score`, it is low on clutter."""
    region: Region
    """Where to look next."""
    pixels: Array
    """`[13, 2]`."""
    box: Array
    """Around the parts that are seen, in pixels."""
    rays: Array
    """`[13, 3]`: what each pixel shows at z = 1."""
    shape: Array
    """`[13, 3]`: the network's own 3D from the hips, in metres of an average body."""
    visibility: Array
    """`[13]`: the network's belief, and zero out of frame or behind something else."""
    heat: Array
    """`[13]`: how sharply the network finds each joint."""
    framed: Array
    """`[13]`: one inside the image, zero outside."""
    surface_z: Array
    """`[13]`: the depth seen at each joint; NaN where there is none that belongs to the body."""
    centre: Array
    """The middle of the trunk."""
    scale: float
    """Its size over that of an average body; one without depth."""
    support: float | None
    """The share of the body that depth finds in place. None where depth has nothing to say."""
    covered: float
    """The share of the body that depth finds behind something else."""
    flat: bool
    """It is flush with its surroundings, like a picture on a hoarding."""
    clothing: Array
    spine: Array
    """`[3, 2]`: the rays' x and y at the head, the neck and the hips."""

    @property
    def joints(self) -> Array:
        """A rough skeleton: each joint on its ray at the depth that the network gives it."""
        relief = self.shape[:, 2] - self.shape[TRUNK, 2].sum() / 4
        joints: Array = self.rays * (self.centre[2] + self.scale * relief)[:, None]
        return joints

    @property
    def ranged_by(self) -> str:
        return "pose" if self.support is None else "depth"

    def fills(self, tried: Region) -> bool:
        """Whether the region that the network was given framed this body well."""
        shift = math.hypot(tried.x - self.region.x, tried.y - self.region.y) / self.region.size
        return shift < 0.15 and 0.75 < tried.size / self.region.size < 1.4

    def moved_to(self, pixels: Array, lens: Intrinsics) -> "LiftedPose":
        """The same pose with its joints at these pixels, each as far away as it was."""
        rays, z = unproject(pixels, lens), self.centre[2]
        steps = (rays - self.rays) * (z / self.scale)
        x, y = (pixels - self.pixels)[TRUNK].sum(axis=0) / 4
        return replace(
            self,
            region=replace(self.region, x=self.region.x + x, y=self.region.y + y),
            pixels=pixels,
            box=self.box + np.array([x, y, x, y]),
            rays=rays,
            shape=self.shape + steps - steps[TRUNK[2:]].sum(axis=0) / 2,
            centre=rays[TRUNK].sum(axis=0) * (z / 4),
            spine=_SPINE @ rays[:, :2],
        )

    def reordered(self, order: list[int]) -> "LiftedPose":
        return replace(
            self,
            pixels=self.pixels[order],
            rays=self.rays[order],
            shape=self.shape[order],
            visibility=self.visibility[order],
            heat=self.heat[order],
            framed=self.framed[order],
            surface_z=self.surface_z[order],
        )


def place_body(
    landmarks: Landmarks, frame: Frame, expected_z: float | None, known_scale: float | None
) -> LiftedPose:
    """The depth at which the trunk was sought, and the worker's size, help where they are known."""
    lens = frame.calibration.color
    pixels = _FROM_LANDMARKS @ landmarks.pixels[:, :2]
    rays = unproject(pixels, lens)
    framed = in_image(pixels, lens).astype(np.float64)
    visibility = (_FROM_LANDMARKS @ landmarks.visibility) * framed
    heat = (_FROM_LANDMARKS @ landmarks.heat) * framed
    sight = rays[TRUNK].sum(axis=0) / 4
    shape = _FROM_LANDMARKS @ landmarks.world @ _turn_towards(unit(sight)).T
    relative = shape - shape[TRUNK].sum(axis=0) / 4
    apparent_z = _distance_by_size(rays, relative, visibility + 0.02)
    z = apparent_z * (known_scale or _USUAL_SCALE)
    surface_z = np.full(JOINT_COUNT, np.nan)
    support, covered, flat = None, 0.0, False

    depth, calibration = frame.depth, frame.calibration.depth
    if depth is not None and calibration is not None:
        probes = _PROBES @ rays
        relief = _PROBES @ relative[:, 2] - _PROBE_FLESH_M
        weights = _PROBE_WEIGHTS * (_PROBES @ (0.3 * framed + 0.7 * visibility)) + 1e-6
        anywhere = read_surface(depth, calibration, probes * z, 0.03, 100.0)
        votes = anywhere[:, 0] - relief
        if (voted := _elect(votes, weights, z, expected_z)) is not None:
            z = voted
            expected = probes * (z + relief)[:, None]
            found = read_surface(depth, calibration, expected, 0.035, _REACH_M)
            hidden = found[:, 2] > np.maximum(found[:, 1], 0.3)
            present = (found[:, 1] > 0.15) & ~hidden
            surface_z = np.where(present, found[:, 0], np.nan)[:JOINT_COUNT]
            visibility = visibility * ~hidden[:JOINT_COUNT]
            support = float(weights @ present / weights.sum())
            covered = float(weights @ hidden / weights.sum())
            if known_scale is None:
                flat = _is_flat(depth, calibration, expected[[HEAD, JOINT_COUNT]])

    return LiftedPose(
        score=landmarks.score,
        sharpness=float(np.sort(heat)[-5:].sum() / 5),
        region=landmarks.next_region,
        pixels=pixels,
        box=_box_around(pixels, visibility, framed, lens.fx / apparent_z),
        rays=rays,
        shape=shape,
        visibility=visibility,
        heat=heat,
        framed=framed,
        surface_z=surface_z,
        centre=sight * z,
        scale=z / apparent_z,
        support=support,
        covered=covered,
        flat=flat,
        spine=_SPINE @ rays[:, :2],
        clothing=sample_clothing(frame.color, pixels, visibility),
    )


def place_box(box: Array, frame: Frame) -> tuple[Array, str]:
    """Return the middle of a person's trunk from the box alone, and what its range came from."""
    lens = frame.calibration.color
    ray = unproject(middle_of(box) - (0, 0.1 * size_of(box)[1]), lens)
    z = min(max(_BOX_SIDE_M * lens.fx / math.sqrt(area_of(box) + 1), 0.3), 50.0)
    if frame.depth is not None and frame.calibration.depth is not None:
        found = read_surface(frame.depth, frame.calibration.depth, ray[None] * z, 0.12, 0.6 * z)
        if found[0, 1] > 0.3:
            return ray * (found[0, 0] + _PROBE_FLESH_M[-1]), "depth"
    return ray * z, "box"


def _box_around(pixels: Array, visibility: Array, framed: Array, px_per_m: float) -> Array:
    """A limb counts as far as it is seen, or runs out of the picture from a joint that is."""
    shown, ends = ((visibility - 0.2) / 0.4).clip(0, 1), pixels.copy()
    for inner, outer in ((1, 7), (2, 8), *LIMB_BONES):
        if not framed[outer]:
            shown[outer] = shown[inner]
        ends[outer] = ends[inner] + shown[outer] * (pixels[outer] - ends[inner])
    margins = px_per_m * _OUTLINE_M[:, None]
    return np.concatenate([(ends - margins).min(axis=0), (ends + margins).max(axis=0)])


def _is_flat(depth: NDArray[np.uint16], calibration: DepthCalibration, spots: Array) -> bool:
    """Whether each of these spots lies in line with what is seen to its left and right."""
    row = spots[:, None] + np.array([[-0.45, 0, 0], [0, 0, 0], [0.45, 0, 0]])
    left, middle, right = (
        read_surface(depth, calibration, row.reshape(-1, 3), 0.05, 1.0)[:, 0].reshape(-1, 3).T
    )
    return bool((np.abs(2 / (1 / left + 1 / right) - middle) < 0.04 + 0.015 * middle).all())


def _turn_towards(sight: Array) -> Array:
    """The network sees every crop as if straight ahead; this turns its axes to the true line."""
    x, y, z = sight
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])


def _distance_by_size(rays: Array, relative: Array, weights: Array) -> float:
    """The trunk's z at which a body of the network's size would fill these pixels."""
    weights = weights / weights.sum()
    image = rays[:, :2] - weights @ rays[:, :2]
    metres = relative[:, :2] - rays[:, :2] * relative[:, 2:]
    metres = metres - weights @ metres
    spread = (weights @ metres**2).sum() / max((weights @ image**2).sum(), 1e-9)
    return min(max(math.sqrt(spread), 0.3), 50.0)


def _elect(
    votes: Array, weights: Array, apparent_z: float, expected_z: float | None
) -> float | None:
    """The trunk's z that most probes agree on, among those that suit the body's apparent size."""
    valid = votes > 0.2
    if weights @ valid < 0.2 * weights.sum():
        return None
    votes, weights = votes[valid], weights[valid]
    agreement = np.exp(-0.5 * ((votes[:, None] - votes) / 0.2) ** 2) * weights
    merit = agreement.sum(axis=1) * np.exp(-0.5 * (np.log(votes / apparent_z) / 0.25) ** 2)
    if expected_z is not None:
        merit *= 0.25 + np.exp(-0.5 * ((votes - expected_z) / 0.3) ** 2)
    best = agreement[merit.argmax()]
    return float(best @ votes / best.sum())
