"""Joins each run of capture to what the store already holds about its source."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate
from capture.settings import CameraSettings, PoseSettings
from service.domain.events import Gap, Stored, from_ms
from service.domain.samples import MotionSample
from service.store import Store, Transaction

Event = TypeVar("Event", bound=Stored)

BLIND = "Exclusion zones could not be placed, so nobody was reported."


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
        with store.reading() as connection:
            row = connection.execute(
                "SELECT last_worker, seen_until_ms, outage, camera_to_site, walls FROM sources"
                " WHERE name = ?",
                (name,),
            ).fetchone()
        last_worker, seen_until_ms, outage, frame, walls = row or (0, None, None, None, None)
        self.last_worker: int = last_worker
        self.seen_until_ms: int | None = seen_until_ms
        self.outage: str | None = outage
        """Why frames stopped, until they come again."""
        self.camera_to_site = frame and np.array(json.loads(frame))
        self.walls = walls and np.array(json.loads(walls)).reshape(-1, 4)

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
        events: Sequence[Stored],
        samples: Sequence[MotionSample],
        *,
        empty: bool,
        blind: bool,
    ) -> tuple[list[Stored], list[MotionSample]]:
        """Of what a frame brought, what is to be stored, with any gap that it ends."""

    @abstractmethod
    def admit(self, events: Sequence[Event]) -> list[Event]:
        """Events as they would be stored. It changes nothing, so it serves open segments too."""

    def close(self, events: Sequence[Stored]) -> list[Stored]:
        """Takes events that no frame brought, as when a run or a model ends."""
        return self.admit(events)

    def time_ms(self, t: float) -> int:
        return self.epoch_ms + round(t * 1000)

    def is_news(self, t: float) -> bool:
        """False while a replay hurries through what is stored already."""
        return True

    def save(self, transaction: Transaction) -> None:
        site = (
            None if a is None else json.dumps(a.tolist()) for a in (self.camera_to_site, self.walls)
        )
        transaction.connection.execute(
            "REPLACE INTO sources (name, last_worker, seen_until_ms, outage, camera_to_site, walls)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            (self.name, self.last_worker, self.seen_until_ms, self.outage, *site),
        )

    def _count_workers(self, update: CrewUpdate) -> None:
        for worker in update.workers:
            self.last_worker = max(self.last_worker, self.first_worker + worker.worker - 1)

    def _gap(self, start_ms: int, end_ms: int, reason: str) -> Gap:
        return Gap(
            id=f"{self.name}:gap:{start_ms}",
            source=self.name,
            start=from_ms(start_ms),
            end=from_ms(end_ms),
            reason=reason,
        )
