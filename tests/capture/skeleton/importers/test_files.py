"""One scripted motion, written here as each tool would write it, must come back as it was."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from capture.errors import InputError
from capture.skeleton.importers.files import import_file
from capture.skeleton.joints import JOINT_NAMES, LEFT_ELBOW, LEFT_WRIST, SEEN_CONFIDENCE
from capture.skeleton.tracks import read_track
from service.cli.main import app
from service.recognition.labels import read_labels

FRAMES = 20
KINECT_2 = (
    "SpineBase SpineMid Neck Head ShoulderLeft ElbowLeft WristLeft HandLeft ShoulderRight "
    "ElbowRight WristRight HandRight HipLeft KneeLeft AnkleLeft FootLeft HipRight KneeRight "
    "AnkleRight FootRight SpineShoulder HandTipLeft ThumbLeft HandTipRight ThumbRight"
)
_HALF = [(0.19, 1.44), (0.19, 1.15), (0.19, 0.89), (0.1, 0.93), (0.1, 0.5), (0.1, 0.08)]
TRUTH = np.tile([(0, 1.65, 0)] + [(s * x, y, 0) for x, y in _HALF for s in (1, -1)], (FRAMES, 1, 1))
BEND = np.linspace(0, 1.4, FRAMES)
TRUTH[:, LEFT_WRIST] = TRUTH[:, LEFT_ELBOW] + 0.26 * np.c_[0 * BEND, -np.cos(BEND), np.sin(BEND)]


def assert_is_the_truth(track, fps=30, flat=False):
    assert track.t == pytest.approx(np.arange(FRAMES) / fps, abs=1e-4)
    found, truth = track.joints - track.joints[0, -1], TRUTH - TRUTH[0, -1]
    if flat:
        found, truth = found * truth[0, 0, 1] / found[0, 0, 1], truth * (1, 1, 0)
    else:
        assert track.joints[0, -1, 1] == pytest.approx(0.08, abs=0.01)
    np.testing.assert_allclose(found, truth, atol=0.005)


def as_kinect_sees_it():
    """`[T, 25, 3]`, from 3 m and tilted by 20 degrees."""
    joints = np.full((FRAMES, 25, 3), 0.5)
    for column, name in enumerate(JOINT_NAMES):
        joints[:, KINECT_2.split().index("".join(name.title().split("_")[::-1]))] = TRUTH[:, column]
    return joints @ Rotation.from_euler("x", 20, degrees=True).as_matrix() + (0, -1, 3)


def ntu_text():
    lines = [str(FRAMES)]
    for frame, joints in enumerate(as_kinect_sees_it()):
        bodies = {72057594037931101: joints} | ({7: joints + 1} if frame == 3 else {})
        lines.append(str(len(bodies)))
        for identity, body in reversed(bodies.items()):
            lines += [f"{identity} 0 1 1 1 1 0 0.02 0.05 2", "25"]
            for n, (x, y, z) in enumerate(body):
                lines.append(f"{x:.4f} {y:.4f} {z:.4f} 250 190 990 510 1 0 0 0 {2 - (n == 6)}")
    return "\r\n".join(lines)


def test_ntu(tmp_path):
    (path := tmp_path / "S001C001P001R001A001.skeleton").write_text(ntu_text())
    (track,) = import_file(path)
    assert_is_the_truth(track)
    assert np.flatnonzero(track.confidence[0] < SEEN_CONFIDENCE).tolist() == [LEFT_WRIST]
    path.write_text(ntu_text()[:9000].rpartition("\n")[0])
    with pytest.raises(InputError, match="cut short"):
        import_file(path)


def test_kinect_names_in_arrays_tables_and_azures_json(tmp_path):
    joints, names, t = as_kinect_sees_it(), KINECT_2.split(), np.arange(FRAMES) / 30
    np.savez(tmp_path / "a.npz", t=t, joints=joints, joint_names=names)
    header = ",".join(["time", *(f"{name}_{axis}" for name in names for axis in "XYZ")])
    table = np.c_[t, joints.reshape(FRAMES, -1)]
    np.savetxt(tmp_path / "a.csv", table, delimiter=",", header=header, comments="")
    frames = [
        {
            "timestamp_usec": 500_000 + round(1e6 * when),
            "bodies": [{"body_id": 1, "joint_positions": (each * (1000, -1000, -1000)).tolist()}],
        }
        for when, each in zip(t, joints, strict=True)
    ]
    shouted = [x.replace("Left", "_Left").replace("Right", "_Right").upper() for x in names]
    (tmp_path / "a.json").write_text(json.dumps({"joint_names": shouted, "frames": frames}))
    for path in tmp_path.iterdir():
        assert_is_the_truth(*import_file(path))


def bvh_text(arm, leg, unit, up=lambda x, y, z: (x, y, z)):
    """The elbow's rotations only give the truth if they are applied in the declared order."""

    def joint(name, offset, *children):
        place = "OFFSET " + " ".join(f"{unit * x:g}" for x in up(*offset))
        if name is None:
            return f"End Site\n{{\n{place}\n}}"
        return f"JOINT {name}\n{{\n{place}\nCHANNELS 3 Zrotation Xrotation Yrotation\n" + (
            "\n".join(children) + "\n}"
        )

    def limb(names, side, offsets):
        text = joint(None, (0, -0.05, 0))
        for name, offset in zip(names[::-1], offsets[::-1], strict=True):
            text = joint(name.format(side, side[0].lower()), offset, text)
        return text

    limbs = [joint("Head", (0, 0.62, 0), joint(None, (0, 0.2, 0)))]
    for side, s in (("Left", 1), ("Right", -1)):
        bones = [(0.05 * s, 0.5, 0), (0.14 * s, 0.01, 0), (0, -0.29, 0), (0, -0.26, 0)]
        limbs += [
            limb(arm, side, bones),
            limb(leg, side, [(0.1 * s, 0, 0), (0, -0.43, 0), (0, -0.42, 0)]),
        ]
    columns = np.zeros((FRAMES, 6 + 3 * 15))
    columns[:, :3] = np.multiply(up(1, 0.93, 2), unit)
    spin = Rotation.from_rotvec(np.multiply(up(0, 1, 0), 0.7))
    elbow = Rotation.from_rotvec(-BEND[:, None] * (1, 0, 0)) * spin
    columns[:, 15:18] = elbow.as_euler("ZXY", degrees=True)
    channels = "CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation"
    return "\n".join(
        ["HIERARCHY", "ROOT Hips", "{", "OFFSET 0 0 0", channels, *limbs, "}"]
        + ["MOTION", f"Frames: {FRAMES}", "Frame Time: .0083333"]
        + [" ".join(f"{x:.4f}" for x in row) for row in columns]
    )


