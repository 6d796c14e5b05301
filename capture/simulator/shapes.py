"""The two solids that everything is built from: boxes and surfaces of revolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capture.simulator.camera import Array

Color = tuple[float, float, float]
Profile = tuple[float, float, float, float]
"""`(a, b, low, high)`: the surface `x² + z² + a y² + b y = 1`, cut to `low <= y <= high`."""

BOX: Profile = (-1.0, 0.0, -1.0, 1.0)
"""A negative `a` stands for the cube from -1 to 1."""
BALL: Profile = (1.0, 0.0, -1.0, 1.0)


@dataclass(frozen=True, slots=True)
class Shapes:
    poses: Array
    """`[N, 4, 4]`: each unit solid's scale, turn and place."""
    profiles: Array
    """`[N, 4]`"""
    paints: Array
    """`[N, 4]`: red, green, blue, and how mottled the surface is."""


def join(groups: Sequence[Shapes]) -> Shapes:
    return Shapes(
        np.concatenate([np.empty((0, 4, 4)), *(group.poses for group in groups)]),
        np.concatenate([np.empty((0, 4)), *(group.profiles for group in groups)]),
        np.concatenate([np.empty((0, 4)), *(group.paints for group in groups)]),
    )


def solid(
    profile: Profile,
    centre: Sequence[float],
    half_size: Sequence[float],
    color: Color,
    mottle: float = 0.06,
    turn: Array | None = None,
) -> Shapes:
    pose = np.diag([*half_size, 1.0])
    if turn is not None:
        pose = turn @ pose
    pose[:3, 3] = centre
    return Shapes(pose[None], np.array([profile]), np.array([[*color, mottle]], float))
