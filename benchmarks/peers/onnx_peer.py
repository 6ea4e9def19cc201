"""ONNX Runtime at its best: one thread, constants packed beforehand, input and output bound."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from onnx import NodeProto, helper, numpy_helper


def bound_session(
    nodes: list[NodeProto], constants: dict[str, Any], x: np.ndarray, expected: np.ndarray
) -> Callable[[], object]:
    """A call that runs the graph from "x" to "y", once it has given the expected bytes."""
    arrays = {"x": x, "y": ~expected}
    ends = [
        [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)]
        for name, a in arrays.items()
    ]
    initializers = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "peer", *ends, initializers)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 21)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", onnxruntime.OrtValue.ortvalue_from_numpy(x))
    binding.bind_ortvalue_output("y", onnxruntime.OrtValue.ortvalue_from_numpy(arrays["y"]))

    def run() -> np.ndarray:
        session.run_with_iobinding(binding)
        return arrays["y"]

    np.testing.assert_array_equal(run(), expected)
    return run
