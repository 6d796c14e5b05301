"""What the pipeline hands to the store. Unlike the pipeline, it is quick to import."""

from dataclasses import dataclass, field
from typing import NamedTuple

from service.domain.events import Stored
from service.domain.samples import MotionSample


class Blackout(NamedTuple):
    """Frames are arriving, but from `since_s` on they tell nothing of the work."""

    since_s: float
    cause: str


@dataclass(slots=True)
class Analysis:
    """What one message, or a whole recording, gives the store."""

    events: list[Stored] = field(default_factory=list)
    samples: list[MotionSample] = field(default_factory=list)
