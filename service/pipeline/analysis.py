"""Turns capture's messages into events and motion samples, for every command that needs them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate, Message, Opened
from capture.sources import source_name
from capture.sources.frames import SourceInfo
from service.domain.events import Stored
from service.domain.samples import MotionSample, MotionSampler
from service.domain.site import Site
from service.pipeline.segmenter import Segmenter
from service.recognition.model import Model

Watcher = Callable[[Message, Segmenter, list[Stored]], None]
"""Called with each message, the segmenter that has just read it, and the events that it brought."""


@dataclass(slots=True)
class Analysis:
    """What one message, or a whole recording, gives the store."""

    events: list[Stored] = field(default_factory=list)
    samples: list[MotionSample] = field(default_factory=list)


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
        self._has_depth = info.has_depth
        self._sampler = None if epoch is None or not sample_motion else MotionSampler(source, epoch)

    def feed(self, message: Message) -> Analysis:
        if not isinstance(message, CrewUpdate):
            return Analysis()
        found, number = Analysis(self.segmenter.update(message)), self.segmenter.number
        if self._sampler:
            for each in message.workers:
                found.samples += self._sampler.update(
                    number(each.worker), each.track, each.zones, on_floor=self._has_depth
                )
            for worker in message.departed:
                self._sampler.forget(number(worker))
        return found

    def finish(self) -> list[Stored]:
        return self.segmenter.finish()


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
