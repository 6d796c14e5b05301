"""Seeded scenes: a camera hung at random, and workers who each go about a random shift."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from capture.settings import FloorPoint
from capture.simulator import props
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.handwork import Pastime
from capture.simulator.motion import retarget
from capture.simulator.postures import WHEELED, Grip, Range, Stance
from capture.simulator.scene import Scene
from capture.simulator.script import WORK_STANCES, Script
from capture.skeleton.tracks import Track

Option = TypeVar("Option")

# Loads lie near the floor, on a bench or on a shelf.
HEIGHT_MIX: tuple[Range, ...] = (*((0.15, 0.5),) * 4, *((0.6, 1.2),) * 3, (1.2, 1.9))
SHORTEST_WALK_M = 1.3
AWAY_S = 3.0


@dataclass(frozen=True, slots=True)
class TaskMix:
    """What workers do. In each tuple of names, all entries are equally likely."""

    chances: tuple[float, float, float, float] = (0.4, 0.42, 0.18, 0.0)
    """That the next task is to move a load, to work, to wait, and to climb."""
    grips: tuple[Grip, ...] = ("box", "box", "box", "panel", "small", "bucket", "shoulder", "sheet")
    rests: tuple[Stance, ...] = (*("stand",) * 8, "sit", "sit", "lean", "squat")
    pastimes: tuple[Pastime | None, ...] = (None,)
    tools: tuple[str | None, ...] = (None,)
    """None is any hand tool."""
    speeds: tuple[float | None, ...] = (None,)
    """None is a usual pace."""


USUAL_TASKS = TaskMix()
ALL_TASKS = TaskMix(
    (0.3, 0.37, 0.26, 0.07),
    (*USUAL_TASKS.grips, "high", "high", "push", "push", "pull"),
    (*USUAL_TASKS.rests, "sit", "sit", "squat"),
    (*(None,) * 6, "talking", "talking", "pointing", "calling", "texting"),
    (*(None,) * 6, "torch", "pipe", "pipe", "broom"),
    (*(None,) * 8, 0.35, 0.5),
)
"""Adds carts, ladders, long tools, slow walks, talk and phones."""


@dataclass(frozen=True, slots=True)
class Area:
    """A wedge of floor. By default, the part in which a whole body shows."""

    z_m: Range = (3.2, 5.8)
    bearings: Range = (-0.5, 0.5)
    """x over z."""
    doors: tuple[FloorPoint, ...] = ()
    """Spots out of view. Workers come from one, and now and then go back for a while."""

    def spot(self, random: Generator) -> FloorPoint:
        z = random.uniform(*self.z_m)
        return z * random.uniform(*self.bearings), z

    def shared(self, workers: int) -> list["Area"]:
        """Side by side, so that workers seldom walk through one another."""
        edges = np.linspace(*self.bearings, workers + 1)
        margin = 0.15 * (self.bearings[1] - self.bearings[0]) * (workers > 1) / max(workers, 1)
        return [
            replace(self, bearings=(edges[n] + margin, edges[n + 1] - margin))
            for n in range(workers)
        ]


IN_FULL_VIEW = Area()


def random_camera(random: Generator, fps: float = 30.0) -> Camera:
    """At 1.3 to 3 m, aimed at the middle of the default area."""
    height_m = random.uniform(1.3, 3.0)
    tilt_deg = float(np.degrees(np.arctan2(height_m - 1.0, 4.0))) + random.uniform(-2, 2)
    return Camera(height_m, tilt_deg, random.uniform(-4, 4), fps=fps)


def random_shift(
    seed: int, seconds: float, area: Area = IN_FULL_VIEW, tasks: TaskMix = USUAL_TASKS
) -> Script:
    """At least this long, with these tasks in any plausible order."""
    random = np.random.default_rng(seed)

    def door() -> FloorPoint:
        return area.doors[random.integers(len(area.doors))]

    body, start = Body.random(random), door() if area.doors else area.spot(random)
    script = Script(body, start, random.uniform(0, 360), int(random.integers(2**32)))

    def go() -> None:
        if area.doors and script.t > 0 and random.random() < 0.45:
            script.walk_to(door()).idle(AWAY_S)
        route = [script.at]
        while len(route) < 2 or random.random() < 0.25:
            spots = np.array([area.spot(random) for _ in range(20)])
            distances = np.linalg.norm(spots - route[-1], axis=1)
            x, z = spots[distances.clip(max=SHORTEST_WALK_M).argmax()]
            route.append((x, z))
        facing_deg = random.uniform(0, 360) if random.random() < 0.6 else None
        script.walk_to(*route[1:], facing_deg=facing_deg, speed=pick(tasks.speeds))

    def pick(options: Sequence[Option]) -> Option:
        return options[int(random.integers(len(options)))]

    def height(grip: Grip) -> float:
        return 0.9 if grip in WHEELED else random.uniform(*pick(HEIGHT_MIX))

    def stay() -> float:
        return float(np.exp(random.uniform(np.log(3.5), np.log(15))))

    def work() -> None:
        script.work(pick(list(WORK_STANCES)), stay(), pick(tasks.tools))

    while script.t < seconds:
        if random.random() < 0.65 or (area.doors and script.t == 0):
            go()
        task = random.choice(("handle", "work", "idle", "climb"), p=tasks.chances)
        if task == "idle":
            script.idle(1.2 * stay(), pick(tasks.rests), pick(tasks.pastimes))
        elif task == "climb":
            script.climb(int(random.integers(2, 5)))
        elif task == "work":
            work()
        else:
            grip = pick(tasks.grips)
            script.pick_up(grip, height(grip))
            if random.random() < 0.85:
                go()
            if random.random() < 0.2:
                script.idle(0.45 * stay())
            if random.random() < 0.9:
                script.put_down(height(grip))
            else:
                work()
        if random.random() < 0.15:
            script.idle(random.uniform(1.5, 4))
    return script


def scripted_crew(
    seed: int,
    workers: int,
    seconds: float,
    camera: Camera | None = None,
    area: Area = IN_FULL_VIEW,
    tasks: TaskMix = USUAL_TASKS,
) -> Scene:
    random = np.random.default_rng(seed)
    camera = camera or random_camera(random)
    scripts = [
        random_shift(int(random.integers(2**32)), seconds + 0.1, share, tasks)
        for share in area.shared(workers)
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
    motions = [
        retarget(track, Body.random(random))
        .lasting(seconds)
        .placed(share.spot(random), random.uniform(0, 360))
        for track, share in zip(tracks, IN_FULL_VIEW.shared(len(tracks)), strict=True)
    ]
    return Scene(motions, camera, _furnished(random), seed, seconds)


def _furnished(random: Generator) -> list[props.Box]:
    """A room with things along its far side, clear of the workers."""
    boxes = props.room(int(random.integers(2**32)), depth_m=random.uniform(7.8, 9.5))
    pieces: list[Callable[[FloorPoint, float], list[props.Box]]]
    pieces = [props.ladder, props.board, props.pallet, props.bench, props.crate]
    for piece, x in zip(pieces, random.permutation([-3.6, -1.8, 0, 1.8, 3.6]), strict=True):
        boxes += piece((x, random.uniform(6.8, 7.3)), random.uniform(-30, 30))
    return boxes
