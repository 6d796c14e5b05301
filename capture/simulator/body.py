"""A simulated worker's build and clothes, as solids attached to the 13 joints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture.simulator.camera import Array
from capture.simulator.shapes import BALL, BOX, Color, Profile, Shapes, join, solid
from capture.site.geometry import unit
from capture.skeleton import joints as sk

STANDARD_HEIGHT_M = 1.75

SKINS = ((236, 190, 164), (222, 170, 136), (198, 142, 104), (156, 106, 74), (112, 76, 56))
HAIRS = ((30, 24, 20), (70, 48, 30), (120, 90, 50), (130, 128, 125))
VESTS = ((250, 120, 20), (205, 240, 40), (245, 215, 30), (225, 60, 40))
HATS = ((245, 245, 240), (250, 205, 30), (40, 90, 200), (235, 110, 30), (200, 40, 40))
TROUSERS = ((48, 66, 104), (40, 42, 48), (128, 108, 78), (84, 88, 94), (66, 96, 140))
SHIRTS = (
    *((52, 72, 128), (150, 44, 44), (58, 104, 70), (214, 214, 208), (60, 60, 66)),
    *((128, 132, 138), (96, 146, 196), (168, 128, 70), (104, 66, 124), (36, 120, 130)),
)

# The rigid parts that shapes hang on. Each has y along its length and x to the body's left.
CHEST, PELVIS, SKULL, UPPER_ARMS, THIGHS, FOREARMS, SHINS, FEET = 0, 1, 2, 3, 5, 7, 9, 11
INNER, OUTER = np.array(sk.LIMB_BONES).T


@dataclass(frozen=True)
class Body:
    height_m: float = STANDARD_HEIGHT_M
    girth: float = 1.0
    shoulder_ratio: float = 1.0
    arm_ratio: float = 1.0
    skin: Color = SKINS[1]
    hair: Color = HAIRS[0]
    shirt: Color = SHIRTS[0]
    trousers: Color = TROUSERS[0]
    vest: Color | None = VESTS[0]
    hat: Color | None = HATS[0]
    gloves: Color | None = None
    long_sleeves: bool = True

    @staticmethod
    def random(seed: int | np.random.Generator) -> "Body":
        random = np.random.default_rng(seed)

        def pick(colors: tuple[Color, ...]) -> Color:
            red, green, blue = colors[random.integers(len(colors))] * random.uniform(0.94, 1.03, 3)
            return red, green, blue

        return Body(
            height_m=random.uniform(1.58, 1.92),
            girth=random.uniform(0.9, 1.2),
            shoulder_ratio=random.uniform(0.9, 1.08),
            arm_ratio=random.uniform(0.95, 1.04),
            skin=pick(SKINS),
            hair=pick(HAIRS),
            shirt=pick(SHIRTS),
            trousers=pick(TROUSERS),
            vest=pick(VESTS) if random.random() < 0.7 else None,
            hat=pick(HATS) if random.random() < 0.85 else None,
            gloves=pick(SHIRTS) if random.random() < 0.25 else None,
            long_sleeves=random.random() < 0.55,
        )

    @property
    def scale(self) -> float:
        return self.height_m / STANDARD_HEIGHT_M

    @property
    def torso_m(self) -> float:
        """From between the hips to between the shoulders."""
        return 0.51 * self.scale

    @property
    def neck_m(self) -> float:
        """From between the shoulders to the head joint, which lies between the ears."""
        return 0.2 * self.scale

    @property
    def shoulders_m(self) -> float:
        return 0.36 * self.scale * self.shoulder_ratio

    @property
    def hips_m(self) -> float:
        return 0.19 * self.scale

    @property
    def arm_m(self) -> tuple[float, float]:
        return 0.29 * self.scale * self.arm_ratio, 0.26 * self.scale * self.arm_ratio

    @property
    def leg_m(self) -> tuple[float, float]:
        return 0.43 * self.scale, 0.42 * self.scale

    @property
    def ankle_m(self) -> float:
        """The ankle's height when standing."""
        return 0.08 * self.scale

    def shapes(self, joints: Array) -> Shapes:
        """The body posed on `[13, 3]` joints."""
        parts, rest = self._figure
        return Shapes(_part_poses(joints)[parts] @ rest.poses, rest.profiles, rest.paints)

    @cached_property
    def _figure(self) -> tuple[list[int], Shapes]:
        pieces = [*self._trunk(), *self._head(), *self._limbs(0), *self._limbs(1)]
        rest = join([shape for _, shape in pieces])
        rest.poses[:, :3] *= self.scale
        return [part for part, _ in pieces], rest

    def _trunk(self) -> list[tuple[int, Shapes]]:
        wide, deep = 0.165 * self.shoulder_ratio * self.girth**0.5, 0.112 * self.girth
        top = self.vest or self.shirt
        barrel: Profile = (0.12, -0.1, -1, 1)
        yoke = 0.195 * self.shoulder_ratio
        chest = [
            solid(barrel, (0, 0.25, 0), (wide, 0.2, deep), top),
            solid(BALL, (0, 0.44, 0), (wide, 0.125, deep), top),
            solid(BALL, (0, 0.495, -0.005), (yoke, 0.06, 0.07), self.shirt),
        ]
        if self.vest:
            band: Profile = (0, 0, -1, 1)
            for y in (0.17, 0.3):
                size = (wide * 1.02, 0.018, deep * 1.03)
                chest.append(solid(band, (0, y, 0), size, (205, 208, 210)))
            chest.append(solid(BALL, (0, 0.47, deep * 0.62), (0.05, 0.12, 0.045), self.shirt))
        seat = solid(BALL, (0, 0.01, -0.01), (0.172 * self.girth**0.5, 0.14, deep), self.trousers)
        return [*((CHEST, shape) for shape in chest), (PELVIS, seat)]

    def _head(self) -> list[tuple[int, Shapes]]:
        skin, lips = self.skin, (self.skin[0] * 0.75, self.skin[1] * 0.5, self.skin[2] * 0.52)
        shapes = [
            solid((0, 0, -1, 1), (0, -0.11, -0.012), (0.05, 0.07, 0.052), skin, 0.01),
            solid(BALL, (0, 0.005, 0.008), (0.076, 0.108, 0.094), skin, 0.01),
            solid(BALL, (0, -0.055, 0.036), (0.056, 0.062, 0.06), skin, 0.01),
            solid(BALL, (0, 0.03, -0.014), (0.081, 0.096, 0.094), self.hair, 0.12),
            solid(BALL, (0, -0.014, 0.1), (0.015, 0.027, 0.022), skin, 0),
            solid(BALL, (0, -0.06, 0.09), (0.026, 0.008, 0.01), lips, 0),
        ]
        for side in (1, -1):
            shapes += [
                solid(BALL, (side * 0.077, -0.005, 0), (0.01, 0.028, 0.017), skin, 0),
                solid(BALL, (side * 0.031, 0.014, 0.088), (0.017, 0.008, 0.009), (225,) * 3, 0),
                solid(BALL, (side * 0.031, 0.014, 0.093), (0.008, 0.008, 0.007), (25, 20, 18), 0),
                solid(BALL, (side * 0.033, 0.034, 0.088), (0.022, 0.005, 0.008), self.hair, 0),
            ]
        if self.hat:
            shapes += [
                solid((1, 0, 0, 1), (0, 0.055, 0), (0.098, 0.1, 0.116), self.hat, 0.01),
                solid(BALL, (0, 0.058, 0.018), (0.106, 0.009, 0.138), self.hat, 0.01),
            ]
        return [(SKULL, shape) for shape in shapes]

    def _limbs(self, side: int) -> list[tuple[int, Shapes]]:
        upper, fore = (length / self.scale for length in self.arm_m)
        thigh, shin = (length / self.scale for length in self.leg_m)
        sleeve = self.shirt if self.long_sleeves else self.skin
        hand, boot = self.gloves or self.skin, (62.0, 46.0, 34.0)

        def limb(length: float, inner: float, outer: float, color: Color) -> Shapes:
            inner, outer = inner * self.girth, outer * self.girth
            mean_square = (inner**2 + outer**2) / 2
            taper = (0, 1 - outer**2 / mean_square, -1, 1)
            tube = (mean_square**0.5, length / 2, mean_square**0.5)
            mottle = 0.015 if color == self.skin else 0.07
            return join(
                [
                    solid(BALL, (0, 0, 0), (inner,) * 3, color, mottle),
                    solid(taper, (0, length / 2, 0), tube, color, mottle),
                    solid(BALL, (0, length, 0), (outer,) * 3, color, mottle),
                ]
            )

        groups = [
            (UPPER_ARMS, limb(upper, 0.053, 0.043, self.shirt)),
            (FOREARMS, limb(fore, 0.041, 0.028, sleeve)),
            (FOREARMS, solid(BALL, (0, fore + 0.075, 0), (0.024, 0.085, 0.042), hand, 0.02)),
            (FOREARMS, solid(BALL, (0, fore + 0.06, -0.04), (0.014, 0.04, 0.016), hand, 0.02)),
            (THIGHS, limb(thigh, 0.086, 0.062, self.trousers)),
            (SHINS, limb(shin, 0.06, 0.045, self.trousers)),
            (FEET, solid(BALL, (0, -0.04, 0.06), (0.052, 0.048, 0.14), boot)),
            (FEET, solid(BALL, (0, -0.015, 0), (0.05, 0.065, 0.062), boot)),
            (FEET, solid(BOX, (0, -0.07, 0.055), (0.042, 0.009, 0.115), (28, 26, 24))),
        ]
        return [
            (part + side, Shapes(group.poses[[n]], group.profiles[[n]], group.paints[[n]]))
            for part, group in groups
            for n in range(len(group.poses))
        ]


