"""Delegates with one mistake each, for testing the conformance kit."""

import numpy as np

import edgetensor as et
from edgetensor.delegate import Device
from edgetensor_tflite import TFLiteDelegate


class Wrong(TFLiteDelegate):
    name = "wrong"
    reference_for = ()
    dtypes = ("float32", "int8", "uint8", "int16")

    def __init__(self, mistake):
        self.mistake = mistake

    def devices(self):
        if self.mistake == "imports_early":
            from edgetensor_tflite.engine import engine

            engine()
        return [Device("cpu", "npu" if self.mistake == "claims_an_npu" else "cpu")]

    def compile(self, request):
        executable = super().compile(request)
        globals().get(str(self.mistake), lambda executable: None)(executable)
        return executable


def reverses_outputs(executable):
    executable.from_native = lambda native, info: et.Tensor.wrap(native[..., ::-1], info)


def renames(executable):
    executable.outputs = [info.replace(name="output") for info in executable.outputs]


def swaps_bytes(executable):
    executable.to_native = lambda tensor: tensor.raw.byteswap()


def passes_real_values(executable):
    executable.to_native = lambda tensor: tensor.numpy().astype(tensor.raw.dtype)


def needs_writable_memory(executable):
    executable.to_native = lambda tensor: np.add(tensor.raw, 0, out=tensor.raw)


def reuses_a_buffer(executable):
    buffer = np.empty(executable.outputs[0].shape, executable.outputs[0].dtype)
    executable.from_native = lambda native, info: et.Tensor.wrap(np.add(native, 0, out=buffer), info)


def scribbles(executable):
    execute = executable.execute
    executable.execute = lambda natives: (execute(natives), natives[0].fill(0))[0]


def never_resizes(executable):
    executable.to_native = lambda tensor: tensor.raw[:1]


def never_resets(executable):
    executable.reset = lambda: None


def hides_its_state(executable):
    executable.stateful = False


def closes_once(executable):
    executable.close = [None].pop
