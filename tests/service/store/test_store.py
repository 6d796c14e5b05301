import contextlib
import itertools
import random
import shutil
import sqlite3
import tempfile
import threading

import pytest

from capture.errors import InputError
from harness.stored_events import MONDAY_MS, sample, segment
from service.domain.events import Deviation, Gap, Goal, from_ms, to_ms
from service.store import SegmentFilter, Store, StoreFull, access, database, erasure, schema
from service.store.backup import back_up
from service.store.categories import OWN, CategoryMapping
from service.store.check import find_faults
from service.store.scratch import scratch_folder

HOUR, DAY = 3600, 86400


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "data", durable=False) as store:
        yield store


def count(store, table):
    with store.reading() as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_every_kind_of_event_comes_back_once_in_order(store):
    common = {"source": "north", "start": from_ms(1), "end": from_ms(2)}
    doing = {**common, "worker": 1, "goal": "hang", "start_s": 0.1, "end_s": 0.2}
    events = [
        Goal(id="a", **doing, confidence=0.5, completed=True),
        segment(0, 1, zone="wall"),
        Gap(id="b", **common, reason="unplugged"),
        Deviation(
            id="c", **doing, kind="added", activity="walk", cause=None, probability=1, reason=""
        ),
        segment(1, 2),
    ]
    heard = []
    store.on_stored = heard.extend
    store.append(events[:3], [sample(0)])
    store.append(events, [sample(0), sample(1)])
    assert store.events_after(0) == heard == list(enumerate(events, 1))
    assert [plain for *_, plain in store.event_fields_after(0, 9)] == [
        event.model_dump(mode="json") for event in events
    ]
    assert store.event_fields_after(0, 1)[0][2]["completed"] is True
    assert store.events_after(1, limit=2) == heard[1:3]
    assert [each.time_ms - MONDAY_MS for _, each in store.samples_after(0)] == [0, 1000]
    assert find_faults(store) == []


def test_sqlite_writes_each_time_as_python_does(store):
    rng = random.Random(0)
    starts_ms = {rng.randrange(-MONDAY_MS, 4 * MONDAY_MS) for _ in range(500)} | {
        59_999,
        86_399_999,
    }
    events = [segment(ms / 1000, ms / 1000 + 0.001) for ms in starts_ms]
    store.append(events)
    assert list(store.all_segments()) == [event.model_dump(mode="json") for event in events]


def test_pages_equal_a_plain_scan_under_every_mix_of_filters(store):
    rng = random.Random(0)
    # The third thousand arrives late, and one box's clock is a year behind.
    starts = [*range(2000), *range(3000, 4000), *range(2000, 3000)]
    everything = [
        segment(
            start - 365 * DAY * (source == "c"),
            start - 365 * DAY * (source == "c") + rng.choices([1, 900], [200, 1])[0],
            source=source,
            worker=rng.randint(1, 3),
            activity=rng.choice(["walk", "idle"]),
            zone=rng.choice([None, "wall", "7"]),
        )
        for start, source in zip(starts, rng.choices("abc", k=len(starts)), strict=True)
    ]
    store.append(everything)
    spans = [(to_ms(each.start), to_ms(each.end)) for each in everything]
    periods = [(None, None), (2500, 3100), (None, 10), (3990, None), (9000, 9001)]
    periods += [(None, -DAY), (2000 - 365 * DAY, 500)]
    for source, worker, activity, zone, period in itertools.product(
        [None, "a"], [None, 2], [None, "idle"], [None, "7"], periods
    ):
        low, high = (None if s is None else MONDAY_MS + s * 1000 for s in period)
        wanted = SegmentFilter(source, worker, activity, zone, low, high)
        expected = [
            seq
            for seq, (each, (start, end)) in enumerate(zip(everything, spans, strict=True), 1)
            if source in (None, each.source)
            and worker in (None, each.worker)
            and activity in (None, each.activity)
            and zone in (None, each.zone)
            and (low is None or end > low)
            and (high is None or start < high)
        ]
        for after in (0, 1023, 3000):
            found = [seq for seq, _ in store.segments(wanted, after, 150)]
            assert found == [seq for seq in expected if seq > after][:150], (wanted, after)


def test_a_second_service_is_refused_but_a_reader_is_not(store):
    with pytest.raises(InputError, match="Another Workface service"):
        Store(store.path.parent)
    with Store(store.path.parent, exclusive=False) as reader:
        assert reader.id == store.id


