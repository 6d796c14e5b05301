"""The events that `serve` would publish for a source, without the service."""

from collections.abc import Callable, Iterable

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate, Message, Opened
from capture.sources import source_name
from service.domain.events import Stored
from service.domain.site import Site
from service.pipeline.segmenter import Segmenter
from service.recognition.model import Model

Watcher = Callable[[Message, Segmenter, list[Stored]], None]


def analyze_source(
    job: CaptureJob,
    messages: Iterable[Message],
    site: Site,
    model: Model,
    *,
    fallback_epoch: float | None = None,
    watch: Watcher | None = None,
) -> list[Stored]:
    """`watch` is told of each message, with the events that it brought."""
    events: list[Stored] = []
    segmenter = None
    for message in messages:
        if isinstance(message, Opened):
            started_at = message.info.started_at
            segmenter = Segmenter(
                source_name(job.camera),
                model,
                site.categorize,
                epoch=fallback_epoch if started_at is None else started_at,
                max_delay_s=site.max_delay_s,
                goals=site.goals,
            )
        assert segmenter is not None, "capture sends Opened first"
        new = segmenter.update(message) if isinstance(message, CrewUpdate) else []
        events += new
        if watch:
            watch(message, segmenter, new)
    return events + segmenter.finish() if segmenter else events
