"""Every bundled delegate passes the kit."""

from edgetensor.testing import DelegateConformance
from support import needs


@needs("tflite")
class TestTFLite(DelegateConformance):
    target = "tflite:cpu"
    engine_modules = ("ai_edge_litert", "tflite_runtime")


@needs("onnx")
class TestOnnx(DelegateConformance):
    target = "onnx:cpu"
    engine_modules = ("onnxruntime", "onnx")


@needs("openvino")
class TestOpenVino(DelegateConformance):
    target = "openvino:cpu"
    engine_modules = ("openvino", "onnx")


@needs("snpe:stub")
class TestSnpeStub(DelegateConformance):
    target = "snpe:stub"
    engine_modules = ("onnxruntime", "onnxruntime_qnn", "onnx")
    static_shapes = True


@needs("snpe:emulator")
class TestSnpeEmulator(DelegateConformance):
    target = "snpe:emulator"
    engine_modules = TestSnpeStub.engine_modules
    static_shapes = True
