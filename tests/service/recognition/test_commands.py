import json

import pytest
from typer.testing import CliRunner

from capture.errors import InputError
from capture.skeleton.tracks import write_track
from harness.gestures import act, save, save_openpose, shift
from service.cli.main import app
from service.recognition.dataset import load_recordings
from service.recognition.evaluation.activities import evaluate
from service.recognition.model import save_model


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_openpose_keypoints_are_imported_learned_and_decoded(tmp_path):
    gestures, tracks, model = ("idle", "flap", "bend"), tmp_path / "tracks", tmp_path / "m.npz"
    people = [shift(seed, gestures, 2, name=f"take{seed}_worker1") for seed in range(3)]
    for seed, person in enumerate(people):
        save_openpose(tmp_path, f"take{seed}", [person.track])
    assert len(run("import", tmp_path, "-o", tracks, "--fps", 15).stdout.split()) == 3
    with pytest.raises(InputError, match="exists"):
        run("import", tmp_path, "-o", tracks, "--fps", 30)

    labels = save(tmp_path, people[:2])
    trained = run("train", tracks, "--labels", labels, "-o", model, "--effort", 0.2)
    assert "flap" in trained.stdout and "Training" in trained.stderr
    labels = save(tmp_path, people[2:])
    scored = run("evaluate", tracks, "--labels", labels, "--model", model, "--format", "json")
    assert json.loads(scored.stdout)["accuracy"] > 0.85 and not scored.stderr


def test_evaluate_warns_of_training_data_and_draws_pictures(model, crew, tmp_path):
    save_model(tmp_path / "model.npz", model)
    labels, out = save(tmp_path, crew[:1]), tmp_path / "out"
    labels.write_text(labels.read_text().replace("bend", "$弯腰_{$"), encoding="utf-8")
    result = run(
        "evaluate", tmp_path, "--labels", labels, "--model", tmp_path / "model.npz", "-o", out
    )
    assert "training data" in result.stderr and "does not know $弯腰_{$" in result.stderr
    assert "F1 at 50% overlap" in result.stdout
    assert json.loads((out / "scores.json").read_text())["recall"]["walk"] > 0.9
    for picture in ("confusion.png", "timelines.png"):
        assert (out / picture).read_bytes().startswith(b"\x89PNG")


def test_evaluate_cross_validates_by_subject(crew, tmp_path):
    result = run("evaluate", tmp_path, "--labels", save(tmp_path, crew[:2]), "--effort", 0.05)
    assert "2 folds, by subject" in result.stderr and "frame accuracy" in result.stdout


def test_train_does_not_overwrite_a_track(crew, tmp_path):
    labels = save(tmp_path, crew[:2])
    labels.write_text("".join(x for x in labels.read_text().splitlines(True) if "person1" not in x))
    for name in ("person0.npz", "person1.npz"):
        with pytest.raises(InputError, match="Name another file"):
            run("train", tmp_path, "--labels", labels, "-o", tmp_path / name)


def test_classify_names_each_clip(model, tmp_path):
    save_model(tmp_path / "model.npz", model)
    for gesture in ("bend", "walk", "idle"):
        track = act([(gesture, 2)], seed=9).track
        if gesture == "idle":
            track.joints[:] = float("nan")
        write_track(tmp_path / "clips" / f"{gesture}.npz", track)
    result = run(
        "classify", tmp_path / "clips", "--model", tmp_path / "model.npz", "--format", "jsonl"
    )
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(row["source"], row["activity"]) for row in rows] == [
        ("bend", "bend"),
        ("idle", "unknown"),
        ("walk", "walk"),
    ]
    assert rows[0]["confidence"] > 0.7


def test_the_output_of_analyze_is_a_label_file(model, crew, tmp_path):
    tracks, draft = tmp_path / "tracks", tmp_path / "draft.csv"
    track = crew[0].track
    write_track(tracks / "gappy.npz", track[(track.t < 8) | (track.t > 11)])
    save_model(tmp_path / "model.npz", model)
    run("analyze", tracks / "gappy.npz", "--model", tmp_path / "model.npz", "-o", draft)
    assert ",unknown," in draft.read_text()
    (recording,) = load_recordings(tracks, draft)
    assert {label.activity for label in recording.labels} == set(model.activities)
    assert evaluate(model, [recording]).accuracy > 0.98