def test_a_file_that_is_no_store_is_refused_untouched(tmp_path):
    path = tmp_path / "workface.db"
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("CREATE TABLE accounts (name)")
    for content in (path.read_bytes(), b"not a database" * 100):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a sound Workface store"):
            Store(tmp_path)
        assert path.read_bytes() == content


def test_a_migration_happens_whole_or_not_at_all(tmp_path, monkeypatch):
    with Store(tmp_path) as store:
        store.append([segment(0, 1)])
    released, step = schema.MIGRATIONS, "ALTER TABLE segments ADD COLUMN trade TEXT"
    monkeypatch.setattr(schema, "MIGRATIONS", (*released, f"{step}; SELECT broken()"))
    with pytest.raises(InputError):
        Store(tmp_path)
    monkeypatch.setattr(schema, "MIGRATIONS", (*released, step))
    with access.claimed(tmp_path), pytest.raises(InputError, match="Another Workface service"):
        Store(tmp_path, exclusive=False)
    with Store(tmp_path, exclusive=False) as store:
        assert store.events_after(0) == [(1, segment(0, 1))]
        assert count(store, "segments WHERE trade IS NULL") == 1
    monkeypatch.setattr(schema, "MIGRATIONS", released)
    with pytest.raises(InputError, match="Upgrade Workface"):
        Store(tmp_path)


def test_a_full_disk_stores_and_announces_nothing_until_there_is_room(store):
    heard, events = [], [segment(n, n + 1) for n in range(500)]
    store.on_stored = heard.extend
    with store.writing() as transaction:
        transaction.connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(StoreFull):
        store.append(events)
    assert (heard, store.hello().newest_seq) == ([], 0)
    assert "full" in store.error
    with store.writing() as transaction:
        transaction.connection.execute("PRAGMA max_page_count = 100000")
    assert store.append(events) == heard == list(enumerate(events, 1))
    assert store.error is None


def test_a_mapping_holds_on_a_full_disk_and_can_be_changed_back(store):
    usual = CategoryMapping(categories={}, zone_categories={})
    many = dict.fromkeys(["walk", *map(str, range(5000))], "waiting")
    store.save_mappings({OWN: usual})
    with store.writing() as transaction:
        transaction.connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(StoreFull):
        store.save_mappings({OWN: CategoryMapping(categories=many, zone_categories={})})
    assert store.categorize("north", "walk", None) == "waiting"
    store.save_mappings({OWN: usual})
    assert store.categorize("north", "walk", None) == "travel"


def test_erasing_leaves_no_trace_of_the_period_and_all_of_the_rest(store):
    before, after = segment(0, HOUR), segment(3 * HOUR, 4 * HOUR)
    inside = [segment(HOUR - 5, HOUR + 5, worker=2), segment(HOUR, 3 * HOUR, activity="secret")]
    store.append([before, *inside, after], map(sample, [HOUR - 1, HOUR, 2 * HOUR, 3 * HOUR]))
    assert erasure.erase(store, MONDAY_MS + HOUR * 1000, MONDAY_MS + 3 * HOUR * 1000) == 2
    assert store.events_after(0) == [(1, before), (4, after)]
    assert (count(store, "samples"), count(store, "floor_totals")) == (2, 2)
    assert find_faults(store) == []
    files = b"".join(path.read_bytes() for path in store.path.parent.iterdir())
    assert inside[1].id.encode() not in files
    assert b"secret" not in files
    erasure.erase(store, 0, 2 * MONDAY_MS)
    assert store.append([segment(5, 6)])[0][0] == 5


def test_a_segment_that_is_erased_while_open_does_not_come_back(store):
    def checkpoint(end_s):
        with store.writing() as transaction:
            transaction.set_open_segments("north", [segment(0, end_s)])

    checkpoint(60)
    assert erasure.erase(store, MONDAY_MS, MONDAY_MS + 30_000) == 1
    checkpoint(70)
    assert count(store, "open_segments") == 0
    assert store.append([segment(0, 80), segment(80, 90)]) == [(1, segment(80, 90))]
    assert find_faults(store) == []