def _part_poses(joints: Array) -> Array:
    """`[13, 4, 4]`: where each rigid part is."""
    shoulders, hips = joints[sk.LEFT_SHOULDER : 3], joints[sk.LEFT_HIP : 9]
    neck, pelvis = shoulders.sum(axis=0) / 2, hips.sum(axis=0) / 2
    limbs = unit(joints[OUTER] - joints[INNER])
    # A foot lies flat under an upright shin, and follows the shin as that tips over.
    soles = -limbs[6:] + np.maximum(-limbs[6:, 1:2] - 0.4, 0) * (0, 4, 0)
    along = unit(np.vstack([neck - pelvis, neck - pelvis, joints[sk.HEAD] - neck, limbs, soles]))
    across = np.array([shoulders[0] - shoulders[1], hips[0] - hips[1]])
    left = across[[0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 1]] + 1e-4
    left = unit(left - along * (left * along).sum(axis=1, keepdims=True))
    poses = np.zeros((len(along), 4, 4))
    poses[:, :3, 0], poses[:, :3, 1], poses[:, :3, 2] = left, along, np.cross(left, along)
    poses[:, :3, 3] = np.vstack([pelvis, pelvis, joints[[sk.HEAD, *INNER, *OUTER[6:]]]])
    poses[:, 3, 3] = 1
    return poses
