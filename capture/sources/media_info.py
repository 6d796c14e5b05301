"""Runs MediaInfo in a small process of its own, since a damaged header can keep it busy for ever.

That process runs this file, so it imports nothing of ours, and ends when its parent does.
"""

import faulthandler
import io
import pickle
import subprocess
import sys
import threading
from pathlib import Path

from pymediainfo import MediaInfo

PATIENCE_S = 10.0
_TRACED_BYTES = 1 << 18

_helper: subprocess.Popen[bytes] | None = None
_asking = threading.Lock()


def describe_media(path: Path, *, trace: bool = False) -> str:
    """MediaInfo's XML, or its trace of each field at the file's start. Empty if it fails."""
    global _helper
    with _asking:
        if _helper is None or _helper.poll() is not None:
            command, pipe = [sys.executable, "-P", __file__], subprocess.PIPE
            _helper = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        assert _helper.stdin and _helper.stdout
        try:
            _helper.stdin.write(pickle.dumps((str(path.absolute()), trace, PATIENCE_S)))
            _helper.stdin.flush()
            return str(pickle.load(_helper.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            _helper.communicate()
            return ""


def _answer_until_it_fails() -> None:
    while True:
        name, trace, patience_s = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(patience_s, exit=True)
        # Given a name, MediaInfo would also read the files that seem to continue this one.
        with open(name, "rb") as file:
            answer = MediaInfo.parse(
                io.BytesIO(file.read(_TRACED_BYTES)) if trace else file,
                output="" if trace else "OLDXML",
                encoding_errors="replace",
                mediainfo_options={"Details": "1"} if trace else None,
            )
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    _answer_until_it_fails()
