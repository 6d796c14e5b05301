"""Still poses, drawn at random: how the legs and trunk are set, and what the hands hold."""

from dataclasses import dataclass
from math import radians
from typing import Literal

import numpy as np
from numpy.random import Generator

from capture.simulator import rig
from capture.simulator.camera import Array
from capture.simulator.rig import FEET, HANDS, SIDES

Stance = Literal["stand", "lean", "stoop", "squat", "kneel", "half_kneel", "sit"]
Grip = Literal["box", "panel", "small", "bucket", "shoulder", "sheet", "high", "push", "pull"]
WHEELED: tuple[Grip, ...] = ("push", "pull")

Range = tuple[float, float]

# The pelvis's height and how far it is behind the feet, and the trunk's pitch in degrees.
STANCES: dict[Stance, tuple[Range, Range, Range]] = {
    "stand": ((0.912, 0.926), (-0.02, 0.02), (-4, 8)),
    "lean": ((0.88, 0.92), (0.02, 0.1), (8, 30)),
    "stoop": ((0.74, 0.9), (0.1, 0.22), (52, 95)),
    "squat": ((0.28, 0.56), (0.14, 0.26), (18, 55)),
    "kneel": ((0.28, 0.485), (0, 0), (5, 75)),
    "half_kneel": ((0.36, 0.485), (0, 0), (5, 60)),
    "sit": ((0.46, 0.72), (0, 0), (-12, 28)),
}

# A resting left hand: its lowest and highest x, y and z from the neck, and how far elbows go out.
RESTS = {
    "hanging": ((0.19, -0.56, -0.03), (0.27, -0.5, 0.13), (0.1, 0.5)),
    "pocket": ((0.14, -0.48, 0.03), (0.2, -0.42, 0.11), (0.4, 1.0)),
    "hip": ((0.16, -0.42, -0.03), (0.21, -0.33, 0.06), (1.5, 3.0)),
    "folded": ((-0.12, -0.27, 0.14), (-0.04, -0.17, 0.2), (0.5, 1.0)),
    "clasped": ((0.02, -0.5, 0.12), (0.1, -0.36, 0.21), (0.5, 1.2)),
    "propped": ((0.04, -0.36, 0.2), (0.22, -0.2, 0.34), (0.2, 0.9)),
    "behind": ((0.02, -0.49, -0.19), (0.1, -0.4, -0.14), (0.5, 1.2)),
}


def stance(name: Stance, random: Generator) -> Array:
    """A pose with hanging arms."""
    height, back, pitch = (random.uniform(*limits) for limits in STANCES[name])
    pose = np.zeros(rig.CONTROL_COUNT)
    pose[rig.PELVIS] = random.normal(0, 0.012), height, -back
    pose[rig.PITCH] = radians(pitch)
    pose[[rig.ROLL, rig.TWIST]] = random.normal(0, (0.025, 0.06))
    pose[rig.NOD] = random.uniform(0, 0.4) - 0.2 * pose[rig.PITCH]
    pose[rig.KNEES_OUT] = random.uniform(0, 0.5 if name in ("squat", "sit") else 0.2)
    width, stagger = random.uniform(0.08, 0.19), random.normal(0, 0.06)
    upright_side = random.integers(2)
    for side, sign in enumerate(SIDES):
        pose[FEET[side]] = sign * width, 0.08, sign * stagger
        if name == "sit":
            pose[FEET[side]][2] += random.uniform(0.25, 0.5)
        elif name == "half_kneel" and side == upright_side:
            pose[FEET[side]][2] = random.uniform(0.25, 0.45)
        elif name in ("kneel", "half_kneel"):
            pose[FEET[side]][1:] = 0.11, np.sqrt(0.43**2 - (height - 0.06) ** 2) - 0.41
    _rest(pose, "hanging", (0, 1), random)
    return pose


def resting(name: Stance, random: Generator, legs: Array | None = None) -> Array:
    """A pose with the hands at rest, on the given `legs` and trunk or on new ones."""
    pose = stance(name, random) if legs is None else legs.copy()
    if name == "stand":
        rest = str(random.choice(list(RESTS), p=(0.4, 0.09, 0.12, 0.11, 0.14, 0.08, 0.06)))
        _rest(pose, "hanging", (0, 1), random)
        lone = rest in ("pocket", "hip", "propped") and random.random() < 0.4
        _rest(pose, rest, (int(random.integers(2)),) if lone else (0, 1), random)
    elif name == "sit" and random.random() < 0.2:
        _rest(pose, "folded", (0, 1), random)
    else:  # On a bench when leaning, otherwise on the thighs or knees.
        low, high = ((0.15, 0.0, 0.3), (0.35, 0.1, 0.45))
        if name != "lean":
            low, high = ((0.04, 0.05, 0.12), (0.2, 0.14, 0.42))
        place = random.uniform(low, high)
        for side, sign in enumerate(SIDES):
            pose[HANDS[side]] = pose[rig.PELVIS] + place * (sign, 1, 1) - rig.neck_of(pose)
    return pose


def walking(random: Generator) -> Array:
    pose = stance("stand", random)
    pose[[0, rig.ROLL, rig.TWIST]] = 0
    for foot, sign in zip(FEET, SIDES, strict=True):
        pose[foot] = sign * 0.08, 0.08, 0
    pose[list(rig.SWINGS)] = random.uniform(0.5, 1.5) * random.uniform(0.75, 1.25, 2)
    return pose


