"""Keeps the store's events in step with a study's chunks, its model and its settings."""

import hashlib
import threading
from collections.abc import Collection
from dataclasses import dataclass, field

from capture.settings import CameraSettings
from service.domain.checks import Footage
from service.domain.site import Site
from service.pipeline.analysis import Pipeline
from service.pipeline.findings import Analysis
from service.recognition.model import Model
from service.reports.provenance import note_simulated
from service.runtime.overlap.doubles import note_source
from service.runtime.study.replay import ChunkReplay
from service.runtime.study.sources import StudySource
from service.store import Store, annotations
from service.store.study import delete_events, note_excluded

_CHUNKS_AT_ONCE = 30
_KEY = "study:figures"
"""Maps each source in the store to the version of its figures."""


@dataclass(slots=True)
class _OpenReplay:
    settings: str
    replay: ChunkReplay
    pipeline: Pipeline
    chunks: list[str] = field(default_factory=list)


class FigureMaker:
    """Adds to a source's events while its chunks grow, and otherwise replaces them in one step."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[str, _OpenReplay] = {}
        self.versions = store.get(_KEY, dict[str, str]) or {}

    def is_current(
        self, source: StudySource, camera: CameraSettings, site: Site, model: Model
    ) -> bool:
        version = _version(source, _settings(source, camera, site, model))
        return not source.chunks or self.versions.get(source.name) == version

    def update(
        self,
        source: StudySource,
        camera: CameraSettings,
        site: Site,
        model: Model,
        stop: threading.Event,
    ) -> None:
        if self.is_current(source, camera, site, model) or source.info is None:
            return
        name, settings = source.name, _settings(source, camera, site, model)
        chunks = [f"{chunk.path} {chunk.start_s}" for chunk in source.chunks]
        # It is put back once its events are stored, so after any failure the source starts afresh.
        state = self._open.pop(name, None)
        if not state or state.settings != settings or state.chunks != chunks[: len(state.chunks)]:
            pipeline = Pipeline(name, source.info, site, model, epoch=source.epoch_ms / 1000)
            state = _OpenReplay(settings, ChunkReplay(camera.zones), pipeline)
            note_source(self._store, camera, source.info)
            if source.info.simulated:
                note_simulated(self._store, name)
        found = Analysis()
        # A deviation is explained by what others did just then, so goals take all in step.
        at_once = 1 if site.goals or model.goals else _CHUNKS_AT_ONCE
        for first in range(len(state.chunks), len(chunks), at_once):
            if stop.is_set():
                return
            for message in state.replay.messages(source.chunks[first : first + at_once]):
                step = state.pipeline.feed(message)
                found.events += step.events
                found.samples += step.samples
        if source.is_complete:
            found.events += state.pipeline.finish()
        versions = self.versions | {name: _version(source, settings)}
        span = (source.chunks[0].start_s, source.chunks[-1].end_s)
        footage = Footage(name, *(source.epoch_ms + round(t * 1000) for t in span))
        excluded = [
            (worker, source.epoch_ms + round(from_s * 1000), source.epoch_ms + round(to_s * 1000))
            for worker, from_s, to_s in state.replay.excluded
        ]
        with self._store.writing() as transaction:
            note_excluded(transaction, name, excluded)
            if not state.chunks:
                delete_events(transaction, name)
            annotations.note_recording(transaction.connection, footage, source.epoch_ms)
            transaction.append(found.events, found.samples)
            transaction.set_open_segments(name, state.pipeline.segmenter.open_segments())
            transaction.put(_KEY, versions)
        self.versions, state.chunks = versions, chunks
        if not source.is_complete:
            self._open[name] = state

    def keep_only(self, names: Collection[str]) -> None:
        """Delete the figures and annotations of every other source that a study made."""
        for name in self.versions.keys() - set(names):
            versions = {other: v for other, v in self.versions.items() if other != name}
            with self._store.writing() as transaction:
                delete_events(transaction, name)
                note_excluded(transaction, name, [])
                annotations.forget(transaction.connection, name)
                transaction.put(_KEY, versions)
            self.versions = versions
            self._open.pop(name, None)


def _settings(source: StudySource, camera: CameraSettings, site: Site, model: Model) -> str:
    """Describe all that decides a source's events, apart from its chunks."""
    parts = source.epoch_ms, camera.zones, site.goals, site.max_delay_s
    return repr(parts) + model.metadata.model_dump_json()


def _version(source: StudySource, settings: str) -> str:
    layout = [(each.id, each.offset_s) for each in source.recordings]
    return hashlib.sha256(
        repr((settings, layout, len(source.chunks), source.is_complete)).encode()
    ).hexdigest()
