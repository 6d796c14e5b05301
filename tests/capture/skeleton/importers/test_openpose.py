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
    (tracks,) = (videos := read_openpose(tmp_path, 15)).values()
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
        read_openpose(tmp_path, 30)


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
        tracks = read_openpose(folder, 1)["a"]
    except InputError as error:
        assert "a_0_keypoints.json" in str(error)
    else:
        assert all(np.isfinite(track.confidence).all() for track in tracks)
