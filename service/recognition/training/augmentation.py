"""Data augmentation: makes a track look like another person in front of another camera."""

from dataclasses import dataclass, replace

import numpy as np

from capture.skeleton import joints as body
from capture.skeleton.joints import JOINT_COUNT, LIMB_BONES, MIRRORED
from capture.skeleton.tracks import Track
from service.recognition.arrays import Doubles, Singles

_LEGS = [body.LEFT_KNEE, body.RIGHT_KNEE, body.LEFT_ANKLE, body.RIGHT_ANKLE]
_HIPS = [body.LEFT_HIP, body.RIGHT_HIP]
# What goes out of sight together, and in what share of the examples.
_OCCLUSIONS = (
    (_LEGS, 0.12),
    (_LEGS + _HIPS, 0.04),
    (_LEGS[2:], 0.05),
    (_LEGS[::2], 0.04),
    (_LEGS[1::2], 0.04),
    ([body.LEFT_ELBOW, body.LEFT_WRIST], 0.05),
    ([body.RIGHT_ELBOW, body.RIGHT_WRIST], 0.05),
    ([body.HEAD], 0.03),
)
_ARMS = [body.LEFT_ELBOW, body.RIGHT_ELBOW, body.LEFT_WRIST, body.RIGHT_WRIST]
_CONTORTIONS = (_ARMS, _ARMS, _ARMS, _ARMS[::2], _ARMS[1::2], _LEGS, _ARMS + _LEGS)
_OCCLUSION_SHARES = np.array([share for _, share in _OCCLUSIONS])
_INNER, _OUTER = np.array(LIMB_BONES).T
JOIN_S = 0.4
_KNOT_S = 1.0
# Mild variations teach fine distinctions, and strong ones teach tolerance.
_STRENGTHS = (0.2, 1.3)


@dataclass(frozen=True)
class Variation:
    """The strength of each augmentation, as a standard deviation unless stated."""

    speed: float = 0.2
    """Of the logarithm, both overall and from one second to the next."""
    tilt: float = 0.08
    """Radians."""
    stretch: float = 0.08
    limb: float = 0.1
    """Of each limb bone's length and direction."""
    offset_m: float = 0.015
    """Of each joint, both fixed and drifting."""
    jitter_m: float = 0.008
    occlusion: float = 1.0
    """A factor on how often joints are hidden."""

    def scaled(self, strength: float) -> "Variation":
        """With the changes of shape, though not those of pace or sight, made weaker or stronger."""
        shape = ("tilt", "stretch", "limb", "offset_m")
        return replace(self, **{name: strength * getattr(self, name) for name in shape})


def mirrored(track: Track) -> Track:
    joints = track.joints[:, MIRRORED] * np.array([-1, 1, 1], np.float32)
    return Track(
        track.t, joints, track.confidence[:, MIRRORED], track.evidence, track.evidence_names
    )


def varied(track: Track, variation: Variation, rng: np.random.Generator) -> Track:
    """Return an augmented track, with one sighting for each of the original's."""
    variation = variation.scaled(rng.uniform(*_STRENGTHS))
    elapsed = track.t - track.t[0]
    pace = rng.normal() + _wander(elapsed, 1, rng)[:, 0]
    intervals = np.diff(elapsed, prepend=0.0)
    t = np.cumsum(intervals * np.exp(variation.speed * pace))

    axes = _axes(track)
    joints = _reshaped(track.joints, variation, rng)
    drift = _wander(elapsed, JOINT_COUNT * 3, rng).reshape(-1, JOINT_COUNT, 3)
    joints += variation.offset_m * (drift + rng.standard_normal((JOINT_COUNT, 3), np.float32))
    joints += variation.jitter_m * rng.exponential() * _noise(joints.shape, rng)
    # The pose network's place for the whole body is rougher than its joints.
    joints += variation.jitter_m * rng.exponential() * _noise((len(t), 1, 3), rng)
    view = _distortion(variation.tilt, variation.stretch, rng, 1)[0]
    joints = ((joints * axes).reshape(-1, 3) @ view).reshape(joints.shape) * axes
    # A worker without a skeleton has both hips in one place, and must not gain a pelvis.
    placed = (track.joints[:, body.LEFT_HIP] == track.joints[:, body.RIGHT_HIP]).all(axis=1)
    joints[placed, body.RIGHT_HIP] = joints[placed, body.LEFT_HIP]

    confidence = track.confidence.copy()
    hidden = rng.random(len(_OCCLUSIONS)) < variation.occlusion * _OCCLUSION_SHARES
    for occlusion in np.flatnonzero(hidden):
        rows, group = _stretch(len(t), rng), _OCCLUSIONS[occlusion][0]
        confidence[rows, group] = 0
        joints[rows, group] += np.nan if rng.random() < 0.4 else 0.05 * drift[rows, group] * axes
    return Track(t, joints, confidence, _varied_evidence(track, rng), track.evidence_names)


