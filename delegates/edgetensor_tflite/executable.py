"""A TFLite model in an interpreter. Its native tensors are NumPy arrays."""

from typing import Any

from edgetensor import InputError, Tensor, TensorInfo
from edgetensor.delegate import Array, Executable, Request, quiet
from edgetensor.formats.tflite import with_signature_first
from edgetensor_tflite.engine import CHATTER, new_interpreter, partition_of, vendor_libraries


class TFLiteExecutable(Executable):
    def __init__(self, request: Request) -> None:
        super().__init__(request.interface)
        self._request = request
        self._model = (
            with_signature_first(request.file, request.interface)
            if request.interface.subgraph
            else request.file.data
        )
        self._input_ids = [info.id for info in self.inputs]
        self._output_ids = [info.id for info in self.outputs]
        with quiet(CHATTER):
            self._libraries = vendor_libraries(request)
        self._build([info.static_shape if info.is_static else None for info in self.inputs])
        if self._libraries:  # an NPU compiles for one shape
            self.inputs = [info.bind(shape) for info, shape in zip(self.inputs, self._shapes, strict=True)]
        self._dynamic = not all(info.is_static for info in self.inputs)

    def from_native(self, native: Array, info: TensorInfo) -> Tensor:
        return Tensor.wrap(native, info)  # `get_tensor` has made the copy

    def execute(self, natives: list[Array]) -> list[Array]:
        if self._dynamic and (shapes := [native.shape for native in natives]) != self._shapes:
            self._resize(shapes)
        interpreter = self._interpreter
        for index, native in zip(self._input_ids, natives):  # noqa: B905 (the host has checked the count)
            interpreter.set_tensor(index, native)
        interpreter.invoke()
        self._fresh = False
        return list(map(interpreter.get_tensor, self._output_ids))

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
        self._interpreter: Any = None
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
