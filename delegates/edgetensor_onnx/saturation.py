"""Whether this CPU's fast int8 kernels saturate, found by trying: emulators and VMs misreport their flags."""

from typing import Any

import numpy as np

from edgetensor.delegate import Interface, Request

_DEPTH, _WIDTH = 64, 16


def uses_int8_kernels(interface: Interface) -> bool:
    """Control flow may hide them in a subgraph."""
    marks = ("Linear", "Integer", "Quant", "com.microsoft.Q", "If", "Loop", "Scan")
    return any(mark in name for name in interface.operators for mark in marks)


def saturates(engine: Any, request: Request) -> bool:
    """Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits."""
    options = engine.SessionOptions()
    options.intra_op_num_threads = 1
    session = engine.InferenceSession(
        request.cached("saturation", _worst_case), options, ["CPUExecutionProvider"]
    )
    sums = session.run(None, {"codes": np.full((4, _DEPTH), 255, np.uint8)})[0]
    return bool((sums != 255 * 127 * _DEPTH).any())


def _worst_case() -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["codes", "weights"], ["sums"])],
        "saturation",
        [helper.make_tensor_value_info("codes", TensorProto.UINT8, (4, _DEPTH))],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, (4, _WIDTH))],
        [numpy_helper.from_array(np.full((_DEPTH, _WIDTH), 127, np.int8), "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    return bytes(model.SerializeToString())
