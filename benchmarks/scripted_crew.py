"""A service whose one source is a crew of scripted tracks, coming and going.

It stands in for the capture process, inside the service's own, so that a day passes in minutes.
"""

import random
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from capture.runtime.messages import CrewUpdate, Opened, WorkerUpdate
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import read_track
from capture.sources.frames import SourceInfo
from harness.serving import write_crew_track
from service.cli.startup import serve as run
from service.domain.site import Site
from service.runtime.supervision import plan

LONGEST_VISIT_S = 600


def crew_messages(lanes, hours, step_s):
    with tempfile.TemporaryDirectory() as folder:
        script = read_track(write_crew_track(Path(folder) / "script.npz", LONGEST_VISIT_S + 10))
    rng = random.Random(0)
    yield Opened(SourceInfo(live=False, has_depth=True, simulated=True))
    arrivals, visits, count = [rng.uniform(0, 3) for _ in range(lanes)], {}, 0
    for t in np.arange(0, hours * 3600, step_s).tolist():
        workers, departed = [], []
        for lane, arrival in enumerate(arrivals):
            if t < arrival:
                continue
            if lane not in visits:
                count += 1
                visits[lane] = count, FeatureStream(), 0, rng.uniform(30, LONGEST_VISIT_S)
            worker, features, sent, stay_s = visits[lane]
            upto = int(np.searchsorted(script.t, t - arrival, "right"))
            if upto > sent:
                piece = replace(script[sent:upto], t=script.t[sent:upto] + arrival)
                zones = (None,) * len(piece)
                workers.append(WorkerUpdate(worker, piece, zones, features.update(piece)))
            visits[lane] = worker, features, upto, stay_s
            if t - arrival > stay_s:
                departed.append(visits.pop(lane)[0])
                arrivals[lane] = t + rng.uniform(5, 300)
        yield CrewUpdate(t, tuple(workers), tuple(departed))


def serve_crew(*, lanes, hours, step_s, speed, tasks=()):
    """The data folder is the command line's second word, as in `serve FOLDER`."""

    class Capture(plan.CaptureProcess):
        def __init__(self, job):
            self._source = crew_messages(lanes, hours, step_s)
            self._next, self._started = next(self._source), None

        def receive(self, timeout=None):
            message = self._next
            if message is None:
                raise EOFError
            if speed and isinstance(message, CrewUpdate):
                self._started = self._started or time.monotonic()
                early_s = self._started + message.t / speed - time.monotonic()
                time.sleep(max(0, min(early_s, timeout)))
                if early_s > timeout:
                    return None
            self._next = next(self._source, None)
            return message

        def stop(self):
            pass

    plan.CaptureProcess = Capture
    run.run_service(Site(), source="crew.npz", port=0, data_dir=Path(sys.argv[2]), tasks=tasks)
