"""Why a worker deviated: because of one feature of the scene, or of something hidden from view.

The hidden context predicts nothing about the scene. Each feature competes with it by how much
likelier its value is as a cause than in normal work, and by how often it has been the cause so far.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from capture.evidence.names import LOAD, LOAD_SIZE, WORKER_LOOKS, station_occupied, station_of
from service.recognition.goals.normal import FEWEST_EXAMPLES, Moments

# First guesses at the odds against the hidden context. Evidence of other kinds shares its odds.
_NEEDED_STATION = 1.0
_OTHER_STATION = 0.5
_OTHER_EVIDENCE = 0.5
_FADING = 0.995
"""What each deviation leaves of the earlier ones' say in the odds."""
_FAINTEST_GUESS = 0.1
"""The first guesses fade too, but not so far that a new cause could never be named."""
# How often a station is taken to be empty in normal work, and how many cycles that guess is worth.
_NEEDED_EMPTY, _OTHER_EMPTY, _GUESS_CYCLES = 0.05, 0.15, 2
_CAUSE_SPREAD = 6.0
"""In normal standard deviations."""
_LARGEST_RATIO = 200.0
_USUAL_FEATURES = 5


class Cause(NamedTuple):
    feature: str | None
    """None for the hidden context."""
    probability: float
    clause: str


class _Suspect(NamedTuple):
    feature: str | None
    first_odds: float
    likelihood_ratio: float
    clause: str


class Causes:
    """Those of one goal. How often each is to blame is learned by online EM."""

    def __init__(self) -> None:
        self._blamed: defaultdict[str | None, float] = defaultdict(float)
        self._guess = 1.0

    def attribute(
        self, evidence: Mapping[str, float], normal: Mapping[str, Moments], needs: Collection[str]
    ) -> Cause:
        """`evidence` is the scene as the deviation began, and `normal` as it usually is there."""
        suspects = list(_suspects(evidence, normal, needs))
        odds = [
            (self._guess * each.first_odds + self._blamed[each.feature]) * each.likelihood_ratio
            for each in suspects
        ]
        self._guess = max(self._guess * _FADING, _FAINTEST_GUESS)
        total, causes = sum(odds), []
        for suspect, own in zip(suspects, odds, strict=True):
            causes.append(Cause(suspect.feature, own / total, suspect.clause))
            self._blamed[suspect.feature] += own / total
        for feature in self._blamed:
            self._blamed[feature] *= _FADING
        return max(causes, key=lambda cause: cause.probability)


def _suspects(
    evidence: Mapping[str, float], normal: Mapping[str, Moments], needs: Collection[str]
) -> Iterator[_Suspect]:
    # A load and the worker's looks follow from the work. A station is told by its occupancy.
    own = (LOAD, LOAD_SIZE, *WORKER_LOOKS)
    others = [n for n in evidence if n not in own and station_of(n) is None]
    known = [name for name in others if name in normal and normal[name][0] >= FEWEST_EXAMPLES]
    ratios = [_oddness(evidence[name], normal[name]) for name in known]
    total = sum(ratios) + _USUAL_FEATURES
    for name, ratio in zip(known, ratios, strict=True):
        # Where much is unusual at once, as with a new person, no one feature stands out.
        background = max(1.0, (total - ratio) / (len(known) - 1 + _USUAL_FEATURES))
        if ratio > background:
            clause = f"{name} was {evidence[name]:.3g}, not about {normal[name][1]:.3g}"
            yield _Suspect(name, _OTHER_EVIDENCE / len(others), ratio / background, clause)
    for name, occupied in evidence.items():
        if (station := station_of(name)) and name == station_occupied(station):
            empty, needed = occupied < 0.5, station in needs
            clause = f"the station {station} was {'empty' if empty else 'occupied'}"
            ratio = _station_ratio(empty, normal.get(name), needed)
            yield _Suspect(name, _NEEDED_STATION if needed else _OTHER_STATION, ratio, clause)
    yield _Suspect(None, 1.0, 1.0, "of something that the worker knew and the camera could not see")


def _station_ratio(empty: bool, normal: Moments | None, needed: bool) -> float:
    count, occupied, _ = normal or (0, 0.0, 0.0)
    guess = _NEEDED_EMPTY if needed else _OTHER_EMPTY
    emptied = count * min(1.0, max(0.0, 1 - occupied))
    usually_empty = (emptied + _GUESS_CYCLES * guess) / (count + _GUESS_CYCLES)
    if needed:
        return empty / usually_empty
    # Either state of any other station might be the trouble.
    return 0.5 / (usually_empty if empty else 1 - usually_empty)


def _oddness(value: float, normal: Moments) -> float:
    """The ratio of a wide Cauchy density, for a cause, to Student's t, for normal work."""
    count, mean, variance = normal
    spread = math.sqrt(variance * (1 + 2 / count)) + 0.01 * abs(mean) + 1e-6
    z, freedom = min(abs(value - mean) / spread, 1e3), min(count - 1, 10)
    as_cause = 1 / (math.pi * _CAUSE_SPREAD * (1 + (z / _CAUSE_SPREAD) ** 2))
    as_normal = 0.39 * (1 + z * z / freedom) ** (-(freedom + 1) / 2)
    return float(min(as_cause / as_normal, _LARGEST_RATIO))
