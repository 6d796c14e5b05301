"""One network on one LiteRT thread."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from capture.errors import InputError

DAMAGED = (
    "The pose weights are damaged, or are not BlazePose's. Fetch them again with "
    "`workface weights --to FOLDER`."
)


class LiteRTNetwork:
    """Outputs are told apart by their sizes, as the bundles differ in names and order.

    The weights are unpacked on the first run, which for a spare network may never come.
    """

    def __init__(self, content: bytes, output_sizes: tuple[int, ...]) -> None:
        try:
            self._interpreter = Interpreter(model_content=content, num_threads=1)
            indices = {
                int(np.prod(output["shape"])): output["index"]
                for output in self._interpreter.get_output_details()
            }
            self._outputs = [self._interpreter.tensor(indices[size]) for size in output_sizes]
        except (ValueError, RuntimeError, KeyError) as error:
            raise InputError(DAMAGED) from error
        self._input = self._interpreter.tensor(self._interpreter.get_input_details()[0]["index"])
        self._unpacked = False

    def run(self, image: NDArray[np.uint8], lowest: float) -> list[NDArray[np.float32]]:
        """Scales pixels to `lowest`..1. Gives views, which must be dropped before the next run."""
        if not self._unpacked:
            try:
                self._interpreter.allocate_tensors()
            except (ValueError, RuntimeError) as error:
                raise InputError(DAMAGED) from error
            self._unpacked = True
        np.multiply(image, np.float32((1 - lowest) / 255), out=self._input()[0])
        if lowest:
            np.add(self._input(), np.float32(lowest), out=self._input())
        self._interpreter.invoke()
        return [output() for output in self._outputs]


def sigmoid(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits), np.float32)
