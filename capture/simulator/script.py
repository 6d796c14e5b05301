"""Procedural motion: tell a worker what to do, one action after another."""

from dataclasses import replace
from math import degrees, radians
from typing import Literal, Self

import numpy as np

from capture.settings import FloorPoint
from capture.simulator import handwork, postures, rig
from capture.simulator.body import Body
from capture.simulator.camera import Array
from capture.simulator.handwork import Pastime
from capture.simulator.motion import Motion
from capture.simulator.postures import Grip, Load, Stance
from capture.simulator.props import CARDBOARD, Box, ladder
from capture.simulator.rig import HANDS, RATE_HZ, SIDES, X_AXIS
from capture.site.geometry import unit
from capture.skeleton import joints as sk

Work = Literal["overhead_work", "tool_work", "low_work"]

WORK_STANCES: dict[Work, tuple[Stance, ...]] = {
    "overhead_work": ("stand",),
    "tool_work": ("stand", "stand", "stand", "lean", "lean", "lean", "sit"),
    "low_work": ("stoop", "stoop", "squat", "squat", "kneel", "half_kneel"),
}
# Where the hands work, from the neck: degrees above the horizontal, and distance.
WORK_PLACES: dict[Work, tuple[postures.Range, postures.Range]] = {
    "overhead_work": ((18, 80), (0.36, 0.58)),
    "tool_work": ((-60, -12), (0.33, 0.52)),
    "low_work": ((-80, -15), (0.33, 0.5)),
}
RUNG_M = 0.28
LYING_S = 5.0
"""How long a load lies in the scene before it is taken, and after it is left."""


