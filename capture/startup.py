"""A quicker and smaller start for a process that runs kernels."""

import gc
import sys
from functools import cache

# numba imports them only to see whether they exist. No kernel of ours uses either.
_PROBED = ("cffi", "scipy.linalg.cython_blas")


@cache
def load_numba(*, quietly: bool = False) -> None:
    """Does what the first kernel call would, without SciPy and without collecting garbage.

    It acts on the whole process: call it from a program's start. Unless `quietly`, a terminal is
    told when a kernel is not in the cache.
    """
    hidden = [name for name in _PROBED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        import numba

        numba.core.registry.cpu_target.target_context.refresh()
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()
    if not quietly and sys.stderr.isatty():
        _announce_compiling()


def _announce_compiling() -> None:
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        has_spoken = False

        def on_start(self, _: object) -> None:
            if not self.has_spoken:
                self.has_spoken = True
                print("Compiling for this processor. Later runs start at once.", file=sys.stderr)

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Announcer())
