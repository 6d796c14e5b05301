"""Made-up workers on one floor, seen by cameras that each have a floor plan of their own."""

import csv
import re
from itertools import pairwise

import numpy as np
import pytest

from service.config import Site
from service.events import Goal
from service.overlap.doubles import mark_doubles
from service.reports.export import segments_csv
from service.reports.scope import Scope
from service.reports.summary import summarize
from service.store import Store, erasure
from service.store.check import find_faults
from tests.service.serving import serve, wait_until, write_crew_track
from tests.service.store.stored import MONDAY_MS, sample, segment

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
    for worker in (1, 2):
        see(store, "north", worker, route(worker), 0, 1200)
        see(store, "south", worker + 5, route(worker), 400, 1800)
    see(store, "west", 1, route(1), 0, 1800)
    see(store, "west", 2, route(3), 0, 1800)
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


def test_two_who_work_side_by_side_stay_two(store):
    for source in ("north", "south"):
        see(store, source, 1, route(1), 0, 900)
        see(store, source, 2, lambda t: route(1)(t) + 0.3, 0, 900)
    assert summary_of(store).coverage.in_view_s == pytest.approx(1800, abs=4)


def test_crews_in_different_rooms_are_never_taken_for_one(store):
    for number, source in enumerate(PLANS):
        for worker in range(1, 7):
            see(store, source, worker, route(10 * number + worker), 0, 1800)
        # Down a corridor each, at the same time and pace.
        see(store, source, 7, lambda t: 1.1 * (t - 100) + 8j, 100, 115)
    coverage = summary_of(store).coverage
    assert (coverage.in_view_s, coverage.seen_twice_s) == (18 * 1800 + 45, 0)


def test_one_walk_that_agrees_by_chance_takes_nobody_else_away(store):
    for source in ("north", "south"):
        see(store, source, 1, lambda t: 1.1 * abs(t - 107) + 8j, 100, 115)
        see(store, source, 2, lambda t: 0 * t + 1 + 1j, 0, 1800)
    assert 0 < summary_of(store).coverage.seen_twice_s <= 15


def test_a_service_and_a_report_find_the_overlap_by_themselves(tmp_path, workface):
    north = write_crew_track(tmp_path / "north.npz", 90, start_s=MONDAY_MS / 1000)
    opposite = dict(np.load(north))
    opposite["joints"] = (opposite["joints"] * (-1, 1, -1) + (0.5, 0, 9)).astype(np.float32)
    np.savez(tmp_path / "south.npz", **opposite)
    site = tmp_path / "site.toml"
    site.write_text('cameras = [{ source = "north.npz" }, { source = "south.npz" }]')
    with serve("--config", site, "--speed", 0) as server:
        server.wait_finished()
        wait_until(lambda: 88 < server.get("/api/v1/summary")["coverage"]["in_view_s"] < 92)
    workface("report", north, tmp_path / "south.npz", "-o", tmp_path / "report.html")
    assert re.search("Cameras overlap: 1 min (2[89]|30)", (tmp_path / "report.html").read_text())
