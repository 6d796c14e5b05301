import contextlib
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture import tracks
from capture.errors import InputError
from capture.skeleton import JOINT_NAMES, LEFT_WRIST
from capture.tracks import Track, concatenate, read_track, write_track
from tests.gestures import act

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


@pytest.mark.parametrize(
    ("axes", "shift", "cause"),
    [
        ([[1, 0, 0], [0, -1, 0], [0, 0, -1]], (0, 2, 4), "upside down"),
        ([[1, 0, 0], [0, 0, 1], [0, -1, 0]], (0, 0, 0), "z seems to be up"),
        ([[1, 0, 0], [0, 0, 1], [0, -1, 0]], (0, 0.2, 3), None),  # lying in front of the camera
    ],
)
def test_a_track_whose_y_is_not_up_is_refused(tmp_path, axes, shift, cause):
    track = act([("flap", 3)]).track
    np.savez(tmp_path / "a.npz", **ARRAYS | {"t": track.t, "joints": track.joints @ axes + shift})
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
