"""What users stored with the first release opens whole, through commands and documented names."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from harness.serving import serve
from service.recognition.dataset import load_recordings

HERE = Path(__file__).parent
TEACH = HERE / "data" / "teach"


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def holds(now, then):
    """A later version may add keys, but must keep every value."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


@pytest.mark.parametrize("kept", ["data", "backup"])
def test_a_data_folder_and_its_backup_open_whole(tmp_path, workface, kept):
    folder = shutil.copytree(HERE / "data", tmp_path / "data")
    shutil.copytree(HERE / kept, folder, dirs_exist_ok=True)
    events = [json.loads(line) for line in (HERE / "events.jsonl").read_text().splitlines()]
    summary = json.loads((HERE / "summary.json").read_text())
    assert {event["type"] for event in events} == {"segment", "gap", "goal", "deviation"}

    # The store knows this track by its content, so serving it again adds nothing.
    with serve(folder / "teach/tracks/bay.npz", "--data-dir", folder, "--speed", 0) as server:
        server.wait_finished()
        assert holds(server.stored_events(), events)
        served = server.get("/api/v1/summary")
        for part in ("time_zone", "categories", "zones", "motion", "cycles", "deviations"):
            assert holds(served[part], summary[part]), part

        teach = server.get("/api/v1/teach")
        assert holds(teach["tracks"], [{"name": "bay", "seconds": 74.2}])
        assert teach["tracks"][0]["labelled_s"] == pytest.approx(74.2, abs=0.1)
        assert holds(teach["models"][0], {"number": 1, "in_use": True})
        assert teach["models"][0]["check"]["accuracy"] == pytest.approx(0.993, abs=0.001)
    checked = workface("check", "--data-dir", folder)
    assert checked.returncode == 0, checked.stderr


def agreement(found, expected, column):
    """The share of the expected time at which `found` says the same."""

    def at(spans, t):
        return next((s[column] for s in spans if float(s["start_s"]) <= t < float(s["end_s"])), "")

    times = np.arange(0.05, float(expected[-1]["end_s"]), 0.1)
    return np.mean([at(found, t) == at(expected, t) for t in times])


def test_the_model_still_recognises_activities_and_goals(workface):
    tracks = HERE / "data" / "north.npz", TEACH / "tracks" / "bay.npz"
    for kind, column in (("segment", "activity"), ("goal", "goal")):
        options = "--model", HERE / "model.npz", "--events", kind, "--format", "csv"
        found = rows(workface("analyze", *tracks, *options, check=True).stdout)
        north, bay = ([row for row in found if row["source"] == each.stem] for each in tracks)
        assert agreement(north, rows((HERE / f"north-{kind}s.csv").read_text()), column) > 0.85
        assert agreement(bay, rows((HERE / "labels.csv").read_text()), column) > 0.85


@pytest.mark.parametrize("labels", [HERE / "labels.csv", TEACH / "labels.csv"])
def test_a_track_and_its_labels_read_as_they_were_written(labels):
    (recording,) = load_recordings(TEACH / "tracks", labels)
    with np.load(TEACH / "tracks" / "bay.npz") as written:
        for array in ("t", "joints", "confidence", "evidence"):
            assert np.array_equal(getattr(recording.track, array), written[array])
    assert [(x.start_s, x.end_s, x.activity, x.subject, x.goal) for x in recording.labels] == [
        (float(x["start_s"]), float(x["end_s"]), x["activity"], x["subject"], x["goal"] or None)
        for x in rows((HERE / "labels.csv").read_text())
    ]