def reaching(height_m: float, random: Generator) -> tuple[Array, Array]:
    """A pose from which something at this height is within reach, and that thing from the neck."""
    options: list[Stance] = ["stand", "lean"] if height_m < 1.2 else ["stand"]
    if height_m < 0.7:
        options = ["stoop", "stoop", "squat"]
    poses = [stance(options[random.integers(len(options))], random) for _ in range(6)]
    drops = [rig.neck_of(pose)[1] - height_m for pose in poses]
    best = int(np.argmin(np.abs(np.array(drops) - 0.42)))
    drop = float(np.clip(drops[best], -0.45, 0.5))
    ahead = np.sqrt(random.uniform(0.51, 0.55) ** 2 - drop**2)
    return poses[best], np.array([0, -drop, ahead])


def _rest(pose: Array, name: str, sides: tuple[int, ...], random: Generator) -> None:
    low, high, elbows = RESTS[name]
    place = random.uniform(low, high)
    for side in sides:
        pose[HANDS[side]] = place * (SIDES[side], 1, 1) + random.normal(0, 0.008, 3)
    pose[rig.ELBOWS_OUT] = random.uniform(*elbows)


@dataclass(frozen=True, slots=True)
class Load:
    """Something in the hands, and how it is held."""

    size: Array
    hands: dict[int, Array]
    """Where each holding hand is, from the neck."""
    offset: Array
    """The load's centre, from the middle of the holding hands."""
    lean: float = 0.0
    """Radians to the left."""
    pitch: float = 0.0
    """Radians forwards."""

    def held(self, pose: Array) -> Array:
        pose = pose.copy()
        for side, place in self.hands.items():
            pose[HANDS[side]] = place
            pose[rig.SWINGS[side]] *= 0.15 if len(self.hands) == 1 else 0
        pose[rig.ROLL] += self.lean
        pose[rig.PITCH] += self.pitch
        return pose


def load(grip: Grip, random: Generator) -> Load:
    side = int(random.integers(2))
    mirror = np.array([SIDES[side], 1, 1])
    between = random.uniform
    if grip in ("box", "panel"):
        size = between((0.25, 0.15, 0.22), (0.55, 0.4, 0.4))
        hand = np.array([size[0] / 2 + 0.02, between(-0.46, -0.2), between(0.2, 0.34)])
        offset = np.array([0, between(0, 0.08), 0.07])
        if grip == "panel":
            size = between((0.7, 0.45, 0.025), (0.9, 0.65, 0.03))
            hand[0], offset = size[0] / 2 - 0.03, np.array([0, -0.1, 0.08])
        return Load(size, {0: hand, 1: hand * (-1, 1, 1)}, offset)
    if grip == "small":
        hand = between((0.06, -0.38, 0.24), (0.2, -0.2, 0.36))
        hands = {side: hand * mirror}
        if random.random() < 0.5:
            hands[1 - side] = -hand * mirror * (1, -1, -1)
        return Load(between((0.16, 0.1, 0.14), (0.3, 0.2, 0.26)), hands, np.array([0, 0.05, 0.12]))
    if grip == "bucket":
        size = between((0.18, 0.22, 0.26), (0.28, 0.34, 0.5))
        hand = between((0.28, -0.56, -0.02), (0.34, -0.54, 0.06)) * mirror
        offset = np.array([0.03, -0.1 - size[1] / 2, 0]) * mirror
        return Load(size, {side: hand}, offset, -SIDES[side] * between(0.03, 0.12))
    if grip == "shoulder":
        hand = between((0.17, -0.02, 0.2), (0.25, 0.08, 0.36)) * mirror
        size = between((0.08, 0.06, 1.2), (0.18, 0.14, 2.2))
        return Load(size, {side: hand}, np.array([0, 0.09, -0.22]), -SIDES[side] * 0.04)
    if grip == "high":  # A box or a sack, on one shoulder or on the head.
        size = between((0.25, 0.18, 0.3), (0.4, 0.3, 0.6))
        hands = {side: between((0.24, 0.0, 0.02), (0.38, 0.34, 0.2)) * mirror}
        if random.random() < 0.6:
            hands[1 - side] = between((-0.22, 0.0, 0.08), (0.08, 0.34, 0.26)) * mirror
        centre = np.array([0.24, 0.06 + size[1] / 2, 0]) * mirror
        offset = centre - np.mean(list(hands.values()), axis=0)
        return Load(size, hands, offset, -SIDES[side] * between(0, 0.1))
    if grip == "push":
        size = between((0.45, 0.35, 0.6), (0.7, 0.7, 1.0))
        hand = between((0.16, -0.5, 0.05), (0.28, -0.2, 0.45))
        offset = np.array([0, -size[1] / 2, size[2] / 2 + 0.1])
        pitch = between(0.08, 1.0 if random.random() < 0.3 else 0.45)
        return Load(size, {0: hand, 1: hand * (-1, 1, 1)}, offset, pitch=pitch)
    if grip == "pull":
        size = between((0.35, 0.35, 0.3), (0.6, 0.65, 0.8))
        hand = between((0.2, -0.5, -0.38), (0.3, -0.4, -0.2)) * mirror
        offset = np.array([0, -size[1] / 2, -size[2] / 2 - 0.05])
        return Load(size, {side: hand}, offset, pitch=between(0.05, 0.3))
    low = between((0.27, -0.55, -0.05), (0.32, -0.5, 0.08)) * mirror
    high = between((0.12, -0.2, 0.22), (0.22, 0.0, 0.34)) * mirror
    size = between((0.025, 0.55, 0.9), (0.03, 0.75, 1.5))
    return Load(size, {side: low, 1 - side: high}, np.array([0.12, 0, 0]) * mirror)
