"""What stands on the site. Places are `(x, z)` on the floor plan; `yaw_deg` turns z towards x."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, radians

import numpy as np

from capture.settings import FloorPoint
from capture.simulator.camera import rotation
from capture.simulator.shapes import BOX, Color, Shapes, solid

WOOD: Color = (186, 148, 98)
PLASTER: Color = (222, 220, 210)
STEEL: Color = (168, 172, 178)
CARDBOARD: Color = (176, 136, 88)
PALLET_HEIGHT_M = 0.14


@dataclass(frozen=True, slots=True)
class Box:
    centre: tuple[float, float, float]
    size: tuple[float, float, float]
    color: Color = WOOD
    yaw_deg: float = 0.0
    lean_deg: float = 0.0
    """Tips the top along the box's own z."""
    start_s: float = -inf
    end_s: float = inf
    """The box is there from `start_s` until `end_s`."""

    def shapes(self) -> Shapes:
        turn = rotation(1, radians(self.yaw_deg)) @ rotation(0, radians(self.lean_deg))
        return solid(BOX, self.centre, [side / 2 for side in self.size], self.color, 0.035, turn)


def placed(boxes: Sequence[Box], at: FloorPoint, yaw_deg: float = 0.0) -> list[Box]:
    """Boxes that were built around the origin, turned and moved to `at`."""
    turn = rotation(1, radians(yaw_deg))[:3, :3]
    moved = []
    for box in boxes:
        x, y, z = turn @ box.centre
        moved.append(replace(box, centre=(x + at[0], y, z + at[1]), yaw_deg=box.yaw_deg + yaw_deg))
    return moved


def room(seed: int = 0, depth_m: float = 8.0, width_m: float = 11.0) -> list[Box]:
    """A floor, a far wall `depth_m` from the camera with studs and a doorway, and side walls."""
    random = np.random.default_rng(seed)

    def tint(low: float, high: float) -> Color:
        red, green, blue = random.uniform(low, high) * random.uniform(0.93, 1.05, 3)
        return red, green, blue

    walls, half, door = tint(170, 225), width_m / 2, random.uniform(-0.4, 0.4) * width_m
    return [
        Box((0, -0.05, depth_m / 2), (width_m + 1, 0.1, depth_m + 4), tint(115, 175)),
        Box((0, 2.5, depth_m + 0.05), (width_m + 1, 5, 0.1), walls),
        *(Box((x, 2.5, depth_m / 2), (0.1, 5, depth_m + 4), walls) for x in (-half, half)),
        Box((door, 1.03, depth_m), (0.9, 2.06, 0.1), tint(60, 130)),
        *(Box((x, 2.5, depth_m), (0.05, 5, 0.08), STEEL) for x in np.arange(-half, half, 1.2)),
    ]


def ladder(at: FloorPoint, yaw_deg: float = 0.0, height_m: float = 1.8) -> list[Box]:
    """A step ladder."""
    lean = 14.0
    spread = np.tan(radians(lean))
    boxes = []
    for side in (1, -1):
        for x in (-0.23, 0.23):
            centre = (x, height_m / 2, side * spread * height_m / 2)
            boxes.append(Box(centre, (0.035, height_m * 1.03, 0.07), STEEL, 0, -side * lean))
        for y in np.arange(0.3, height_m + 0.01, 0.3):
            boxes.append(Box((0, y, side * spread * (height_m - y)), (0.46, 0.03, 0.08), STEEL))
    return placed(boxes, at, yaw_deg)


def board(
    at: FloorPoint, yaw_deg: float = 0.0, size: tuple[float, float] = (1.2, 2.4)
) -> list[Box]:
    """A sheet of plasterboard on its edge; `size` is its width and height."""
    return placed([Box((0, size[1] / 2, 0), (*size, 0.025), PLASTER)], at, yaw_deg)


def pallet(at: FloorPoint, yaw_deg: float = 0.0) -> list[Box]:
    runners = [Box((x, 0.06, 0), (0.1, 0.12, 0.8)) for x in (-0.55, 0, 0.55)]
    slats = [Box((0, 0.13, z), (1.2, 0.02, 0.13)) for z in np.linspace(-0.335, 0.335, 5)]
    return placed(runners + slats, at, yaw_deg)


def bench(
    at: FloorPoint,
    yaw_deg: float = 0.0,
    height_m: float = 0.85,
    size: tuple[float, float] = (1.5, 0.7),
) -> list[Box]:
    legs = [
        Box((x * size[0], height_m / 2, z * size[1]), (0.06, height_m, 0.06))
        for x in (-0.45, 0.45)
        for z in (-0.42, 0.42)
    ]
    return placed([Box((0, height_m - 0.02, 0), (size[0], 0.04, size[1])), *legs], at, yaw_deg)


def crate(
    at: FloorPoint, yaw_deg: float = 0.0, size: tuple[float, float, float] = (0.6, 0.5, 0.4)
) -> list[Box]:
    return placed([Box((0, size[1] / 2, 0), size, CARDBOARD)], at, yaw_deg)


def stack(
    at: FloorPoint,
    heights: Sequence[tuple[float, float]],
    yaw_deg: float = 0.0,
    base_m: float = PALLET_HEIGHT_M,
    size: tuple[float, float] = (1.2, 0.8),
    color: Color = PLASTER,
) -> list[Box]:
    """A pile on a base. `heights` lists `(from when, how high above the base)` in time order."""
    ends = [*(start for start, _ in heights[1:]), inf]
    boxes = [
        Box((0, base_m + height / 2, 0), (size[0], height, size[1]), color, 0, 0, start, end)
        for (start, height), end in zip(heights, ends, strict=True)
        if height > 0
    ]
    return placed(boxes, at, yaw_deg)
