"""Made-up workers on one floor, seen by cameras that each have a floor plan of their own."""

import csv
from itertools import pairwise

import numpy as np
import pytest

from harness.serving import serve, wait_until, write_crew_track
from harness.stored_events import MONDAY_MS, sample, segment
from service.domain.events import Goal
from service.domain.site import Site
from service.reports.export import segments_csv
from service.reports.summary import summarize
from service.runtime.overlap.doubles import mark_doubles
from service.store import Store, erasure
from service.store.check import find_faults
from service.store.scope import Scope

PLANS = {"north": (1, 0), "south": (np.exp(2.5j), 3 + 9j), "west": (np.exp(-1.2j), -4 + 2j)}


def route(seed, seconds=1800):
    """Walks to a place in a 6 m square, works there for a while, and so on."""
    random, times, places = np.random.default_rng(seed), [0.0], [3 + 3j]
    while times[-1] < seconds:
        place = complex(*random.uniform(0, 6, 2))
        arrival = times[-1] + abs(place - places[-1]) / random.uniform(0.9, 1.3)
        times += [arrival, arrival + random.exponential(15)]
        places += [place, place]
    return lambda t: np.interp(t, times, places)


def see(store, source, worker, path, start_s, end_s, activity="idle", **place):
    """With 8 cm of noise, a bias towards the camera, and instants of the camera's own."""
    random = np.random.default_rng([worker, *source.encode()])
    t = np.arange(start_s, end_s) + random.uniform(0, 0.99)
    turn, shift = PLANS[source]
    seen = turn * path(t) + shift + random.normal(0, 0.08, (len(t), 2)) @ (1, 1j) - 0.1j
    who = {"source": source, "worker": worker}
    edges = [*range(start_s, end_s, 100), end_s]
    store.append(
        [segment(a, b, activity=activity, **who, **place) for a, b in pairwise(edges)],
        [sample(at, **who)._replace(x=p.real, z=p.imag) for at, p in zip(t, seen, strict=True)],
    )


def summary_of(store, start_s=0, end_s=1800, **place):
    mark_doubles(store)
    scope = Scope(MONDAY_MS + start_s * 1000, MONDAY_MS + end_s * 1000, **place)
    with store.reading() as connection:
        summary = summarize(connection, scope, Site())
    rows = csv.DictReader("".join(segments_csv(store, scope, Site().time_zone)).splitlines())
    assert sum(float(row["seconds"]) for row in rows) == pytest.approx(summary.coverage.in_view_s)
    return summary


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, durable=False) as store:
        yield store
        assert find_faults(store) == []


@pytest.mark.parametrize(("start_s", "end_s"), [(0, 1800), (430, 1270)])
def test_three_cameras_count_each_worker_once_and_each_camera_keeps_its_own(store, start_s, end_s):
    for worker, path in enumerate([route(1), lambda t: route(2)(t) + 7], 1):
        see(store, "north", worker, path, 0, 1200)
        see(store, "south", worker + 5, path, 400, 1800)
    see(store, "west", 1, route(1), 0, 1800)
    see(store, "west", 2, lambda t: route(3)(t) - 7, 0, 1800)
    summary, length_s = summary_of(store, start_s, end_s), end_s - start_s
    assert summary.coverage.in_view_s == pytest.approx(3 * length_s, abs=8)
    assert summary.motion.overhead.seconds == pytest.approx(3 * length_s, abs=8)
    assert summary.coverage.seen_twice_s > length_s
    assert summary_of(store, start_s, end_s, source="west").coverage.in_view_s == 2 * length_s


def test_the_view_that_knows_more_counts_with_its_waits_and_cycles(store):
    see(store, "north", 1, route(1), 0, 500, zone="wall")
    see(store, "south", 1, route(1), 0, 500, "unknown")
    see(store, "west", 1, route(1), 0, 500)
    spans = [segment(10, 90 + n, source=name).model_dump() for n, name in enumerate(PLANS)]
    store.append([Goal(**span | {"goal": "hang"}, completed=True) for span in spans])
    summary = summary_of(store)
    assert summary_of(store, zone="wall").coverage.in_view_s == 500
    assert summary.coverage.in_view_s == pytest.approx(500, abs=3)
    assert [(w.source, w.seconds) for w in summary.longest_waits] == [("north", 100)] * 5
    assert summary.cycles[0].latest_s == [80]


