"""Labelled time in which the tracker saw nobody counts as wrong."""

import pytest

from capture.errors import InputError
from capture.skeleton.tracks import read_track, write_track
from harness.serving import write_crew_track
from service.default_model import DEFAULT_MODEL
from service.recognition.dataset import load_recordings
from service.recognition.evaluation.activities import cautions, evaluate
from service.recognition.model import load_model


@pytest.fixture(scope="module")
def model():
    return load_model(DEFAULT_MODEL)


@pytest.fixture
def scored(tmp_path, model):
    """In the video `bay`, worker 1 is seen at 10-20 s, and worker 2 at 40-44 and 48-50 s."""
    whole = read_track(write_crew_track(tmp_path / "whole.npz", 10, start_s=10))
    write_track(tmp_path / "bay_worker1.npz", whole)
    later = read_track(write_crew_track(tmp_path / "whole.npz", 10, start_s=40))
    write_track(tmp_path / "bay_worker2.npz", later[(later.t < 44) | (later.t > 48)])

    def score(*rows):
        (tmp_path / "labels.csv").write_text("\n".join(["sequence,start_s,end_s,activity", *rows]))
        recordings = load_recordings(tmp_path, tmp_path / "labels.csv", keep_missed=True)
        return evaluate(model, recordings), cautions(model, None, recordings)

    return score


@pytest.mark.parametrize(
    ("rows", "unseen_s"),
    [
        (["bay_worker1,4,14,idle"], 6),
        (["bay_worker1,10,14,idle", "bay_worker1,25,65,idle"], 40),
        (["bay_worker1,10,14,idle", "bay_worker2,44.5,47.5,idle"], 3),
        (["bay_worker1,10,14,idle", "bay_worker2,0,5,idle"], 5),
        (["bay,0,14,idle", "bay,25,30,idle", "bay,55,60,idle"], 20),
    ],
)
def test_unseen_time_lowers_every_score_in_proportion(scored, rows, unseen_s):
    seen, warnings = scored("bay_worker1,10,14,idle")
    assert seen.accuracy > 0.5 and not warnings
    scores, [warning] = scored(*rows)
    assert f"saw nobody for {unseen_s:.1f} s" in warning
    assert scores.seconds == pytest.approx(4 + unseen_s, abs=0.1)
    expected = pytest.approx(seen.accuracy * 4 / (4 + unseen_s), abs=0.01)
    assert (scores.accuracy, scores.recall["idle"]) == (expected, expected)
    assert scores.confusion_s["idle"]["unknown"] >= unseen_s - 0.2


def test_labels_on_another_clock_are_still_refused(scored):
    with pytest.raises(InputError, match="lies outside"):
        scored("bay_worker1,10,14,idle", "bay_worker1,50000,50010,idle")
    with pytest.raises(InputError, match="No label covers"):
        scored("bay_worker1,30,35,idle")
