"""Repeats at the hub what was erased or re-dated on a box."""

import logging
from collections.abc import Mapping
from functools import cache

from capture.errors import InputError
from service.domain.events import Stored, to_ms
from service.publish.fleet.protocol import Batch
from service.publish.outbox import Position
from service.store import Store, StoreFull
from service.store.amendments import Amendment, Erasure, Redated
from service.store.erasure import erase
from service.store.redating import repeat_redating
from service.store.rows import OPEN_END_MS

_KEY = "fleet.erasures."

log = logging.getLogger(__name__)


class HubAmendments:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._applied = cache(self._read)

    def _read(self, label: str) -> dict[int, Amendment]:
        """Return the amendments that have been applied for a box, by its own numbers for them."""
        return self._store.get(f"{_KEY}{label}", dict[int, Amendment]) or {}

    def can_follow(self, label: str, held: Position, batch: Batch) -> bool:
        """Say whether the hub's times can be brought into line with a batch's.

        Not if a later re-dating is applied already, or a new one comes after a hole.
        """
        moves = (n for n, each in self._applied(label).items() if isinstance(each, Redated))
        latest = max(moves, default=0)
        is_next = batch.dated_by > latest and held.erasure >= batch.after.erasure
        return batch.dated_by == latest or is_next

    def apply(self, label: str, batch: Batch, parted_ms: Mapping[str, int]) -> None:
        """Apply each once. `parted_ms` says until when each relative shares the box's history."""
        for number, amendment in enumerate(batch.erasures, batch.after.erasure + 1):
            if self._applied(label).get(number) == amendment:
                continue
            if isinstance(amendment, Erasure):
                self._erase(label, amendment.from_ms, amendment.to_ms)
                if not any(amendment in self._applied(other).values() for other in parted_ms):
                    for other, until_ms in parted_ms.items():
                        self._erase(other, amendment.from_ms, min(amendment.to_ms, until_ms))
            applied = self._applied(label) | {number: amendment}
            with self._store.writing() as transaction:
                if isinstance(amendment, Redated):
                    repeat_redating(transaction, label, amendment)
                transaction.put(f"{_KEY}{label}", {n: e.model_dump() for n, e in applied.items()})
            self._applied.cache_clear()

    def without_erased(self, label: str, batch: Batch) -> Batch:
        """Keep a batch that the broker delivers again from bringing back what was erased since."""
        later = [
            each
            for number, each in self._applied(label).items()
            if number > batch.through.erasure and isinstance(each, Erasure)
        ]
        if not later:
            return batch

        def is_kept(start_ms: int, end_ms: int) -> bool:
            return not any(each.overlaps(start_ms, end_ms) for each in later)

        def is_kept_event(event: Stored) -> bool:
            assert event.start is not None, "a batch is checked on arrival"
            return is_kept(to_ms(event.start), to_ms(event.end) if event.end else OPEN_END_MS)

        kept = {
            "events": [entry for entry in batch.events if is_kept_event(entry.event)],
            "samples": [each for each in batch.samples if is_kept(each.time_ms, each.time_ms)],
            "open_segments": list(filter(is_kept_event, batch.open_segments or ())),
        }
        return batch.model_copy(update=kept)

    def _erase(self, label: str, from_ms: int, to_ms: int) -> None:
        if from_ms >= to_ms:
            return
        try:
            count = erase(self._store, from_ms, to_ms, box=label)
        except StoreFull:
            raise
        except InputError as error:  # deleted, but a long read keeps the file from being cleaned
            log.warning("Erasing for the box %s: %s", label, error)
        else:
            log.info("Erased %d events of the box %s, as it had done.", count, label)
