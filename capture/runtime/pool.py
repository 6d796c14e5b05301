"""Capture processes for a list of jobs: started at once, and used again for the next job."""

import contextlib
import threading
from collections.abc import Generator, Sequence
from typing import Self

from capture.cores import usable_cores
from capture.networks.catalogue import prepare_networks
from capture.runtime.job import CaptureJob
from capture.runtime.messages import Message
from capture.runtime.observe import is_track_file, observe
from capture.runtime.process import CaptureProcess
from capture.sources import is_live


class CapturePool:
    """Read its `jobs` in order, up to `size` at a time."""

    def __init__(self, jobs: Sequence[CaptureJob]) -> None:
        self.jobs = jobs
        cores = usable_cores() if len(jobs) > 1 else 1
        self.size = cores + sum(is_live(job.camera) for job in jobs)
        self._begun: dict[int, CaptureProcess] = {}
        self._idle: list[CaptureProcess] = []

    def __enter__(self) -> Self:
        for pose in {job.pose for job in self.jobs if _needs_child(job)}:
            prepare_networks(pose)
        first = filter(_needs_child, self.jobs[: self.size])
        self._begun = {id(job): CaptureProcess(job) for job in first}
        return self

    def __exit__(self, *_: object) -> None:
        for process in (*self._begun.values(), *self._idle):
            process.stop()

    def messages(self, job: CaptureJob, until: threading.Event) -> Generator[Message, None, None]:
        if not _needs_child(job):
            yield from observe(job)
            return
        process = self._begun.pop(id(job), None) or self._begin(job)
        try:
            yield from process.messages(until=until)
        finally:
            if process.is_idle:
                self._idle.append(process)
            else:
                process.stop()

    def _begin(self, job: CaptureJob) -> CaptureProcess:
        with contextlib.suppress(IndexError):
            process = self._idle.pop()
            process.begin(job)
            return process
        return CaptureProcess(job)


def _needs_child(job: CaptureJob) -> bool:
    """A track file involves no native reader, so there is no crash to guard against."""
    return not is_track_file(job.camera.source)