class Script:
    """Each action returns the script, so that they chain. What is not given is drawn at random.

    `facing_deg` is 0 along z, away from the camera, and 90 along x, to the camera's left.
    """

    def __init__(self, body: Body, at: FloorPoint, facing_deg: float = 0.0, seed: int = 0) -> None:
        self.body = body
        self.props: list[Box] = []
        """Seats, and loads while they lie about. Pass them to the scene if they should show."""
        self.load: Load | None = None
        self.handled_s: list[float] = []
        """When each load was grasped or let go."""
        self._random = random = np.random.default_rng(seed)
        self._tool_side = int(random.random() < 0.85)
        self._cadence = random.uniform(0.9, 1.12)
        self._seat_pitch = np.random.default_rng([seed, 1]).uniform(0.15, 0.8)
        self._gait = postures.walking(random)
        self._poses = [self._gait[None]]
        self._paths = [np.array([[*at, radians(facing_deg)]])]
        self._activities: list[str] = []
        self._loads: list[Load | None] = []

    @property
    def t(self) -> float:
        return len(self._activities) / RATE_HZ

    @property
    def at(self) -> FloorPoint:
        x, z, _ = self._paths[-1][-1]
        return float(x), float(z)

    def walk_to(
        self, *points: FloorPoint, facing_deg: float | None = None, speed: float | None = None
    ) -> Self:
        """Through the points in turn. With a load in the hands, this is `carry`."""
        pose = self._gait
        if self.load:
            pose = self.load.held(pose)
        elif self._random.random() < 0.15:
            pose = postures.resting("stand", self._random, pose)
            pose[list(rig.SWINGS)] = 0.1
        self._get_up(pose)
        speed = speed or self._random.uniform(0.6, 1.2 if self.load else 1.5)
        corners = np.array([self.at, *points])
        distances = np.r_[0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1))]
        along = np.arange(-0.3, distances[-1] / speed + 0.3, 1 / RATE_HZ) * speed
        line = np.column_stack([np.interp(along, distances, axis) for axis in corners.T])
        line = rig.smoothed(line, 0.7)
        step = np.gradient(line, axis=0)
        before = self._paths[-1][-1, 2]
        heading = np.unwrap(np.r_[before, np.arctan2(step[:, 0], step[:, 1])])[1:]
        heading = rig.smoothed(heading[:, None], 0.8)[:, 0]
        t = np.arange(len(line)) / RATE_HZ
        heading += (before - heading[0]) * (1 - rig.ease(t / min(0.9, t[-1])))
        if facing_deg is not None:
            turn = (radians(facing_deg) - heading[-1] + np.pi) % (2 * np.pi) - np.pi
            heading += turn * rig.ease(1 + (t - t[-1]) / min(0.9, t[-1]))
        poses = pose + handwork.swaying(len(t), 0.7, self._random)
        self._add("carry" if self.load else "walk", poses, 0.5, np.column_stack([line, heading]))
        return self

    def idle(
        self, seconds: float, stance: Stance = "stand", pastime: Pastime | None = None
    ) -> Self:
        """Hands at rest, or at a pastime. With a load in them, this is `carry`."""
        random, count = self._random, _count(seconds)
        if self.load:
            pose = self.load.held(postures.stance("stand", random))
            self._add("carry", pose + handwork.swaying(count, random.uniform(0.3, 1.3), random))
            return self
        first = postures.resting(stance, random)
        self._get_up(first)
        poses = first + handwork.swaying(count, random.uniform(0.1, 1.6), random)
        if pastime:
            poses += handwork.passing_time(pastime, first, count, random)
        elif seconds > 5:
            change = postures.resting(stance, random, first) - first
            poses += handwork.bouts(count, (4, 20), (6, 30), random) * change
            poses += handwork.fidgeting(first, count, random)
        self._seat(stance, first, seconds)
        self._add("idle", poses, path=self._shuffling(count, stance))
        return self

    def work(
        self, activity: Work, seconds: float, tool: str | None = None, stance: Stance | None = None
    ) -> Self:
        """`tool` is a key of `handwork.TOOLS`. Whatever was carried is used up."""
        random, count, side = self._random, _count(seconds), self._tool_side
        stance = stance or WORK_STANCES[activity][random.integers(len(WORK_STANCES[activity]))]
        pose = postures.stance(stance, random)
        elevation, reach = (random.uniform(*limits) for limits in WORK_PLACES[activity])
        spot = reach * np.array([0, np.sin(radians(elevation)), np.cos(radians(elevation))])
        spot[1] = max(spot[1], 0.12 - rig.neck_of(pose)[1])
        pose[HANDS[side]] = spot + X_AXIS * SIDES[side] * random.uniform(0.03, 0.24)
        if random.random() < 0.8:
            beside = X_AXIS * SIDES[1 - side] * random.uniform(0.03, 0.28)
            pose[HANDS[1 - side]] = spot + beside + random.normal(0, 0.04, 3)
        if activity == "overhead_work" and random.random() < 0.25:
            pose[HANDS[1 - side]] = random.uniform((-0.25, -0.5, 0.1), (0.25, -0.15, 0.35))
        pose[rig.ELBOWS_OUT] = random.uniform(0.2, 1.2)
        pose[rig.NOD] -= 0.35 * radians(elevation)
        if random.random() < 0.3:  # Off to one side, with the trunk following.
            aside = random.normal(0, 0.13)
            pose[[HANDS[0].start, HANDS[1].start]] += aside
            pose[rig.TWIST] += 1.5 * aside
            pose[rig.ROLL] += random.normal(0, 0.13)
        if activity == "overhead_work":
            pose[rig.PITCH] -= random.uniform(0, 0.12)
        chosen = handwork.TOOLS[tool or str(random.choice(list(handwork.HAND_TOOLS)))]
        if chosen.handle_m:
            along = unit(random.normal((0, 0, 0), (1, 0.4, 0.6)))
            along *= np.sign(along[0]) * random.uniform(*chosen.handle_m) / 2
            middle = spot + X_AXIS * random.normal(0, 0.12)
            pose[HANDS[0]], pose[HANDS[1]] = middle + along, middle - along
        self.load = None
        self._seat(stance, pose, seconds)
        poses = pose + handwork.working(chosen, pose, side, count, random)
        self._add(activity, poses, path=self._shuffling(count, stance))
        return self

    def climb(self, rungs: int = 3) -> Self:
        """Up a ladder that stands just in front, and down again."""
        random = self._random
        pose = postures.stance("stand", random)
        pose[rig.PITCH], pose[rig.KNEES_OUT] = random.uniform(0.1, 0.4), random.uniform(0.1, 0.5)
        self._get_up(pose)
        t = np.arange(_count(2 * rungs * random.uniform(0.6, 1.2))) / RATE_HZ
        rung = rungs * (1 - np.abs(1 - 2 * t / t[-1]))
        poses = pose + handwork.swaying(len(t), 1.0, random)
        grasp = random.uniform((0.16, -0.3, 0.24), (0.24, 0.05, 0.38))
        # Either each foot takes every other rung, or one follows the other onto each.
        stride = int(random.integers(1, 3))
        for side, sign in enumerate(SIDES):
            phase = rung / stride + side / 2
            reached = stride * (np.floor(phase) + rig.ease(2 * (phase % 1)) - side)
            poses[:, rig.FEET[side]] += np.outer(reached.clip(0), (0, RUNG_M, 0))
            poses[:, rig.FEET[side]][:, 2] += 0.14
            reach = np.outer(np.sin(2 * np.pi * phase), (0, -0.08 * stride, 0))
            poses[:, HANDS[side]] = grasp * (sign, 1, 1) + reach
        poses[:, 1] += RUNG_M * rung - 0.06
        x, z, heading = self._paths[-1][-1]
        at = (x + 0.7 * np.sin(heading), z + 0.7 * np.cos(heading))
        times = {"start_s": self.t, "end_s": self.t + t[-1]}
        self.props += [replace(box, **times) for box in ladder(at, degrees(heading), 2.4)]
        self._add("climb", poses, 0.6)
        return self

    def pick_up(self, grip: Grip = "box", height_m: float = 0.2) -> Self:
        """Takes a load from this height, just in front."""
        load = postures.load(grip, self._random)
        self._reach("pick_up", load, height_m, (-LYING_S, 0))
        self.load = load
        self._hold("pick_up", load.held(self._gait))
        return self

    def put_down(self, height_m: float = 0.2) -> Self:
        if self.load is None:
            raise ValueError("Nothing is being carried.")
        self._reach("put_down", self.load, height_m, (0, LYING_S))
        self.load = None
        self._hold("put_down", self._gait)
        return self

    def wait_until(self, t: float) -> Self:
        """Stands as at the script's start, so that a script that ends where it began can loop."""
        self._add("idle", np.tile(self._gait, (_count(t - self.t), 1)))
        return self

    def motion(self) -> Motion:
        poses, path = np.vstack(self._poses[1:]), np.vstack(self._paths[1:])
        joints = rig.joints_of(self.body, rig.smoothed(poses, 0.1), path, self._cadence)
        loads = np.zeros((len(poses), 7))
        ids = np.array([id(load) for load in self._loads])
        for key, load in {id(load): load for load in self._loads if load}.items():
            held = ids == key
            loads[held] = _load_boxes(load, joints[held], path[held, 2])
        t = np.arange(len(poses)) / RATE_HZ
        return Motion(self.body, t, joints, np.array(self._activities), loads)

    def _reach(self, activity: str, load: Load, height_m: float, lying: postures.Range) -> None:
        pose, place = postures.reaching(height_m / self.body.scale, self._random)
        aside = self._random.normal(0, 0.1)
        place[0] += aside
        pose[rig.TWIST] += 2 * aside
        for side, hand in load.hands.items():
            pose[HANDS[side]] = place + X_AXIS * np.clip(hand[0], -0.3, 0.3)
        self._hold(activity, pose)
        self._hold(activity, pose, self._random.uniform(0.1, 0.5))
        self.handled_s.append(self.t)
        path = self._paths[-1][[-1, -1]]
        joints = rig.joints_of(self.body, np.array([pose, pose]), path, self._cadence)
        x, y, z, width, height, depth, yaw_deg = _load_boxes(load, joints, path[:, 2])[0]
        start_s, end_s = (self.t + seconds for seconds in lying)
        size = (width, height, depth)
        self.props.append(Box((x, y, z), size, CARDBOARD, yaw_deg, 0, start_s, end_s))

    def _get_up(self, pose: Array) -> None:
        """Rising from the floor or a seat is the end of what was done there."""
        if rig.neck_of(pose)[1] - rig.neck_of(self._poses[-1][-1])[1] > 0.2:
            self._hold(self._activities[-1], pose, self._random.uniform(0.7, 1.2))

    def _seat(self, stance: Stance, pose: Array, seconds: float) -> None:
        if stance == "sit":
            x, z, heading = self._paths[-1][-1]
            height = (pose[1] - 0.11) * self.body.scale
            centre, size = (x, height / 2, z), (0.42, height, 0.3)
            times = {"start_s": self.t, "end_s": self.t + seconds + 0.5}
            self.props.append(Box(centre, size, CARDBOARD, degrees(heading), **times))

    def _shuffling(self, count: int, stance: Stance) -> Array | None:
        """People on their feet take a small step or turn now and then."""
        if stance not in ("stand", "lean", "stoop") or self._random.random() < 0.5:
            return None
        steps = handwork.hops(count, 3, (3, 10), self._random) * (0.07, 0.07, 0.16)
        from_an_end_s = np.minimum(np.arange(count), np.arange(count)[::-1])[:, None] / RATE_HZ
        return np.asarray(self._paths[-1][-1] + steps * rig.ease(from_an_end_s / 1.5))

    def _effort(self, pose: Array) -> float:
        """Roughly how far, in metres, the body is from `pose`."""
        last = self._poses[-1][-1]
        trunk = float(np.linalg.norm(rig.neck_of(pose) - rig.neck_of(last)))
        hands = max(float(np.linalg.norm(pose[hand] - last[hand])) for hand in HANDS)
        return trunk + 0.5 * hands

    def _blend_s(self, pose: Array) -> float:
        return (0.5 + 0.75 * self._effort(pose)) * self._random.uniform(0.8, 1.35)

    def _hold(self, activity: str, pose: Array, seconds: float | None = None) -> None:
        """Moves into `pose`."""
        seconds = seconds or self._blend_s(pose)
        self._add(activity, np.tile(pose, (_count(seconds), 1)), seconds)

    def _add(
        self, activity: str, poses: Array, blend_s: float | None = None, path: Array | None = None
    ) -> None:
        count = len(poses)
        blend = min((blend_s or self._blend_s(poses[0])) * RATE_HZ, count)
        share = rig.ease(np.arange(1, count + 1) / blend)[:, None]
        last = self._poses[-1][-1]
        blended = poses * share + last * (1 - share)
        for hand in HANDS:  # A hand rises and falls in an arc, not through the shoulder.
            rise = abs(poses[0, hand][1] - last[hand][1])
            blended[:, hand][:, 2:] += rise * share * (1 - share)
        if _is_seated(last) != _is_seated(poses[0]) and activity == "idle":
            # Sitting down and standing up both swing the trunk forwards over the feet.
            swing = (4 * share * (1 - share))[:, 0] * self._seat_pitch
            blended[:, rig.PITCH] += swing
            blended[:, 2] -= 0.15 * swing
        self._poses.append(blended)
        self._paths.append(np.tile(self._paths[-1][-1], (count, 1)) if path is None else path)
        self._activities += [activity] * count
        self._loads += [self.load] * count


def _is_seated(pose: Array) -> bool:
    return bool(min(pose[foot][2] for foot in rig.FEET) > 0.1 and pose[1] < 0.75)


def _count(seconds: float) -> int:
    return max(round(seconds * RATE_HZ), 2)


def _load_boxes(load: Load, joints: Array, heading: Array) -> Array:
    hands = joints[:, [sk.LEFT_WRIST + side for side in load.hands]].mean(axis=1)
    centres = hands + rig.turned(np.broadcast_to(load.offset, hands.shape), heading)
    return np.column_stack([centres, np.broadcast_to(load.size, hands.shape), np.degrees(heading)])
