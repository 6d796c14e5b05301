"""Baum-Welch

The mean of five steps, with six dimensions, three diagonal components in a mixture, or 32 symbols.
hmmlearn and pomegranate change a model as they fit it, so their times include making a fresh one.
hmm_core's include making the fitted model and scoring it.
"""

import numpy as np

import hmm_core
from benchmarks.hmm import peers
from benchmarks.hmm.inference import SMOOTHERS
from benchmarks.hmm.timing import best_seconds, chain, compared
from benchmarks.page import table
from hmm_core import log


def learning_row(kind: str, n: int, count: int, length: int) -> list[str]:
    random = np.random.default_rng(0)
    emissions = {
        "diagonal": hmm_core.Gaussian(random.normal(size=(n, 6)), np.ones((n, 6))),
        "full": hmm_core.Gaussian(random.normal(size=(n, 6)), np.tile(np.eye(6), (n, 1, 1))),
        "mixture": hmm_core.GaussianMixture(
            np.full((n, 3), 1 / 3), random.normal(size=(n, 3, 6)), np.ones((n, 3, 6))
        ),
        "discrete": hmm_core.Discrete(random.dirichlet(np.ones(32), n)),
    }[kind]
    model, calls, frames = hmm_core.HMM(hmm_core.Chain(*map(log, chain(n))), emissions), {}, {}
    sequences = model.sample(count * length, random).observations.reshape(count, length, -1)
    for library in ["hmm_core", *SMOOTHERS]:
        part = sequences[:, : {"hmm_core": length, "pomegranate": 300}.get(library, 10_000)]
        calls[library] = peers.baum_welch(library, model, part)
        calls[library]()
        frames[library] = count * part.shape[1] * peers.EM_STEPS
    times = {name: each / frames[name] for name, each in best_seconds(calls).items()}
    return [kind, str(n), f"{count} x {length:,}", *compared(times)]


def measure() -> str:
    cases = [(kind, 13, 100, 50) for kind in ("diagonal", "full", "mixture", "discrete")]
    cases += [("diagonal", 9, 1, 200_000), ("discrete", 9, 1, 200_000), ("diagonal", 5, 1, 50)]
    header = ["emissions", "states", "frames", "hmm_core", *SMOOTHERS, "x fastest"]
    return table(header, [learning_row(*case) for case in cases])
