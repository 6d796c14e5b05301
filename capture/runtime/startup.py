"""Loads numba at a program's start, and says when it is compiling."""

import gc
import sys
from collections.abc import Callable
from functools import cache


@cache
def load_numba(on_compiling: Callable[[bool], None] | None = None) -> None:
    """Loads numba with garbage collection paused, which saves about 0.2 s.

    It acts on the whole process: call it from a program's start. `on_compiling` hears when
    compiling starts and stops. Without it, a terminal is told once.
    """
    gc.disable()
    try:
        import numba

        numba.core.registry.cpu_target.target_context.refresh()
    finally:
        gc.freeze()
        gc.enable()
    if on_compiling or sys.stderr.isatty():
        _watch_compiling(on_compiling or (lambda _: _announce()))


@cache
def _announce() -> None:
    print("Compiling for this processor. Later runs start at once.", file=sys.stderr)


def _watch_compiling(tell: Callable[[bool], None]) -> None:
    from numba.core import event

    class Watcher(event.Listener):  # type: ignore[misc]
        depth = 0  # a kernel's helpers compile inside it

        def on_start(self, _: object) -> None:
            self.depth += 1
            tell(True)

        def on_end(self, _: object) -> None:
            self.depth -= 1
            tell(self.depth > 0)

    event.register("numba:compile", Watcher())
