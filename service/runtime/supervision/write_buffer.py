"""Holds one source's events until they are stored, which a full disk can delay."""

import logging
import time
from collections.abc import Callable, Sequence

from service.domain.events import Segment, Stored
from service.domain.samples import MotionSample
from service.runtime.supervision.history import History
from service.runtime.supervision.metrics import Metrics
from service.store import Store, StoreFull
from service.store.sources import checkpointed_segments

log = logging.getLogger(__name__)

CHECKPOINT_S = 1.0
QUIET_CHECKPOINT_S = 5.0
"""With nobody in view there is less to lose, and flash memory lasts longer."""
BATCH_S = 0.05
"""While frames queue up, events wait this long for company, since each commit waits on the disk."""
RETRY_S = 1.0
MOST_WAITING = 100_000
"""Hours of a crew's events and positions. Past it, capture has to wait for the disk."""


class WriteBuffer:
    def __init__(self, store: Store, history: History, metrics: Metrics) -> None:
        self.open_segments: Callable[[], Sequence[Segment]] | None = None
        """What to checkpoint. None leaves the last checkpoint as it is."""
        self._store = store
        self._history = history
        self._metrics = metrics
        self._events: list[Stored] = []
        self._samples: list[MotionSample] = []
        self._tried = 0.0
        self.error: str | None = None

    @property
    def is_full(self) -> bool:
        return len(self._events) + len(self._samples) > MOST_WAITING

    def add(self, events: Sequence[Stored], samples: Sequence[MotionSample] = ()) -> None:
        self._events += events
        self._samples += samples

    def close_checkpoint(self) -> None:
        """Makes the last checkpoint final, for a run that left nothing better."""
        # An event that is waiting has the id of the checkpoint that it grew from, and wins.
        self._events += checkpointed_segments(self._store, self._history.name)
        self.open_segments = list

    def flush_if_due(self, *, more_coming: bool) -> None:
        if self.error:
            wait_s = RETRY_S
        elif self._events:
            wait_s = BATCH_S if more_coming else 0.0
        else:
            wait_s = CHECKPOINT_S if self._samples else QUIET_CHECKPOINT_S
        if time.monotonic() - self._tried >= wait_s:
            self.flush()

    def flush(self) -> bool:
        """Store events, checkpoint and progress in one transaction. False if the disk refuses."""
        self._tried = time.monotonic()
        try:
            with self._store.writing() as transaction:
                transaction.append(self._events, self._samples)
                if self.open_segments:
                    transaction.set_open_segments(self._history.name, self.open_segments())
                self._history.save(transaction)
        except StoreFull as error:
            if not self.error:
                log.error("%s Events are held in memory until then.", error)
            self.error = str(error)
            return False
        self._history.saved()
        if self.error:
            log.info("The store can be written again; %d events were held.", len(self._events))
        self._metrics.stage(self._history.name, "store", time.monotonic() - self._tried)
        self._events, self._samples, self.error = [], [], None
        return True
