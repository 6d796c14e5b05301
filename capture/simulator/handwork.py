"""How hands and trunk move at work and at rest: offsets `[T, CONTROL_COUNT]` from a still pose."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from capture.simulator import rig
from capture.simulator.camera import Array
from capture.simulator.postures import Range
from capture.simulator.rig import HANDS, RATE_HZ, SIDES
from capture.site.geometry import unit


@dataclass(frozen=True, slots=True)
class Tool:
    strokes_hz: Range
    stroke_m: Range
    """Half of a stroke's length."""
    direction: tuple[float, float, float]
    both_hands: float
    """The probability that the other hand follows."""
    wander_m: Range = (0.01, 0.03)
    roundness: float = 0.15
    move_on_s: Range = (3, 9)
    """How long the hands stay at one spot."""
    handle_m: Range | None = None
    """How far apart the hands are on a long handle."""


HAND_TOOLS = {
    "hammer": Tool((1.2, 3.0), (0.04, 0.15), (0, 1, -0.5), 0.05),
    "saw": Tool((0.9, 2.0), (0.07, 0.16), (0, -0.4, 1), 0.2),
    "plane": Tool((0.5, 1.3), (0.08, 0.2), (0.3, 0, 1), 0.9),
    "sander": Tool((1.0, 2.5), (0.04, 0.12), (1, 0.3, 0.3), 0.4, roundness=0.7),
    "trowel": Tool((0.3, 0.8), (0.12, 0.28), (1, 0.4, 0), 0.15, roundness=0.35),
    "roller": Tool((0.35, 0.9), (0.1, 0.22), (0, 1, 0.2), 0.5),
    "wrench": Tool((0.5, 1.4), (0.04, 0.12), (1, 0.5, 0.5), 0.25, roundness=0.3),
    "screwdriver": Tool((1.2, 2.6), (0.01, 0.03), (1, 1, 0), 0.3, move_on_s=(2, 5)),
    "drill": Tool((0.3, 0.7), (0.01, 0.04), (0, 0, 1), 0.7, move_on_s=(1.2, 3)),
    "fingers": Tool((0.5, 1.5), (0.005, 0.03), (1, 1, 1), 0.3, (0.02, 0.06), move_on_s=(1, 4)),
    "tape": Tool((0.15, 0.4), (0.03, 0.15), (1, 0, 0), 0.0, (0.015, 0.04), move_on_s=(2, 6)),
}
TOOLS = HAND_TOOLS | {
    "torch": Tool((0.1, 0.4), (0.005, 0.03), (1, 0, 0), 0.5, (0.003, 0.012), move_on_s=(4, 12)),
    "pipe": Tool((0.3, 1.2), (0.005, 0.08), (0.3, 0, 1), 0.2, handle_m=(0.25, 0.9)),
    "broom": Tool((0.4, 1.1), (0.1, 0.28), (0.5, -0.3, 1), 1.0, handle_m=(0.3, 0.6)),
}

Pastime = Literal["talking", "pointing", "calling", "texting"]
# For the left hand: the lowest and highest place from the neck, how long it stays there, how long
# it then rests, and how far it wanders.
_PASTIMES: dict[Pastime, tuple[tuple[float, ...], tuple[float, ...], Range, Range, float]] = {
    "talking": ((0.1, -0.36, 0.18), (0.32, -0.1, 0.34), (0.6, 2.5), (0.8, 4), 0.045),
    "pointing": ((0.15, -0.12, 0.3), (0.55, 0.3, 0.56), (1, 3.5), (2, 6), 0.02),
    "calling": ((0.08, 0.0, 0.06), (0.14, 0.09, 0.14), (20, 40), (0.1, 0.2), 0.003),
    "texting": ((0.02, -0.28, 0.19), (0.09, -0.12, 0.3), (20, 40), (0.1, 0.2), 0.002),
}


def drift(count: int, width: int, seconds: float, random: Generator) -> Array:
    """`[count, width]`: smooth noise of unit size that changes in about this time."""
    knots = random.normal(size=(int(count / RATE_HZ / seconds) + 3, width))
    place = np.arange(count) / RATE_HZ / seconds + random.random()
    before = place.astype(int)
    share = rig.ease(place - before)[:, None]
    return np.asarray(knots[before] * (1 - share) + knots[before + 1] * share)


def hops(count: int, width: int, stay_s: Range, random: Generator) -> Array:
    """`[count, width]`: values of unit size that hold for a while and then move on."""
    stays = random.uniform(*stay_s, int(count / RATE_HZ / stay_s[0]) + 1)
    which = np.searchsorted(np.cumsum(stays), np.arange(count) / RATE_HZ)
    spots = random.uniform(-1.7, 1.7, (len(stays) + 1, width))
    return rig.smoothed(spots[which], random.uniform(0.5, 1.0))


