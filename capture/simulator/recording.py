"""A scene as a RealSense recording, with its ground truth beside it."""

import csv
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from capture.simulator.motion import UNLABELLED
from capture.simulator.scene import Scene, WorkerTruth
from capture.skeleton.tracks import Track, write_track
from capture.sources.bag_writer import BagWriter

FIXED_START = 1_750_000_000.0
"""Unix time. Another start rounds the frames' times differently, and tracking magnifies that."""


def truth_folder(bag: Path) -> Path:
    return bag.with_suffix(".truth")


def write_recording(
    scene: Scene,
    bag: Path,
    on_frame: Callable[[], None] = lambda: None,
    started_at: float = FIXED_START,
) -> None:
    """The truth is a track for each worker, whose confidence is 1 where a joint shows."""
    camera = scene.camera
    seen: defaultdict[int, list[tuple[float, WorkerTruth]]] = defaultdict(list)
    with BagWriter(bag, camera.calibration, round(camera.fps), started_at, True) as writer:
        for frame, truths in scene.frames():
            writer.write(frame)
            for truth in truths:
                seen[truth.worker].append((frame.t, truth))
            on_frame()

    folder = truth_folder(bag)
    folder.mkdir(exist_ok=True)
    with (folder / "labels.csv").open("w", newline="") as file:
        labels = csv.writer(file)
        labels.writerow(["sequence", "subject", "start_s", "end_s", "activity"])
        for worker, rows in seen.items():
            name = f"worker-{worker}"
            track = Track(
                np.array([t for t, _ in rows]),
                np.array([truth.joints for _, truth in rows], np.float32),
                np.array([truth.visible for _, truth in rows], np.float32),
            )
            write_track(folder / f"{name}.npz", track)
            for start_s, end_s, activity in scene.motions[worker - 1].segments():
                if activity != UNLABELLED:
                    labels.writerow([name, name, f"{start_s:.3f}", f"{end_s:.3f}", activity])