MIXAMO = (
    ["rig:{}Shoulder", "rig:{}Arm", "rig:{}ForeArm", "rig:{}Hand"],
    ["{}UpLeg", "{}Leg", "{}Foot"],
)


@pytest.mark.parametrize(
    "rig",
    [
        (*MIXAMO, 100),
        (
            ["{}Collar", "{}Shoulder", "{}Elbow", "{}Wrist"],
            ["{}Hip", "{}Knee", "{}Ankle"],
            1 / 0.0254,
        ),
        (["{1}Collar", "{1}Shldr", "{1}ForeArm", "{1}Hand"], ["{1}Thigh", "{1}Shin", "{1}Foot"], 1),
        (*MIXAMO, 1, lambda x, y, z: (x, -z, y)),
    ],
    ids=["centimetres", "inches", "metres", "z up"],
)
def test_bvh(tmp_path, rig):
    (path := tmp_path / "a.BVH").write_text(bvh_text(*rig))
    assert_is_the_truth(*import_file(path), fps=120)
    path.write_text(bvh_text(*rig)[:-900])
    with pytest.raises(InputError, match="cut short"):
        import_file(path)


def test_coco_keypoints(tmp_path):
    points = np.full((FRAMES, 17, 3), 0.9)
    points[..., :2] = (TRUTH[:, [0] * 4 + list(range(13)), :2] * (200, -200) + 500).round(2)
    flagged = np.where([0, 0, 1], 2, points)
    documents = {
        "alphapose": [
            {"image_id": f"{n}.jpg", "keypoints": points[n].ravel().tolist(), "idx": [0.0]}
            for n in sorted(range(FRAMES), key=str)
        ],
        "annotations": {
            "images": [{"id": 90 - n, "file_name": f"take2/{n:06}.jpg"} for n in range(FRAMES)],
            "annotations": [
                {"image_id": 90 - n, "keypoints": flagged[n].ravel().tolist(), "track_id": 4}
                for n in range(FRAMES)
            ],
        },
        "mmpose": [
            {
                "frame_id": n,
                "instances": [{"keypoints": x[:, :2].tolist(), "keypoint_scores": [0.9] * 17}],
            }
            for n, x in enumerate(points)
        ],
    }
    for name, document in documents.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    np.save(tmp_path / "array.npy", points)
    for path in tmp_path.iterdir():
        assert_is_the_truth(*import_file(path, 30), flat=True)
        with pytest.raises(InputError, match="--fps"):
            import_file(path)


@given(st.sampled_from([".bvh", ".skeleton"]), st.floats(0, 1), st.text("{}\n 1-.ex", max_size=4))
def test_a_changed_file_is_read_or_refused(tmp_path_factory, suffix, share, text):
    whole = bvh_text(*MIXAMO, 100) if suffix == ".bvh" else ntu_text()
    at = int(share**3 * len(whole))
    path = tmp_path_factory.getbasetemp() / f"changed{suffix}"
    path.write_text(whole[:at] + text + whole[at + 2 :])
    try:
        assert all((np.diff(track.t) > 0).all() for track in import_file(path))
    except InputError as error:
        assert path.name in str(error)


def test_the_command_keeps_what_is_good_and_names_the_rest(tmp_path):
    (tmp_path / "lift.bvh").write_text(bvh_text(*MIXAMO, 100))
    (tmp_path / "bad.skeleton").write_text("many")
    (tmp_path / "notes.txt").write_text("source,start_s,end_s,activity\nlift.bvh,0,1,Pick up")
    options = ["-o", str(tmp_path / "tracks"), "--start", "2027-01-04T09:00+01:00"]
    result = CliRunner().invoke(app, ["import", str(tmp_path), *options])
    assert "notes.txt" in result.stderr and "bad.skeleton" in str(result.exception)
    assert read_track(tmp_path / "tracks/lift_worker1.npz").t[0] == 1_799_049_600
    CliRunner().invoke(app, ["import", str(tmp_path / "notes.txt"), "-o", str(tmp_path / "a.csv")])
    assert [label.activity for label in read_labels(tmp_path / "a.csv")] == ["pick_up"]
