"""Turns another tool's 3D skeleton into a track: our 13 joints, in metres, upright on the floor."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from capture.skeleton import joints as body
from capture.skeleton.importers.keypoints import Array
from capture.skeleton.tracks import Track

_MEAN_LIMB_BONE_M = 0.34
_UNITS_M = np.array([1, 0.01, 0.001, 0.0254])
_SIZE_TOLERANCE = 1.35
"""A unit is right if it makes the limbs within this factor of an adult's."""
_STRAIGHT = 0.97
_STEEPEST_TILT = np.cos(np.radians(50))
_ANKLE_HEIGHT_M = 0.08
_SHOULDERS, _HIPS = slice(body.LEFT_SHOULDER, body.LEFT_ELBOW), slice(body.LEFT_HIP, body.LEFT_KNEE)
_KNEES, _ANKLES = slice(body.LEFT_KNEE, body.LEFT_ANKLE), slice(body.LEFT_ANKLE, None)


def find_joint(names: Sequence[str], side: str, *parts: str) -> int | None:
    """The first name that is one of `parts` on that side, as `WristLeft`, `lHand` or `hand.L`."""
    spaced = (re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name) for name in names)
    plain = [" ".join(re.findall(r"[a-z0-9]+", name.lower())) for name in spaced]
    for part in parts:
        either = f"(?:{side}|{side[:1]})"
        pattern = re.compile(rf"\b(?:{either} ?{part}|{part} ?{either})$")
        for index, name in enumerate(plain):
            if pattern.search(name):
                return index
    return None


def joint_columns(names: Sequence[str]) -> list[int | None]:
    """Where each of our joints stands among `names`. OpenNI has only hands and feet."""
    stand_ins = {"wrist": ["hand"], "ankle": ["foot"]}
    columns = [find_joint(names, "", "head", "nose")]
    for side, part in (name.split("_") for name in body.JOINT_NAMES[1:]):
        columns.append(find_joint(names, side, part, *stand_ins.get(part, ())))
    if sum(column is not None for column in columns) < 4:
        raise ValueError("its joints have no names that are known, such as Kinect's ShoulderLeft")
    return columns


def skeleton_track(t: Array, joints: Array, confidence: Array, *, level: bool) -> Track:
    """`joints` is `[T, 13, 3]` in any unit. With `level`, they are in a camera's tilted frame."""
    if not (np.isfinite(t).all() and (np.diff(t) > 0).all()):
        raise ValueError("its times do not rise from one frame to the next")
    present = (np.abs(joints) < 1e7).all(axis=2) & (confidence > 0)
    joints = np.where(present[..., None], joints, np.nan)
    joints = joints * _unit_m(joints)
    if level:
        joints = _levelled(joints)
    if (ankles := joints[:, _ANKLES, 1][present[:, _ANKLES]]).size:
        joints[..., 1] += _ANKLE_HEIGHT_M - np.percentile(ankles, 10)
    kept, confidence = (
        np.flatnonzero(present.any(axis=1)),
        np.where(present, confidence.clip(0, 1), 0),
    )
    return Track(t, joints.astype(np.float32), confidence.astype(np.float32))[kept]


def body_direction(joints: Array) -> Array:
    """The usual unit vector from the knees, or else the hips, to the shoulders; zero if unknown."""
    for lower in (_KNEES, _HIPS):
        rises = joints[:, _SHOULDERS].mean(axis=1) - joints[:, lower].mean(axis=1)
        if len(rises := rises[np.linalg.norm(rises, axis=1) > 0]):
            rise: Array = np.median(rises, axis=0)
            return rise / max(float(np.linalg.norm(rise)), 1e-9)
    return np.zeros(3)


def _unit_m(joints: Array) -> float:
    """Motion capture may be in no real unit, and is then scaled to an adult."""
    inner, outer = np.array(body.LIMB_BONES).T
    lengths = np.linalg.norm(joints[:, outer] - joints[:, inner], axis=2)
    if not (lengths > 0).any():
        return 1.0
    fitting = _MEAN_LIMB_BONE_M / float(np.median(lengths[lengths > 0]))
    misfit = np.abs(np.log(_UNITS_M / fitting))
    return float(_UNITS_M[misfit.argmin()]) if misfit.min() < np.log(_SIZE_TOLERANCE) else fitting


def _levelled(joints: Array) -> Array:
    """Whoever stands straight shows which way is up."""
    from scipy.spatial.transform import Rotation

    if body_direction(joints)[1] < -0.5:  # Azure Kinect's y points down
        joints = joints * (1, -1, -1)
    chain = np.stack([joints[:, x].mean(axis=1) for x in (_ANKLES, _KNEES, _HIPS, _SHOULDERS)], 1)
    rises = chain[:, -1] - chain[:, 0]
    heights = np.linalg.norm(rises, axis=1)
    unfolded = np.linalg.norm(np.diff(chain, axis=1), axis=2).sum(axis=1)
    standing: NDArray[np.bool_] = (heights > _STRAIGHT * unfolded) & (
        rises[:, 1] > _STEEPEST_TILT * heights
    )
    if standing.sum() < 5:
        return joints
    turn, _ = Rotation.align_vectors([[0, 1, 0]], [np.median(rises[standing], axis=0)])
    return np.asarray(joints @ turn.as_matrix().T)
