import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.errors import InputError
from capture.skeleton.importers.openpose import read_openpose
from capture.skeleton.joints import JOINT_NAMES, RIGHT_ANKLE, SEEN_CONFIDENCE
from harness.gestures import BODY_25, COCO, act, save_openpose


@pytest.mark.parametrize("layout", [BODY_25, COCO])
def test_people_keep_their_tracks_whatever_order_they_are_listed_in(tmp_path, layout):
    people = [act([("hammer", 2)]).track, act([("flap", 2)], seed=1).track[6:]]
    people[1].joints[..., 0] += 1.5
    people[1].joints[:, RIGHT_ANKLE] = np.nan
    save_openpose(tmp_path, "bay_2", people, layout)
    (tracks,) = (videos := read_openpose(tmp_path.iterdir(), 15)).values()
    assert list(videos) == ["bay_2"]
    for track, truth in zip(tracks, people, strict=True):
        np.testing.assert_allclose(track.t, truth.t)
        scale = np.nanstd(track.joints[..., 1]) / np.nanstd(truth.joints[..., 1])
        assert 0.8 < scale < 1.3
        found = (track.joints - track.joints[0, 0]) / scale
        np.testing.assert_allclose(
            found, (truth.joints - truth.joints[0, 0]) * [1, 1, 0], atol=0.01
        )
    seen = tracks[1].confidence[0] >= SEEN_CONFIDENCE
    assert [JOINT_NAMES[joint] for joint in np.flatnonzero(~seen)] == ["right_ankle"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"people": [', "keypoint file"),
        ("{}", "no 'people'"),
        (json.dumps({"people": [{"pose_keypoints_2d": [1] * 45}]}), "15 keypoints"),
    ],
)
def test_a_bad_frame_is_named(tmp_path, content, cause):
    (tmp_path / "a_000000000007_keypoints.json").write_text(content)
    with pytest.raises(InputError, match=f"000007_keypoints.json.*{cause}"):
        read_openpose(tmp_path.iterdir(), 30)


VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3),
)
PEOPLE = st.fixed_dictionaries(
    {"pose_keypoints_2d": VALUES | st.lists(st.floats(), min_size=54, max_size=54)}
)


@given(VALUES | st.lists(PEOPLE | VALUES, max_size=2))
def test_any_json_is_read_or_refused(tmp_path_factory, people):
    folder = tmp_path_factory.mktemp("openpose")
    for frame in range(2):
        (folder / f"a_{frame}_keypoints.json").write_text(json.dumps({"people": people}))
    try:
        tracks = read_openpose(sorted(folder.iterdir()), 1, (640, 480))["a"]
    except InputError as error:
        assert "a_0_keypoints.json" in str(error)
    else:
        assert all(np.isfinite(track.confidence).all() for track in tracks)


ORDER_25 = "nose neck rs re rw ls le lw mid rh rk ra lh lk la reye leye rear lear"
ORDER_25B = "nose leye reye lear rear ls rs le re lw rw lh rh lk rk la ra neck top"
PLACES = {"nose": (0, 160), "neck": (0, 144), "mid": (0, 94), "top": (0, 174)}
for part, (x, y) in {
    "eye": (3, 164), "ear": (8, 162), "s": (19, 144), "e": (24, 116), "w": (26, 90),
    "h": (10, 94), "k": (11, 51), "a": (12, 8),
}.items():  # fmt: skip
    PLACES |= {f"l{part}": (x, y), f"r{part}": (-x, y)}


def person(x, order=ORDER_25, lost=(), score=0.0):
    points = np.zeros((25, 3))
    for row, name in enumerate(order.split()):
        found = x + 3 * PLACES[name][0], 900 - 3 * PLACES[name][1], 0.8
        points[row] = (0, 0, score) if name in lost else found
    return points


@pytest.fixture
def imported(tmp_path_factory):
    def run(people, frames=range(40), size=None):
        folder = tmp_path_factory.mktemp("keypoints")
        for n in frames:
            listed = [
                {"pose_keypoints_2d": x.ravel().tolist()} for x in people(n)[:: 1 - n % 2 * 2]
            ]
            (folder / f"a_{n:012}_keypoints.json").write_text(json.dumps({"people": listed}))
        return read_openpose(folder.iterdir(), 30, size)["a"]

    return run


def test_every_way_of_listing_one_body_gives_the_same_track(imported):
    (plain,) = imported(lambda n: [person(900)])
    legs = ["mid", "lh", "rh", "lk", "rk", "la", "ra"]
    halves = [person(900, lost=legs), person(900, lost=PLACES.keys() - legs)]
    fractions = [person(900) / (1920, 1080, 1)]
    for people in ([person(900, ORDER_25B)], halves, fractions):
        (track,) = imported(lambda n, people=people: people, size=(1920, 1080))
        np.testing.assert_allclose(track.joints, plain.joints, atol=1e-5)
    with pytest.raises(InputError, match="--size"):
        imported(lambda n: fractions)
    assert len(imported(lambda n: [halves[0], person(1400, lost=PLACES.keys() - legs)])) == 2


def test_a_joint_at_the_origin_is_missing_whatever_its_score(imported):
    (track,) = imported(lambda n: [person(900, lost=["ra"] * (n % 2), score=0.02)])
    assert np.isnan(track.joints[:, RIGHT_ANKLE, 0]).tolist() == [False, True] * 20


def test_a_visit_is_measured_in_seconds_when_frames_are_left_out(imported):
    _, second = imported(
        lambda n: [person(500)] + [person(1300)] * (60 <= n < 120), range(0, 200, 10)
    )
    assert second.t[[0, -1]] == pytest.approx([2, 11 / 3])
    with pytest.raises(InputError, match="2 s apart"):
        imported(lambda n: [person(500)], range(0, 600, 60))


def test_people_who_cross_keep_their_tracks(imported):
    def crossing(n):
        return [person(700 + 4 * n)] + [person(1100 - 4 * n)] * (abs(n - 50) > 8)

    steps = [np.sign(np.diff(x.joints[:, 0, 0])) for x in imported(crossing, range(100))]
    assert sorted(set(each.tolist()) == {1} for each in steps) == [False, True]
    assert all(len(set(each.tolist())) == 1 for each in steps)
