import contextlib
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.errors import InputError
from capture.skeleton import tracks
from capture.skeleton.joints import JOINT_NAMES, LEFT_WRIST
from capture.skeleton.tracks import Track, concatenate, read_track, write_track
from harness.gestures import act

TRACK = act([("walk", 1)]).track
ARRAYS = {"t": TRACK.t, "joints": TRACK.joints, "joint_names": np.array(JOINT_NAMES)}


def test_a_track_and_its_evidence_survive_the_file(tmp_path):
    evidence = np.linspace(0, 1, len(TRACK), dtype=np.float32)[:, None]
    write_track(
        tmp_path / "a.npz", Track(TRACK.t, TRACK.joints, TRACK.confidence / 2, evidence, ("load",))
    )
    read = read_track(tmp_path / "a.npz")
    assert np.array_equal(read.t, TRACK.t) and np.array_equal(read.joints, TRACK.joints)
    assert (read.confidence == 0.5).all()
    assert read.evidence_names == ("load",) and np.array_equal(read.evidence, evidence)
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


Y_DOWN, ALONG_Z = np.diag([1, -1, -1]), np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


def legless(joints):
    """With the elbows hanging."""
    joints = np.where(np.arange(13)[:, None] < 9, joints, np.nan)
    joints[:, 3:5] = joints[:, 1:3] - (0, 0.25, 0)
    return joints


def bent_double(joints):
    trunk = joints[:, :3] * (1, -0.8, 1) + (0, 1.8 * joints[0, 7, 1], 0.2)
    arms = [trunk[:, 1:] - (0, drop, 0) for drop in (0.25, 0.45)]
    return np.concatenate([trunk, *arms, joints[:, 7:]], axis=1)


def walking(joints):
    return joints + np.linspace(0, 3, len(joints))[:, None, None] * (0, 0, 1)


@pytest.mark.parametrize(
    ("seconds", "change", "cause"),
    [
        (3, lambda j: j @ Y_DOWN + (0, 2, 4), "upside down"),
        (3, lambda j: legless(j) @ Y_DOWN, "upside down"),
        (3, lambda j: walking(j) @ ALONG_Z, "z seems to be up"),
        (40, lambda j: j @ ALONG_Z, "z seems to be up"),
        (3, lambda j: j @ ALONG_Z, None),  # lying at the origin
        (40, lambda j: j @ ALONG_Z + (0, 0.2, 3), None),  # and in front of the camera
        (40, lambda j: (j - j[:, 7:8]) @ ALONG_Z, None),  # and measured from a hip
        (40, lambda j: walking(j @ ALONG_Z), None),  # crawling
        (40, lambda j: j * (1, -1, 0), None),  # in 2D, lying with the head to the camera
        (40, bent_double, None),
        (40, lambda j: legless(bent_double(j)), None),
    ],
)
def test_a_track_is_refused_only_if_its_y_cannot_be_up(tmp_path, seconds, change, cause):
    track = act([("flap", 3)]).track
    arrays = {"t": track.t * seconds / 3, "joints": change(track.joints)}
    np.savez(tmp_path / "a.npz", **ARRAYS | arrays)
    with pytest.raises(InputError, match=cause) if cause else contextlib.nullcontext():
        assert len(read_track(tmp_path / "a.npz")) == len(track)


def test_joints_are_matched_by_name_and_other_arrays_are_ignored(tmp_path):
    names = ["tail", *(name for name in reversed(JOINT_NAMES) if name != "left_wrist")]
    joints = TRACK.joints[:, [0, *(JOINT_NAMES.index(name) for name in names[1:])]].astype(float)
    joints[3, 1, 0] = np.inf
    pickled = np.array([{}], object)
    np.savez(tmp_path / "a.npz", t=TRACK.t, joints=joints, joint_names=names, extra=pickled)
    read, expected = read_track(tmp_path / "a.npz"), TRACK.joints.copy()
    expected[:, LEFT_WRIST] = expected[3, -1] = np.nan
    assert np.array_equal(read.joints, expected, equal_nan=True)
    assert np.array_equal(read.confidence, np.isfinite(expected[..., 0]))


def test_pieces_join_with_their_evidence_by_name():
    first, second = TRACK[:2], TRACK[2:3]
    loaded = Track(second.t, second.joints, second.confidence, np.ones((1, 1), "f4"), ("load",))
    joined = concatenate([first, loaded])
    assert np.array_equal(joined.joints, TRACK.joints[:3])
    assert np.array_equal(joined.evidence[:, 0], [np.nan, np.nan, 1], equal_nan=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"t": TRACK.t[::-1]}, "must rise"),
        ({"t": TRACK.t + 1.7e12}, "in seconds"),
        ({"t": TRACK.t * np.nan}, "finite"),
        ({"t": TRACK.t[:0]}, "0 sightings"),
        ({"joints": TRACK.joints[..., :2]}, "shape"),
        ({"joints": TRACK.joints * 1000}, "metres"),
        ({"joint_names": np.array(["head"] * 13)}, "twice"),
        ({"joint_names": np.array(list("abcdefghijklm"))}, "known name"),
        ({"joint_names": np.array(JOINT_NAMES, object)}, "damaged"),
        ({"confidence": np.ones(3)}, "confidence"),
        ({"evidence": np.ones((len(TRACK), 1))}, "evidence_names"),
    ],
)
def test_a_bad_track_is_refused_with_its_cause(tmp_path, change, cause):
    np.savez(tmp_path / "a.npz", **ARRAYS | change)
    with pytest.raises(InputError, match=cause):
        read_track(tmp_path / "a.npz")


def test_missing_empty_and_oversized_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_track(tmp_path / "a.npz")
    (tmp_path / "a.npz").touch()
    with pytest.raises(InputError, match="not a track file"):
        read_track(tmp_path / "a.npz")
    np.savez_compressed(tmp_path / "a.npz", **ARRAYS | {"confidence": np.zeros(1 << 18)})
    monkeypatch.setattr(tracks, "MAX_TRACK_BYTES", 1 << 20)
    with pytest.raises(InputError, match="more than 1 MiB"):
        read_track(tmp_path / "a.npz")


def test_a_header_that_promises_more_than_the_file_holds_is_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    )
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("t.npy", header.getvalue())
    with pytest.raises(InputError, match="damaged"):
        read_track(tmp_path / "a.npz")


@given(st.floats(0, 1), st.binary(max_size=8), st.booleans())
def test_a_damaged_file_is_refused_or_read_right(tmp_path_factory, place, junk, truncate):
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    np.savez_compressed(path, **ARRAYS)
    content = path.read_bytes()
    at = int(place * len(content))
    path.write_bytes(content[:at] + junk + (b"" if truncate else content[at + len(junk) :]))
    try:
        read = read_track(path)
    except InputError as error:
        assert "damaged.npz" in str(error)
    else:
        assert np.array_equal(read.joints, TRACK.joints)
