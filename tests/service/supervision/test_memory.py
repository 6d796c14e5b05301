import numpy as np
import psutil

import hmm_core
from service.supervision.memory import release_compiler


def test_the_compiler_leaves_memory_and_comes_back_when_needed():
    import numba

    def compiler_mb():
        maps = psutil.Process().memory_maps()
        return sum(each.rss for each in maps if each.path.endswith("libllvmlite.so")) / 1e6

    def decode():
        return hmm_core.viterbi(np.zeros(2), np.zeros((2, 2)), np.eye(2)).path.tolist()

    assert numba.njit(lambda x: x + 1)(1) == 2
    decode()
    before_mb = compiler_mb()
    release_compiler()
    assert compiler_mb() < before_mb / 2
    assert decode() == [0, 1]
    assert numba.njit(lambda x: x + 2)(1) == 3
