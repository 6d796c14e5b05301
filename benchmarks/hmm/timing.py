"""Times the same job in several libraries, in turns."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

Call = Callable[[], Any]
_ROUNDS, _ROUND_S, _ENOUGH_S = 7, 0.003, 0.1


def best_seconds(calls: Mapping[str, Call]) -> dict[str, float]:
    """Call each once beforehand, to compile it.

    JAX computes on a thread of its own. The process's CPU time lags behind that thread's, so that
    the least of several readings is too low, and the wall clock is used instead.
    """
    times: dict[str, list[float]] = {name: [] for name in calls}
    with threadpool_limits(1):
        for _ in range(_ROUNDS):
            for name, taken in times.items():
                if len(taken) < 2 or sum(taken) < _ENOUGH_S:
                    repeats = max(1, int(_ROUND_S / min(taken, default=1)))
                    clock = time.perf_counter if name == "dynamax" else time.thread_time
                    began = clock()
                    for _ in range(repeats):
                        calls[name]()
                    taken.append((clock() - began) / repeats)
    return {name: min(taken) for name, taken in times.items()}


def microseconds(seconds: float) -> str:
    return f"{float(f'{seconds * 1e6:.3g}'):,.10g}"


def compared(times: Mapping[str, float]) -> list[str]:
    """Each time, and then how many times as fast as the fastest peer hmm_core is."""
    fastest = min(each for name, each in times.items() if name != "hmm_core")
    return [*map(microseconds, times.values()), f"{fastest / times['hmm_core']:,.1f}"]


def chain(n: int, kind: str = "") -> tuple[Any, Any]:
    """A random start and transitions: dense, "sticky" or "left-right"."""
    random = np.random.default_rng(n)
    moves = random.dirichlet(np.ones(n), n)
    if kind == "sticky":
        moves += 9 * np.eye(n)
    if kind == "left-right":
        moves *= np.eye(n) + np.eye(n, k=1)
    return random.dirichlet(np.ones(n)), moves / moves.sum(axis=1, keepdims=True)
