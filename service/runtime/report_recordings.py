"""Fills a store from recordings, so that they are reported on exactly as a served day is."""

from collections.abc import Iterator, Sequence
from datetime import datetime, time
from itertools import chain
from pathlib import Path

from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate, Message, Opened
from capture.sources import source_name
from service.domain.events import Stored
from service.domain.samples import MotionSample, MotionSampler
from service.domain.site import Site
from service.pipeline.analysis import analyze_source
from service.pipeline.segmenter import Segmenter
from service.recognition.model import Model
from service.reports.provenance import note_simulated
from service.runtime.batch import Outcome, run_jobs
from service.runtime.overlap.doubles import note_source
from service.runtime.supervision.replay_history import content_key
from service.store import Store


def store_recordings(
    store: Store, jobs: Sequence[CaptureJob], site: Site, model: Model
) -> Outcome[str | None]:
    """Each result is the name of a recording that has no wall clock, or None."""
    _refuse_copies(jobs)

    def consume(job: CaptureJob, messages: Iterator[Message]) -> str | None:
        name = source_name(job.camera)
        opened = next(messages, None)
        if not isinstance(opened, Opened):
            return None
        info, epoch = opened.info, opened.info.started_at
        clockless = epoch is None
        if epoch is None:
            epoch = _midnight_before_saving(Path(job.camera.source), site)
        sampler = MotionSampler(name, epoch)
        samples: list[MotionSample] = []

        def sample(message: Message, segmenter: Segmenter, _: list[Stored]) -> None:
            for worker in message.workers if isinstance(message, CrewUpdate) else ():
                number = segmenter.number(worker.worker)
                samples.extend(
                    sampler.update(number, worker.track, worker.zones, on_floor=info.has_depth)
                )

        everything = chain([opened], messages)
        events = analyze_source(job, everything, site, model, fallback_epoch=epoch, watch=sample)
        note_source(store, job.camera, info)
        store.append(events, samples)
        if info.simulated:
            note_simulated(store, name)
        return name if clockless else None

    return run_jobs(jobs, consume)


def _midnight_before_saving(path: Path, site: Site) -> float:
    saved = datetime.fromtimestamp(path.stat().st_mtime, site.time_zone)
    return datetime.combine(saved.date(), time(), site.time_zone).timestamp()


def _refuse_copies(jobs: Sequence[CaptureJob]) -> None:
    seen: dict[str, Path] = {}
    for path in (Path(job.camera.source) for job in jobs):
        if path.is_file() and (first := seen.setdefault(content_key(path), path)) is not path:
            raise InputError(f"{first} and {path} are the same recording. Name it once.")
