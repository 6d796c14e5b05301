import itertools
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.features import (
    DIRECTIONS,
    FLAT,
    POSITIONS,
    SEEN,
    TRAVEL,
    UNREST,
)
from capture.skeleton.joints import LEFT_HIP, LEFT_KNEE, LEFT_WRIST, RIGHT_HIP
from harness.gestures import act

SCRIPT = [("walk", 2), ("hammer", 2), ("idle", 4)]
TRACK = act(SCRIPT).track


def describe(track):
    return FeatureStream().update(track)


@given(st.floats(0, 6.3), st.floats(0.6, 1.5), st.floats(-20, 20))
def test_place_heading_and_size_change_nothing(angle, size, offset):
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    moved = replace(TRACK, joints=(size * TRACK.joints @ turn + offset).astype(np.float32))
    np.testing.assert_allclose(describe(moved).values, describe(TRACK).values, atol=2e-3)


def test_the_frame_rate_changes_nothing():
    fast = act(SCRIPT, rate_hz=30).track
    slow = describe(fast[::3])
    np.testing.assert_allclose(np.diff(slow.t), 0.1)
    np.testing.assert_allclose(describe(fast).values[: len(slow.t)], slow.values, atol=1e-4)


@given(st.sets(st.integers(0, 90), max_size=30))
def test_pieces_give_the_same_as_the_whole(cuts):
    track = TRACK[np.r_[:40, 60:110]]
    track = replace(track, evidence=track.joints[:, 0], evidence_names=("a", "b", "c"))
    stream, whole = FeatureStream(), describe(track)
    pieces = [stream.update(track[a:b]) for a, b in itertools.pairwise([0, *sorted(cuts), 90])]
    for name in ("t", "values", "evidence", "sighted"):
        joined = np.concatenate([getattr(piece, name) for piece in pieces])
        assert np.array_equal(joined, getattr(whole, name))


def test_a_gap_is_not_filled_and_is_not_a_leap():
    features = describe(TRACK[np.r_[:5, 100:110]])
    assert not ((features.t > TRACK.t[4]) & (features.t < TRACK.t[100])).any()
    assert features.values[features.t == TRACK.t[100], TRAVEL.start + 3] == 0


def test_walking_is_forward_and_hammering_is_restless():
    features = describe(TRACK)
    left, _, forward = features.values[5:15, TRAVEL][:, :3].mean(axis=0)
    assert forward > 0.8 and abs(left) < 0.1
    right_wrist = features.values[:, UNREST.stop - 1]
    assert right_wrist[38] > 0.06 and right_wrist[-1] < 0.02


def test_estimated_legs_are_dropped_and_estimated_hands_are_kept():
    confidence = TRACK.confidence.copy()
    confidence[:, [LEFT_KNEE, LEFT_WRIST]] = 0.2
    values = describe(replace(TRACK, confidence=confidence)).values
    missing = np.isnan(values[:, POSITIONS].reshape(-1, 13, 3)).any(axis=(0, 2))
    assert np.flatnonzero(missing).tolist() == [LEFT_KNEE]
    assert np.flatnonzero(values[0, SEEN] == 0).tolist() == [LEFT_WRIST, LEFT_KNEE]


def test_hips_coming_into_view_are_not_travel():
    track = act([("idle", 2)]).track
    track.joints[:15, [LEFT_HIP, RIGHT_HIP]] = np.nan
    assert describe(track).values[:, TRAVEL.start + 3].max() < 0.3


def test_a_collapsed_or_absent_skeleton_leaves_no_trace():
    joints = TRACK.joints.copy()
    joints[:5], joints[5:10] = np.nan, 0
    values = describe(replace(TRACK, joints=joints)).values
    assert np.isnan(values[:6, DIRECTIONS]).all() and np.isfinite(values[10:]).all()


def test_only_a_track_without_depth_is_flat():
    flat = replace(TRACK, joints=TRACK.joints * np.float32([1, 1, 0]))
    assert describe(flat).values[:, FLAT].all() and not describe(TRACK).values[:, FLAT].any()
