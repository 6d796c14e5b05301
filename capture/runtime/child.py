"""The capture process: jobs in on standard input, pickled messages out on standard output.

A job ends with None, after which another may follow, or with a string for a fault that the user can
mend, which ends the process too. True and False say that compiling has started and stopped.
"""

import contextlib
import ctypes
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import IO

from capture.errors import InputError, describe_os_error
from capture.runtime.job import CaptureJob
from capture.runtime.observe import observe
from capture.runtime.startup import load_numba

PR_SET_PDEATHSIG = 1


def main() -> None:
    if sys.platform == "linux":
        # Unlike the thread below, this works even when the SDK hangs holding the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGTERM, _leave)
    # Private copies, so that nothing which a native library prints can corrupt the stream.
    commands, output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Native libraries print their own view of a fault that we report, with any password in it.
    sys.stdout = sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    # On Windows, a library that looks at standard input would wait for our own read of it.
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)

    sending = threading.Lock()

    def send(message: object) -> None:
        with sending:
            pickle.dump(message, output, pickle.HIGHEST_PROTOCOL)
            output.flush()

    jobs: SimpleQueue[CaptureJob] = SimpleQueue()
    preview = threading.Event()
    threading.Thread(target=_obey, args=(commands, jobs, preview), daemon=True).start()
    with contextlib.suppress(BrokenPipeError, SystemExit):
        while True:
            _run(jobs.get(), preview, send)
    # The SDK's destructors can hang, and nothing is left to save.
    os._exit(0)


def _run(job: CaptureJob, preview: threading.Event, send: Callable[[object], None]) -> None:
    if job.purpose == "workers":
        load_numba(send)
    try:
        with contextlib.closing(observe(job, preview.is_set)) as messages:
            for message in messages:
                send(message)
        send(None)
    except (InputError, OSError) as error:
        send(describe_os_error(error) if isinstance(error, OSError) else str(error))
        os._exit(0)  # before the destructors of all that the error still holds


def _leave(*_: object) -> None:
    # Inside a destructor the exit is only printed as a traceback; the parent's kill then follows.
    sys.unraisablehook = lambda _: None
    sys.exit()


def _obey(commands: IO[bytes], jobs: SimpleQueue[CaptureJob], preview: threading.Event) -> None:
    """The pipe closes when the parent dies, on any system, and that ends this process."""
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            if isinstance(command := pickle.load(commands), CaptureJob):
                jobs.put(command)
            else:
                (preview.set if command else preview.clear)()
    os._exit(0)


if __name__ == "__main__":
    main()
