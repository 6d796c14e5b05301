"""Continues a source's stored timeline and worker numbers with each new run of capture."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate
from capture.settings import CameraSettings, PoseSettings
from service.domain.events import Stored
from service.domain.samples import MotionSample
from service.pipeline.findings import Analysis, Blackout
from service.store import Store, Transaction
from service.store.sources import load_source, save_source

Event = TypeVar("Event", bound=Stored)


class History(ABC):
    """A run is `plan`, then `begin` at its first frame, then `follow` at every frame."""

    live: bool

    def __init__(self, store: Store, name: str) -> None:
        self.name = name
        self.epoch_ms = 0
        """The wall clock at frame time zero."""
        self.first_worker = 1
        self.resumes_exactly = False
        """The next run will bring the checkpointed segments again, so they need not be closed."""
        self._store = store
        self.record = load_source(store, name)

    @abstractmethod
    def plan(self, camera: CameraSettings, pose: PoseSettings) -> CaptureJob | None:
        """The next run's job, or None if nothing is left to do."""

    @abstractmethod
    def begin(self, first: CrewUpdate, started_at: float | None) -> None:
        """Sets `epoch_ms` and `first_worker`."""

    @abstractmethod
    def follow(
        self,
        update: CrewUpdate,
        found: Analysis,
        *,
        empty: bool,
        blackout: Blackout | None,
    ) -> tuple[list[Stored], list[MotionSample]]:
        """Return the events and samples of a frame that are to be stored, and any gap it ends."""

    @abstractmethod
    def admit(self, events: Sequence[Event]) -> list[Event]:
        """Return events as they would be stored. It changes nothing, so open segments may pass."""

    def close(self, events: Sequence[Stored]) -> list[Stored]:
        """Takes events that no frame brought, as when a run or a model ends."""
        return self.admit(events)

    def time_ms(self, t: float) -> int:
        return self.epoch_ms + round(t * 1000)

    def is_news(self, t: float) -> bool:
        """False while a replay hurries through what is stored already."""
        return True

    def save(self, transaction: Transaction) -> None:
        save_source(transaction, self.record)

    def saved(self) -> None:  # noqa: B027
        """Called once what `save` wrote is committed."""

    def _count_workers(self, update: CrewUpdate) -> None:
        for worker in update.workers:
            number = self.first_worker + worker.worker - 1
            self.record.last_worker = max(self.record.last_worker, number)
