"""Tracks from their heartbeats which boxes are online, and what they see now."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from service.domain.events import Current, Schema, SourceStatus, Timestamp, format_time
from service.publish.fleet.intake import Installation
from service.publish.fleet.protocol import Heartbeat

_MISSED_HEARTBEATS = 5
_SHORTEST_SILENCE_S = 5.0
"""A heartbeat waits for the batch before it, which a slow link may hold for seconds."""
_FORGOTTEN_S = 30 * 86_400


class BoxStatus(Schema):
    name: str
    silent: bool
    last_heard: Timestamp
    stored_seq: int
    """The hub holds every event of the box up to this number of the box's own."""
    sources: tuple[SourceStatus, ...]
    workers: tuple[Current, ...]
    store_error: str | None


@dataclass(frozen=True, slots=True)
class _LastHeartbeat:
    heartbeat: Heartbeat
    at: float
    silent_from: float


class BoxRegistry:
    def __init__(self) -> None:
        self._heard: dict[str, _LastHeartbeat] = {}

    def record(self, label: str, heartbeat: Heartbeat) -> None:
        patience = max(_SHORTEST_SILENCE_S, _MISSED_HEARTBEATS * heartbeat.interval_s)
        heard = _LastHeartbeat(heartbeat, time.time(), time.monotonic() + patience)
        self._heard[label] = heard

    def boxes(self, installations: Iterable[Installation]) -> list[BoxStatus]:
        """Leaves out a silent box that was reinstalled, or has been gone for a month."""
        ordered = sorted(installations, key=lambda each: (each.box, each.number))
        statuses = [(each.box, self._status(each)) for each in ordered]
        by_age = sorted(statuses, key=lambda pair: pair[1].last_heard)
        latest = {box: status.last_heard for box, status in by_age}
        oldest = time.time() - _FORGOTTEN_S
        return [
            status
            for box, status in statuses
            if not status.silent
            or (status.last_heard == latest[box] and status.last_heard.timestamp() > oldest)
        ]

    def _status(self, box: Installation) -> BoxStatus:
        heard = self._heard.get(box.label)
        last_heard = datetime.fromtimestamp(heard.at if heard else box.heard_at, UTC)
        alive = heard.heartbeat if heard and time.monotonic() < heard.silent_from else None
        sources = [
            source.model_copy(update={"name": box.qualify(source.name)})
            for source in (heard.heartbeat.status.sources if heard else ())
        ]
        if alive is None:
            error = f"The box {box.label} has been silent since {format_time(last_heard)}."
            sources = [
                SourceStatus(name=name, state="stalled", live=True, error=error)
                for name in [source.name for source in sources] or [box.label]
            ]
        elif error_text := alive.status.store_error:
            sources = [s.model_copy(update={"notes": (*s.notes, error_text)}) for s in sources]
        return BoxStatus(
            name=box.label,
            silent=alive is None,
            last_heard=last_heard,
            stored_seq=box.held.seq,
            sources=tuple(sources),
            workers=tuple(
                worker.model_copy(update={"source": box.qualify(worker.source)})
                for worker in (alive.workers if alive else ())
            ),
            store_error=alive.status.store_error if alive else None,
        )
