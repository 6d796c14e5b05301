"""The loop that restarts capture after a failure, for `serve` and `record` alike."""

import threading
from typing import NamedTuple, Protocol

from capture.errors import InputError

FIRST_BACK_OFF_S = 0.5


class RunEnding(NamedTuple):
    failure: InputError | None
    steady: bool = False
    """The run worked for long enough that earlier failures no longer count."""


class Restartable(Protocol):
    def run_once(self, failures: int) -> RunEnding | None:
        """Run one capture process to its end. Return None if nothing is left to do."""

    def should_retry(self, failure: InputError, failures: int) -> bool:
        """Report the failure, and decide whether to run again."""


def run_with_restarts(task: Restartable, wake: threading.Event, longest_wait_s: float) -> None:
    """Run `task` until it is done or gives up. Each failure in a row doubles the wait."""
    failures = 0
    while ending := task.run_once(failures):
        if ending.failure is None or ending.steady:
            failures = 0
        if ending.failure is not None:
            failures += 1
            if not task.should_retry(ending.failure, failures):
                return
            wake.wait(min(longest_wait_s, FIRST_BACK_OFF_S * 2 ** min(failures - 1, 9)))