def test_a_proof_serves_later_workers_who_never_walk_and_open_segments(store):
    for source in ("north", "south"):
        see(store, source, 1, route(1), 0, 300)
    mark_doubles(store)
    for source in ("north", "south"):
        see(store, source, 2, lambda t: 0 * t + 1 + 1j, 900, 1000)
        with store.writing() as transaction:
            execute = transaction.connection.execute
            execute("DELETE FROM segments WHERE worker = 2")
            execute("DELETE FROM time_totals WHERE quarter = ?", (MONDAY_MS // 900_000 + 1,))
            transaction.set_open_segments(source, [segment(900, 1000, source=source, worker=2)])
    assert summary_of(store).coverage.in_view_s == pytest.approx(400, abs=3)
    erasure.erase(store, MONDAY_MS + 200_000, MONDAY_MS + 950_000)
    assert summary_of(store).coverage.in_view_s == pytest.approx(200, abs=3)


@pytest.mark.parametrize("apart_m", [0.3, 0.8])
def test_two_who_work_side_by_side_stay_two(store, apart_m):
    for source, (left, right) in {"north": (1, 2), "south": (2, 1)}.items():
        see(store, source, left, route(1), 0, 900)
        see(store, source, right, lambda t: route(1)(t) + apart_m, 0, 900)
    assert summary_of(store).coverage.in_view_s == pytest.approx(1800, abs=4)


def test_a_strip_of_shared_floor_is_found_from_short_crossings(store):
    twice_s = 0
    for worker in range(4):
        x = route(worker)(np.arange(900)).real
        twice_s += (abs(x - 3) < 1).sum()
        for source, seen in {"north": x < 4, "south": x > 2}.items():
            edges = np.flatnonzero(np.diff(seen, prepend=False, append=False))
            for start_s, end_s in edges.reshape(-1, 2).tolist():
                see(store, source, 1000 * worker + start_s, route(worker), start_s, end_s)
    assert 0.9 * twice_s < summary_of(store).coverage.seen_twice_s <= twice_s


def test_a_camera_that_swaps_two_numbers_still_counts_each_once(store):
    def swapping(before, after):
        return lambda t: np.where(t < 400, route(before)(t), route(after)(t))

    for worker in (1, 2):
        see(store, "north", worker, route(worker), 0, 900)
        see(store, "south", worker, swapping(worker, 3 - worker), 0, 900)
    assert summary_of(store).coverage.in_view_s == pytest.approx(1800, abs=8)


def test_the_same_errand_in_two_rooms_is_two_workers(store):
    def shuttle(seed):
        rests = np.random.default_rng(seed).uniform(0.7, 1.3, 500)
        times = np.stack([rests, np.full(500, 3.2)], axis=1).cumsum()
        return lambda t: np.interp(t, times, np.resize([0, 3.5, 3.5, 0], 1000) + 0j)

    for seed, source in enumerate(PLANS):
        for start_s in range(0, 1800, 20):
            see(store, source, start_s, shuttle(seed), start_s, start_s + 18)
    assert summary_of(store).coverage.seen_twice_s == 0


@pytest.mark.parametrize("round_", ["shuttle", "square", "circle"])
def test_crews_who_keep_one_beat_in_two_rooms_are_two(store, round_):
    def path(t):
        if round_ == "circle":
            return 2 * np.exp(0.55j * np.interp(t % 12, [0, 4], [0, 4]) + 2.2j * (t // 12))
        corners = [0, 4, 0] if round_ == "shuttle" else [0, 4, 4 + 4j, 4j, 0]
        stops = np.repeat(np.complex128(corners), 2)[1:]
        times = np.cumsum([0, *[3.7, 9.4] * (len(corners) - 1)])
        return np.interp(t % times[-1], times, stops)

    for source in ("north", "south"):
        see(store, source, 1, path, 0, 900)
    assert summary_of(store).coverage.seen_twice_s == 0


@pytest.mark.parametrize(("stoops_at", "twice_s"), [({20, 21, 22}, 0), ({1, 2, 3}, 900), ((), 900)])
def test_two_who_walk_alike_but_stoop_at_different_times_are_two(store, stoops_at, twice_s):
    for source, seconds in {"north": {1, 2, 3}, "south": stoops_at}.items():
        see(store, source, 1, route(1), 0, 900)
        with store.writing() as transaction:
            transaction.connection.execute(
                "UPDATE samples SET overhead = 0,"
                f" bent = time_ms / 1000 % 40 IN ({', '.join(map(str, seconds))}) WHERE source = ?",
                (source,),
            )
    mark_doubles(store)
    with store.reading() as connection:
        (ms,) = connection.execute("SELECT total(until_ms - since_ms) FROM doubles").fetchone()
    assert ms / 1000 == pytest.approx(twice_s, abs=3)


def test_an_alignment_ends_when_walking_contradicts_it(store):
    for number, source in enumerate(("north", "south"), 2):
        see(store, source, 1, route(1), 0, 300)
        for worker in (2, 3, 4):
            see(store, source, worker, route(10 * number + worker), 900, 1800)
        see(store, source, 5, lambda t: 0 * t + 1 + 1j, 900, 2700)
    assert summary_of(store, 0, 2700).coverage.seen_twice_s == pytest.approx(300, abs=3)


def test_crews_in_different_rooms_are_never_taken_for_one(store):
    for number, source in enumerate(PLANS):
        for worker in range(1, 7):
            see(store, source, worker, route(10 * number + worker), 0, 1800)
        # Down a corridor each, at the same time and pace.
        see(store, source, 7, lambda t: 1.1 * (t - 100) + 8j, 100, 115)
    coverage = summary_of(store).coverage
    assert (coverage.in_view_s, coverage.seen_twice_s) == (18 * 1800 + 45, 0)


def test_one_walk_that_agrees_by_chance_takes_nobody_away(store):
    for source in ("north", "south"):
        see(store, source, 1, lambda t: 1.1 * abs(t - 107) + 8j, 100, 115)
        see(store, source, 2, lambda t: 0 * t + 1 + 1j, 0, 1800)
    assert summary_of(store).coverage.seen_twice_s == 0


def test_totals_do_not_outlive_the_kind_of_an_open_segment(store):
    for source in ("north", "south"):
        see(store, source, 1, route(1), 0, 300, zone="wall")
    store.append([], [sample(t, worker=2) for t in range(400, 420)])
    place = PLANS["south"][0] * (1 + 2j) + PLANS["south"][1]
    south = (sample(t, source="south", worker=2) for t in range(400, 420))
    store.append(
        [segment(400, 420, worker=2)], [s._replace(x=place.real, z=place.imag) for s in south]
    )
    for provisional in ([segment(400, 420, source="south", worker=2, activity="unknown")], []):
        with store.writing() as transaction:
            transaction.set_open_segments("south", provisional)
        mark_doubles(store)
    erasure.expire(store, 30, MONDAY_MS)
    assert summary_of(store).coverage.in_view_s == pytest.approx(320, abs=3)


def test_a_service_and_a_report_find_the_overlap_by_themselves(tmp_path, workface):
    for folder in ("served", "reported"):
        with Store(tmp_path / folder) as store:
            for source in ("north", "south"):
                see(store, source, 1, route(1), 0, 300)
    workface("report", tmp_path / "reported", "-o", tmp_path / "report.html")
    assert "Cameras overlap: 4 min 5" in (tmp_path / "report.html").read_text()
    other = write_crew_track(tmp_path / "other.npz", 3)
    with serve(other, "--data-dir", tmp_path / "served") as server:
        wait_until(lambda: server.get("/api/v1/summary")["coverage"]["seen_twice_s"] > 295)


def test_the_track_files_of_two_who_walk_together_are_two_workers(tmp_path, workface):
    left = write_crew_track(tmp_path / "left.npz", 180, start_s=MONDAY_MS / 1000)
    beside = dict(np.load(left))
    beside["joints"] += np.float32([0.8, 0, 0])
    np.savez(tmp_path / "right.npz", **beside)
    site = tmp_path / "site.toml"
    site.write_text('cameras = [{ source = "left.npz" }, { source = "right.npz" }]')
    with serve("--config", site, "--speed", 0, "--data-dir", tmp_path / "data") as server:
        server.wait_finished()
    for inputs in ([tmp_path / "data"], [left, tmp_path / "right.npz"]):
        workface("report", *inputs, "-o", tmp_path / "report.html")
        assert "No overlap was found" in (tmp_path / "report.html").read_text()
