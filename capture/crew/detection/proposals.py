"""Regions that may hold a person, and the rationing of the network among them."""

import math
from dataclasses import dataclass, replace

from capture.pose.landmarks import Region

_LOOKS_PER_S = 5.0
"""More finds people sooner in a scene full of moving things, and costs more CPU there."""
_MOST_SAVED_LOOKS = 24.0
_MOST_AT_ONCE = 4
_LONGEST_WAIT_STIRRING_S = 1.0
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
    z: float | None = None
    """The depth at which the trunk would be."""
    stirring: bool = False
    """Something moves there."""
    promise: float = 0.0
    """Orders leads that have been tried equally often."""
    other_stances: tuple[Region, ...] = ()
    """Regions for other ways in which a person could fill the place."""
    looks: int = 0
    """How often the place was looked at before."""
    is_second_chance: bool = False


@dataclass(slots=True)
class _Place:
    region: Region
    looked_at: float
    offered_at: float
    looks: int = 0


class Rations:
    """A place that held nobody is looked at again ever more rarely, unless something stirs."""

    def __init__(self) -> None:
        self._places: list[_Place] = []
        self._looks = _MOST_SAVED_LOOKS
        self._t = 0.0

    def choose(self, t: float, leads: list[Proposal]) -> list[Proposal]:
        self._looks = min(_MOST_SAVED_LOOKS, self._looks + (t - self._t) * _LOOKS_PER_S)
        self._t = t
        self._places = [place for place in self._places if t - place.offered_at < 5.0]
        due = []
        for lead in leads:
            place = self._place_of(t, lead.region)
            place.offered_at = t
            longest = _LONGEST_WAIT_STIRRING_S if lead.stirring else _LONGEST_WAIT_STILL_S
            wait = min(longest, 0.08 * (1.6 if lead.stirring else 3.0) ** min(place.looks, 10))
            if t - place.looked_at >= wait:
                due.append((lead, place))
        due.sort(key=lambda pair: (not pair[0].stirring, pair[1].looks, -pair[0].promise))
        chosen: list[Proposal] = []
        for lead, place in due:
            # Still things may not use up the looks that a newcomer will need.
            reserve = 0.0 if lead.stirring else 4.0
            if len(chosen) < _MOST_AT_ONCE and self._looks >= 1 + reserve and place.looked_at < t:
                chosen.append(replace(lead, region=_reframed(lead, place.looks), looks=place.looks))
                self._looks -= 1
                place.looks += 1
                place.looked_at = t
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


def _reframed(lead: Proposal, looks: int) -> Region:
    stances = (lead.region, *lead.other_stances)
    rounds, stance = divmod(looks, len(stances))
    region = stances[stance]
    zoom, shift, turn = _FRAMINGS[rounds % len(_FRAMINGS)]
    return Region(region.x, region.y - shift * region.size, region.size * zoom, region.angle + turn)
