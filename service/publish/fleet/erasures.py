"""Repeats at the hub what was erased on a box."""

import logging
from collections.abc import Mapping
from functools import cache

from capture.errors import InputError
from service.domain.events import Stored, to_ms
from service.publish.fleet.protocol import Batch
from service.store import Store, StoreFull
from service.store.erasure import erase
from service.store.erasure_log import Erasure
from service.store.rows import OPEN_END_MS

_KEY = "fleet.erasures."

log = logging.getLogger(__name__)


class HubErasures:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._applied = cache(self._read)

    def _read(self, label: str) -> dict[int, Erasure]:
        """Return the erasures that have been applied for a box, by its own numbers for them."""
        return self._store.get(f"{_KEY}{label}", dict[int, Erasure]) or {}

    def apply(self, label: str, batch: Batch, parted_ms: Mapping[str, int]) -> None:
        """Apply each erasure once. `parted_ms` says until when each relative shares its history."""
        for number, erasure in enumerate(batch.erasures, batch.after.erasure + 1):
            if self._applied(label).get(number) == erasure:
                continue
            self._erase(label, erasure.from_ms, erasure.to_ms)
            if not any(erasure in self._applied(other).values() for other in parted_ms):
                for other, until_ms in parted_ms.items():
                    self._erase(other, erasure.from_ms, min(erasure.to_ms, until_ms))
            applied = self._applied(label) | {number: erasure}
            self._store.put(f"{_KEY}{label}", {n: each.model_dump() for n, each in applied.items()})
            self._applied.cache_clear()

    def without_erased(self, label: str, batch: Batch) -> Batch:
        """Keep a batch that the broker delivers again from bringing back what was erased since."""
        later = [each for n, each in self._applied(label).items() if n > batch.through.erasure]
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
