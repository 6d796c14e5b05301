"""Turns capture's messages into events and motion samples, for every command that needs them."""

from collections.abc import Callable, Iterable

import numpy as np

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CaptureStatus, CrewUpdate, Message, Opened, Outage
from capture.skeleton.features import FEATURE_COUNT, STEP_S, Features
from capture.sources import source_name
from capture.sources.frames import SourceInfo
from service.domain.events import Gap, Stored, to_ms
from service.domain.samples import MotionSampler
from service.domain.site import Site
from service.pipeline.findings import Analysis, Blackout
from service.pipeline.segmenter import Segmenter
from service.recognition.model import Model
from service.recognition.recognizer import Recognizer

Watcher = Callable[[Message, Segmenter, list[Stored]], None]
"""Called with each message, the segmenter that has just read it, and the events that it brought."""
BLIND = "Exclusion zones could not be placed, so nobody was reported."


class Pipeline:
    """Analyses one run of capture, a message at a time."""

    def __init__(
        self,
        source: str,
        info: SourceInfo,
        site: Site,
        model: Model,
        *,
        epoch: float | None,
        first_worker: int = 1,
        sample_motion: bool = True,
    ) -> None:
        """`epoch` is the Unix time at frame time zero. Motion samples need one."""
        self.site = site
        """May be replaced while it runs, to change the categories."""
        self.segmenter = Segmenter(
            source,
            model,
            lambda activity, zone: self.site.categorize(activity, zone),
            epoch=epoch,
            first_worker=first_worker,
            max_delay_s=site.max_delay_s,
            goals=site.goals,
        )
        self.blackout: Blackout | None = None
        self._source, self._t = source, 0.0
        self._blind, self._outage = False, False
        self._has_depth = info.has_depth
        self._sampler = None if epoch is None or not sample_motion else MotionSampler(source, epoch)

    def feed(self, message: Message) -> Analysis:
        if isinstance(message, CaptureStatus):
            self._blind = message.blind
        if isinstance(message, Outage):
            ended, self._outage = self._end_blackout(message.t), message.cause is not None
            self.blackout = Blackout(message.t, message.cause) if message.cause else None
            return Analysis(ended)
        if not isinstance(message, CrewUpdate):
            return Analysis()
        found, number = Analysis(self.segmenter.update(message)), self.segmenter.number
        self._t = message.t
        if self._blind:
            self.blackout = self.blackout or Blackout(message.t, BLIND)
        elif not self._outage:
            found.events += self._end_blackout(message.t)
        if self._sampler:
            for each in message.workers:
                found.samples += self._sampler.update(
                    number(each.worker), each.track, each.zones, on_floor=self._has_depth
                )
            for worker in message.departed:
                self._sampler.forget(number(worker))
        return found

    def finish(self) -> list[Stored]:
        return self.segmenter.finish() + self._end_blackout(self._t)

    def _end_blackout(self, end_s: float) -> list[Stored]:
        blackout, self.blackout = self.blackout, None
        if blackout is None or blackout.since_s >= end_s:
            return []
        start, end = self.segmenter.stamp(blackout.since_s), self.segmenter.stamp(end_s)
        start_ms = to_ms(start) if start else round(blackout.since_s * 1000)
        gap = Gap(
            id=f"{self._source}:gap:{start_ms}",
            source=self._source,
            start=start,
            end=end,
            reason=blackout.cause,
            start_s=round(blackout.since_s, 3),
            end_s=round(end_s, 3),
        )
        return [gap]


def load_kernels(model: Model, site: Site) -> None:
    """Decode a few empty steps. On a first run, the kernels then compile while capture's do."""
    t = np.arange(0, 2, STEP_S, dtype=np.float64)
    values = np.full((len(t), FEATURE_COUNT), np.nan, np.float32)
    Recognizer(model, site.max_delay_s).update(Features(t, values, t))


def analyze_source(
    job: CaptureJob,
    messages: Iterable[Message],
    site: Site,
    model: Model,
    *,
    fallback_epoch: float | None = None,
    sample_motion: bool = False,
    watch: Watcher | None = None,
) -> Analysis:
    """Run a source's messages through a pipeline, to their end.

    `fallback_epoch` dates a recording that has no clock of its own.
    """
    whole, pipeline = Analysis(), None
    for message in messages:
        if isinstance(message, Opened):
            name, info = source_name(job.camera), message.info
            epoch = fallback_epoch if info.started_at is None else info.started_at
            pipeline = Pipeline(name, info, site, model, epoch=epoch, sample_motion=sample_motion)
        assert pipeline is not None, "capture sends Opened first"
        found = pipeline.feed(message)
        whole.events += found.events
        whole.samples += found.samples
        if watch:
            watch(message, pipeline.segmenter, found.events)
    whole.events += pipeline.finish() if pipeline else []
    return whole
