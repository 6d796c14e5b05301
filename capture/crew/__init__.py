"""From frames to tracked workers in 3D."""

from capture.crew.sighting import CrewFrame, Sighting
from capture.crew.tracker import CrewTracker

__all__ = ["CrewFrame", "CrewTracker", "Sighting"]
