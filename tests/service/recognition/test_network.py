import itertools
from dataclasses import replace

import numpy as np
import pytest

from service.recognition.arrays import log_softmax
from service.recognition.training.backpropagation import gradients, new_network

RNG = np.random.default_rng(0)
NETWORK = new_network(5, 3, 6, [(1, 1), (4, 0), (2, 2)], RNG)
BATCH = [
    (
        RNG.standard_normal((length, 5), np.float32),
        np.eye(4, 3, dtype="f4")[RNG.integers(4, size=length)],
    )
    for length in (14, 1, 6)
]


@pytest.mark.parametrize("name", ["entry", "convolutions", "mixes", "head"])
def test_training_descends_the_loss_of_the_network_that_serves(name):
    def loss(change):
        network = replace(NETWORK, **{name: getattr(NETWORK, name) + change})
        total = sum((y * log_softmax(network(x)[0].astype(float))).sum() for x, y in BATCH)
        return -total / sum(y.sum() for _, y in BATCH)

    slope = gradients(NETWORK, BATCH, lambda shape: np.ones(shape, np.float32))[name]
    for seed in range(3):
        step = 1e-4 * np.random.default_rng(seed).standard_normal(slope.shape, np.float32)
        assert (loss(step) - loss(-step)) / 2 == pytest.approx((slope * step).sum(), abs=2e-7)


def test_a_stream_gives_the_same_bits_in_any_pieces_and_may_be_peeked_at():
    inputs = np.random.default_rng(1).standard_normal((60, 5), np.float32)
    stream, outputs = NETWORK.stream(), []
    for first, stop in itertools.pairwise([0, 1, 2, 2, 9, 10, 45, 60]):
        outputs.append(stream.advance(inputs[first:stop])[0])
        assert sum(map(len, outputs)) == max(0, stop - NETWORK.look_ahead)
        owed = stream.advance(inputs[:0], last=True)[0]
        assert np.array_equal(np.concatenate([*outputs, owed]), NETWORK(inputs[:stop])[0])
