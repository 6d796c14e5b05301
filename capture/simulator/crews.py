"""Seeded scenes: a camera hung at random, and workers who each go about a random shift."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from capture.settings import FloorPoint
from capture.simulator import props
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.motion import Motion, retarget
from capture.simulator.postures import Grip, Range, Stance
from capture.simulator.scene import Scene
from capture.simulator.script import WORK_STANCES, Script
from capture.tracks import Track

RANGE_M: Range = (3.2, 5.8)
BEARINGS: Range = (-0.5, 0.5)
"""x over z: the part of the view in which a whole body shows."""

GRIP_MIX: tuple[Grip, ...] = ("box", "box", "box", "panel", "small", "bucket", "shoulder", "sheet")
IDLE_MIX: tuple[Stance, ...] = (*("stand",) * 8, "sit", "sit", "lean", "squat")


def random_camera(random: Generator, fps: float = 30.0) -> Camera:
    """At 1.3 to 3 m, aimed at the middle of the working area."""
    height_m = random.uniform(1.3, 3.0)
    tilt_deg = float(np.degrees(np.arctan2(height_m - 1.0, 4.0))) + random.uniform(-2, 2)
    return Camera(height_m, tilt_deg, random.uniform(-4, 4), fps=fps)


def random_spot(random: Generator, bearings: Range = BEARINGS) -> FloorPoint:
    z = random.uniform(*RANGE_M)
    return z * random.uniform(*bearings), z


def random_shift(seed: int, seconds: float, bearings: Range = BEARINGS) -> Script:
    """At least this long, with all of the default activities in any plausible order."""
    random = np.random.default_rng(seed)
    body, start = Body.random(random), random_spot(random, bearings)
    script = Script(body, start, random.uniform(0, 360), int(random.integers(2**32)))

    def go() -> None:
        """Far enough to be a walk and not a shuffle."""
        route = [script.at]
        while len(route) < 2 or random.random() < 0.25:
            spots = (random_spot(random, bearings) for _ in range(100))
            route.append(next(s for s in spots if np.hypot(*np.subtract(s, route[-1])) > 1.3))
        script.walk_to(
            *route[1:], facing_deg=random.uniform(0, 360) if random.random() < 0.6 else None
        )

    def height() -> float:
        return float(
            random.uniform(
                *((0.15, 0.5), (0.6, 1.2), (1.2, 1.9))[random.choice(3, p=(0.5, 0.35, 0.15))]
            )
        )

    def stay() -> float:
        return float(np.exp(random.uniform(np.log(3.5), np.log(15))))

    while script.t < seconds:
        if random.random() < 0.7:
            go()
        task = random.choice(("handle", "work", "idle"), p=(0.44, 0.39, 0.17))
        if task == "idle":
            script.idle(1.2 * stay(), IDLE_MIX[random.integers(len(IDLE_MIX))])
        elif task == "work":
            script.work(list(WORK_STANCES)[random.integers(3)], stay())
        else:
            script.pick_up(GRIP_MIX[random.integers(len(GRIP_MIX))], height())
            if random.random() < 0.85:
                go()
            if random.random() < 0.2:
                script.idle(0.6 * stay())
            if random.random() < 0.9:
                script.put_down(height())
            else:
                script.work(list(WORK_STANCES)[random.integers(3)], stay())
        if random.random() < 0.15:
            script.idle(random.uniform(1.5, 4))
    return script


def scripted_crew(seed: int, workers: int, seconds: float, camera: Camera | None = None) -> Scene:
    """Workers share out the view, so that they seldom walk through one another."""
    random = np.random.default_rng(seed)
    camera = camera or random_camera(random)
    scripts = [
        random_shift(int(random.integers(2**32)), seconds + 0.1, bearings)
        for bearings in _shares(workers)
    ]
    things = [*_furnished(random), *(box for script in scripts for box in script.props)]
    motions = [script.motion().lasting(seconds) for script in scripts]
    return Scene(motions, camera, things, seed, seconds)


def recorded_crew(
    seed: int, tracks: Sequence[Track], seconds: float, camera: Camera | None = None
) -> Scene:
    """One worker for each track, facing any way. A short track plays back and forth."""
    random = np.random.default_rng(seed)
    camera = camera or random_camera(random)
    motions: list[Motion] = [
        retarget(track, Body.random(random))
        .lasting(seconds)
        .placed(random_spot(random, bearings), random.uniform(0, 360))
        for track, bearings in zip(tracks, _shares(len(tracks)), strict=True)
    ]
    return Scene(motions, camera, _furnished(random), seed, seconds)


def _shares(workers: int) -> list[Range]:
    width = (BEARINGS[1] - BEARINGS[0]) / max(workers, 1)
    lows = [BEARINGS[0] + width * n for n in range(workers)]
    return [(low + 0.15 * width, low + 0.85 * width) for low in lows]


def _furnished(random: Generator) -> list[props.Box]:
    """A room with things along its far side, clear of the workers."""
    boxes = props.room(int(random.integers(2**32)), depth_m=random.uniform(7.8, 9.5))
    pieces = (props.ladder, props.board, props.pallet, props.bench, props.crate)
    for piece, x in zip(pieces, random.permutation([-3.6, -1.8, 0, 1.8, 3.6]), strict=True):
        boxes += piece((x, random.uniform(6.8, 7.3)), random.uniform(-30, 30))
    return boxes
