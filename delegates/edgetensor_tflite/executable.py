"""A TFLite model in an interpreter. Its native tensors are NumPy arrays."""

from typing import Any

import numpy as np

from edgetensor import InputError, ITensor, Tensor, TensorInfo
from edgetensor.delegate import Array, Executable, Request, quiet
from edgetensor.formats.tflite import with_signature_first
from edgetensor_tflite.engine import CHATTER, new_interpreter, partition_of, vendor_libraries


class TFLiteExecutable(Executable):
    _interpreter: Any

    def __init__(self, request: Request) -> None:
        super().__init__(request.interface)
        self._request = request
        self._model = (
            with_signature_first(request.file, request.interface)
            if request.interface.subgraph
            else request.file.data
        )
        self._input_ids = [info.id for info in self.inputs]
        self._input_slots = list(enumerate(self._input_ids))
        self._output_ids = [info.id for info in self.outputs]
        with quiet(CHATTER):
            self._libraries = vendor_libraries(request)
        self._build([info.static_shape if info.is_static else None for info in self.inputs])
        if self._libraries:  # an NPU compiles for one shape
            self.inputs = [info.bind(shape) for info, shape in zip(self.inputs, self._shapes, strict=True)]
        self._dynamic = [position for position, info in enumerate(self.inputs) if not info.is_static]

    def from_native(self, native: Array, info: TensorInfo) -> Tensor:
        return Tensor.wrap(native, info)  # the engine has already made the copy

    def execute(self, natives: list[Array]) -> list[Array]:
        for position in self._dynamic:
            if natives[position].shape != self._shapes[position]:
                self._resize([native.shape for native in natives])
        # The binding under the interpreter's methods, whose checks guard only views that we never take.
        binding = self._interpreter._interpreter
        for position, index in self._input_slots:
            binding.SetTensor(index, natives[position])
        binding.Invoke()
        self._fresh = False
        outputs = []
        for index in self._output_ids:
            outputs.append(binding.GetTensor(index))
        return outputs

    def reset(self) -> None:
        if self._fresh or not self.stateful:
            return
        if "VAR_HANDLE" in self._request.interface.operators:  # no call of the engine's resets these
            self._build(self._shapes)
        self._interpreter.reset_all_variables()
        self._fresh = True

    def trim(self) -> None:
        self._build([None] * len(self.inputs))

    def close(self) -> None:
        self._interpreter = None  # first, because it uses the libraries
        self._libraries = []

    def _build(self, shapes: list[Any]) -> None:
        """A new interpreter. Where a shape is None, the model's own default stands."""
        self._interpreter = None
        with quiet(CHATTER):
            self._interpreter = new_interpreter(self._model, self._request, self._libraries)
            if self._libraries:
                self.partition = partition_of(self._interpreter)
            defaults = {
                d["index"]: tuple(map(int, d["shape"])) for d in self._interpreter.get_input_details()
            }
            self._shapes = [defaults[index] for index in self._input_ids]
            self._allocate(
                [default if new is None else new for new, default in zip(shapes, self._shapes, strict=True)]
            )
        self._fresh = True

    def _allocate(self, shapes: list[tuple[int, ...]]) -> None:
        for index, old, new in zip(self._input_ids, self._shapes, shapes, strict=True):
            if new != old:
                self._interpreter.resize_tensor_input(index, new)
        self._interpreter.allocate_tensors()
        self._shapes = shapes

    def _resize(self, shapes: list[tuple[int, ...]]) -> None:
        if self.stateful and not self._fresh:
            raise InputError("a new input shape would wipe the model's state; call reset() first")
        working = self._shapes
        try:
            self._allocate(shapes)
        except (RuntimeError, ValueError) as error:
            self._build(working)
            raise InputError(f"the model cannot run on inputs of shape {shapes}: {error}") from error


class NarrowTypesExecutable(TFLiteExecutable):
    """For 4-bit and float8 types, which the engine takes and gives as a plain byte each."""

    def to_native(self, tensor: ITensor) -> Array:
        dtype = tensor.info.dtype
        if dtype.bits == 4:
            return tensor.raw.astype(dtype.compute)
        return tensor.raw.view(np.int8) if dtype.name.startswith("float8") else tensor.raw

    def from_native(self, native: Array, info: TensorInfo) -> Tensor:
        return Tensor.wrap(
            native.astype(info.dtype) if info.dtype.bits == 4 else native.view(info.dtype), info
        )
