"""Back-propagation for `TemporalNetwork`, in NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from service.recognition.arrays import Indices, Singles, log_softmax
from service.recognition.network import NORM_FLOOR, TAPS, TemporalNetwork

Example = tuple[Singles, Singles]
"""One run of steps: inputs `[N, D]`, and target probabilities `[N, outputs]`, 0 if unlabelled."""

_WEIGHTS = ("entry", "convolutions", "mixes", "head")


@dataclass(frozen=True)
class Schedule:
    updates: int
    rate: float = 0.02
    decay: float = 0.1
    dropout: float = 0.2
    input_dropout: float = 0.1


def new_network(
    inputs: int,
    outputs: int,
    channels: int,
    blocks: Sequence[tuple[int, int]],
    rng: np.random.Generator,
) -> TemporalNetwork:
    """`blocks` gives each block's dilation and lead."""

    def matrix(*shape: int, gain: float) -> Singles:
        weights = rng.standard_normal(shape, np.float32) * np.float32(gain / shape[-2] ** 0.5)
        weights[..., -1, :] = 0
        return weights

    dilations, leads = np.array(blocks, np.intp).T.copy()
    return TemporalNetwork(
        dilations,
        leads,
        matrix(inputs + 1, channels, gain=1.0),
        matrix(len(blocks), TAPS * channels + 1, channels, gain=1.0),
        matrix(len(blocks), channels + 1, channels, gain=0.3),
        matrix(channels + 1, outputs, gain=0.1),
    )


class Optimiser:
    """Minimises cross-entropy, a batch at a time. `network` is a copy of the one that it is given.

    Hidden matrices move along their orthogonalised momentum (the Muon rule), which on networks
    this small needs several times fewer updates than Adam. The head and the biases use Adam.
    """

    def __init__(
        self, network: TemporalNetwork, schedule: Schedule, rng: np.random.Generator
    ) -> None:
        self.network = replace(network, **{x: getattr(network, x).copy() for x in _WEIGHTS})
        self._schedule, self._updates = schedule, 0
        self._momenta = {name: np.zeros_like(getattr(network, name)) for name in _WEIGHTS}
        self._squares: dict[str, Singles | float] = dict.fromkeys(_WEIGHTS, 0.0)
        self._dropout = _Dropout(schedule.dropout, rng)
        self._input_dropout = _Dropout(schedule.input_dropout, rng)

    def update(self, batch: Sequence[Example]) -> None:
        schedule, squares = self._schedule, self._squares
        left, self._updates = 1 - self._updates / schedule.updates, self._updates + 1
        rate = schedule.rate * min(self._updates / 10, 1.0, 1.5 * left)
        batch = [(x * self._input_dropout((1, x.shape[1])), y) for x, y in batch]
        for name, gradient in gradients(self.network, batch, self._dropout).items():
            weights, momentum = getattr(self.network, name), self._momenta[name]
            momentum += 0.1 * (gradient - momentum)
            weights *= 1 - rate * schedule.decay
            rows = slice(None) if name == "head" else slice(-1, None)
            squares[name] = 0.98 * squares[name] + 0.02 * gradient[..., rows, :] ** 2
            spread = np.sqrt(squares[name] / (1 - 0.98**self._updates)) + 1e-8
            weights[..., rows, :] -= 0.2 * rate * momentum[..., rows, :] / spread
            if name != "head":
                direction = (0.9 * momentum + 0.1 * gradient)[..., :-1, :]
                weights[..., :-1, :] -= rate * _orthogonalised(direction)


