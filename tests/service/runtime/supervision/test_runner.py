"""Real children on track files, under a service with no HTTP in front of it."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import time

import psutil
import pytest

from capture.errors import InputError
from capture.runtime.messages import CrewUpdate, Opened, Outage
from capture.runtime.process import CaptureProcess
from capture.settings import CameraSettings
from capture.sources.frames import SourceInfo
from harness.serving import wait_until, write_crew_track
from service.default_model import DEFAULT_MODEL
from service.domain.events import Alert, Gap, Segment
from service.domain.site import Site
from service.domain.site_file import load_site
from service.runtime.supervision import plan, restarts, runner
from service.runtime.supervision.service import Service
from service.store import Store, StoreFull
from service.store.backup import back_up
from service.store.check import find_faults

SECONDS = 240
UNHURRIED = 5


@contextlib.contextmanager
def running(folder, *sources, speed=0.0, loop=False, prepare=lambda store: None):
    site = Site(cameras=[CameraSettings(source=str(source)) for source in sources])
    options = {"speed": speed, "loop": loop, "throw_away": loop, "unattended": True}
    with contextlib.ExitStack() as cleanup:
        store = cleanup.enter_context(Store(folder, durable=False))
        planned = plan.plan_sources(site.cameras, site.pose, store, cleanup, **options)
        service = Service(site, store, planned)
        cleanup.callback(service.stop)
        prepare(store)
        service.start()
        yield service
        service.stop()
        assert (find_faults(store), open_count(service), children()) == ([], 0, [])


def children():
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            found += [child] * ("capture.runtime.child" in child.cmdline())
    return found


def open_count(service):
    with service.store.reading() as connection:
        return connection.execute("SELECT count(*) FROM open_segments").fetchone()[0]


def status(service):
    return service.status().sources[0]


def reach(service, time_s):
    wait_until(lambda: (status(service).time_s or 0) > time_s)


def hurry(service):
    """The next run of capture is unpaced. Until then a test has most of a minute to act in."""
    service._runners["north"].history._speed = 0


def stored(service, kind=Segment):
    return [event for _, event in service.store.events_after(0, 10_000) if isinstance(event, kind)]


def finished(service):
    wait_until(lambda: {source.state for source in service.status().sources} == {"finished"})
    return stored(service)


def outline(segments):
    return [(each.id, each.activity, each.start_s, each.end_s) for each in segments]


def assert_tiled(segments, whole):
    assert (segments[0].start_s, segments[-1].end_s) == (whole[0].start_s, whole[-1].end_s)
    assert all((a.end_s, a.end) == (b.start_s, b.start) for a, b in itertools.pairwise(segments))


@pytest.fixture(scope="module")
def track(tmp_path_factory):
    return write_crew_track(tmp_path_factory.mktemp("track") / "north.npz", SECONDS, rate_hz=10)


@pytest.fixture(scope="module")
def whole(track):
    with running(track.parent / "whole", track) as service:
        return finished(service)


@pytest.fixture
def camera(track, monkeypatch):
    monkeypatch.setattr(plan, "is_live", lambda camera: True)
    monkeypatch.setattr(restarts, "FIRST_BACK_OFF_S", 0.01)
    return track


def test_a_copy_of_a_stored_recording_adds_nothing(track, whole, tmp_path):
    with running(track.parent / "whole", shutil.copy(track, tmp_path / "copy.npz")) as service:
        assert finished(service) == whole
        assert len(whole) > SECONDS / 12


def test_a_recording_resumes_after_a_stop_or_a_power_cut(track, whole, tmp_path):
    with running(tmp_path / "stopped", track, speed=20) as service:
        reach(service, 15)
        back_up(service.store, tmp_path / "cut")
    shutil.copytree(tmp_path / "cut", tmp_path / "cut, then another")
    with running(tmp_path / "cut", track) as service:
        assert outline(finished(service)) == outline(whole)
        times = [sample.time_ms for _, sample in service.store.samples_after(0)]
        assert len(times) == len({ms // 1000 for ms in (t - times[0] for t in times)}) == 220
    with running(tmp_path / "stopped", track) as service:
        assert_tiled(finished(service), whole)
    with running(tmp_path / "cut, then another"):
        pass
    with running(tmp_path / "cut, then another", track) as service:
        assert_tiled(finished(service), whole)


def test_another_recording_of_the_same_name_shares_no_worker_number(track, whole, tmp_path):
    with running(tmp_path / "data", track, speed=UNHURRIED) as service:
        reach(service, 2)
    with running(tmp_path / "data", write_crew_track(tmp_path / "north.npz", 5)) as service:
        finished(service)
    with running(tmp_path / "data", track) as service:
        segments = finished(service)
    assert [worker for worker, _ in itertools.groupby(s.worker for s in segments)] == [1, 2, 3]
    total_s = sum(each.end_s - each.start_s for each in segments if each.worker != 2)
    assert whole[-1].end_s - 2 < total_s <= whole[-1].end_s + 1e-6


def test_killing_a_replays_child_changes_no_segment(track, whole, tmp_path):
    with running(tmp_path, track, speed=UNHURRIED) as service:
        reach(service, 7)
        hurry(service)
        children()[0].kill()
        assert outline(finished(service)) == outline(whole)
        assert status(service).restarts == 1


def test_a_replay_raises_the_same_alerts_when_it_is_interrupted(track, tmp_path, monkeypatch):
    def alerts(service):
        finished(service)
        service.check_alerts(0, 1.0)
        epoch = stored(service)[0].start
        return [(a.state, a.start - epoch, a.end and a.end - epoch) for a in stored(service, Alert)]

    rule = {"name": "waits", "kind": "waiting", "workers": 1, "minutes": 0.05}
    monkeypatch.setenv("WORKFACE_ALERTS", json.dumps([rule]))
    with running(tmp_path / "whole", track) as service:
        whole = alerts(service)
    with running(tmp_path / "stopped", track, speed=20) as service:
        wait_until(lambda: service.status().alerts)
    with running(tmp_path / "stopped", track) as service:
        assert alerts(service) == whole != []


def test_a_loop_brings_new_workers_one_after_another(tmp_path):
    with running(tmp_path / "data", write_crew_track(tmp_path / "a.npz", 9), loop=True) as service:
        wait_until(lambda: any(each.worker == 2 for each in stored(service)))
        assert all(a.end <= b.start for a, b in itertools.pairwise(stored(service)))


def test_a_hung_camera_is_restarted_and_leaves_a_gap(camera, tmp_path, monkeypatch):
    with running(tmp_path, camera) as service:
        reach(service, 0.5)
        os.kill(children()[0].pid, signal.SIGSTOP)
        monkeypatch.setattr(runner, "STALLED_S", 0.2)
        wait_until(lambda: status(service).state == "stalled" and not service.is_healthy())
        monkeypatch.setattr(runner, "STALLED_S", 60)
        monkeypatch.setattr(runner, "HUNG_S", 0.5)
        wait_until(lambda: status(service).restarts)
        monkeypatch.setattr(runner, "HUNG_S", 60)
        (gap,) = wait_until(lambda: stored(service, Gap))
        assert "hung" in gap.reason
        assert _last(stored(service), 1).end <= gap.start < gap.end
        assert (service.is_healthy(), status(service).workers) == (True, (2,))


def test_an_absent_camera_is_waited_for_while_the_other_runs(camera, tmp_path):
    with running(tmp_path / "data", tmp_path / "south.npz", camera) as service:
        wait_until(lambda: [s.state for s in service.status().sources] == ["failed", "running"])
        assert "south.npz" in status(service).error
        shutil.copy(camera, tmp_path / "south.npz")
        wait_until(service.is_healthy)
        assert (service.fatal, status(service).error) == (None, None)


def test_an_unreadable_recording_stops_the_service_only_if_nothing_else_runs(
    track, whole, tmp_path
):
    (broken := tmp_path / "broken.npz").write_text("not a track")
    with running(tmp_path / "data", broken, track) as service:
        wait_until(lambda: [s.state for s in service.status().sources] == ["failed", "finished"])
        assert (service.fatal, outline(stored(service))) == (None, outline(whole))
    with running(tmp_path / "data", broken) as service:
        assert "broken.npz" in str(wait_until(lambda: service.fatal))


class Scripted(CaptureProcess):
    """Stands in for a child whose picture freezes from 4 s, and which stops at `until_s`."""

    until_s = None

    def __init__(self, job):
        frozen = [Outage(4, "Frozen."), *map(CrewUpdate, range(7, min(30, self.until_s)))]
        thawed = [Outage(30, None), CrewUpdate(30)] * (self.until_s > 30)
        info = SourceInfo(live=False, has_depth=False)
        self.script = [Opened(info), *map(CrewUpdate, range(7)), *frozen, *thawed]
        self.is_compiling = False

    def receive(self, timeout):
        if not self.script and self.until_s > 30:
            raise EOFError
        return self.script.pop(0) if self.script else time.sleep(timeout)

    def stop(self):
        pass


def test_a_frozen_recording_is_one_stretch_of_gap_through_a_restart(track, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "CaptureProcess", Scripted)
    for Scripted.until_s in (20, 40):
        with running(tmp_path, track) as service:
            reach(service, min(Scripted.until_s - 2, 29))
    with Store(tmp_path) as store:
        gaps = [(gap.start_s, gap.end_s, gap.reason) for _, gap in store.events_after(0)]
    assert gaps == [(4, 19, "Frozen."), (19, 30, "Frozen.")]


def test_a_frozen_camera_is_not_running(camera, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "CaptureProcess", Scripted)
    monkeypatch.setattr(Scripted, "until_s", 20)
    with running(tmp_path, camera) as service:
        reach(service, 18)
        assert (status(service).state, status(service).error) == ("stalled", "Frozen.")
        assert not service.is_healthy()


def test_a_power_cut_keeps_the_open_segment_up_to_its_checkpoint(camera, tmp_path):
    with running(tmp_path / "data", camera) as service:
        wait_until(lambda: open_count(service))
        back_up(service.store, tmp_path / "cut")
    with running(tmp_path / "cut", camera) as service:
        (gap,) = wait_until(lambda: stored(service, Gap))
        kept = [each for each in stored(service) if each.worker == 1]
        # The script hides the worker for 1.6 s at times.
        assert 0 <= (gap.start - kept[-1].end).total_seconds() <= service.site.max_delay_s + 1.7


def test_a_full_disk_is_reported_and_loses_nothing(track, whole, tmp_path):
    def allow(store, pages=1):
        with store.writing() as transaction:
            transaction.connection.execute(f"PRAGMA max_page_count = {pages}")

    with running(tmp_path, track, prepare=allow) as service:
        wait_until(lambda: service.status().store_error and not service.is_healthy())
        allow(service.store, 100_000)
        assert outline(finished(service)) == outline(whole)
        assert service.is_healthy()


def test_a_camera_stopped_on_a_full_disk_stores_what_waits_in_the_reserve(
    camera, tmp_path, monkeypatch
):
    def writing(store):
        if (tmp_path / ".reserve").exists():
            raise StoreFull("The disk is full.")
        return with_room(store)

    with_room = Store.writing
    with running(tmp_path, camera) as service:
        monkeypatch.setattr(Store, "writing", writing)
        reach(service, 1)
        children()[0].kill()  # capture must start again without waiting for room
        wait_until(lambda: status(service).workers == (2,))
        assert service.store_error and stored(service) == []
    with Store(tmp_path) as store:
        kinds = [type(event) for _, event in store.events_after(0)]
    assert kinds[:2] == [Segment, Gap]


def test_model_categories_and_zones_change_with_no_restart(track, whole, tmp_path):
    heard = set()
    with running(tmp_path, track, speed=UNHURRIED) as service:
        service.add_listener(lambda source, worker, update: heard.add((source, worker)))
        reach(service, 5)
        service.switch_model(shutil.copy(DEFAULT_MODEL, tmp_path) and tmp_path / "model.npz")
        service.change_site({"categories": dict.fromkeys(service.model.activities[:1], "personal")})
        reach(service, status(service).time_s + 5)
        floor = {"name": "floor", "polygon": [[-9, -9], [9, -9], [9, 9], [-9, 9]]}
        hurry(service)
        service.change_site({"zones": [floor]}, camera="north")
        segments = finished(service)
    assert_tiled([each for each in segments if each.worker == 1], [whole[0], _last(segments, 1)])
    assert {(each.worker, each.zone) for each in segments} == {(1, None), (2, "floor")}
    assert heard == {("north", 1), ("north", 2)}
    saved = load_site(tmp_path / "site.toml")
    assert saved.model == tmp_path / "model.npz"
    assert saved.categorize(service.model.activities[0]) == "personal"
    assert all(each.category == saved.categorize(each.activity) for each in segments)


def _last(segments, worker):
    return [each for each in segments if each.worker == worker][-1]


def test_weights_are_fetched_before_any_child_can_be_taken_for_hung(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKFACE_WEIGHTS", str(tmp_path))
    with pytest.raises(InputError, match="pose weights"), running(tmp_path / "data", "demo"):
        pass
    assert not children()
