"""Factored decoding against the flattened model

A random model of 10 goals, 8 object states and 30 manipulations, with every move allowed: 2,400
joint states. Both sides are this project's own, on one thread, through their public calls. The
flattened side has its matrix laid out, and its frames summed, before the clock starts. Each time is
the best of three runs of 200 frames. The results are checked to be equal.
"""

import time
from collections.abc import Callable

import numpy as np

import hmm_core
from benchmarks.page import table
from hmm_core.factored import FactoredFilter, FactoredHMM, OnlineFactoredViterbi, factored_viterbi

GOALS, OBJECTS, MANIPULATIONS, FRAMES, LAG = 10, 8, 30, 200, 20


def timed(job: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    result, best = job(), np.inf
    for _ in range(3):
        began = time.perf_counter()
        job()
        best = min(best, time.perf_counter() - began)
    return best / FRAMES * 1e6, result


def measure() -> str:
    rng = np.random.default_rng(0)

    def rows(*shape: int) -> np.ndarray:
        return np.log(rng.dirichlet(np.ones(shape[-1]), shape[:-1]))

    g, o, h = GOALS, OBJECTS, MANIPULATIONS
    model = FactoredHMM(
        rows(g * o * h).reshape(g, o, h), rows(g, g), rows(g, o, h, h), rows(h, o, o)
    )
    frames = rng.normal(0, 2, (FRAMES, h)), rng.normal(0, 2, (FRAMES, o))
    start, flat = model.log_start.ravel(), hmm_core.Transitions(model.flattened())
    joint = model.joint_frames(*frames)

    def stream(decoder: hmm_core.OnlineViterbi, feed: Callable[[int], np.ndarray]) -> np.ndarray:
        decided = [decoder.update(feed(t)).states for t in range(FRAMES)]
        return np.concatenate([*decided, decoder.flush().states])

    jobs = {
        "Viterbi": (
            lambda: np.ravel_multi_index(factored_viterbi(model, *frames)[:3], model.shape),
            lambda: hmm_core.viterbi(start, flat, joint).path,
        ),
        f"Online Viterbi, a frame a call, lag {LAG}": (
            lambda: stream(
                OnlineFactoredViterbi(model, LAG),
                lambda t: model.joint_frames(*(chain[t : t + 1] for chain in frames)),
            ),
            lambda: stream(hmm_core.OnlineViterbi(start, flat, LAG), joint.__getitem__),
        ),
        "Filtering": (
            lambda: FactoredFilter(model).update(*frames)[0],
            lambda: (
                hmm_core.filtering(start, flat, joint).probabilities.reshape(-1, g, o * h).sum(2)
            ),
        ),
    }
    results = []
    for name, (factored, flattened) in jobs.items():
        (ours, result), (theirs, expected) = timed(factored), timed(flattened)
        np.testing.assert_allclose(result, expected, atol=1e-9)
        results.append([name, f"{ours:.0f}", f"{theirs:,.0f}", f"{theirs / ours:.0f}x"])
    return table(["job", "factored, µs a frame", "flattened, µs a frame", "faster by"], results)
