"""Simulated crews driven by motion capture, and how a tracker's output is scored on them."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, groupby, pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.page import DATA
from capture.crew import Sighting
from capture.simulator import props
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.motion import Motion, retarget
from capture.simulator.scene import Scene, WorkerTruth
from capture.skeleton.joints import SEEN_CONFIDENCE
from capture.skeleton.tracks import read_track

MOCAP = DATA / "tracks" / "cmu_mocap"
WORK = ("hammer", "saw", "screw", "wrench", "pull_nail", "bend_pick_up", "reach_up", "handle_box")
TRUNK = [1, 2, 7, 8]
MATCH_M = 0.5


def _recorded(activities: Sequence[str], random: np.random.Generator) -> Motion:
    activity = random.choice(activities)
    with (MOCAP / "trials.csv").open() as file:
        names = [
            row["sequence"]
            for row in csv.DictReader(file)
            if row["activity"] == activity and "uneven" not in row["description"]
        ]
    track = read_track(MOCAP / f"{random.choice(names)}.npz")
    if activity != "walk":
        track = track[random.integers(len(track.t) // 2) :]
    return retarget(track, Body.random(random))


def _camera(random: np.random.Generator) -> Camera:
    height = random.uniform(1.3, 2.8)
    tilt = np.degrees(np.arctan2(height - 0.9, 3.6)) + random.uniform(-3, 3)
    return Camera(height, tilt, random.uniform(-6, 6))


def working_crew(seed: int, workers: int, seconds: float) -> Scene:
    """Workers at their stations from the first frame, at 2 to 6 m, facing evenly all ways."""
    random = np.random.default_rng([seed, workers])
    bearings = np.radians(np.linspace(-30, 30, 2 * workers + 1)[1::2] + random.uniform(-3, 3))
    ranges = 2 + 4 * (random.permutation(workers) + random.random(workers)) / workers
    facings = 360 * (random.permutation(workers) + random.random()) / workers
    motions = [
        _recorded(WORK, random).lasting(seconds).placed((r * np.sin(b), r * np.cos(b)), facing)
        for b, r, facing in zip(bearings, ranges, facings, strict=True)
    ]
    spots = np.concatenate([motion.joints[::10, 7, ::2] for motion in motions])
    boxes = props.room(seed, depth_m=random.uniform(6.8, 8.5))
    for make in (props.ladder, props.pallet, props.crate, props.bench, props.ladder):
        z = random.uniform(2.5, 6.5)
        at = (random.uniform(-0.6, 0.6) * z, z)
        if np.linalg.norm(spots - at, axis=1).min() > 1.0:
            boxes += make(at, random.uniform(0, 180))
    return Scene(motions, _camera(random), boxes, seed)


def crossing_crew(seed: int, seconds: float) -> Scene:
    """Three pace across the view in lanes, before and behind a fourth at work and a board."""
    random = np.random.default_rng([seed, 0])
    lanes = random.permutation([3.0, 3.9, 4.8, 5.7])
    motions = []
    for z in lanes[:3]:
        walk = _recorded(["walk"], random).placed((0, 0), random.choice([90, 270]))
        within = np.abs(walk.joints[:, 7, 0]) < 0.4 * z
        walk = Motion(
            walk.body, walk.t[within], walk.joints[within], walk.activity[within], walk.load[within]
        )
        start = random.uniform(0, 4)
        facing = random.choice([90, 270]) + random.uniform(-6, 6)
        walk = walk.placed((random.uniform(-0.3, 0.3), z), facing).lasting(seconds + start)
        motions.append(walk.delayed(-start - walk.t[0]))
    at = (random.uniform(-0.8, 0.8), lanes[3])
    motions.append(_recorded(WORK, random).lasting(seconds).placed(at, random.uniform(0, 360)))
    boxes = props.room(seed) + props.ladder((random.uniform(-3, 3), 7.0))
    if seed % 2:
        boxes += props.board((random.choice([-1.2, 1.2]), 4.35), size=(0.9, 2.2))
    return Scene(motions, _camera(random), boxes, seed)


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[np.ndarray] = field(default_factory=list)
    """Metres, `[13]` for each matched sighting."""
    visible: list[np.ndarray] = field(default_factory=list)
    marked_seen: list[np.ndarray] = field(default_factory=list)

    def add(self, truths: dict[float, list[WorkerTruth]], sightings: Iterable[Sighting]) -> None:
        """`truths` holds every moment at which the tracker looked."""
        reported = defaultdict(list)
        for sighting in sightings:
            reported[sighting.t].append(sighting)
        numbers: dict[int, list[int]] = defaultdict(list)
        strays: dict[int, list[float]] = defaultdict(list)
        for t, present in truths.items():
            matches = match(present, reported[t])
            for truth in present:
                sighting = matches.get(truth.worker)
                if truth.exposed.mean() >= 0.5:
                    self.counts["in view"] += 1
                    self.counts["tracked"] += sighting is not None
                if sighting is not None:
                    numbers[truth.worker].append(sighting.worker)
                    self.errors.append(np.linalg.norm(sighting.joints - truth.joints, axis=1))
                    self.visible.append(truth.visible)
                    self.marked_seen.append(sighting.confidence >= SEEN_CONFIDENCE)
            for sighting in reported[t]:
                self.counts["sightings"] += 1
                if not any(sighting is matched for matched in matches.values()):
                    self.counts["strays"] += 1
                    strays[sighting.worker].append(t)
        self.counts["false workers"] += sum(_longest_run_s(ts) >= 1 for ts in strays.values())
        self.counts["switches"] += sum(len(list(groupby(ids))) - 1 for ids in numbers.values())
        self.counts["crossings"] += _crossings(list(truths.values()))


def match(truths: Sequence[WorkerTruth], sightings: Sequence[Sighting]) -> dict[int, Sighting]:
    """Pairs workers with sightings one to one, by the middle of the trunk."""
    if not truths or not sightings:
        return {}
    true = np.array([truth.joints[TRUNK].mean(axis=0) for truth in truths])
    found = np.array([np.nanmean(sighting.joints[TRUNK], axis=0) for sighting in sightings])
    apart = np.minimum(np.linalg.norm(true[:, None] - found, axis=2), MATCH_M)
    pairs = zip(*linear_sum_assignment(apart), strict=True)
    return {truths[i].worker: sightings[k] for i, k in pairs if apart[i, k] < MATCH_M}


def _longest_run_s(times: list[float]) -> float:
    runs = np.split(times, np.flatnonzero(np.diff(times) > 0.3) + 1)
    return float(max(run[-1] - run[0] for run in runs))


def _crossings(moments: list[list[WorkerTruth]]) -> int:
    """How often two workers change places from left to right, by at least a body's width."""
    sides = defaultdict(list)
    for present in moments:
        for first, second in combinations(present, 2):
            apart = first.pixels[TRUNK, 0].mean() - second.pixels[TRUNK, 0].mean()
            if abs(apart) > 40:
                sides[first.worker, second.worker].append(apart > 0)
    return sum(a != b for order in sides.values() for a, b in pairwise(order))