def gradients(
    network: TemporalNetwork,
    batch: Sequence[Example],
    dropout: Callable[[tuple[int, ...]], Singles],
) -> dict[str, Singles]:
    """Of the mean cross-entropy. The runs lie end to end, and no tap reaches across a join."""
    inputs = np.concatenate([inputs for inputs, _ in batch])
    targets = np.concatenate([targets for _, targets in batch])
    lengths = np.array([len(inputs) for inputs, _ in batch])
    count, width = len(inputs), network.channels
    rows = np.arange(count)[:, None]
    stops = np.repeat(lengths.cumsum(), lengths)[:, None]
    starts = stops - np.repeat(lengths, lengths)[:, None]

    def shifted(values: Singles, offsets: Indices) -> Singles:
        sources = rows + offsets
        taps = values.take(sources, axis=0, mode="clip")
        taps[(sources < starts) | (sources >= stops)] = 0
        return taps.reshape(count, -1)

    tape = []
    state = _dense(inputs, network.entry)
    for block, (dilation, lead) in enumerate(zip(network.dilations, network.leads, strict=True)):
        offsets = lead - dilation * np.arange(TAPS)[::-1]
        normal, gain = _normalised(state)
        hidden = _dense(shifted(normal, offsets), network.convolutions[block])
        gate = dropout(hidden.shape) * (hidden > 0)
        hidden *= gate
        state += _dense(hidden, network.mixes[block])
        tape.append((offsets, normal, gain, gate, hidden))
    normal, gain = _normalised(state)
    gate = dropout(normal.shape)
    kept = normal * gate
    weight = targets.sum(axis=1, keepdims=True)
    error = np.exp(log_softmax(_dense(kept, network.head))) * weight - targets
    error /= max(float(weight.sum()), 1.0)

    result = {name: np.empty_like(getattr(network, name)) for name in _WEIGHTS}
    _dense_gradient(kept, error, result["head"])
    back = _through_norm((error @ network.head[:-1].T) * gate, normal, gain)
    for block, (offsets, normal, gain, gate, hidden) in reversed(list(enumerate(tape))):
        _dense_gradient(hidden, back, result["mixes"][block])
        inner = back @ network.mixes[block, :-1].T
        inner *= gate
        spread = shifted(inner, -offsets)
        by_tap = (spread.T @ normal).reshape(TAPS, width, width).transpose(0, 2, 1)
        result["convolutions"][block, :-1] = by_tap.reshape(-1, width)
        result["convolutions"][block, -1] = inner.sum(axis=0)
        taps = network.convolutions[block, :-1].reshape(TAPS, width, width)
        back += _through_norm(spread @ taps.transpose(0, 2, 1).reshape(-1, width), normal, gain)
    _dense_gradient(inputs, back, result["entry"])
    return result


class _Dropout:
    """Masks cut from one long random tape, since drawing each afresh costs as much as a layer."""

    def __init__(self, share: float, rng: np.random.Generator) -> None:
        self._share, self._rng = share, rng
        self._tape: Singles = np.empty(0, np.float32)

    def __call__(self, shape: tuple[int, ...]) -> Singles:
        size = int(np.prod(shape))
        if len(self._tape) < 2 * size:
            kept = self._rng.random(3 * size + 50_000, np.float32) >= self._share
            self._tape = kept.astype(np.float32) / (1 - self._share)
        start = self._rng.integers(len(self._tape) - size)
        return self._tape[start : start + size].reshape(shape)


def _dense(values: Singles, matrix: Singles) -> Singles:
    result = values @ matrix[:-1]
    result += matrix[-1]
    return result


def _dense_gradient(values: Singles, error: Singles, out: Singles) -> None:
    out[:-1] = values.T @ error
    out[-1] = error.sum(axis=0)


def _normalised(values: Singles) -> tuple[Singles, Singles]:
    gain = 1 / np.sqrt(np.vecdot(values, values)[:, None] / values.shape[1] + NORM_FLOOR)
    return values * gain, gain


def _through_norm(error: Singles, normal: Singles, gain: Singles) -> Singles:
    error -= normal * (np.vecdot(error, normal)[:, None] / normal.shape[1])
    error *= gain
    return error


def _orthogonalised(matrices: Singles) -> Singles:
    """Brings every singular value near 1, by a few Newton-Schulz steps."""
    x: Singles = matrices / (np.linalg.norm(matrices, axis=(-2, -1), keepdims=True) + 1e-12)
    for _ in range(4):
        gram = x.mT @ x
        x = 3.4445 * x + x @ (2.0315 * (gram @ gram) - 4.775 * gram)
    return x
