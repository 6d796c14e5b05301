"""The capture process: a job in on standard input, pickled messages out on standard output.

The last thing sent is None for a clean end, or a string for a fault that the user can mend.
"""

import contextlib
import ctypes
import os
import pickle
import signal
import sys
import threading
from typing import IO

from capture.errors import InputError, describe_os_error

PR_SET_PDEATHSIG = 1


def main() -> None:
    if sys.platform == "linux":
        # Unlike the thread below, this works even when the SDK hangs holding the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Private copies, so that nothing which a native library prints can corrupt the stream.
    commands, output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(message: object) -> None:
        pickle.dump(message, output, pickle.HIGHEST_PROTOCOL)
        output.flush()

    with contextlib.suppress(EOFError, BrokenPipeError, SystemExit):
        job = pickle.load(commands)
        preview = threading.Event()
        threading.Thread(target=_obey, args=(commands, preview), daemon=True).start()
        from capture.observe import observe

        try:
            with contextlib.closing(observe(job, preview.is_set)) as messages:
                for message in messages:
                    send(message)
            send(None)
        except InputError as error:
            send(str(error))
        except OSError as error:
            send(describe_os_error(error))
    # The SDK's destructors can hang, and nothing is left to save.
    os._exit(0)


def _obey(commands: IO[bytes], preview: threading.Event) -> None:
    with contextlib.suppress(EOFError):
        while True:
            (preview.set if pickle.load(commands) else preview.clear)()
    os._exit(0)


if __name__ == "__main__":
    main()
