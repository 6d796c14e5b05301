"""Each worker's corrected activities over a period, as the Review view draws them."""

from service.domain.events import Schema
from service.store.annotations import epoch_ms
from service.store.database import Store
from service.store.period_segments import cut_segments
from service.store.scope import Scope

_Stretch = tuple[int, int, str, str, str | None, float, bool]


class WorkerTimeline(Schema):
    source: str
    worker: int
    joined: list[int]
    """The numbers of the other visits that a person has joined to this one."""
    role: str | None
    epoch_ms: int
    """The Unix time from which the source's `start_s` counts."""
    stretches: list[_Stretch]
    """Start and end in Unix milliseconds, activity, category, zone, confidence, and whether a
    person gave the activity."""


def visits(store: Store, scope: Scope) -> list[WorkerTimeline]:
    """List the workers in order of arrival. Dropped time is absent."""
    overlay, found = scope.overlay, dict[tuple[str, int], list[_Stretch]]()
    for p, _ in cut_segments(store, scope):
        found.setdefault((p.source, overlay.worker(p.source, p.worker)), []).append(
            (p.start_ms, p.end_ms, p.activity, p.category, p.zone, p.confidence, p.corrected)
        )
    with store.reading() as connection:
        epochs = {source: epoch_ms(connection, source) for source in {key[0] for key in found}}
    return [
        WorkerTimeline.model_construct(
            source=source,
            worker=worker,
            joined=sorted(overlay.joined.get((source, worker), ()))[1:],
            role=overlay.roles.get((source, worker)),
            epoch_ms=epochs[source],
            stretches=stretches,
        )
        for (source, worker), stretches in found.items()
    ]
