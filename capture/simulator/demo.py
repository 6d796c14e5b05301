"""The `demo` source: the simulated drywall job, looped."""

from capture.simulator.drywall import drywall_job
from capture.simulator.source import SceneSource


class DemoSource(SceneSource):
    def __init__(self) -> None:
        super().__init__(drywall_job(), loop=True)
