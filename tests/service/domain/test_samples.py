import numpy as np
import pytest

from capture.skeleton import joints as skeleton
from capture.skeleton.tracks import Track, read_track
from service.domain.samples import MotionSampler

STANDING = np.array(
    [(0, 1.65, 0)]
    + [(side * 0.15, y, 0) for y in (1.45, 1.15, 0.9, 0.95, 0.5, 0.08) for side in (1, -1)]
)


def samples_of(joints, confidence=1.0, piece=7, **options):
    """At 15 Hz."""
    joints = np.asarray(joints, np.float32)
    seen = np.broadcast_to(np.float32(confidence), joints.shape[:2])
    track, sampler = Track(np.arange(len(joints)) / 15, joints, seen), MotionSampler("north", 100)
    pieces = (track[first : first + piece] for first in range(0, len(track), piece))
    return [s for each in pieces for s in sampler.update(1, each, ["wall"] * len(each), **options)]


def moved(**joints):
    pose = STANDING.copy()
    for name, place in joints.items():
        pose[skeleton.JOINT_NAMES.index(name), 1:] = place
    return pose


@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        (STANDING, (False, False, False)),
        (moved(left_shoulder=(1.2, 0.43), right_shoulder=(1.2, 0.43)), (True, False, False)),
        (moved(left_knee=(0.06, 0.42)), (False, True, False)),
        (moved(left_knee=(0.4, 0.27), right_knee=(0.4, 0.27)), (False, False, False)),  # a squat
        (moved(right_wrist=(1.9, 0.2)), (False, False, True)),
    ],
)
def test_postures(pose, expected):
    [sample] = samples_of([pose])
    assert (sample.bent, sample.kneeling, sample.overhead) == expected


def test_a_posture_whose_joints_were_only_estimated_is_not_judged():
    [sample] = samples_of([STANDING], confidence=[1] * 9 + [0.2] * 4)
    assert (sample.bent, sample.kneeling) == (False, None)


def test_a_walk_is_measured_and_noise_and_a_bad_reading_add_nothing():
    path = np.zeros((15 * 60, 1, 3))
    path[:, 0, 0] = np.minimum(np.arange(len(path)) / 15, 10)
    path += np.random.default_rng(0).normal(0, 0.03, path.shape)
    path[500, 0, 2] += 0.5
    samples = samples_of(STANDING + path)
    assert [sample.time_ms for sample in samples] == list(range(100_000, 160_000, 1000))
    assert sum(sample.walked_m for sample in samples) == pytest.approx(10, abs=0.3)
    assert samples == samples_of(STANDING + path, piece=1)
    assert {(s.x, s.walked_m) for s in samples_of(STANDING + path, on_floor=False)} == {(None, 0)}


@pytest.mark.parametrize(
    ("clip", "posture"),
    [
        ("01_working_overheading", "overhead"),
        ("06_kneeling", "kneeling"),
        ("10_back_bending", "bent"),
    ],
)
def test_a_real_clip_shows_its_own_posture_and_another_does_not(shared_data, clip, posture):
    def seconds(name):
        track = read_track(shared_data / "tracks" / "cml" / f"{name}.npz")
        samples = MotionSampler("clip", 0).update(1, track, [None] * len(track))
        return sum(bool(getattr(sample, posture)) for sample in samples)

    assert seconds(clip) >= 3
    assert seconds("05_neck_bending" if posture == "overhead" else "04_reaching") == 0


def test_kneeling_counts_though_it_hides_that_leg():
    confidence = [1] * 9 + [0.2, 1, 0.2, 1]
    assert samples_of([moved(left_knee=(0.06, 0.42))], confidence)[0].kneeling
