"""The drywall job as a camera: drawn frame by frame, over and over."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from capture.frames import Frame, SourceInfo
from capture.simulator.drywall import drywall_job


class DemoSource:
    """Hands on pixels only; the truth stays here."""

    info = SourceInfo(live=False, has_depth=True, simulated=True)
    dropped = 0

    def __iter__(self) -> Iterator[Frame]:
        scene = drywall_job()
        for number in count():
            t = number / scene.camera.fps
            frame, _ = scene.render(t % scene.duration_s)
            yield replace(frame, t=t)

    def close(self) -> None:
        pass
