import platform

import numpy as np
import pytest
from numba import njit

from hmm_core._kernels.max_product.step import best_moves
from hmm_core._kernels.simd import LANES, exp, load, log, store
from hmm_core.transitions import Transitions


@njit
def exp_and_log(values, exps, logs):
    for at in range(0, len(values), LANES):
        store(exps, at, exp(load(values, at)))
        store(logs, at, log(load(exps, at)))


def test_exp_and_log_are_accurate_to_the_last_bits():
    random = np.random.default_rng(0)
    edges = [-np.inf, -1e300, -701, -699.9, 0, 1e-300, 1, 709]
    values = np.concatenate([edges, random.uniform(-699, 709, 8000), random.normal(0, 1, 8000)])
    exps, logs = np.empty((2, len(values)))
    exp_and_log(values, exps, logs)
    assert (exps[:3].tolist(), logs[:3].tolist()) == ([0] * 3, [-np.inf] * 3)
    np.testing.assert_allclose(exps[3:], np.exp(values[3:]), rtol=1e-15)
    np.testing.assert_allclose(logs[3:], np.log(exps[3:]), rtol=1e-15)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 instructions")
def test_the_viterbi_step_compiles_to_vector_instructions():
    step = njit(lambda *arguments: best_moves(*arguments))
    moves = Transitions(np.zeros((16, 16)))
    step(16, moves.weights, moves.index, np.zeros(16), np.zeros(16), np.zeros(16, np.uint16), 0)
    (code,) = step.inspect_asm().values()
    assert code.count("maxpd") >= 4
    assert code.count("addpd") >= 4
