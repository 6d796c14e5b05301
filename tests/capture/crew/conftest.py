from collections import defaultdict
from contextlib import closing

import pytest

from capture.crew import CrewTracker
from capture.pose import open_backend
from capture.settings import CameraSettings, PoseSettings


@pytest.fixture(scope="session")
def backend():
    with closing(open_backend(PoseSettings(threads=1))) as opened:
        yield opened


class Run:
    """A tracker, with all that it has reported."""

    def __init__(self, backend, *, rate_hz=15, live=False, fingerprint=None, **camera):
        settings = CameraSettings(source="test", **camera)
        self.tracker = CrewTracker(
            settings, PoseSettings(rate_hz=rate_hz), backend, live=live, fingerprint=fingerprint
        )
        self.visits = defaultdict(list)
        self.departed = {}
        self.longest_delay_s = 0.0

    def feed(self, frames):
        for frame in frames:
            crew = self.tracker.update(frame)
            for sighting in crew.sightings:
                visit = self.visits[sighting.worker]
                assert sighting.worker not in self.departed
                assert not visit or visit[-1].t < sighting.t
                visit.append(sighting)
                self.longest_delay_s = max(self.longest_delay_s, frame.t - sighting.t)
            self.departed |= dict.fromkeys(crew.departed, frame.t)
        return self


@pytest.fixture
def run(backend):
    return lambda **options: Run(backend, **options)
