"""Converts CAD-120's boxes to track files that hold only evidence.

Each row of evidence depends on the boxes up to its own frame. The annotated states become the
`object_state` column of the labels and nothing else. Which objects have states, and the list of
objects that a video uses, would both give its goal away, so neither is read as input.
"""

import csv
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from capture.skeleton.tracks import Track, write_track
from harness.paths import DATA

FOLDER = DATA / "tracks" / "cad120"
KINDS = (
    *("apple", "book", "bottle", "bowl", "box"),
    *("cloth", "cup", "medicine-box", "plate", "remote"),
)
SUBJECTS = ("s1", "s3", "s4", "s5")
FPS = 30


def convert(out: Path) -> Path:
    """Writes the tracks to `out`, and returns the label file that it puts beside them."""
    with (FOLDER / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    states = {}
    for name in dict.fromkeys(row["sequence"] for row in rows):
        with np.load(FOLDER / f"{name}.npz") as video:
            write_track(
                out / f"{name}.npz", track_of(video["t"], video["boxes"], video["box_names"])
            )
            states[name] = video["t"], frame_states(video["state_names"], video["states"])
    for row in rows:
        t, names = states[row["sequence"]]
        during = names[(t >= float(row["start_s"])) & (t < float(row["end_s"]))]
        row["object_state"] = Counter(during.tolist()).most_common(1)[0][0] if len(during) else ""
    with (out / "labels.csv").open("w") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return out / "labels.csv"


def kind_of(box_name: str) -> str:
    return box_name.rpartition("_")[0]


def frame_states(names: np.ndarray, states: np.ndarray) -> np.ndarray:
    """The kind of thing that is held, and whether a microwave is open."""
    held, door = np.full(len(states), "nothing", object), np.full(len(states), "", object)
    for name, column in sorted(
        zip(names.tolist(), states.T, strict=True), key=lambda pair: pair[0]
    ):
        if name.startswith("hand"):
            held[column == "holding"] = kind_of(name.partition("|")[2])
        elif kind_of(name) == "microwave":
            door[column == "open"] = " with the microwave open"
    return "holding " + held + door


def track_of(t: np.ndarray, boxes: np.ndarray, box_names: np.ndarray) -> Track:
    columns = _describe(boxes.astype(float), np.array([kind_of(name) for name in box_names]))
    evidence = np.column_stack(list(columns.values())).astype(np.float32)
    joints = np.full((len(t), 13, 3), np.nan, np.float32)
    return Track(t, joints, np.zeros((len(t), 13), np.float32), evidence, tuple(columns))


def _average(values: np.ndarray, seconds: float) -> np.ndarray:
    rate = 1 / (1 + seconds * FPS)
    return lfilter([rate], [1, rate - 1], np.nan_to_num(values), axis=0)


def _rate(values: np.ndarray, seconds: float = 0.1) -> np.ndarray:
    return _average(np.diff(values, axis=0, prepend=values[:1]) * FPS, seconds)


def _squashed(values: np.ndarray, unit: float = 0.3) -> np.ndarray:
    return np.arcsinh(values / unit)


def _pick(values: np.ndarray, which: np.ndarray) -> np.ndarray:
    return values[np.arange(len(values)), which]


def _least(values: np.ndarray, axis: int = 1) -> np.ndarray:
    return np.fmin.reduce(values, axis=axis, initial=9.0)


def _most(values: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(values, axis=1, initial=0.0)


def _latest(flags: np.ndarray) -> np.ndarray:
    """For each frame and box, the last frame so far at which the flag was set."""
    return np.maximum.accumulate(np.arange(len(flags))[:, None] * flags)


def _seconds_since(flags: np.ndarray) -> np.ndarray:
    return (np.arange(len(flags))[:, None] - _latest(flags)) / FPS


def _nearness(gap: np.ndarray, unit: float) -> np.ndarray:
    return np.exp(-np.nan_to_num(gap, nan=9).clip(0) / unit)


class _Boxes:
    """In head heights, with y down. A box that is out of sight stays where it was last seen."""

    def __init__(self, boxes: np.ndarray, kinds: np.ndarray) -> None:
        count = boxes.shape[1]
        self.visible = ~np.isnan(boxes[..., 0])
        boxes = boxes[_latest(self.visible), np.arange(count)]
        self.head = int(np.flatnonzero(kinds == "head")[0])
        known = ~np.isnan(boxes[..., 0])
        first = boxes[known.argmax(axis=0), np.arange(count)]
        # Until a head has been seen there is no scale, and nothing is known.
        unit = np.where(known[:, self.head], first[self.head, 3], np.nan)[:, None, None]
        self.size = boxes[..., 2:] / unit
        self.centre = boxes[..., :2] / unit + self.size / 2
        self.growth = np.log(boxes[..., 2:].clip(1) / first[:, 2:].clip(1))
        self.shift = self.centre - (first[:, :2] + first[:, 2:] / 2) / unit
        # A box that comes back into sight somewhere else has not moved there in one frame.
        steady = self.visible & np.roll(self.visible, 1, axis=0)
        moves = np.diff(self.centre, axis=0, prepend=self.centre[:1]) * steady[..., None]
        self.velocity = _average(moves.clip(-0.4, 0.4) * FPS, 0.05)
        self.speed = np.linalg.norm(self.velocity, axis=2)
        self.offset = self.centre[:, :, None] - self.centre[:, None]
        apart = np.abs(self.offset) - (self.size[:, :, None] + self.size[:, None]) / 2
        self.gap = np.linalg.norm(apart.clip(0), axis=3) + apart.max(axis=3).clip(max=0)
        self.distance = np.linalg.norm(self.offset, axis=3)
        self.gap[:, np.arange(count), np.arange(count)] = np.nan
        self.approach = _rate(self.distance)


def _describe(boxes: np.ndarray, kinds: np.ndarray) -> dict[str, np.ndarray]:
    # Boxes that are never seen stand in for whatever a video lacks.
    spare = ["hand", "hand", "microwave", "box"]
    boxes = np.concatenate([boxes, np.full((len(boxes), len(spare), 4), np.nan)], axis=1)
    kinds = np.append(kinds, spare)
    seen = _Boxes(boxes, kinds)
    hands, things = np.flatnonzero(kinds == "hand")[:2], np.flatnonzero(np.isin(kinds, KINDS))
    oven = int(np.flatnonzero(kinds == "microwave")[0])
    touch = _nearness(_least(seen.gap[:, hands]), 0.25)
    handled = _average(seen.speed * touch, 0.7) + 0.01 * touch
    thing = things[handled[:, things].argmax(axis=1)]
    on_thing = _nearness(_pick(seen.gap, thing)[:, hands], 0.25)
    busy = _average(seen.speed[:, hands], 0.6) + on_thing * _pick(handled, thing)[:, None]
    busier = busy.argmax(axis=1)
    columns = {}
    for name, which in (
        ("hand", hands[busier]),
        ("other_hand", hands[1 - busier]),
        ("thing", thing),
    ):
        described = _one_box(seen, which, hands, things, oven)
        columns |= {f"{name}_{key}": value for key, value in described.items()}
    columns["hands_apart"] = seen.distance[:, hands[0], hands[1]]
    columns["hand_to_thing"] = _squashed(_pick(_pick(seen.gap, thing), hands[busier]))
    columns["hand_nears_thing"] = _squashed(_pick(_pick(seen.approach, thing), hands[busier]))
    columns["things_speed"] = _squashed(_most((seen.speed * touch)[:, things]), 0.1)
    for axis, name in enumerate("xy"):
        columns[f"head_speed_{name}"] = _squashed(np.abs(seen.velocity[:, seen.head, axis]))
        columns[f"oven_growth_{name}"] = np.nan_to_num(seen.growth[:, oven, axis])
        columns[f"oven_grows_{name}"] = _squashed(_rate(seen.growth, 0.2)[:, oven, axis], 0.05)
    columns["head_drop"] = seen.shift[:, seen.head, 1]
    worked = np.cumsum(np.nan_to_num((seen.speed - 0.2).clip(0) * touch), axis=0) / FPS
    for kind in KINDS:
        columns[f"{kind}_handled"] = _squashed(_most(handled[:, kinds == kind]), 0.2)
        columns[f"{kind}_moved"] = np.tanh(_most(worked[:, kinds == kind]))
    columns["things_moved"] = np.tanh(2 * worked[:, things]).sum(axis=1)
    columns["things_down"] = _squashed((touch * seen.velocity[..., 1])[:, things].sum(axis=1), 0.1)
    columns |= _door(seen, oven, touch[:, oven]) | _carriage(seen, thing, hands, hands[busier])
    return columns | _contacts(seen, kinds, hands, thing) | _piles(seen, kinds, things, thing)


def _door(seen: _Boxes, oven: int, touched: np.ndarray) -> dict[str, np.ndarray]:
    """An open door changes the microwave's box, in a way that depends on where the camera is."""
    ajar = _average(np.abs(seen.growth[:, oven]).sum(axis=1), 0.1)
    stirring = _average(np.abs(_rate(seen.growth[:, oven])).sum(axis=1), 0.2)
    return {
        "oven_ajar": np.tanh(ajar / 0.15),
        "oven_was_ajar": _average(np.tanh(ajar / 0.15), 3.0),
        "oven_opens": _squashed(_rate(ajar, 0.2), 0.05),
        "oven_shut_again": np.tanh((np.maximum.accumulate(ajar) - ajar) / 0.15),
        "oven_touched": touched,
        "oven_used": np.tanh(np.cumsum(touched) / FPS / 6),
        "oven_stirs": _squashed(stirring, 0.05),
    }


def _carriage(
    seen: _Boxes, thing: np.ndarray, hands: np.ndarray, hand: np.ndarray
) -> dict[str, np.ndarray]:
    """Whether the handled thing goes with a hand, and how far it has come since it last rested."""
    by_hand, own = _pick(seen.velocity, hand), _pick(seen.velocity, thing)
    slip = np.linalg.norm(seen.velocity[:, hands] - own[:, None], axis=2).min(axis=1)
    moving = _average(seen.speed, 0.1) > 0.3
    resting = _average(moving.astype(float), 0.5) < 0.1
    rested_at = seen.centre[_latest(resting), np.arange(resting.shape[1])]
    travelled = _pick(seen.centre - rested_at, thing)
    return {
        "thing_slips": _squashed(slip, 0.1),
        "thing_follows": np.vecdot(by_hand, own) / (0.05 + (by_hand**2 + own**2).sum(axis=1)),
        "thing_still": np.tanh(_pick(_seconds_since(moving), thing) / 1.5),
        "thing_under_way": np.tanh(_pick(_seconds_since(resting), thing) / 3),
        "thing_from_rest_x": _squashed(np.abs(travelled[:, 0])),
        "thing_from_rest_y": _squashed(travelled[:, 1]),
    }


def _contacts(
    seen: _Boxes, kinds: np.ndarray, hands: np.ndarray, thing: np.ndarray
) -> dict[str, np.ndarray]:
    """What either hand is at. A hand that is out of sight soon touches nothing."""
    unseen_s = _seconds_since(seen.visible[:, hands]).clip(max=1)
    gap = np.nan_to_num(seen.gap[:, hands], nan=9) + unseen_s[..., None]
    touched = _nearness(gap.min(axis=1), 0.15) * seen.visible
    to_head = seen.gap[:, seen.head].clip(-0.3)
    return {
        "hands_to_head": _squashed(_least(gap[..., seen.head]).clip(max=2)),
        "hands_fastest": _squashed(_most(seen.speed[:, hands]), 0.1),
        "hands_slowest": _squashed(_least(seen.speed[:, hands]), 0.1),
        "hands_seen": seen.visible[:, hands].sum(axis=1),
        "hands_on": _nearness(_least(gap[..., np.isin(kinds, KINDS)], 2), 0.15).sum(axis=1),
        **{f"{kind}_touched": _most(touched[:, kinds == kind]) for kind in KINDS},
        "cup_at_head": np.exp(-_least(to_head[:, kinds == "cup"]) / 0.5),
        "apple_at_head": np.exp(-_least(to_head[:, kinds == "apple"]) / 0.5),
        "thing_at_bowl": _nearness(_least(_pick(seen.gap, thing)[:, kinds == "bowl"]), 0.5),
    }


def _one_box(
    seen: _Boxes, which: np.ndarray, hands: np.ndarray, things: np.ndarray, oven: int
) -> dict[str, np.ndarray]:
    """Sideways quantities lose their sign, since people and cameras face either way."""
    gap, offset, approach = (_pick(each, which) for each in (seen.gap, seen.offset, seen.approach))
    velocity, shift, growth = (
        _pick(each, which) for each in (seen.velocity, seen.shift, seen.growth)
    )
    nearest = things[np.nan_to_num(gap[:, things], nan=9).argmin(axis=1)]
    from_nearest = np.where(np.isnan(_pick(gap, nearest))[:, None], np.nan, _pick(offset, nearest))
    by_oven = _nearness(gap[:, oven], 1.0)
    return {
        "visible": _pick(seen.visible, which),
        "speed": _squashed(_pick(seen.speed, which), 0.1),
        "recent_speed": _squashed(_pick(_average(seen.speed, 0.7), which), 0.1),
        "sideways": _squashed(np.abs(velocity[:, 0])),
        "downwards": _squashed(velocity[:, 1]),
        "shift_x": _squashed(np.abs(shift[:, 0])),
        "shift_y": _squashed(shift[:, 1]),
        "turned": _squashed(growth[:, 0] - growth[:, 1]),
        "turning": _squashed(_pick(_rate(seen.growth[..., 0] - seen.growth[..., 1], 0.2), which)),
        "from_head_x": np.abs(offset[:, seen.head, 0]),
        "from_head_y": offset[:, seen.head, 1],
        "head_gap": _squashed(gap[:, seen.head]),
        "nears_head": _squashed(approach[:, seen.head]),
        "hand_gap": _squashed(_least(gap[:, hands])),
        "nearest_gap": _squashed(_least(gap[:, things]), 0.1),
        "nearest_x": _squashed(np.abs(from_nearest[:, 0])),
        "nearest_y": _squashed(from_nearest[:, 1]),
        "nears_nearest": _squashed(_pick(approach, nearest)),
        "by_oven": by_oven,
        "in_oven": np.nan_to_num(-gap[:, oven]).clip(0),
        "nears_oven": _squashed(approach[:, oven] * by_oven),
    }


def _piles(
    seen: _Boxes, kinds: np.ndarray, things: np.ndarray, thing: np.ndarray
) -> dict[str, np.ndarray]:
    """How the handled thing lies among the others of its kind, now and at first."""
    alike = (kinds[:, None] == kinds) & ~np.eye(len(kinds), dtype=bool)
    first_offset = seen.offset - (seen.shift[:, :, None] - seen.shift[:, None])
    columns = {}
    for name, offset in (("now", seen.offset), ("at_first", first_offset)):
        piled = np.nan_to_num(np.exp(-((offset[..., 0] / 0.5) ** 2))) * alike
        columns[f"thing_piled_{name}"] = _pick(piled.max(axis=2), thing)
        columns[f"things_piled_{name}"] = piled[:, things].max(axis=2).sum(axis=1)
    columns["piles_grew"] = np.tanh(columns["things_piled_now"] - columns["things_piled_at_first"])
    columns["things_alike"] = (_pick(~np.isnan(seen.distance), thing) * alike[thing]).sum(axis=1)
    return columns
