"""One network on one ONNX Runtime thread."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from capture.networks.graph_file import read_structure

_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


class OnnxNetwork:
    """`run` releases the GIL, and several threads may call it at once."""

    def __init__(self, graph: Path | bytes) -> None:
        # Official builds report to Microsoft unless this is set before they are imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # It would plan, and keep, a block of memory for each shape of picture.
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        if isinstance(graph, Path):
            options.add_session_config_entry(_WEIGHTS_FOLDER, str(graph.resolve().parent))
            graph = read_structure(graph)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._names = [declared.name for declared in self._session.get_inputs()]

    def run(self, *inputs: NDArray[np.generic]) -> list[NDArray[np.float32]]:
        """Inputs and outputs are in the order in which the graph declared them."""
        return list(self._session.run(None, dict(zip(self._names, inputs, strict=True))))
