"""Lets go of what only start-up needed."""

import ctypes
import mmap
import re
from pathlib import Path

# A mapping of LLVM, whose pages are all still as they are in its file.
_COMPILER = re.compile(
    r"^(\w+)-(\w+) r-.p .*libllvmlite\.so\n(?:[A-Z].*\n)*?Anonymous: +(\d+) kB", re.MULTILINE
)


def release_compiler() -> None:
    """numba needs some 70 MB of LLVM to load the kernels, and none of it to run them.

    The pages leave this process. If it needs one again, the kernel maps it back from the file.
    """
    library = ctypes.CDLL(None)
    for first, stop, changed_kb in _COMPILER.findall(Path("/proc/self/smaps").read_text()):
        if changed_kb == "0":
            start, size = int(first, 16), int(stop, 16) - int(first, 16)
            library.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
