"""A study in this process, on stored tracks. test_study_page.py runs one from pixels."""

import contextlib
import shutil
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest

from capture.errors import InputError
from capture.site.mask import GREY
from harness.serving import wait_until, write_crew_track
from harness.studies import MORNING, add_analysed, standing_at
from service.domain.corrections import Edit
from service.domain.site_file import load_site, with_saved_site
from service.recognition.recognizer import recognize
from service.reports.productivity import Quantity, change_quantities, read_quantities
from service.runtime.study import figures
from service.runtime.study.chunks import read_chunk
from service.runtime.study.service import StudyService
from service.runtime.study.training_labels import export_tracks, study_labels
from service.store import Store
from service.store.check import find_faults
from service.store.corrections import add_correction

RIGHT_HALF = {"name": "right", "polygon": [[0.55, 0], [1, 0], [1, 1], [0.55, 1]], "on": "picture"}


def left(t):
    return 0.2


def right(t):
    return 0.8


@contextlib.contextmanager
def opened(folder, **given):
    with Store(folder, durable=False) as store:
        study = StudyService(with_saved_site(load_site(), folder), store, **given)
        study.start()
        try:
            study.redo_figures()
            yield study
            assert study.fatal is None
        finally:
            study.stop()


def spans(study, **wanted):
    return sorted(
        (each["worker"], each["start_s"], each["end_s"], each["activity"], each["zone"])
        for each in study.store.all_segments()
        if wanted.items() <= each.items()
    )


def relabel(study, source, worker, start_s, end_s, activity):
    start, end = (datetime.fromtimestamp(MORNING + t, UTC) for t in (start_s, end_s))
    edit = Edit(
        kind="relabel", source=source, workers=[worker], start=start, end=end, activity=activity
    )
    with study.store.writing() as transaction:
        add_correction(transaction.connection, [edit])


def picture(study, source, t):
    return study.pictures.picture(study.library.sources()[source], study.cameras[source].zones, t)


@pytest.fixture(scope="module")
def two_clips(tmp_path_factory):
    """The tracker numbers the two workers the other way round in the second clip."""
    folder = tmp_path_factory.mktemp("two_clips")
    add_analysed(folder, "a.mp4", 32, [standing_at(left, 32), standing_at(right, 32, 1)])
    crew = [standing_at(right, 20, 2), standing_at(left, 20, 3), standing_at(left, 4, 4, 14)]
    add_analysed(folder, "b.mp4", 20, crew, MORNING + 32)
    return folder


@pytest.fixture
def folder(two_clips, tmp_path):
    return shutil.copytree(two_clips, tmp_path / "moved")


def test_replaying_chunks_gives_what_the_whole_track_gives(tmp_path):
    track = standing_at(left, 45)
    add_analysed(tmp_path, "a.mp4", 45, [track])
    with opened(tmp_path) as study:
        whole = recognize(study.model, track, study.site.max_delay_s)
        assert len(whole) > 5
        assert spans(study) == [
            (1, round(s.start_s, 3), round(s.end_s, 3), s.activity, None) for s in whole
        ]


def test_the_figures_do_not_depend_on_how_many_chunks_are_replayed_at_once(folder, monkeypatch):
    crossing = standing_at(lambda t: 0.5 + 0.3 * np.sin(t / 2), 35, 5)
    away = crossing[(crossing.t < 8) | (crossing.t > 23)]
    crew = [crossing, away, standing_at(left, 9, 6, 10.5)]
    add_analysed(folder, "c.mp4", 36, crew, MORNING + 52)
    corner = RIGHT_HALF | {"name": "rest", "polygon": [[0.75, 0], [1, 0], [1, 1], [0.75, 1]]}

    def stored(at_once):
        monkeypatch.setattr(figures, "_CHUNKS_AT_ONCE", at_once)
        study.change_site({"zones": []}, "a")
        study.change_site({"zones": [RIGHT_HALF, corner | {"exclude": True}]}, "a")
        samples = {sample for _, sample in study.store.samples_after(0)}
        return sorted(study.store.all_segments(), key=lambda each: each["id"]), samples

    with opened(folder) as study:
        assert stored(1) == stored(30)


