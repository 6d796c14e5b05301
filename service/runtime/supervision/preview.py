"""The set-up picture: made only while someone is asking, and never kept."""

import threading
import time

LINGER_S = 5.0
WAIT_S = 3.0


class PreviewSlot:
    def __init__(self) -> None:
        self._asked = -LINGER_S
        self._jpeg: bytes | None = None
        self._arrived = threading.Condition()

    def ask(self) -> bytes | None:
        with self._arrived:
            self._asked = time.monotonic()
            return self._arrived.wait_for(lambda: self._jpeg, WAIT_S)

    def offer(self, jpeg: bytes) -> None:
        with self._arrived:
            self._jpeg = jpeg
            self._arrived.notify_all()

    def is_wanted(self) -> bool:
        """Tell whether someone asked lately, and drop the picture if not."""
        if time.monotonic() - self._asked < LINGER_S:
            return True
        self._jpeg = None
        return False
