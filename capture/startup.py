"""A quicker and smaller start for a process that runs kernels."""

import gc
import sys
from functools import cache

# numba imports them only to see whether they exist. No kernel of ours uses either.
_PROBED = ("cffi", "scipy.linalg.cython_blas")


@cache
def load_numba() -> None:
    """Does what the first kernel call would, without SciPy and without collecting garbage.

    It acts on the whole process: call it from a program's start.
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
