"""Constructed data folders: one day stored in the ordinary way, and shifted copies of it."""

import hashlib
import shutil
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np

from service.domain.events import Goal, Segment, from_ms, to_ms
from service.domain.samples import MotionSample
from service.domain.site import CATEGORIES, DEFAULT_CATEGORIES
from service.runtime.overlap.doubles import mark_doubles
from service.store import Store
from service.store.rollup import DAY_MS, QUARTER_MS
from service.store.schema import MIGRATIONS

FIRST_DAY = datetime(2025, 6, 1, tzinfo=UTC)
EDGE = timedelta(hours=9, minutes=7)
"""Where periods start and end, off the quarter hours whose totals are kept."""
ZONES = ("wall", "stack", "bench")


@dataclass(frozen=True)
class Plan:
    days: int
    cameras: int
    lanes: int
    shift_h: int
    mean_segment_s: float
    classes: int = 8
    wrong_clock: bool = False
    """The first camera's clock is a year behind."""

    @property
    def categories(self):
        added = {f"task_{n}": CATEGORIES[n % 7] for n in range(self.classes - 8)}
        return DEFAULT_CATEGORIES | added


DAY = Plan(days=1, cameras=2, lanes=3, shift_h=8, mean_segment_s=30)
YEAR = Plan(days=365, cameras=2, lanes=3, shift_h=8, mean_segment_s=30, classes=60)


def period(first_day, days):
    start = FIRST_DAY + EDGE + timedelta(days=first_day)
    return {"from": start.isoformat(), "to": (start + timedelta(days=days)).isoformat()}


def cached_store(plan):
    """A data folder in the system's temporary folder, built if it is not there."""
    version = hashlib.sha256(repr((plan, MIGRATIONS)).encode()).hexdigest()[:12]
    folder = Path(tempfile.gettempdir()) / f"workface-benchmark-store-{version}"
    if not (folder / "site.toml").exists():
        shutil.rmtree(folder, ignore_errors=True)
        _build(plan, folder)
        lines = [f"crew_size = {plan.cameras * plan.lanes}", "[[shifts]]", 'start = "07:00"']
        lines += [f'end = "{7 + plan.shift_h}:00"', "[categories]"]
        lines += [f'{name} = "{category}"' for name, category in plan.categories.items()]
        (folder / "site.toml").write_text("\n".join(lines))
    return folder


def _one_day(plan):
    random, categories = np.random.default_rng(0), plan.categories
    activities, shift_s = list(categories), plan.shift_h * 3600
    events, samples = [], []
    for lane in range(plan.cameras * plan.lanes):
        camera, place = divmod(lane, plan.lanes)
        source, zone = f"camera {camera + 1}", ZONES[lane % 3]
        start_ms = to_ms(FIRST_DAY + timedelta(hours=7))
        start_ms -= 365 * DAY_MS * (plan.wrong_clock and camera == 0)
        count = 2 * int(shift_s / plan.mean_segment_s)
        lengths = 0.5 + random.exponential(plan.mean_segment_s - 0.5, count)
        times = [t for t in (0, *lengths.cumsum().round(3).tolist()) if t < shift_s]
        for number, (start_s, end_s) in enumerate(pairwise(times)):
            name = activities[random.integers(len(activities))]
            common = {
                "id": f"{lane}:{start_s:09.3f}",
                "source": source,
                "worker": place + plan.lanes * (number // 200),
                "start": from_ms(start_ms + round(start_s * 1000)),
                "end": from_ms(start_ms + round(end_s * 1000)),
                "start_s": start_s,
                "end_s": end_s,
                "confidence": 0.9,
            }
            its_zone = ZONES[number // 8 % 3]
            events.append(
                Segment(activity=name, category=categories[name], zone=its_zone, **common)
            )
            if number % 40 == 0:
                events.append(Goal(goal="hang_board", completed=True, **common))
        places = random.normal((place - 2.5, 4), 0.4, (shift_s, 2)).tolist()
        samples += [
            MotionSample(
                source, place, start_ms + s * 1000, zone, x, z, 0.2, s % 5 == 0, False, None
            )
            for s, (x, z) in enumerate([] if plan.wrong_clock else places)
        ]
    return sorted(events, key=lambda event: event.end_s), samples


def _build(plan, folder):
    """The copies keep single positions only round the periods' edges."""
    events, samples = _one_day(plan)
    edge_ms = to_ms(FIRST_DAY + EDGE)
    shifted = {"start_ms": DAY_MS, "end_ms": DAY_MS, "time_ms": DAY_MS, "worker": 1000}
    shifted |= {"quarter": DAY_MS // QUARTER_MS, "day": 1, "seq": len(events)}
    copied = dict.fromkeys(("segments", "goals"), "true")
    copied |= dict.fromkeys(("time_totals", "motion_totals", "floor_days"), "true")
    copied["samples"] = f"abs(time_ms - {edge_ms}) < 480000"
    copied["floor_totals"] = "true" if plan.days <= 30 else f"quarter = {edge_ms // QUARTER_MS}"
    with Store(folder, durable=False) as store:
        store.append(events, samples)
        mark_doubles(store)
        with store.writing() as transaction:
            execute = transaction.connection.execute
            for name, rows in copied.items():
                execute(f"CREATE TEMP TABLE first_{name} AS SELECT * FROM {name} WHERE {rows}")
        for day in range(1, plan.days):
            changed = {column: f"{column} + {day * step}" for column, step in shifted.items()}
            changed |= {"id": f"'{day:03}/' || id", "n": "NULL"}
            with store.writing() as transaction:
                for name in copied:
                    columns = [row[1] for row in execute(f"PRAGMA table_info({name})")]
                    values = ", ".join(changed.get(column, column) for column in columns)
                    execute(f"INSERT INTO {name} SELECT {values} FROM first_{name}")
                transaction.put("last_seq", (day + 1) * len(events))
