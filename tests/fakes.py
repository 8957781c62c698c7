"""Faults and absent hardware, faked around the real TFLite delegate. Child processes can import this."""

import ctypes
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import edgetensor as et
from edgetensor.delegate import Delegate, Device, Executable, Partition, Variant
from edgetensor_tflite import TFLiteDelegate


class Fake(Delegate):
    """An accelerator that misbehaves as `fault` says, or as the file at `switch` says while it exists."""

    contract = 1
    formats = ("tflite",)

    def __init__(self, name="fake", fault=None, *, switch=None, on_call=None, **device):
        self.name, self.fault, self.switch, self.on_call = name, fault, switch, on_call
        self.device = Device(**{"name": "npu", "kind": "npu"} | device)
        self.compiled = 0

    def devices(self):
        return [self.device]

    def compile(self, request):
        self.compiled += 1
        if self.fault == "crash on load":
            ctypes.string_at(0)
        on_cpu = replace(request, device=Device("cpu", "cpu"), options={})
        return FakeExecutable(self, request, TFLiteDelegate().compile(on_cpu))


class FakeExecutable(Executable):
    def __init__(self, fake, request, real):
        super().__init__(request.interface)
        self._fake, self._real, self._calls = fake, real, 0
        self.partition = Partition(0, ("ADD",)) if fake.fault == "idle" else Partition(3, ("SOFTMAX",))

    def execute(self, natives):
        self._calls += 1
        fake = self._fake
        fault = fake.fault if fake.on_call in (None, self._calls) else None
        if fake.switch:
            fault = Path(fake.switch).read_text() if os.path.exists(fake.switch) else None
        if fault == "raise":
            raise RuntimeError("the device fell off the bus")
        if fault == "crash":
            ctypes.string_at(0)
        if fault == "hang":
            ctypes.PyDLL(None).sleep(1000)  # holding the GIL, as a stuck driver may
        if fault == "slow":
            time.sleep(0.002)
        outputs = self._real.execute(natives)
        if fault == "zeros":
            return [
                et.Tensor(np.zeros(o.shape)).to(dtype=i.dtype, quantization=i.quantization).raw
                for o, i in zip(outputs, self.outputs, strict=True)
            ]
        if fault == "overflow":
            return [output + 65504 for output in outputs]
        return [np.roll(output, 1) for output in outputs] if fault == "shifted" else outputs

    def reset(self):
        self._real.reset()


class Tunable(Fake):
    """Slow unless told otherwise; its lossy variant may be right or wrong."""

    options = {"mode": ("slow", "fast")}  # noqa: RUF012

    def variants(self, device, interface):
        return [Variant({"mode": "fast"}, lossy=True)]

    def compile(self, request):
        fast = request.options.get("mode") == "fast"
        return Fake(fault=self.fault if fast else "slow").compile(request)
