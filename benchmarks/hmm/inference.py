"""Viterbi and forward-backward

Log-likelihoods are uniform over 4 nats. Transitions are random and dense; a sticky state stays with
probability 0.9. Each peer's path or posteriors must equal hmm_core's, except in the left-right
model, where the peers' epsilons change the answer. "AVX2" is the ratio again, with hmm_core
compiled for a Haswell processor.
"""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from typing import Any

import numpy as np

import hmm_core
from benchmarks.hmm import peers
from benchmarks.hmm.timing import best_seconds, chain, compared, microseconds
from benchmarks.page import table
from hmm_core import log

DECODERS = ["kernel", "hmmlearn", "librosa", "pomegranate", "dynamax"]
SMOOTHERS = ["hmmlearn", "pomegranate", "dynamax"]
DECODED = [
    *((n, "", 2_000_000 // n) for n in (9, 35)),
    *((n, "", 2000) for n in (100, 101, 131, 200, 300, 509)),
    (131, "sticky", 2000),
    (509, "left-right", 2000),
    *((n, "", 50) for n in (9, 35, 131, 509)),
]
SMOOTHED = [(n, "", length) for n in (5, 9, 35, 131, 509) for length in (50, 2_000_000 // n)]
HASWELL = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+avx,+bmi,+bmi2,+popcnt,+lzcnt,+sse4.2",
}


def per_frame(job: Any, libraries: list[str], n: int, kind: str, length: int) -> dict[str, float]:
    model, frames = chain(n, kind), np.random.default_rng(0).uniform(-4, 0, (length, n))
    calls, lengths = {}, {}
    for library in ["hmm_core", *libraries]:
        budget = min(500, 3e6 / n**2) if library == "pomegranate" else 1e7 / n**2
        part = frames if library == "hmm_core" else frames[: max(50, int(budget))]
        calls[library], lengths[library] = job(library, *model, part), len(part)
        result = np.asarray(calls[library]())
        if library != "hmm_core" and kind != "left-right":
            np.testing.assert_allclose(result, job("hmm_core", *model, part)(), atol=1e-6)
    return {name: each / lengths[name] for name, each in best_seconds(calls).items()}


def row(n: int, kind: str, length: int, times: dict[str, float]) -> list[str]:
    return [f"{n} {kind}".strip(), f"{length:,}", *compared(times)]


def viterbi_table() -> str:
    child = [sys.executable, "-m", __name__]
    on_avx2 = json.loads(subprocess.check_output(child, env=os.environ | HASWELL))
    rows = []
    for case, narrow in zip(DECODED, on_avx2, strict=True):
        times = per_frame(peers.viterbi, DECODERS, *case)
        # The kernel ran beside both builds, so it carries the other peers' times over.
        fastest = narrow["kernel"] * min(map(times.get, DECODERS)) / times["kernel"]
        rows.append([*row(*case, times), f"{fastest / narrow['hmm_core']:,.1f}"])
    return table(["Viterbi: states", "frames", "hmm_core", *DECODERS, "x fastest", "AVX2"], rows)


def smoothing_table() -> str:
    rows = [row(*case, per_frame(peers.smoothing, SMOOTHERS, *case)) for case in SMOOTHED]
    return table(["forward-backward: states", "frames", "hmm_core", *SMOOTHERS, "x fastest"], rows)


def online() -> str:
    start, moves = chain(67)
    frames, peer = (
        np.random.default_rng(0).uniform(-4, 0, (500, 67)),
        peers.hmmlearn_model(start, moves),
    )
    decoder = hmm_core.OnlineViterbi(log(start), log(moves), max_lag=60)
    pool, singles, crews = hmm_core.DecoderPool(decoder, 20), list(frames), np.split(frames, 25)
    calls = {
        "one": lambda: [decoder.update(each) for each in singles],
        "pool": lambda: [pool.update(each) for each in crews],
        "again": lambda: peer.decode(frames[:60]),
    }
    one, pooled, again = best_seconds(calls).values()
    return (
        f"Online with 67 states, a frame takes {microseconds(one / len(frames))}, or "
        f"{microseconds(pooled / len(frames))} in a pool of 20 streams. hmmlearn takes "
        f"{microseconds(again)} to decode the last 60 frames again."
    )


def measure() -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in [*DECODERS[1:], "numba"])
    return f"{viterbi_table()}\n\n{smoothing_table()}\n\n{online()}\n\n{versions}."


if __name__ == "__main__":
    print(json.dumps([per_frame(peers.viterbi, ["kernel"], *case) for case in DECODED]))
