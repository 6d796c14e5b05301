"""What `analyze`, `extract` and `report` make of their inputs and outputs."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from capture.errors import InputError
from capture.runtime.messages import CrewUpdate, WorkerUpdate
from capture.skeleton.tracks import read_track
from capture.sources import source_name
from harness.serving import wait_until, write_crew_track
from service.cli.output import check_folder, check_output, write_rows
from service.domain.events import Hello
from service.domain.site_file import load_site
from service.pipeline.extraction import extract_tracks
from service.runtime.batch import plan_jobs, run_jobs, site_for
from service.runtime.supervision.live_history import LiveHistory
from service.store import Store


def test_each_file_is_read_once_under_a_name_of_its_own(tmp_path):
    for name in ("bay.BAG", "bay.mp4", "bay (2).mp4", "._bay.mp4", "caf\udce9.mov"):
        (tmp_path / name).touch()
    jobs = plan_jobs([str(tmp_path), f"{tmp_path}/./bay.mp4"], load_site())
    assert [source_name(job.camera) for job in jobs] == ["bay (2)", "bay", "bay (3)", "caf\ufffd"]


def test_a_camera_keeps_the_zones_and_the_place_that_the_service_knows(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKFACE_STORE__DATA_DIR", str(tmp_path))
    (tmp_path / "site.toml").write_text(
        '[[cameras]]\nsource = "realsense"\n'
        '[[cameras.zones]]\nname = "canteen"\nexclude = true\npolygon = [[0, 1], [1, 1], [1, 2]]\n'
    )
    with Store(tmp_path) as store, store.writing() as transaction:
        history = LiveHistory(store, "realsense")
        history.record.camera_to_site = np.eye(4)
        history.save(transaction)
    (job,) = plan_jobs(["realsense"], site_for(["realsense"], None))
    assert job.camera.zones[0].exclude
    assert np.array_equal(job.camera_to_site, np.eye(4))
    assert not site_for(["elsewhere.bag"], None).cameras


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_what_had_been_read(tmp_path, number):
    def consume(job, messages):
        read = [next(messages), next(messages)]
        os.kill(os.getpid(), number)
        wait_until(lambda: next(messages, None) is None)
        return read

    track = write_crew_track(tmp_path / "bay.npz", 60 * 1200, rate_hz=0.02)
    outcome = run_jobs(plan_jobs([str(track)], load_site()), consume)
    assert [len(read) for read in outcome.results] == [2]
    assert outcome.errors == ["Interrupted: the results cover only what had been read."]


def test_a_damaged_namesake_does_not_cost_the_track(tmp_path):
    jobs = plan_jobs([str(write_crew_track(tmp_path / "bay.npz", 2))], load_site())
    (tmp_path / "bay_worker1.npz").write_text("notes")
    outcome = run_jobs(jobs, lambda job, messages: extract_tracks(job, messages, tmp_path))
    assert outcome.results == [[tmp_path / "bay_worker1_2.npz"]]


def test_a_long_visit_is_extracted_whole(tmp_path):
    (job,) = plan_jobs([str(write_crew_track(tmp_path / "bay.npz", 60))], load_site())
    track = read_track(job.camera.source)
    pieces = (WorkerUpdate(1, track[row : row + 1], (None,), None) for row in range(len(track)))
    (path,) = extract_tracks(job, (CrewUpdate(0, (piece,)) for piece in pieces), tmp_path)
    assert np.array_equal(read_track(path).joints, track.joints)


def test_an_unwritable_place_is_refused_before_the_work(tmp_path):
    with pytest.raises(InputError, match="Nothing can be written in /proc"):
        check_output(Path("/proc/out.csv"), [])
    (tmp_path / "tracks").touch()
    with pytest.raises(InputError, match="is a file"):
        check_folder(tmp_path / "tracks")


@pytest.mark.parametrize("count", [0, 2])
def test_a_json_file_is_json(tmp_path, count):
    row = Hello(store_id="a", oldest_seq=None, newest_seq=0)
    write_rows([row] * count, Hello, None, tmp_path / "OUT.JSON")
    assert json.loads((tmp_path / "OUT.JSON").read_text()) == [row.model_dump()] * count