def contorted(track: Track, first: int, rng: np.random.Generator) -> Track:
    """Make some limbs swing at random from sighting `first` on: an example of `unknown`."""
    joints = track.joints.copy()
    before, after = track.joints[first:], joints[first:]
    swing = np.sin(rng.uniform(0, 12) * track.t[first:] + rng.uniform(0, 6))[:, None]
    axes = _axes(track)
    chosen = _CONTORTIONS[rng.integers(len(_CONTORTIONS))]
    for inner, outer in LIMB_BONES:
        bone = before[:, outer] - before[:, inner]
        if outer in chosen:
            direction = (rng.normal(size=3) + rng.random() * rng.normal(size=3) * swing) * axes
            bone = (
                direction
                * np.sqrt(np.vecdot(bone, bone) / np.vecdot(direction, direction))[:, None]
            )
        after[:, outer] = after[:, inner] + bone
    return replace(track, joints=joints)


def following(before: Track, track: Track) -> Track:
    """`track`, moved and turned to carry on from where `before` ends, a moment later.

    The features interpolate across that moment, which blends one posture into the other.
    """
    end, start = before.joints[-1], track.joints[0]
    turn = np.nan_to_num(_heading(end) - _heading(start)) if _axes(track)[2] else 0.0
    cos, sin = np.cos(turn), np.sin(turn)
    joints = track.joints @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]], np.float32)
    shifts = (end - joints[0])[[*_HIPS, body.LEFT_SHOULDER, body.RIGHT_SHOULDER]]
    joints += next((shift for shift in shifts if np.isfinite(shift).all()), 0)
    return replace(track, t=track.t - track.t[0] + before.t[-1] + JOIN_S, joints=joints)


def _heading(pose: Singles) -> float:
    x, _, z = pose[body.LEFT_SHOULDER] - pose[body.RIGHT_SHOULDER]
    return float(np.arctan2(z, x))


def _axes(track: Track) -> Singles:
    """A mask of the axes in use, which keeps a 2D track flat."""
    return np.array([1, 1, (np.abs(track.joints[..., 2]) > 0).any()], np.float32)


def _reshaped(joints: Singles, variation: Variation, rng: np.random.Generator) -> Singles:
    """Other limb lengths, carried at slightly other angles."""
    bones = (joints[:, _OUTER] - joints[:, _INNER]).transpose(1, 0, 2)
    changes = _distortion(variation.limb, variation.limb, rng, len(LIMB_BONES)) - np.eye(
        3, dtype="f4"
    )
    moves = (bones @ changes).transpose(1, 0, 2)
    moves[np.isnan(moves)] = 0
    moves[:, 4:] += moves[:, :4]  # a forearm or a shin goes where its inner bone takes it
    reshaped = joints.copy()
    reshaped[:, _OUTER] += moves
    return reshaped


def _distortion(turn: float, stretch: float, rng: np.random.Generator, count: int) -> Singles:
    """`[count, 3, 3]`: small random rotations and stretches."""
    random = rng.standard_normal((count, 3, 3))
    transposed = random.transpose(0, 2, 1)
    change = turn * (random - transposed) / np.sqrt(2) + stretch * (random + transposed) / 2
    return np.asarray(np.eye(3) + change + change @ change / 2, np.float32)


def _wander(elapsed: Doubles, columns: int, rng: np.random.Generator) -> Singles:
    """`[T, columns]` of noise that changes over about a second."""
    place = np.cumsum(np.minimum(np.diff(elapsed, prepend=0.0) / _KNOT_S, 1)) + rng.random()
    knot = place.astype(np.intp)
    knots = rng.standard_normal((knot[-1] + 2, columns), np.float32)
    share = (place - knot).astype(np.float32)[:, None]
    return np.asarray(knots[knot] * (1 - share) + knots[knot + 1] * share)


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> Singles:
    """Of unit variance. Uniform noise is several times cheaper to draw than normal."""
    return (rng.random(shape, np.float32) - np.float32(0.5)) * np.float32(12**0.5)


def _stretch(length: int, rng: np.random.Generator) -> slice:
    """Pick the whole track, or a random part of it."""
    return slice(None) if rng.random() < 0.5 else slice(*np.sort(rng.integers(0, length + 1, 2)))


def _varied_evidence(track: Track, rng: np.random.Generator) -> Singles | None:
    """Drop evidence at random: video has none, so a model with a skeleton must do without."""
    if track.evidence is None or np.isnan(track.joints[:, _HIPS]).all() or rng.random() > 0.3:
        return track.evidence
    evidence = track.evidence.copy()
    evidence[_stretch(len(track), rng)] = np.nan
    return evidence