def test_consecutive_clips_are_one_camera_and_workers_keep_their_numbers(folder):
    with opened(folder) as study:
        [status] = study.status().sources
        assert (status.name, status.state, status.time_s) == ("a", "finished", 52)
        study.change_site({"zones": [RIGHT_HALF]}, "a")
        visits = {(worker, zone) for worker, *_, zone in spans(study)}
        assert visits == {(1, None), (2, "right"), (5, None)}
        assert all(spans(study, worker=worker)[-1][2] > 51 for worker in (1, 2))
        for t, own_s in [(0, 0), (29.95, 29.9), (7.3, 7.3), (32, 0), (45.5, 13.5), (10, 10)]:
            assert picture(study, "a", t).image[70:].mean() == pytest.approx(2 * own_s, abs=4)
        before = spans(study), study.store.hello().newest_seq
    with opened(folder) as study:
        assert (spans(study), study.store.hello().newest_seq) == before


def test_an_excluded_worker_is_in_no_figure_picture_or_overlay(folder):
    with opened(folder) as study:
        before = spans(study)
        study.change_site({"zones": [RIGHT_HALF | {"exclude": True}]}, "a")
        assert spans(study) == [each for each in before if each[0] != 2]
        source, zones = study.library.sources()["a"], study.cameras["a"].zones
        assert set(study.pictures.sightings(source, zones, 25, 40)) == {1}
        still = study.still("a", (MORNING + 5) * 1000)
        for jpeg in (still, study.preview("a"), picture(study, "a", 40).jpeg):
            image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
            assert np.abs(image[:, 88:].astype(int) - GREY).max() < 4 < image[:40, :16].std()
        study.change_site({"zones": []}, "a")
        assert spans(study) == before


def test_time_in_an_excluded_area_is_not_told_even_after_the_footage_is_deleted(tmp_path):
    track = standing_at(lambda t: np.where((t > 13) & (t < 16), 0.8, 0.2), 21)
    recording = add_analysed(tmp_path, "a.mp4", 21, [track])
    with opened(tmp_path) as study:
        study.change_site({"zones": [RIGHT_HALF | {"exclude": True}]}, "a")
        told = spans(study)
        assert not [each for each in told if each[1] < 15.9 and each[2] > 13.1]
        assert told[-1][2] > 20
        study.delete_footage(recording.id)
        assert not [*tmp_path.rglob("*.mp4"), *tmp_path.rglob("*.avi")]
        assert study.still("a", (MORNING + 5) * 1000) is None
        kept = [read_chunk(path).workers[1].track for path in tmp_path.rglob("*.npz")]
        assert max(np.nanmax(each.feet[:, 0]) for each in kept) < 0.5
        study.change_site({"zones": []}, "a")
        assert spans(study) == told


def test_an_older_label_does_not_bring_excluded_time_back(tmp_path):
    crew = [
        standing_at(lambda t: np.where((t > 8) & (t < 14), 0.8, 0.2), 21),
        standing_at(right, 9),
    ]
    add_analysed(tmp_path, "a.mp4", 21, crew)
    with opened(tmp_path) as study:
        relabel(study, "a", 1, 5, 18, "measure")
        relabel(study, "a", 2, 1, 8, "measure")

        def labels():
            return sorted((w, round(x.start_s), round(x.end_s)) for w, x in study_labels(study))

        study.change_site({"zones": [RIGHT_HALF | {"exclude": True}]}, "a")
        assert labels() == [(1, 5, 8), (1, 14, 18)]
        study.change_site({"zones": []}, "a")
        assert labels() == [(1, 5, 18), (2, 1, 8)]


def test_a_still_blurs_heads_and_nothing_else(folder):
    with opened(folder) as study:
        still = study.still("a", (MORNING + 2) * 1000)
    image = cv2.imdecode(np.frombuffer(still, np.uint8), cv2.IMREAD_GRAYSCALE)
    for x in (32, 128):
        assert image[14:23, x - 4 : x + 4].std() < 25
    assert image[14:23, 70:90].std() > 80


