import zipfile

import pytest

from capture.errors import InputError
from capture.networks.weights import (
    BUNDLE_MEMBERS,
    DETECTOR_FILE,
    LANDMARKS_FILE,
    fetch_weights,
    load_weights,
)
from capture.pose import open_backend
from capture.settings import PoseSettings


def test_a_task_bundle_and_a_folder_give_the_same_networks(tmp_path):
    weights = load_weights()
    with zipfile.ZipFile(tmp_path / "pose.task", "w") as bundle:
        bundle.writestr(BUNDLE_MEMBERS[0], weights.detector)
        bundle.writestr(BUNDLE_MEMBERS[1], weights.landmarks)
    (tmp_path / DETECTOR_FILE).write_bytes(weights.detector)
    (tmp_path / LANDMARKS_FILE).write_bytes(weights.landmarks)
    assert load_weights(str(tmp_path / "pose.task")) == load_weights(str(tmp_path)) == weights


def test_a_named_place_without_weights_is_refused(tmp_path):
    with pytest.raises(InputError, match=DETECTOR_FILE):
        load_weights(str(tmp_path))
    (tmp_path / "notes.task").write_text("not a bundle")
    with pytest.raises(InputError, match="not a PoseLandmarker"):
        load_weights(str(tmp_path / "notes.task"))


@pytest.mark.parametrize("damaged", [DETECTOR_FILE, LANDMARKS_FILE])
@pytest.mark.parametrize("length", [0, 1000, 1_000_000])
def test_a_cut_network_gets_a_message(tmp_path, damaged, length):
    weights = load_weights()
    for name, content in ((DETECTOR_FILE, weights.detector), (LANDMARKS_FILE, weights.landmarks)):
        (tmp_path / name).write_bytes(content[:length] if name == damaged else content)
    with pytest.raises(InputError, match="damaged"):
        open_backend(PoseSettings(weights=str(tmp_path)))


def test_a_wheel_with_the_wrong_checksum_is_not_used(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "mediapipe-0.10.21-py3-none-any.whl", "w") as wheel:
        info = "mediapipe-0.10.21.dist-info"
        wheel.writestr(
            f"{info}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(InputError, match="checksum is wrong"):
        fetch_weights(tmp_path / "cache")
    assert not (tmp_path / "cache").exists()