def bouts(count: int, on_s: Range, off_s: Range, random: Generator) -> Array:
    """`[count, 1]`: 1 and 0 in turn, with soft edges."""
    pairs = int(count / RATE_HZ / (on_s[0] + off_s[0])) + 3
    lengths = np.column_stack([random.uniform(*on_s, pairs), random.uniform(*off_s, pairs)])
    t = np.arange(count) / RATE_HZ + random.uniform(0, lengths[0].sum())
    on = np.searchsorted(np.cumsum(lengths), t) % 2 == 0
    return rig.smoothed(on[:, None].astype(float), 0.6)


def swaying(count: int, amount: float, random: Generator) -> Array:
    """Breathing, shifting weight and looking about."""
    moves = np.zeros((count, rig.CONTROL_COUNT))
    columns = [0, 2, rig.PITCH, rig.ROLL, rig.TWIST, rig.NOD]
    sizes = np.array([0.014, 0.008, 0.015, 0.012, 0.06, 0.08]) * amount
    moves[:, columns] = sizes * (
        0.5 * drift(count, 6, 1.5, random) + hops(count, 6, (2, 8), random)
    )
    for hand in HANDS:
        moves[:, hand] = 0.004 * amount * drift(count, 3, 1.2, random)
    return moves


def fidgeting(pose: Array, count: int, random: Generator) -> Array:
    """Now and then a hand goes to the face or the belt, and comes back."""
    moves = np.zeros((count, rig.CONTROL_COUNT))
    side = random.integers(2)
    place = random.uniform((0.03, -0.4, 0.12), (0.14, 0.15, 0.2)) * (SIDES[side], 1, 1)
    moves[:, HANDS[side]] = bouts(count, (0.5, 1.1), (8, 40), random) * (place - pose[HANDS[side]])
    return moves


def passing_time(pastime: Pastime, pose: Array, count: int, random: Generator) -> Array:
    """Hands that are raised or move although no work is done."""
    low, high, raised_s, resting_s, wander_m = _PASTIMES[pastime]
    moves = np.zeros((count, rig.CONTROL_COUNT))
    both = pastime in ("talking", "texting") and random.random() < 0.5
    place, raised = random.uniform(low, high), bouts(count, raised_s, resting_s, random)
    for side in (0, 1) if both else (int(random.integers(2)),):
        path = place * (SIDES[side], 1, 1) + wander_m * drift(count, 3, 0.45, random)
        moves[:, HANDS[side]] = raised * (path - pose[HANDS[side]])
    moves[:, rig.NOD] = 0.35 * (pastime == "texting")
    return moves


def working(tool: Tool, pose: Array, side: int, count: int, random: Generator) -> Array:
    """`side` holds the tool. The other hand follows it, or steadies and fetches."""
    rate = random.uniform(*tool.strokes_hz) * (1 + 0.12 * drift(count, 1, 1.0, random))
    phase = 2 * np.pi * np.cumsum(rate, axis=0) / RATE_HZ
    phase += random.uniform(0, 0.5) * np.sin(phase)
    along = unit(unit(np.array(tool.direction, float)) + random.normal(0, 0.25, 3))
    across = unit(np.cross(along, random.normal(size=3)))
    strokes = np.sin(phase) * along + tool.roundness * np.cos(phase) * across
    strokes *= random.uniform(*tool.stroke_m) * (1 + 0.2 * drift(count, 1, 1.5, random))
    strokes *= bouts(count, (2, 9), (0.3, 1.6), random)
    spot = hops(count, 3, tool.move_on_s, random) * random.uniform(0.4, 1.3) * (0.08, 0.04, 0.035)

    moves = swaying(count, random.uniform(0.6, 1.6), random)
    lead, other = moves[:, HANDS[side]], moves[:, HANDS[1 - side]]
    wander_m, wander_s = random.uniform(*tool.wander_m), random.uniform(0.35, 0.9)
    lead += strokes + spot + wander_m * drift(count, 3, wander_s, random)
    other += 0.6 * wander_m * drift(count, 3, wander_s, random)
    if pose[HANDS[1 - side]][2] > 0.15:
        other += spot + strokes * (random.random() < tool.both_hands)
        belt = np.array([SIDES[1 - side] * 0.2, -0.44, 0.1]) - pose[HANDS[1 - side]]
        other += bouts(count, (0.5, 1.2), (4, 25), random) * belt
    moves[:, rig.TWIST] += 0.7 * lead[:, 0] - 0.5 * SIDES[side] * strokes[:, 2]
    moves[:, rig.PITCH] += 0.25 * lead[:, 2] - 0.12 * lead[:, 1]
    moves[:, 0] += 0.2 * spot[:, 0]
    return moves
