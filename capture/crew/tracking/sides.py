"""Keeps left and right where they belong.

The network now and then swaps the legs, and takes a back for a front, for a frame or for minutes.
"""

import math
from dataclasses import replace

import numpy as np

from capture.crew.detection.lifting import FLESH_M, TRUNK, LiftedPose
from capture.site.geometry import Array, cross, unit
from capture.skeleton.joints import MIRRORED

_SWAPPED = list(MIRRORED)
_LEGS_SWAPPED = [*range(9), *MIRRORED[9:]]
_SIDE_ON_M = 0.12
"""With shoulders narrower than this in the image, front and back are not in doubt."""
_SUREST_S = 0.3
"""More rides out longer flips, and follows a real turn later."""
_LEGS_DISSENT_S = 0.3
"""How long the network may swap the legs before it is believed."""


class Sides:
    def __init__(self) -> None:
        self._facing_away_s = 0.0
        """Seconds' worth of evidence that the worker faces away; negative if towards us."""
        self._legs_dissent_s = 0.0

    def correct(self, body: LiftedPose, past: Array | None, elapsed: float) -> LiftedPose:
        """`past` is the last skeleton carried forward to now, if it is recent."""
        elapsed = min(elapsed, 0.2)
        spine = (body.spine[1] - body.spine[2]) * body.centre[2]
        across = (body.rays[2, :2] - body.rays[1, :2]) * body.centre[2]
        length = math.hypot(*spine) + 1e-9
        # Positive where the network has the right shoulder on our right, and so shows a back.
        width = (spine[0] * across[1] - spine[1] * across[0]) / length
        if abs(width) < _SIDE_ON_M or length < 0.2:
            self._facing_away_s *= math.exp(-elapsed / 0.15)
        else:
            # It seldom takes a front for a back.
            vote = 1.5 if width > 0 else -1.0
            if body.support is not None:
                vote += _depth_vote(body)
            belief = self._facing_away_s + vote * elapsed
            self._facing_away_s = min(_SUREST_S, max(-_SUREST_S, belief))
            if (self._facing_away_s > 0) != (width > 0):
                body = _turned_round(body)
        return body if past is None else self._untangle_legs(body, past, elapsed)

    def _untangle_legs(self, body: LiftedPose, past: Array, elapsed: float) -> LiftedPose:
        before = (past[9:] - past[TRUNK].sum(axis=0) / 4)[:, :2]
        now = (body.joints - body.centre)[:, :2]
        straight = np.hypot(*(now[9:] - before).T).sum()
        swapped = np.hypot(*(now[_LEGS_SWAPPED[9:]] - before).T).sum()
        if swapped > 0.4 * straight - 0.06 or self._legs_dissent_s > _LEGS_DISSENT_S:
            self._legs_dissent_s = 0.0
            return body
        self._legs_dissent_s += elapsed
        return body.reordered(_LEGS_SWAPPED)


def _depth_vote(body: LiftedPose) -> float:
    """Knees bend forwards and hands work in front. Positive if that makes the body face away."""
    points = body.rays * (body.surface_z + FLESH_M)[:, None]
    neck, hips = (points[1] + points[2]) / 2, (points[7] + points[8]) / 2
    spine = unit(neck - hips)
    sight = unit(body.centre)
    away = unit(sight - (sight @ spine) * spine)
    if not math.isfinite(away[0]):
        return 0.0
    knees = (points[9:11] - (points[7:9] + points[11:13]) / 2) @ sight
    offsets = points[5:7] - hips
    wrists = offsets @ away
    # A wrist drawn over the trunk may really be behind it, with the trunk's depth read for it.
    over_trunk = (offsets**2).sum(axis=1) - wrists**2 - (offsets @ spine) ** 2 < 0.2**2
    wrists = np.where(over_trunk, np.minimum(wrists + 0.15, 0), wrists)
    cues = np.concatenate([(knees - 0.01) / 0.05, wrists / 0.12])
    cues = np.nan_to_num(cues.clip(-1, 1)) * body.visibility[[9, 10, 5, 6]]
    return float(cues.sum() / 2)


def _turned_round(body: LiftedPose) -> LiftedPose:
    """The same outline seen from the other side: sides swap, and the relief is mirrored."""
    shape = body.shape
    normal = unit(cross(shape[1] - shape[8], shape[2] - shape[7]))
    mirrored = shape - 2 * np.outer((shape - shape[TRUNK].sum(axis=0) / 4) @ normal, normal)
    sight = unit(body.centre)
    return replace(body, shape=shape + np.outer((mirrored - shape) @ sight, sight)).reordered(
        _SWAPPED
    )
