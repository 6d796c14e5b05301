"""Why a worker deviated: because of one feature of the scene, or of something hidden from view.

The hidden context is a variable whose prior is fixed and which predicts nothing about the scene.
Each feature competes with it by how much likelier its value is as a cause than in normal work.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from capture.evidence_names import LOAD, LOAD_SIZE, station_occupied, station_of
from service.goals.normal import FEWEST_EXAMPLES, Moments

# Prior odds against the hidden context. Evidence of other kinds shares its odds.
_NEEDED_STATION = 1.0
_OTHER_STATION = 0.5
_OTHER_EVIDENCE = 0.5
# How often a station is taken to be empty in normal work, and how many cycles that guess is worth.
_NEEDED_EMPTY, _OTHER_EMPTY, _GUESS_CYCLES = 0.05, 0.15, 2
_CAUSE_SPREAD = 6.0
"""In normal standard deviations."""
_LARGEST_RATIO = 200.0


class Cause(NamedTuple):
    feature: str | None
    """None for the hidden context."""
    probability: float
    clause: str


def attribute(
    evidence: Mapping[str, float], normal: Mapping[str, Moments], needs: Collection[str]
) -> Cause:
    """`evidence` is the scene as the deviation began, and `normal` as it usually is there."""
    suspects: list[tuple[float, str | None, str]] = []
    # A load follows from what the worker does, and a station's height is told by its occupancy.
    others = [n for n in evidence if n not in (LOAD, LOAD_SIZE) and station_of(n) is None]
    for name in others:
        if name in normal and normal[name][0] >= FEWEST_EXAMPLES:
            odds = _OTHER_EVIDENCE / len(others) * _oddness(evidence[name], normal[name])
            usual = f"{normal[name][1]:.3g}"
            suspects.append((odds, name, f"{name} was {evidence[name]:.3g}, not about {usual}"))
    for name, occupied in evidence.items():
        if (station := station_of(name)) and name == station_occupied(station):
            empty = occupied < 0.5
            odds = _station_odds(empty, normal.get(name), station in needs)
            state = "empty" if empty else "occupied"
            suspects.append((odds, name, f"the station {station} was {state}"))
    hidden = "of something that the worker knew and the camera could not see"
    suspects.append((1.0, None, hidden))
    odds, feature, clause = max(suspects, key=lambda suspect: suspect[0])
    return Cause(feature, odds / sum(suspect[0] for suspect in suspects), clause)


def _station_odds(empty: bool, normal: Moments | None, needed: bool) -> float:
    count, occupied, _ = normal or (0, 0.0, 0.0)
    guess = _NEEDED_EMPTY if needed else _OTHER_EMPTY
    emptied = count * min(1.0, max(0.0, 1 - occupied))
    usually_empty = (emptied + _GUESS_CYCLES * guess) / (count + _GUESS_CYCLES)
    if needed:
        return _NEEDED_STATION * empty / usually_empty
    # Either state of any other station might be the trouble.
    return _OTHER_STATION * 0.5 / (usually_empty if empty else 1 - usually_empty)


def _oddness(value: float, normal: Moments) -> float:
    """The ratio of a wide Cauchy density, for a cause, to Student's t, for normal work."""
    count, mean, variance = normal
    spread = math.sqrt(variance * (1 + 2 / count)) + 0.01 * abs(mean) + 1e-6
    z, freedom = min(abs(value - mean) / spread, 1e3), min(count - 1, 10)
    as_cause = 1 / (math.pi * _CAUSE_SPREAD * (1 + (z / _CAUSE_SPREAD) ** 2))
    as_normal = 0.39 * (1 + z * z / freedom) ** (-(freedom + 1) / 2)
    return float(min(as_cause / as_normal, _LARGEST_RATIO))
