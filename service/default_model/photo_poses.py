"""Skeletons that the pose network finds in photographs, set in motion.

They bring real postures, and the errors that pose has on real pixels, which rendering lacks.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from capture.pose import open_backend
from capture.pose.landmarks import Region
from capture.settings import PoseSettings
from capture.simulator import handwork, postures
from capture.simulator.body import Body
from capture.simulator.camera import Array
from capture.simulator.motion import Motion
from capture.simulator.rig import HANDS, RATE_HZ, turned
from capture.skeleton import joints as body
from service.default_model.errors import ErrorBank
from service.default_model.photos import Photo
from service.default_model.trials import HIPS
from service.recognition.dataset import Recording

_LANDMARKS = [7, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
_RIGHT_EAR = 8
_LEAST_HEAT = 0.3
_COPIES = 2
_SECONDS = (3, 9)
_WRISTS, _ELBOWS = [body.LEFT_WRIST, body.RIGHT_WRIST], [body.LEFT_ELBOW, body.RIGHT_ELBOW]
_SHOULDERS = [body.LEFT_SHOULDER, body.RIGHT_SHOULDER]


@dataclass(frozen=True)
class PhotoPose:
    appearance: str
    joints: Array
    """`[13, 3]` from the hips, y up."""
    confidence: Array


def find_poses(photos: Sequence[Photo]) -> Iterator[PhotoPose]:
    """Of those who do not walk, since one picture holds no stride."""
    with closing(open_backend(PoseSettings(threads=1))) as backend:
        for photo in (photo for photo in photos if photo.appearance != "walking"):
            image, (low, high) = photo.image(), photo.box_px.reshape(2, 2)
            x, y = (low + high) / 2
            region = Region(x, y, 1.3 * (high - low).max())
            for _ in range(2):
                (found,) = backend.estimate(image, [region])
                region = found.next_region
            shoulders = found.pixels[_LANDMARKS][_SHOULDERS, :2].mean(axis=0)
            theirs = ((low <= shoulders) & (shoulders <= high)).all()
            if theirs and np.sort(found.heat[_LANDMARKS])[-5] > _LEAST_HEAT:
                joints = found.world[_LANDMARKS].astype(float)
                joints[body.HEAD] = (joints[body.HEAD] + found.world[_RIGHT_EAR]) / 2
                confidence = found.visibility[_LANDMARKS].astype(float)
                yield PhotoPose(photo.appearance, joints * (-1, -1, 1), confidence)


def animated(
    poses: Sequence[PhotoPose], bank: ErrorBank, random: np.random.Generator
) -> Iterator[Recording]:
    for number, pose in enumerate([*poses] * _COPIES):
        captured = bank.disturb(f"photo-{number}", _motion(pose, random), False, random)
        track = captured.recording.track
        # The photograph has its own lasting errors, so only the jitter is borrowed.
        joints = track.joints - (track.joints - captured.truth).mean(axis=0, dtype=np.float32)
        confidence = np.tile(pose.confidence.astype(np.float32), (len(track), 1))
        yield replace(
            captured.recording, track=replace(track, joints=joints, confidence=confidence)
        )


def _motion(pose: PhotoPose, random: np.random.Generator) -> Motion:
    count = int(random.uniform(*_SECONDS) * RATE_HZ)
    activity = {"resting": "idle", "carrying": "carry"}.get(pose.appearance) or _work(pose.joints)
    moves = handwork.swaying(count, random.uniform(0.3, 1.6), random)
    if pose.appearance == "working":
        tool = handwork.TOOLS[str(random.choice(list(handwork.TOOLS)))]
        stance = postures.stance("stand", random)
        moves = handwork.working(tool, stance, int(random.integers(2)), count, random)
    hands = np.stack([moves[:, hand] for hand in HANDS], axis=1)
    left = pose.joints[body.LEFT_SHOULDER] - pose.joints[body.RIGHT_SHOULDER]
    hands = turned(hands, np.arctan2(-left[2], left[0]))
    joints = np.tile(pose.joints, (count, 1, 1))
    joints[:, _WRISTS] += hands
    joints[:, _ELBOWS] += hands / 2
    joints[:, : body.LEFT_HIP] += moves[:, None, :3]
    t = np.arange(count) / RATE_HZ
    return Motion(Body(), t, joints, np.full(count, activity), np.zeros((count, 7)))


def _work(joints: Array) -> str:
    """The kind of work that a posture is, as the activities define it."""
    neck = joints[_SHOULDERS].mean(axis=0) - joints[HIPS].mean(axis=0)
    thighs = joints[HIPS, 1] - joints[[body.LEFT_KNEE, body.RIGHT_KNEE], 1]
    if neck[1] < 0.7 * np.linalg.norm(neck) or thighs.max() < 0.15:
        return "low_work"
    return "overhead_work" if joints[_WRISTS, 1].max() > neck[1] + 0.05 else "tool_work"
