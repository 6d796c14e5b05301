"""Runs capture in a child process, which may hang or crash without harming its parent."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Self, cast

from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.sources import source_name

if TYPE_CHECKING:
    from capture.runtime.messages import Message

# Past this many unread messages the child waits: a replay pauses and a camera sheds frames.
BACKLOG = 32
STOP_TIMEOUT_S = 2.0
# Long enough for the first run's kernels to compile on a small box.
HUNG_AFTER_S = 180.0
_POLL_S = 0.2
OWN_CONSOLE_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
"""What keeps Ctrl-C from a child on Windows, which has no sessions."""
_MALLOC = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"
    f":glibc.malloc.mmap_threshold={32 << 20}:glibc.malloc.trim_threshold={64 << 20}"
}
"""Huge pages, and one frame's memory kept for the next, save a twentieth of capture's CPU."""


class CaptureFailed(InputError):
    """The child met bad input, lost its camera or crashed."""

    def __init__(self, message: str, *, crashed: bool = False) -> None:
        super().__init__(message)
        self.crashed = crashed


class CaptureProcess:
    def __init__(self, job: CaptureJob) -> None:
        self._messages: queue.Queue[Message | Exception] = queue.Queue(BACKLOG)
        self._ending: Exception | None = None
        self._stopping = False
        self.is_compiling = False
        started: queue.SimpleQueue[subprocess.Popen[bytes] | OSError] = queue.SimpleQueue()
        self._name = source_name(job.camera)
        self._reader = threading.Thread(
            target=self._run, args=(started,), name="capture", daemon=True
        )
        self._reader.start()
        child = started.get()
        if isinstance(child, OSError):
            raise CaptureFailed(f"Capture could not start: {child.strerror}.") from child
        self._child = child
        self._commands = cast(IO[bytes], child.stdin)
        self.begin(job)

    def begin(self, job: CaptureJob) -> None:
        """Once a job has come to its end without a fault, the same child can take another."""
        self._name, self._ending = source_name(job.camera), None
        # Over the pipe, since a command line would show an RTSP password to every user.
        self._send(job)

    @property
    def is_idle(self) -> bool:
        return isinstance(self._ending, EOFError) and not self._stopping

    @property
    def pid(self) -> int:
        return self._child.pid

    def receive(self, timeout: float | None = None) -> "Message | None":
        """The next message, or None on time-out. Raises EOFError once a recording has ended."""
        if self._ending is None:
            try:
                message = self._messages.get(timeout=timeout)
            except queue.Empty:
                return None
            if not isinstance(message, Exception):
                return message
            self._ending = message
        raise self._ending

    def messages(
        self, silence_s: float = HUNG_AFTER_S, until: threading.Event | None = None
    ) -> "Iterator[Message]":
        """Every message to the end, giving up on a child that falls silent.

        A download would count as silence, so call `prepare_networks` before starting the child.
        """
        deadline = time.monotonic() + silence_s
        with contextlib.suppress(EOFError):
            while not (until and until.is_set()):
                if (message := self.receive(_POLL_S)) is not None:
                    yield message
                    deadline = time.monotonic() + silence_s
                elif time.monotonic() > deadline:
                    raise CaptureFailed(
                        f"Reading {self._name} hung for {silence_s:.0f} s. If it is a damaged "
                        ".bag, try `workface repair`."
                    )

    def set_preview(self, wanted: bool) -> None:
        self._send(wanted)

    def stop(self) -> None:
        self._stopping = True
        self._child.terminate()
        self._discard_messages()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(STOP_TIMEOUT_S)
        self._child.kill()
        self._child.wait()
        self._reader.join()
        with contextlib.suppress(OSError):
            self._commands.close()
        # Wakes another thread that is waiting in `receive`.
        with contextlib.suppress(queue.Full):
            self._messages.put_nowait(EOFError())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _send(self, command: CaptureJob | bool) -> None:
        # The reader reports a child that has died.
        with contextlib.suppress(OSError, ValueError):
            self._commands.write(pickle.dumps(command))
            self._commands.flush()

    def _discard_messages(self) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                self._messages.get_nowait()

    def _run(self, started: "queue.SimpleQueue[subprocess.Popen[bytes] | OSError]") -> None:
        """Linux kills the child when the thread that made it ends, so this thread makes it."""
        try:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "capture.runtime.child"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # Ctrl-C is the parent's to handle, so that it can close the open segments.
                start_new_session=True,
                creationflags=OWN_CONSOLE_GROUP,
                env=_MALLOC | dict(os.environ) | {"OPENBLAS_NUM_THREADS": "1"},
            )
        except OSError as error:
            started.put(error)
            return
        started.put(child)
        with cast(IO[bytes], child.stdout) as output:
            ending = self._relay(output)
        self._deliver(ending or self._crash(child.wait()))
        child.wait()

    def _relay(self, output: IO[bytes]) -> Exception | None:
        """Passes messages on, and returns the fault that the child itself reported."""
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                message = pickle.load(output)
                if isinstance(message, str):
                    return CaptureFailed(message)
                if isinstance(message, bool):
                    self.is_compiling = message
                else:
                    self._deliver(EOFError() if message is None else message)
        return None

    def _deliver(self, message: "Message | Exception") -> None:
        if not self._stopping:
            self._messages.put(message)

    def _crash(self, code: int) -> CaptureFailed:
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return CaptureFailed(
            f"Capture of {self._name} crashed ({how}). The recording may be damaged, or the "
            "camera may need replugging; `workface repair` and `workface doctor` can help.",
            crashed=True,
        )
