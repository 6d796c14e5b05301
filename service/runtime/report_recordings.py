"""Fills a store from recordings, so that they are reported on exactly as a served day is."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from itertools import chain
from pathlib import Path

from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate, Message, Opened
from capture.sources import source_name
from service.domain.checks import Footage
from service.domain.site import Site
from service.pipeline.analysis import analyze_source
from service.recognition.model import Model
from service.reports.provenance import note_simulated
from service.runtime.batch import Outcome, run_jobs
from service.runtime.overlap.doubles import note_source
from service.runtime.supervision.replay_history import content_key
from service.store import Store
from service.store.annotations import note_recording


def store_recordings(
    store: Store, jobs: Sequence[CaptureJob], site: Site, model: Model
) -> Outcome[str | None]:
    """Each result is the name of a recording that has no wall clock, or None."""
    _refuse_copies(jobs)
    return run_jobs(jobs, lambda job, messages: _store_recording(store, job, messages, site, model))


def _store_recording(
    store: Store, job: CaptureJob, messages: Iterator[Message], site: Site, model: Model
) -> str | None:
    """Analyse one recording, and store it whole. Return its name if it has no wall clock."""
    name, opened = source_name(job.camera), next(messages, None)
    if not isinstance(opened, Opened):
        return None
    epoch = opened.info.started_at
    clockless = epoch is None
    if epoch is None:
        epoch = _midnight_before_saving(Path(job.camera.source), site)
    first_s, last_s = math.inf, -math.inf

    def timed() -> Iterator[Message]:
        nonlocal first_s, last_s
        for message in chain([opened], messages):
            if isinstance(message, CrewUpdate):
                first_s, last_s = min(first_s, message.t), message.t
            yield message

    found = analyze_source(job, timed(), site, model, fallback_epoch=epoch, sample_motion=True)
    note_source(store, job.camera, opened.info)
    with store.writing() as transaction:
        transaction.append(found.events, found.samples)
        if first_s <= last_s:
            epoch_ms = round(epoch * 1000)
            footage = Footage(name, *(epoch_ms + round(t * 1000) for t in (first_s, last_s)))
            note_recording(transaction.connection, footage, epoch_ms)
    if opened.info.simulated:
        note_simulated(store, name)
    return name if clockless else None


def _midnight_before_saving(path: Path, site: Site) -> float:
    saved = datetime.fromtimestamp(path.stat().st_mtime, site.time_zone)
    return datetime.combine(saved.date(), time(), site.time_zone).timestamp()


def _refuse_copies(jobs: Sequence[CaptureJob]) -> None:
    seen: dict[str, Path] = {}
    for path in (Path(job.camera.source) for job in jobs):
        if path.is_file() and (first := seen.setdefault(content_key(path), path)) is not path:
            raise InputError(f"{first} and {path} are the same recording. Name it once.")
