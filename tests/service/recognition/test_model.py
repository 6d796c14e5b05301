import json
import subprocess
import sys

import numpy as np
import pytest

from capture.errors import InputError
from capture.skeleton.tracks import write_track
from harness.gestures import act
from service.recognition.model import load_model, save_model
from service.recognition.recognizer import recognize

TRACK = act([("walk", 2)]).track


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    save_model(path, model)
    return path


def test_the_wrong_kind_of_file_gets_one_message(saved, tmp_path):
    path = tmp_path / "model.npz"
    for content in (b"", b"sequence,start_s", saved.read_bytes()[:5000]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged or is not a model file"):
            load_model(path)
    write_track(path, TRACK)
    with pytest.raises(InputError, match="it is a track file"):
        load_model(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "its format is 3"),
        ({"features": {"version": 0}}, "train it again"),
        ({"method": "magic"}, "method"),
        ({"activities": ["a", "b"]}, "do not match"),
    ],
)
def test_foreign_metadata_is_explained(saved, tmp_path, change, cause):
    arrays = dict(np.load(saved))
    arrays["metadata"] = json.dumps(json.loads(arrays["metadata"].item()) | change)
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "model.npz")


DAMAGE = {
    "missing": lambda array: None,
    "short": lambda array: array[..., :-1] if array.ndim else array[None][:0],
    "not numbers": lambda array: np.full(array.shape, np.nan),
    "text": lambda array: np.full(array.shape, "x"),
    "huge": lambda array: np.full(array.shape, 2**40),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_array_is_refused_or_harmless(saved, tmp_path, damage):
    arrays, refused = dict(np.load(saved)), 0
    for name, array in arrays.items():
        changed = arrays | {name: DAMAGE[damage](array)}
        np.savez(tmp_path / "model.npz", **{k: v for k, v in changed.items() if v is not None})
        try:
            loaded = load_model(tmp_path / "model.npz")
        except InputError:
            refused += 1
        else:
            assert recognize(loaded, TRACK)[-1].end_s == TRACK.t[-1], name
    assert refused > len(arrays) / 3


def test_serving_needs_no_learning_library(saved, tmp_path):
    write_track(tmp_path / "walk.npz", TRACK)
    script = (
        "import sys; from capture.skeleton.tracks import read_track;"
        "from service.recognition import model, recognizer;"
        "spans = recognizer.recognize(model.load_model(sys.argv[1]), read_track(sys.argv[2]));"
        "print(spans[0].activity, *{'sklearn', 'torch', 'matplotlib'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, saved, tmp_path / "walk.npz"]
    assert subprocess.check_output(command, text=True).split() == ["walk"]
