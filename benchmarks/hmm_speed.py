"""Speed of hmm_core beside hmmlearn, librosa, pomegranate and dynamax

Public calls, in float64, pinned to one core, compiled code warm, best of several runs, in CPU
time. hmm_core is given plain matrices, which it checks and lays out inside every timed call. Each
peer gets its input ready in its own form and its fastest setting: hmmlearn's `scaling`,
pomegranate without data checks, dynamax under `jax.jit`. Transitions are random and dense unless
marked left-right, and the log-likelihoods are random. Paths and posteriors of the dense models are
checked against hmm_core's. From 80 states, Viterbi skips moves that provably lose, so its time
depends on the scores: those here, uniform over 4 nats, let it skip few.

A long sequence is a million frames up to 32 states, and shorter for larger models, as shown. Peers
are timed on as much of its beginning as they do in a fraction of a second. Baum-Welch is in
[learning](hmm_learning.md).

Needs the `benchmark` extra.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import hmm_core
from benchmarks import hmm_peers as jobs
from benchmarks.page import table
from hmm_core import log

PEERS = ["hmmlearn", "librosa", "pomegranate", "dynamax"]
SUMMING_PEERS = ["hmmlearn", "pomegranate", "dynamax"]
RATIOS = ["x hmmlearn", "x fastest peer"]


def seconds(call: Callable[[], Any]) -> float:
    """Call it once beforehand, to compile it."""
    best, spent, repeats, rounds = np.inf, 0.0, 1, 0
    while spent < 0.04 or (rounds < 3 and spent < 0.4):
        began = time.process_time()
        for _ in range(repeats):
            call()
        taken = time.process_time() - began
        best, spent, rounds = min(best, taken / repeats), spent + taken, rounds + 1
        repeats = max(1, int(0.002 / best))
    return best


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def compared(times: dict[str, float]) -> list[str]:
    ours, peers = times["hmm_core"], [times[name] for name in times if name != "hmm_core"]
    ratios = [times["hmmlearn"] / ours, min(peers) / ours]
    return [*(figure(each * 1e6) for each in times.values()), *(f"{r:,.1f}" for r in ratios)]


def chain(n: int, left_right: bool = False) -> tuple[Any, Any]:
    random = np.random.default_rng(n)
    moves = random.dirichlet(np.ones(n), n)
    if left_right:
        moves *= np.eye(n) + np.eye(n, k=1)
    return random.dirichlet(np.ones(n)), moves / moves.sum(axis=1, keepdims=True)


def inference_row(job: Any, peers: list[str], n: int, long: bool, left_right: bool) -> list[str]:
    length = min(1_000_000, 32_000_000 // n, 4_096_000_000 // n**2) if long else 50
    start, moves = chain(n, left_right)
    frames, times = np.random.default_rng(0).uniform(-4, 0, (length, n)), {}
    for library in ["hmm_core", *peers]:
        budget = min(2000, 2e7 / n**2) if library == "pomegranate" else 6.4e7 / n**2
        part = frames if library == "hmm_core" else frames[: int(budget)]
        call = job(library, start, moves, part)
        result = np.asarray(call())
        # Left-right models are where the peers' epsilons and underflows change the answer.
        if library != "hmm_core" and not left_right:
            np.testing.assert_allclose(result, job("hmm_core", start, moves, part)(), atol=1e-6)
        del result  # so that the timed calls get memory that the machine has already mapped
        times[library] = seconds(call) / len(part)
    return [f"{n}{' left-right' * left_right}", f"{length:,}", *compared(times)]


def inference_table(job: Any, peers: list[str], sizes: list[int]) -> str:
    models = [*((n, False) for n in sizes), (512, True)]
    rows = [
        inference_row(job, peers, n, long, kind) for n, kind in models for long in (False, True)
    ]
    return table(["states", "frames", "hmm_core", *peers, *RATIOS], rows)


def online_table() -> str:
    start, moves = chain(64)
    frames, peer = (
        np.random.default_rng(0).uniform(-4, 0, (500, 64)),
        jobs.hmmlearn_model(start, moves),
    )
    again, rows = seconds(lambda: peer.decode(frames[:60])), []
    decoder = hmm_core.OnlineViterbi(log(start), log(moves), max_lag=60)
    pool, singles, crews = hmm_core.DecoderPool(decoder, 20), list(frames), np.split(frames, 25)
    calls: list[tuple[str, Callable[[], Any]]] = [
        ("`OnlineViterbi.update`, one frame", lambda: [decoder.update(each) for each in singles]),
        ("`DecoderPool.update`, 20 streams", lambda: [pool.update(each) for each in crews]),
    ]
    for name, call in calls:
        call()
        each = seconds(call) / len(frames)
        rows.append([name, figure(each * 1e6), f"{again / each:.0f}"])
    rows.append(["hmmlearn, the last 60 frames again", figure(again * 1e6), "1"])
    return table(["call", "microseconds a frame", "x hmmlearn"], rows)


def start_up_table() -> str:
    programs = {
        "hmm_core": "import hmm_core; hmm_core.viterbi([0], [[0]], [[0], [0]])",
        "hmmlearn": "from hmmlearn.hmm import CategoricalHMM; m = CategoricalHMM(1); "
        "m.startprob_, m.transmat_, m.emissionprob_ = [1.0], [[1.0]], __import__('numpy').eye(1); "
        "m.decode([[0], [0]])",
    }

    def run(program: str) -> float:
        before = os.times()
        subprocess.run([sys.executable, "-c", program], check=True)
        return sum(os.times()[2:4]) - sum(before[2:4])

    rows = [[name, f"{min(run(text) for _ in range(3)):.2f}"] for name, text in programs.items()]
    return table(["library", "seconds"], rows)


def one_core() -> Any:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    return threadpool_limits(1)


def versions(peers: list[str]) -> str:
    return ", ".join(f"{name} {version(name)}" for name in [*peers, "numba"]) + "."


def measure() -> str:
    with one_core():
        sections = {
            "Viterbi, microseconds a frame": inference_table(
                jobs.viterbi, PEERS, [5, 8, 32, 50, 128, 512]
            ),
            "Forward-backward, microseconds a frame": inference_table(
                jobs.smoothing, SUMMING_PEERS, [5, 8, 13, 32, 128, 512]
            ),
            "Online, 64 states": online_table(),
            "A new process: import and first decode": start_up_table(),
        }
    tables = "".join(f"## {title}\n\n{body}\n\n" for title, body in sections.items())
    return tables + versions(PEERS)