def test_corrections_outlast_new_zones_and_a_new_start_and_become_labels(folder, tmp_path):
    with opened(folder) as study:
        relabel(study, "a", 2, 30, 36, "measure")
        first, second = study.library.recordings()
        study.change_site({"zones": [RIGHT_HALF]}, "a")
        study.set_start(first.id, (MORNING + 86_400) * 1000)
        with pytest.raises(InputError, match="cannot be moved by itself"):
            study.set_start(second.id, 0)
        assert next(study.store.all_segments())["start"].startswith("2027-01-05T08:00:00")
        [(worker, label)] = study_labels(study)
        assert (worker, label.start_s, label.end_s, label.activity) == (2, 30, 36, "measure")
        [exported] = export_tracks(study, tmp_path / "training")
        assert (tmp_path / "training" / f"{exported.sequence}.npz").exists()
        assert not find_faults(study.store)


def test_removing_a_clip_leaves_the_other_as_it_was(folder):
    with opened(folder) as study:
        first, second = study.library.recordings()
        late = spans(study, worker=5)
        relabel(study, "a", 1, 5, 9, "gone")
        relabel(study, "a", 5, 47, 49, "kept")
        times = [datetime.fromtimestamp(MORNING + t, UTC) for t in (0, 32, 52)]
        of_both, of_second = (
            Quantity(amount=9, unit="m", start=t, end=times[2]) for t in times[:2]
        )
        for quantity in (of_both, of_second):
            change_quantities(study.store, quantity, keep=True)
        study.remove(first.id)
        with study.store.reading() as connection:
            assert read_quantities(connection) == [of_second]
        assert [label.activity for _, label in study_labels(study)] == ["kept"]
        assert min(start_s for _, start_s, *_ in spans(study)) == 32
        assert spans(study, worker=5) == late
        assert {worker for worker, *_ in spans(study)} == {1, 2, 5}
        study.remove(second.id)
        assert (spans(study), study.status().sources) == ([], ())
        assert not find_faults(study.store)
    assert not [*folder.rglob("*.npz"), *folder.rglob("*.mp4"), *folder.rglob("*.json")]


def test_files_may_be_renamed_copied_and_taken_away(folder):
    with opened(folder) as study:
        before = spans(study)
        (folder / "a.mp4").rename(folder / "wall.mp4")
        shutil.copy(folder / "wall.mp4", folder / "wall copy.mp4")
        (folder / "b.mp4").unlink()
        wait_until(lambda: not study.library.recordings()[1].has_file, "the scan")
        assert picture(study, "a", 5) and not picture(study, "a", 40)
        assert len(study.library.copies) == 1
        study.redo_figures()
        assert spans(study) == before


def test_a_file_that_is_put_back_can_be_watched_again(folder, tmp_path):
    with opened(folder) as study:
        before = study.store.hello().newest_seq
        (folder / "b.mp4").rename(tmp_path / "b.mp4")
        wait_until(lambda: not study.library.recordings()[1].has_file, "the scan")
        (tmp_path / "b.mp4").rename(folder / "b.mp4")
        wait_until(lambda: picture(study, "a", 32), "its pictures")
        assert study.store.hello().newest_seq == before


def test_undated_clips_stay_apart_until_they_are_given_a_start(tmp_path):
    for name in ("part2.mp4", "part10.mp4"):
        add_analysed(tmp_path, name, 8, [standing_at(left, 8)], started_at=None)
    with opened(tmp_path) as study:
        assert set(study.cameras) == {"part2", "part10"}
    with opened(tmp_path, start=datetime.fromtimestamp(MORNING, UTC)) as study:
        assert {each["source"] for each in study.store.all_segments()} == {"part2"}
        assert spans(study, worker=1)[-1][2] > 15


def test_zones_of_one_camera_do_not_reach_another(folder):
    add_analysed(folder, "elsewhere.mp4", 8, [standing_at(right, 8)], MORNING + 9000)
    with opened(folder) as study:
        study.change_site({"zones": [RIGHT_HALF]}, "a")
        assert {zone for *_, zone in spans(study, source="elsewhere")} == {None}
    assert str(folder) not in (folder / "site.toml").read_text()


def test_a_damaged_file_stops_neither_the_study_nor_the_next_file(tmp_path):
    (tmp_path / "cut.mp4").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(500))
    write_crew_track(tmp_path / "crew.npz", 70)
    with opened(tmp_path) as study:

        def states():
            return {each.name: each.state for each in study.status().sources}

        wait_until(lambda: states() == {"cut": "failed", "crew": "finished"}, "both files")
        assert spans(study)[-1][2] > 69
        (tmp_path / "cut.mp4").unlink()
        wait_until(lambda: states() == {"crew": "finished"}, "the scan")