def test_erasing_says_so_if_a_reader_keeps_the_old_pages_alive(store, monkeypatch):
    monkeypatch.setattr(database, "_PATIENCE_S", 0.2)
    store.append([segment(0, 1, activity="secret")])
    with store.reading() as backup:
        backup.execute("SELECT * FROM segments").fetchall()
        with pytest.raises(InputError, match="Run this command again"):
            erasure.erase(store, 0, 2 * MONDAY_MS)
    assert erasure.erase(store, 0, 2 * MONDAY_MS) == 0
    assert not any(b"secret" in path.read_bytes() for path in store.path.parent.iterdir())


def test_no_commit_or_checkpoint_runs_beside_another_processs(store, monkeypatch):
    monkeypatch.setattr(database, "_PATIENCE_S", 0.05)
    other = access.lock_on(store.path.with_name("write.lock"))
    with store.writing(), pytest.raises(TimeoutError):
        other.acquire(blocking=False)
    other.acquire()
    for write in (store.empty_log, lambda: store.append([segment(0, 1)])):
        with pytest.raises(StoreFull, match="locked by another program"):
            write()
    other.release()
    assert store.append([segment(0, 1)]) and store.empty_log()


def test_an_sqlite_that_is_too_old_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InputError, match=r"needs 3\.35"):
        Store(tmp_path)


def test_retention_believes_a_leap_of_the_clock_only_once_it_has_held(store):
    store.append([segment(day * DAY, day * DAY + HOUR) for day in range(10)])
    now_ms = MONDAY_MS + 9 * DAY * 1000 + 60_000
    assert erasure.expire(store, 7, now_ms) == 2
    assert store.hello().oldest_seq == 3
    assert erasure.expire(store, 7, now_ms * 2) == 0
    assert erasure.expire(store, 7, now_ms + DAY * 1000) == 1
    later = [erasure.expire(store, 7, now_ms * 2) for _ in range(erasure.DOUBTED_PASSES + 1)]
    assert later == [0] * erasure.DOUBTED_PASSES + [7]
    assert find_faults(store) == []


def test_retention_that_is_stopped_leaves_a_sound_store_for_the_next_pass(store):
    store.append([segment(day * DAY, day * DAY + 60) for day in range(10)])
    now_ms, stop = MONDAY_MS + 20 * DAY * 1000, threading.Event()
    stop.set()
    assert erasure.expire(store, 7, now_ms, stop) == 1
    assert find_faults(store) == []
    assert erasure.expire(store, 7, now_ms) == 9


def test_a_backup_of_a_store_in_use_is_a_data_folder_without_secrets(store, tmp_path):
    store.append([segment(0, 1)])
    for name in ("site.toml", "admin.token", "private-key.pem", "lost+found"):
        store.path.with_name(name).touch()
    with store.writing() as unfinished:
        unfinished.append([segment(1, 2)])
        back_up(store, tmp_path / "copy")
    assert {path.name for path in (tmp_path / "copy").iterdir()} == {"workface.db", "site.toml"}
    with Store(tmp_path / "copy") as copy:
        assert (copy.events_after(0), find_faults(copy)) == ([(1, segment(0, 1))], [])
        assert copy.id != store.id == copy.get("first_store_id", str)
    with pytest.raises(InputError, match="exists already"):
        back_up(store, tmp_path / "copy")


def test_the_check_finds_an_overlap(store):
    store.append([segment(0, 2), segment(1, 3)])
    assert find_faults(store) == ["1 segments overlap their worker's previous one"]


def test_the_check_finds_a_damaged_audit(store):
    with store.writing() as transaction:
        transaction.connection.execute("INSERT INTO audit_checks VALUES (1, 1, 'north', 0, '[{')")
    assert find_faults(store) == ["1 corrections or audit records cannot be read"]


def test_a_killed_replays_folder_is_swept_and_a_running_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder("workface-replay-") as folder:
        Store(folder).close()
        shutil.copytree(folder, tmp_path / "workface-replay-killed")
    with (
        scratch_folder("workface-replay-") as running,
        Store(running),
        scratch_folder("workface-replay-") as new,
    ):
        assert set(tmp_path.iterdir()) == {running, new}
    assert not any(tmp_path.iterdir())


def test_a_data_folder_that_is_named_like_a_throw_away_one_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    Store(kept := tmp_path / "workface-replay-monday").close()
    with scratch_folder("workface-replay-"):
        assert (kept / "workface.db").exists()
