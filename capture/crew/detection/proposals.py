"""Regions that may hold a person, and how often the pose network is tried on each."""

import math
from dataclasses import dataclass, replace

from capture.pose.landmarks import Region
from capture.site.geometry import Array
from capture.sources.frames import Intrinsics

_REQUESTS_PER_S = 5.0
"""More finds people sooner in a scene full of moving things, and costs more CPU there."""
_MOST_SAVED_REQUESTS = 24.0
_MOST_AT_ONCE = 4
_LONGEST_WAIT_MOVING_S = 1.0
_LONGEST_WAIT_STILL_S = 60.0
# Each further look at a place frames it differently: (zoom, shift upwards, turn).
_FRAMINGS = (
    (1.0, 0.0, 0.0),
    (1.25, -0.05, 0.0),
    (0.8, 0.08, 0.0),
    (1.0, 0.1, 0.9),
    (1.0, 0.1, -0.9),
)


@dataclass(frozen=True, slots=True)
class Proposal:
    region: Region
    z: float
    """The depth at which the trunk would be."""
    moving: bool = False
    """Something moves there."""
    area_m2: float = 0.0
    """Orders proposals that have been tried equally often."""
    other_stances: tuple[Region, ...] = ()
    """Regions for other ways in which a person could fill the place."""
    attempts: int = 0
    """How often the place was looked at before."""
    is_retry: bool = False


def regions_for_box(box: Array, lens: Intrinsics) -> list[Region]:
    """Return regions for the ways in which a person could fill a box, the likeliest first."""
    left, top, right, bottom = box.tolist()
    width, height, x = right - left, bottom - top, (left + right) / 2
    # Someone who is cut off or half hidden is as tall as their width suggests.
    statures = [max(height, width), min(max(2.8 * width, 1.5 * height), 3 * height)]
    if bottom > 0.98 * lens.height and height < 2.5 * width:
        statures.reverse()
    upright = [Region(x, top + 0.52 * stature, 1.35 * stature) for stature in statures]
    size = 1.6 * max(width, height)
    stooping = [
        Region(x - 0.2 * way * width, top + 0.5 * height, size, 0.9 * way) for way in (1, -1)
    ]
    return upright + stooping


@dataclass(slots=True)
class _Place:
    region: Region
    tried_at: float
    offered_at: float
    attempts: int = 0


class ProposalBudget:
    """A place that held nobody is looked at again ever more rarely, unless something moves."""

    def __init__(self) -> None:
        self._places: list[_Place] = []
        self._requests = _MOST_SAVED_REQUESTS
        self._t = 0.0

    def choose(self, t: float, proposals: list[Proposal]) -> list[Proposal]:
        self._requests = min(_MOST_SAVED_REQUESTS, self._requests + (t - self._t) * _REQUESTS_PER_S)
        self._t = t
        self._places = [place for place in self._places if t - place.offered_at < 5.0]
        due = []
        for proposal in proposals:
            place = self._place_of(t, proposal.region)
            place.offered_at = t
            longest = _LONGEST_WAIT_MOVING_S if proposal.moving else _LONGEST_WAIT_STILL_S
            wait = min(longest, 0.08 * (1.6 if proposal.moving else 3.0) ** min(place.attempts, 10))
            if t - place.tried_at >= wait:
                due.append((proposal, place))
        due.sort(key=lambda pair: (not pair[0].moving, pair[1].attempts, -pair[0].area_m2))
        chosen: list[Proposal] = []
        for proposal, place in due:
            # Still things may not use up the requests that a newcomer will need.
            reserve = 0.0 if proposal.moving else 4.0
            if len(chosen) < _MOST_AT_ONCE and self._requests >= 1 + reserve and place.tried_at < t:
                region = _reframed(proposal, place.attempts)
                chosen.append(replace(proposal, region=region, attempts=place.attempts))
                self._requests -= 1
                place.attempts += 1
                place.tried_at = t
        return chosen

    def _place_of(self, t: float, region: Region) -> _Place:
        def distance(place: _Place) -> float:
            other = place.region
            return math.hypot(other.x - region.x, (other.y - region.y) / 2) / region.size + abs(
                math.log(other.size / region.size) / 4
            )

        nearest = min(self._places, key=distance, default=None)
        if nearest is None or distance(nearest) > 0.15:
            nearest = _Place(region, -math.inf, t)
            self._places.append(nearest)
        return nearest


def _reframed(proposal: Proposal, attempts: int) -> Region:
    stances = (proposal.region, *proposal.other_stances)
    rounds, stance = divmod(attempts, len(stances))
    region = stances[stance]
    zoom, shift, turn = _FRAMINGS[rounds % len(_FRAMINGS)]
    return Region(region.x, region.y - shift * region.size, region.size * zoom, region.angle + turn)
