"""Speed of Baum-Welch in hmm_core beside hmmlearn, pomegranate and dynamax

Microseconds a frame and step, timed as in [speed](hmm_speed.md): the mean of five steps with six
dimensions, three diagonal components in a mixture, or 32 symbols. Peers are timed on the beginning
of a long sequence. hmmlearn and pomegranate change a model as they fit it, so their times include
making a fresh one; hmm_core's include making the fitted model and scoring it.

Needs the `benchmark` extra.
"""

import numpy as np

import hmm_core
from benchmarks import hmm_peers as jobs
from benchmarks.hmm_speed import RATIOS, SUMMING_PEERS, chain, compared, one_core, seconds, versions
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
    model, times = hmm_core.HMM(hmm_core.Chain(*map(log, chain(n))), emissions), {}
    sequences = model.sample(count * length, random).observations.reshape(count, length, -1)
    for library in ["hmm_core", *SUMMING_PEERS]:
        part = sequences[:, : {"hmm_core": length, "pomegranate": 1000}.get(library, 20_000)]
        call = jobs.baum_welch(library, model, part)
        call()
        times[library] = seconds(call) / (count * part.shape[1] * jobs.EM_STEPS)
    return [kind, str(n), f"{count} x {length:,}", *compared(times)]


def measure() -> str:
    with one_core():
        rows = [
            learning_row(kind, *shape)
            for kind in ("diagonal", "full", "mixture", "discrete")
            for shape in [(13, 100, 50), (8, 1, 1_000_000)]
        ]
        rows += [learning_row(kind, 5, 1, 50) for kind in ("diagonal", "discrete")]
    header = ["emissions", "states", "frames", "hmm_core", *SUMMING_PEERS, *RATIOS]
    return f"{table(header, rows)}\n\n{versions(SUMMING_PEERS)}"
