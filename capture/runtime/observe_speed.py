"""Measures how many poses a second this machine estimates."""

import time
from collections.abc import Generator
from contextlib import closing

import numpy as np

from capture.pose import open_backend
from capture.pose.regions import whole_image
from capture.runtime.job import CaptureJob
from capture.runtime.messages import Message, PoseSpeed

_TRIAL_S = 1.0
# Enough to keep every thread busy.
_REGIONS = 12


def observe_speed(job: CaptureJob) -> Generator[Message, None, None]:
    # The networks cost the same whatever the image shows.
    image = np.zeros((480, 848, 3), np.uint8)
    regions = [whole_image(image)] * max(_REGIONS, job.pose.threads or 0)
    with closing(open_backend(job.pose)) as backend:
        backend.estimate(image, regions)
        started, poses = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - started) < _TRIAL_S:
            poses += len(backend.estimate(image, regions))
    yield PoseSpeed(poses / elapsed)
