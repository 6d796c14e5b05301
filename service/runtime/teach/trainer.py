"""Starts the training process and follows its progress."""

import contextlib
import subprocess
import sys
import threading
from collections.abc import Callable

from capture.runtime.process import OWN_CONSOLE_GROUP
from service.runtime.teach.training_messages import TrainingRequest, TrainingState
from service.store import StoreFull


class Trainer:
    """One run of training. It starts at once."""

    def __init__(self, request: TrainingRequest, when_trained: Callable[[], None]) -> None:
        self._when_trained = when_trained
        self.state = TrainingState(running=True, step="Starting")
        self._cancelled = False
        self._child = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "service.runtime.teach.training_job",
                request.model_dump_json(),
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,  # Ctrl-C is the service's to handle
            creationflags=OWN_CONSOLE_GROUP | getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),
        )
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._cancelled = True
        self._child.kill()
        self._thread.join()

    def _follow(self) -> None:
        with self._child as child:
            assert child.stdout
            for line in child.stdout:
                state = TrainingState.model_validate_json(line)
                if not state.running and state.error is None:
                    with contextlib.suppress(StoreFull):  # the model itself is safe in its file
                        self._when_trained()
                self.state = state
        if self.state.running:
            crash = "Training stopped unexpectedly. The service's log says why."
            self.state = TrainingState(error=None if self._cancelled else crash)
