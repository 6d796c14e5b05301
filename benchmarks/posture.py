"""Posture and distance

Simulated: one worker a scene walks between spots and works there kneeling, on one knee,
squatting, stooping, standing and overhead, facing a random way, under a random camera at 10 fps.
The scenes pass through capture. The truth is the same posture rule applied to the simulator's own
joints, and the length of the hips' scripted path. The rules were chosen on other seeds.
"""

import math

import numpy as np

from benchmarks.page import table
from capture.runtime.job import CaptureJob
from capture.runtime.observe_frames import observe_frames
from capture.settings import CameraSettings, PoseSettings
from capture.simulator.body import Body
from capture.simulator.crews import random_camera
from capture.simulator.scene import Scene
from capture.simulator.script import Script
from capture.simulator.source import SceneSource
from capture.skeleton.tracks import Track
from service.default_model.trials import captured_tracks
from service.domain.samples import MotionSampler

SEEDS = range(100, 106)
POSTURES = ("bent", "kneeling", "overhead")
JOBS = (
    ("low_work", "kneel"),
    ("low_work", "squat"),
    ("overhead_work", "stand"),
    ("low_work", "half_kneel"),
    ("low_work", "stoop"),
    ("tool_work", "stand"),
)


def trial(seed):
    """The true track, the captured ones, and the metres walked."""
    random = np.random.default_rng(seed)
    script, walked_m = Script(Body.random(random), (0.0, 4.5), seed=seed), 0.0
    for number, (activity, stance) in enumerate(JOBS):
        spot = ((-1) ** number * random.uniform(0.4, 1.1), random.uniform(3.8, 5.2))
        walked_m += math.dist(script.at, spot)
        script.walk_to(spot, facing_deg=random.uniform(0, 360)).work(activity, 5, stance=stance)
    motion = script.motion()
    scene = Scene([motion], random_camera(random, fps=10), seed=seed)
    job = CaptureJob(CameraSettings(source="trial"), PoseSettings(threads=1))
    tracks = captured_tracks(observe_frames(job, source=SceneSource(scene)))
    t = np.arange(scene.frame_count) / 10
    joints = np.array([motion.joints_at(moment) for moment in t], np.float32)
    return Track(t, joints, np.ones(joints.shape[:2], np.float32)), list(tracks.values()), walked_m


def samples_of(*tracks):
    sampler = MotionSampler("trial", 0)
    return [
        sample
        for worker, track in enumerate(tracks)
        for sample in sampler.update(worker, track, [None] * len(track))
    ]


def figures(trials):
    pairs, true_m, found_m = [], 0.0, 0.0
    for truth, tracks, walked_m in trials:
        samples = samples_of(*tracks)
        true_m, found_m = true_m + walked_m, found_m + sum(each.walked_m for each in samples)
        found = {sample.time_ms // 1000: sample for sample in samples}
        pairs += [(true, found.get(true.time_ms // 1000)) for true in samples_of(truth)]
    rows = []
    for posture in POSTURES:
        both = [
            (getattr(true, posture), found and getattr(found, posture)) for true, found in pairs
        ]
        judged = [(true, found) for true, found in both if found is not None]
        shares = (
            np.mean([true for true, _ in both]),
            np.mean([found for _, found in judged]),
            len(judged) / len(both),
            np.mean([true == found for true, found in judged]),
        )
        rows.append([posture, *(f"{share:.1%}" for share in shares)])
    header = ["posture", "true share", "reported share", "seconds judged", "of those, right"]
    return (
        f"{table(header, rows)}\n\nOver {len(pairs)} s, the workers walked {true_m:.0f} m, and "
        f"{found_m:.0f} m was reported."
    )


def measure():
    return figures(map(trial, SEEDS))
