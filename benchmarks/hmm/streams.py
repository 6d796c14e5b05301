"""Ten million online steps

A stream with a lag of 30 gets the same 10,000 random frames a thousand times. Every score has a
million taken from it, which a decoder whose scores grew would round away. Each block opens with
frames that all but force one state, so all later blocks must be decided as the second was. The
networks have 8 activities of 3 states, and durations are log-normal around 40 frames.
"""

import time

import numpy as np
import psutil

from benchmarks.page import table
from hmm_core import Chain, Durations, Network, OnlineDecoder, OnlineViterbi, count_grammar

BLOCK, BLOCKS, LAG = 10_000, 1000, 30


def run(name: str, decoder: OnlineDecoder) -> list[str]:
    frames = np.random.default_rng(0).normal(-1e6, 2, (BLOCK, decoder.n_states))
    frames[:300, 1:] -= 1e3
    process = psutil.Process()
    for _ in range(2):
        before, second = decoder.log_probability, decoder.update(frames)
    gain, base = decoder.log_probability - before, decoder.log_probability
    memory, began, changed, drift = process.memory_info().rss, time.process_time(), 0, 0.0
    for _ in range(BLOCKS):
        latest = decoder.update(frames)
        changed += int((latest.states != second.states).sum())
        drift = max(drift, float(abs(latest.confidence - second.confidence).max()))
    seconds, growth = time.process_time() - began, process.memory_info().rss - memory
    error = abs((decoder.log_probability - base) / (BLOCKS * gain) - 1)
    each = seconds / (BLOCKS * BLOCK) * 1e6
    return [
        name,
        f"{each:.2f}",
        f"{growth / 1e6:.1f}",
        str(changed),
        f"{drift:.1g}",
        f"{error:.1g}",
    ]


def measure() -> str:
    dense, grammar = Chain.dense(9, 0.95), count_grammar([], 8)
    plain = Network([Chain.left_right(3)] * 8, *grammar)
    timed = Network([Chain.ordered(3)] * 8, *grammar, [Durations.lognormal(40, 0.4)] * 8)
    decoders = {
        "9 dense states": OnlineViterbi(dense.log_start, dense.log_transitions, LAG),
        "network": plain.online(LAG),
        "network with durations": timed.online(LAG),
    }
    header = ["decoder", "time", "memory growth, MB", "decisions changed"]
    header += ["largest change in a confidence", "relative error of the score"]
    return table(header, [run(*pair) for pair in decoders.items()])
