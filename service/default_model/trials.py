"""Simulated trials, and what capture makes of them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from capture.runtime.messages import CrewUpdate, Message
from capture.simulator.camera import Array, Camera
from capture.simulator.crews import (
    USUAL_TASKS,
    Area,
    TaskMix,
    random_camera,
    recorded_crew,
    scripted_crew,
)
from capture.simulator.motion import UNLABELLED, Motion
from capture.simulator.props import Box
from capture.simulator.scene import Scene
from capture.skeleton import joints as body
from capture.skeleton.tracks import Track, concatenate
from service.recognition.dataset import Recording
from service.recognition.labels import Label

VIEWS = (
    *("whole", "video", "whole", "barrier", "high", "close_video"),
    *("whole", "high_video", "close", "whole", "close_video"),
)
"""Scripted trials take these in turn. `barrier` and the close views hide the legs."""
DOORS = ((2.6, 2.4), (-2.6, 2.4), (1.5, 0.6), (-1.5, 0.6), (0.5, -0.1), (-0.5, -0.1))
HIPS = [body.LEFT_HIP, body.RIGHT_HIP]
# A sighting whose direction from the camera is further than this from the worker's is not of them.
SAME_BEARING = 0.1


@dataclass(frozen=True, slots=True)
class Captured:
    recording: Recording
    truth: Array
    """`[T, 13, 3]`: the true joints at each sighting."""
    has_depth: bool


def scripted_trial(
    seed: int, seconds: float, view: str, fps: float, tasks: TaskMix = USUAL_TASKS
) -> Scene:
    random = np.random.default_rng([seed, 1])
    camera, area, workers = random_camera(random, fps), Area(), 2
    if view.startswith("close"):
        height_m = random.uniform(1.2, 2.9)
        tilt_deg = float(np.degrees(np.arctan2(height_m - random.uniform(0.9, 1.4), 2.3)))
        camera = Camera(height_m, tilt_deg, random.uniform(-3, 3), fps=fps)
        area, workers = Area((1.6, 3.2), (-0.42, 0.42), DOORS), 1
    elif view.startswith("high"):
        height_m = random.uniform(3.2, 5.5)
        tilt_deg = float(np.degrees(np.arctan2(height_m - 1.0, 3.6)))
        camera, area = Camera(height_m, tilt_deg, random.uniform(-3, 3), fps=fps), Area((2.6, 4.8))
    camera = replace(camera, has_depth=not view.endswith("video"))
    scene = scripted_crew(seed, workers, seconds, camera, area, tasks)
    if view != "barrier":
        return scene
    # Its top is in line with the knees of someone in the middle of the area.
    top_m = camera.height_m + (0.55 - camera.height_m) * 2.6 / 4.5
    barrier = Box((0, top_m - 0.3, 2.6), (3.2, 0.6, 0.05))
    return Scene(scene.motions, camera, [*scene.props, barrier], seed, seconds)


def recorded_trial(seed: int, recording: Recording, fps: float) -> Scene:
    """Labelled motion capture on a random body, before a random camera."""
    track = recording.track
    camera = random_camera(np.random.default_rng([seed, 1]), fps)
    scene = recorded_crew(seed, [track], float(track.t[-1] - track.t[0]), camera)
    motion = with_labels(scene.motions[0], recording)
    return Scene([motion], camera, scene.props, seed, scene.duration_s)


def with_labels(motion: Motion, recording: Recording) -> Motion:
    """`motion` is the recording, retargeted."""
    t, activity = motion.t + recording.track.t[0], motion.activity
    for label in recording.labels:
        activity = np.where((t >= label.start_s) & (t < label.end_s), label.activity, activity)
    return replace(motion, activity=activity)


def labels_of(motion: Motion, name: str) -> tuple[Label, ...]:
    segments = motion.segments()
    return tuple(Label(name, *segment, name) for segment in segments if segment[2] != UNLABELLED)


def captured_tracks(messages: Iterable[Message]) -> dict[int, Track]:
    pieces: defaultdict[int, list[Track]] = defaultdict(list)
    for message in messages:
        for update in message.workers if isinstance(message, CrewUpdate) else ():
            pieces[update.worker].append(update.track)
    return {worker: concatenate(own) for worker, own in pieces.items()}


def identify(track: Track, scene: Scene) -> tuple[Motion, Array]:
    """Whom a captured track follows, and their true joints at its sightings."""
    truths = [motion.joints_at(track.t) for motion in scene.motions]
    which = int(np.argmin([np.median(_bearing_error(track, truth)) for truth in truths]))
    return scene.motions[which], truths[which]


def labelled(name: str, scene: Scene, tracks: Iterable[Track]) -> list[Captured]:
    found = []
    for number, track in enumerate(tracks):
        motion, truth = identify(track, scene)
        kept = _bearing_error(track, truth) < SAME_BEARING
        if kept.sum() > scene.camera.fps:
            labels = labels_of(motion, f"{name}-{number}")
            recording = Recording(f"{name}-{number}", track[kept], labels)
            found.append(Captured(recording, truth[kept], scene.camera.has_depth))
    return found


def _bearing_error(track: Track, truth: Array) -> Array:
    seen, true = track.joints[:, HIPS].mean(axis=1), truth[:, HIPS].mean(axis=1)
    error = np.abs(np.arctan2(seen[:, 0], seen[:, 2]) - np.arctan2(true[:, 0], true[:, 2]))
    return np.asarray(np.nan_to_num(error, nan=np.pi))
