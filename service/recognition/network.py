"""A temporal convolution network that runs one step at a time, in constant memory."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numba import njit

from capture.skeleton.npz import Arrays
from service.recognition.arrays import Indices, Singles, checked

TAPS = 3
NORM_FLOOR = 1e-3
_MAX_DILATION = 128


@dataclass(frozen=True)
class TemporalNetwork:
    """Residual blocks between two dense layers. Before and after a track, a block reads zeros.

    A block normalises its input, convolves three taps, rectifies, mixes, and adds the result.
    """

    dilations: Indices
    """`[L]` steps between each block's taps."""
    leads: Indices
    """`[L]`: how far ahead each block's last tap is. Either 0 or the dilation."""
    entry: Singles
    """`[D + 1, C]`. In every matrix the last row is the bias."""
    convolutions: Singles
    """`[L, 3 C + 1, C]`"""
    mixes: Singles
    """`[L, C + 1, C]`"""
    head: Singles
    """`[C + 1, outputs]`"""

    @property
    def look_ahead(self) -> int:
        return int(self.leads.sum())

    @property
    def channels(self) -> int:
        return int(self.entry.shape[1])

    def stream(self) -> "NetworkStream":
        return NetworkStream(self)

    def __call__(self, inputs: Singles) -> tuple[Singles, Singles]:
        """The logits of a whole run of steps, and the embeddings that the head read."""
        return NetworkStream(self).advance(inputs, last=True)

    def to_arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, inputs: int, outputs: int) -> Self:
        dilations = checked(arrays, "dilations", np.intp, None)
        leads = checked(arrays, "leads", np.intp, len(dilations))
        reach = (dilations > 0) & (dilations <= _MAX_DILATION)
        if not len(leads) or not (reach & ((leads == 0) | (leads == dilations))).all():
            raise ValueError("its network's taps are out of range")
        entry = checked(arrays, "entry", np.float32, inputs + 1, None)
        blocks, width = len(leads), entry.shape[1]
        return cls(
            dilations,
            leads,
            entry,
            checked(arrays, "convolutions", np.float32, blocks, TAPS * width + 1, width),
            checked(arrays, "mixes", np.float32, blocks, width + 1, width),
            checked(arrays, "head", np.float32, width + 1, outputs),
        )


class NetworkStream:
    """Runs the network online. Outputs trail by the look-ahead, the same in any batching."""

    def __init__(self, network: TemporalNetwork) -> None:
        self._network = network
        self._look_ahead = network.look_ahead
        slots = 2 * int(network.dilations.max()) + self._look_ahead + 1
        self._history = np.zeros((len(network.leads) + 1, slots, 2, network.channels), np.float32)
        self._count = 0

    def advance(self, inputs: Singles, last: bool = False) -> tuple[Singles, Singles]:
        """Return logits and embeddings. `last` adds the pending ones, as at the end of a track."""
        network, first = self._network, self._count
        self._count += len(inputs)
        stop = self._count + (self._look_ahead if last else 0)
        rows = max(0, stop - max(first, self._look_ahead))
        logits = np.empty((rows, network.head.shape[1]), np.float32)
        embeddings = np.empty((rows, network.channels), np.float32)
        _run(
            np.ascontiguousarray(inputs, np.float32),
            first,
            stop,
            network.dilations,
            network.leads,
            network.entry,
            network.convolutions,
            network.mixes,
            network.head,
            self._history,
            logits,
            embeddings,
        )
        return logits, embeddings


@njit(cache=True, nogil=True, fastmath={"contract"})
def _accumulate(vector: Singles, matrix: Singles, first_row: int, out: Singles) -> None:
    """Adds `vector @ matrix[first_row:]`. Unlike BLAS, it sums in one order for any batch size."""
    whole = len(vector) - len(vector) % 4
    for i in range(0, whole, 4):
        a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        row = np.uintp(first_row + i)
        w, x = matrix[row], matrix[row + np.uintp(1)]
        y, z = matrix[row + np.uintp(2)], matrix[row + np.uintp(3)]
        for j in range(len(out)):
            out[j] = out[j] + a * w[j] + b * x[j] + c * y[j] + d * z[j]
    for i in range(whole, len(vector)):
        for j in range(len(out)):
            out[j] += vector[i] * matrix[first_row + i, j]


@njit(nogil=True)
def _copy(source: Singles, out: Singles) -> None:
    for j in range(len(out)):
        out[j] = source[j]


@njit(nogil=True, error_model="numpy")
def _normalise(slot: Singles) -> None:
    total = 0.0
    for value in slot[0]:
        total += value * value
    gain = np.float32(1 / np.sqrt(total / slot.shape[1] + NORM_FLOOR))
    for j in range(slot.shape[1]):
        slot[1, j] = slot[0, j] * gain


@njit(cache=True, nogil=True, error_model="numpy")
def _run(
    inputs: Singles,
    first: int,
    stop: int,
    dilations: Indices,
    leads: Indices,
    entry: Singles,
    convolutions: Singles,
    mixes: Singles,
    head: Singles,
    history: Singles,
    logits: Singles,
    embeddings: Singles,
) -> None:
    """`history[layer, step % slots]` holds a layer's values, raw and normalised."""
    slots, width, count = history.shape[1], history.shape[3], first + len(inputs)
    hidden = np.empty(width, np.float32)
    zero = np.intp(0)  # a literal would compile `_accumulate` a second time
    row = 0
    for clock in range(first, stop):
        if clock < count:
            slot = history[0, clock % slots]
            _copy(entry[-1], slot[0])
            _accumulate(inputs[clock - first], entry, zero, slot[0])
            _normalise(slot)
        step = clock
        for block in range(len(leads)):
            newest, step = step, step - leads[block]
            if not 0 <= step < count:
                continue
            _copy(convolutions[block, -1], hidden)
            for tap in range(TAPS):
                source = newest - (TAPS - 1 - tap) * dilations[block]
                if 0 <= source < count:
                    tapped = history[block, source % slots, 1]
                    _accumulate(tapped, convolutions[block], tap * width, hidden)
            slot = history[block + 1, step % slots]
            for j in range(width):
                hidden[j] = max(hidden[j], 0)
                slot[0, j] = history[block, step % slots, 0, j] + mixes[block, width, j]
            _accumulate(hidden, mixes[block], zero, slot[0])
            _normalise(slot)
        if step >= 0:
            _copy(history[-1, step % slots, 1], embeddings[row])
            _copy(head[-1], logits[row])
            _accumulate(embeddings[row], head, zero, logits[row])
            row += 1


def affine(values: Singles, matrix: Singles) -> Singles:
    """`values @ matrix[:-1] + matrix[-1]`, each row the same to the bit in any batch."""
    out = np.empty((len(values), matrix.shape[1]), np.float32)
    _affine(np.ascontiguousarray(values, np.float32), np.ascontiguousarray(matrix, np.float32), out)
    return out


@njit(cache=True, nogil=True)
def _affine(values: Singles, matrix: Singles, out: Singles) -> None:
    for row in range(len(values)):
        _copy(matrix[-1], out[row])
        _accumulate(values[row], matrix, np.intp(0), out[row])
