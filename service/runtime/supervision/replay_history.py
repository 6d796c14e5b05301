"""A recording is known by its content, resumes where it stopped, and is never counted twice.

Replay gives the same events on every run, so resuming is running again from the first frame,
unpaced, and keeping only the time that is not stored yet.
"""

import hashlib
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import cast

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate
from capture.settings import CameraSettings, PoseSettings
from service.domain.events import Gap, Segment, Stored, from_ms, gap_between, segment_id
from service.domain.samples import MotionSample
from service.pipeline.findings import Analysis, Blackout
from service.runtime.supervision.history import Event, History
from service.store import Store, Transaction
from service.store.sources import worker_end_s

CONFIRMATION_S = 5.0
"""A worker who is first reported now was first sighted no longer ago than this."""
_PIECES, _PIECE_BYTES = 128, 1 << 16


def content_key(path: Path) -> str:
    """Hashes the size and up to 8 MB from all through the file; an hour's recording is 70 GB."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in range(0, size, max(_PIECE_BYTES, size // _PIECES)):
            file.seek(offset)
            digest.update(file.read(_PIECE_BYTES))
    return digest.hexdigest()


@dataclass(slots=True)
class _ReplayProgress:
    source: str
    epoch_ms: int | None = None
    first_worker: int = 1
    last_worker: int = 0
    settings: str = ""
    """Stands for the settings that decide who gets which number."""
    until_s: float = -math.inf
    newcomers_from_s: float = -math.inf
    stored_until_s: dict[str, float] = field(default_factory=dict)
    """For each worker who was in view at `until_s`, where the final segments end."""
    gaps_until_s: float = -math.inf
    finished: bool = False


class ReplayHistory(History):
    live = False

    def __init__(self, store: Store, name: str, key: str, speed: float) -> None:
        self._key = f"recording:{key}"
        self._speed = speed
        self._progress = store.get(self._key, _ReplayProgress) or _ReplayProgress(name)
        # A copy under another name is still the recording that the store knows.
        super().__init__(store, self._progress.source)
        self._settings = ""
        self._resumed_s = self._t = -math.inf
        self._resumed_last_worker = 0
        self._not_before_ms: int | None = None

    def plan(self, camera: CameraSettings, pose: PoseSettings) -> CaptureJob | None:
        progress = self._progress
        settings = camera.model_dump_json(exclude={"source", "name"}) + pose.model_dump_json(
            exclude={"threads", "weights"}
        )
        self._settings = hashlib.sha256(settings.encode()).hexdigest()
        self.resumes_exactly = (
            not progress.finished
            and progress.settings == self._settings
            and progress.last_worker == self.record.last_worker
        )
        if progress.finished:
            return None
        return CaptureJob(camera, pose, self._speed, unpaced_until_s=max(0, progress.until_s))

    def begin(self, first: CrewUpdate, started_at: float | None) -> None:
        progress = self._progress
        if progress.epoch_ms is None:
            first_s = min([first.t, *(float(worker.track.t[0]) for worker in first.workers)])
            start_ms = round((time.time() - first_s if started_at is None else started_at) * 1000)
            if self._not_before_ms is not None:
                start_ms = max(start_ms, self._not_before_ms - round(first_s * 1000))
            progress.epoch_ms = start_ms
        if self.resumes_exactly:
            newcomers_from_s = progress.until_s - CONFIRMATION_S
            progress.newcomers_from_s = max(progress.newcomers_from_s, newcomers_from_s)
            self._allow_for_recovered_segments()
        else:
            # The old numbers cannot be relied on, so whoever is in view starts a new visit.
            progress.first_worker, progress.last_worker = (
                self.record.last_worker + 1,
                self.record.last_worker,
            )
            progress.newcomers_from_s, progress.stored_until_s = progress.until_s, {}
            progress.settings = self._settings
        self.epoch_ms, self.first_worker = progress.epoch_ms, progress.first_worker
        self._resumed_s, self._resumed_last_worker = progress.until_s, progress.last_worker

    def follow(
        self,
        update: CrewUpdate,
        found: Analysis,
        *,
        empty: bool,
        blackout: Blackout | None,
    ) -> tuple[list[Stored], list[MotionSample]]:
        progress = self._progress
        self._t = update.t
        self._count_workers(update)
        progress.last_worker = self.record.last_worker
        progress.until_s = max(progress.until_s, update.t)
        for worker in update.workers:
            number = self.first_worker + worker.worker - 1
            progress.stored_until_s[str(number)] = self._stored_until_s(number)
        admitted = self.close(found.events)
        for departed in update.departed:
            progress.stored_until_s.pop(str(self.first_worker + departed - 1), None)
        return admitted, found.samples if self.is_news(update.t) else []

    def admit(self, events: Sequence[Event]) -> list[Event]:
        admitted: list[Stored] = []
        for event in events:
            if isinstance(event, Gap):
                admitted += self._unstored_part(event)
            elif not isinstance(event, Segment):
                admitted += [event] if self.is_news(self._t) else []
            elif event.end_s > (start_s := self._stored_until_s(event.worker)):
                admitted.append(event if event.start_s >= start_s else self._cut(event, start_s))
        return cast(list[Event], admitted)

    def close(self, events: Sequence[Stored]) -> list[Stored]:
        admitted = self.admit(events)
        for event in admitted:
            if isinstance(event, Segment):
                self._progress.stored_until_s[str(event.worker)] = event.end_s
            elif isinstance(event, Gap) and event.end_s is not None:
                self._progress.gaps_until_s = event.end_s
        return admitted

    def finish(self) -> None:
        self._progress.finished, self._progress.stored_until_s = True, {}

    def rewind(self) -> None:
        """Makes the next run a new pass, with new workers, that follows this one in time."""
        if math.isfinite(self._progress.until_s):
            self._not_before_ms = self.time_ms(self._progress.until_s)
        self._progress = _ReplayProgress(self.name)

    def is_news(self, t: float) -> bool:
        return t > self._resumed_s

    def save(self, transaction: Transaction) -> None:
        super().save(transaction)
        transaction.put(self._key, asdict(self._progress))

    def _stored_until_s(self, worker: int) -> float:
        known = worker <= self._resumed_last_worker
        otherwise = self._resumed_s if known else self._progress.newcomers_from_s
        return self._progress.stored_until_s.get(str(worker), otherwise)

    def _cut(self, segment: Segment, start_s: float) -> Segment:
        start_s = round(start_s, 3)
        return segment.model_copy(
            update={
                "id": segment_id(segment.source, segment.worker, start_s),
                "start": from_ms(self.time_ms(start_s)),
                "start_s": start_s,
            }
        )

    def _allow_for_recovered_segments(self) -> None:
        """Skip time that is stored because another run closed this recording's checkpoint."""
        stored_until_s = self._progress.stored_until_s
        for worker, until_s in stored_until_s.items():
            end_s = worker_end_s(self._store, self.name, int(worker))
            stored_until_s[worker] = until_s if end_s is None else max(until_s, end_s)

    def _unstored_part(self, gap: Gap) -> list[Gap]:
        """Cut off the part of a gap that an interrupted run has stored."""
        until_s = self._progress.gaps_until_s
        if gap.start_s is None or gap.end_s is None or gap.start_s >= until_s:
            return [gap]
        rest = gap_between(self.name, self.time_ms(until_s), self.time_ms(gap.end_s), gap.reason)
        times = {"start_s": until_s, "end_s": gap.end_s}
        return [rest.model_copy(update=times)] if gap.end_s > until_s else []
