"""From whatever the caller passes to exactly the tensors that the model takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgetensor.errors import InputError, UnknownNameError
from edgetensor.tensor.axes import guess_image_layout
from edgetensor.tensor.dtypes import Array, as_array, as_dtype
from edgetensor.tensor.encoding import check_scale, decode, encode
from edgetensor.tensor.info import TensorInfo
from edgetensor.tensor.matching import shape_mismatch
from edgetensor.tensor.named import Named
from edgetensor.tensor.tensor import Tensor

_RANGE_CHECKS = 16  # a forgotten normalization shows in the first inputs; later ones skip the check


class Inputs:
    def __init__(self, infos: Sequence[TensorInfo]) -> None:
        self._ports = [_Port(info) for info in infos]
        self._names = dict.fromkeys(info.name for info in infos).keys()

    def accept(self, given: Any) -> list[Tensor]:
        """One value for a model with one input; otherwise a dict by name, or a sequence in order."""
        ports = self._ports
        if type(given) is np.ndarray and len(ports) == 1:
            return [ports[0].accept(given)]
        if isinstance(given, dict | Named | Mapping):
            if given.keys() != self._names:
                raise self._wrong_names(list(given.keys()))
            return [port.accept(given[port.name]) for port in ports]
        if len(ports) == 1:
            return [ports[0].accept(given)]
        if not isinstance(given, list | tuple) or len(given) != len(ports):
            raise InputError(
                f"the model takes {len(ports)} inputs; pass a dict with the keys {list(self._names)}"
            )
        return [port.accept(value) for port, value in zip(ports, given, strict=True)]

    def _wrong_names(self, given: list[Any]) -> InputError:
        if unknown := [name for name in given if name not in self._names]:
            return UnknownNameError(
                f"the model has no input {unknown[0]!r}; its inputs are {list(self._names)}"
            )
        return InputError(f"missing input {[name for name in self._names if name not in given]}")


class _Port:
    """One input. It remembers the last shape that fitted, so a steady stream is not checked again."""

    def __init__(self, info: TensorInfo) -> None:
        self.name = info.name
        self._info = self._bound = info
        self._dtype = info.dtype.dtype
        self._range_checks = _RANGE_CHECKS if info.quantization else 0

    def accept(self, value: Any) -> Tensor:
        try:
            if type(value) is np.ndarray and value.dtype is self._dtype and self._info.dtype.bits != 48:
                return Tensor.wrap(value, self._bind(value.shape))
            if type(value) is not np.ndarray and (
                isinstance(value, Tensor) or hasattr(value, "is_quantized") and hasattr(value, "raw")
            ):
                return self._from_tensor(value)
            return self._from_array(as_array(value))
        except InputError as error:
            raise InputError(f"input {self.name!r}: {error}") from None

    def _bind(self, shape: tuple[int, ...]) -> TensorInfo:
        bound = self._bound
        if shape != bound.shape:
            if not self._fits(shape):
                raise InputError(f"{shape_mismatch(shape, self._info.shape)}{self._shape_hint(shape)}")
            bound = self._bound = self._info.replace(shape=shape)
        return bound

    def _fits(self, shape: Sequence[int]) -> bool:
        return self._info.any_rank or not shape_mismatch(shape, self._info.shape)

    def _shape_hint(self, shape: tuple[int, ...]) -> str:
        if self._fits((1, *shape)):
            return "; add the batch dimension with x[None]"
        for layout, axes in (("NHWC", (0, 3, 1, 2)), ("NCHW", (0, 2, 3, 1))) if len(shape) == 4 else ():
            if self._fits([shape[axis] for axis in axes]):
                return f"; if it is {layout}, pass et.Tensor(x, layout={layout!r}) and it will be transposed"
        return ""

    def _from_array(self, array: Array) -> Tensor:
        info, source = self._bind(array.shape), as_dtype(array.dtype)
        if source is info.dtype:
            return Tensor.wrap(array, info)
        if info.quantization and not source.is_float:
            raise InputError(
                f"an array of {source} is ambiguous for a quantized {info.dtype} input. If it holds real "
                "values, such as pixels, pass x.astype('float32') or et.Tensor(x); if it holds codes, "
                f"pass an array of {info.dtype}"
            )
        if source.is_float and not info.quantization and not info.dtype.is_float and array.size:
            raise InputError(f"dtype is {source}, not {info.dtype}; convert it yourself if that is meant")
        return self._from_real(array, info)

    def _from_tensor(self, tensor: Any) -> Tensor:
        if not isinstance(tensor, Tensor):  # someone else's ITensor
            tensor = Tensor(
                tensor.raw,
                dtype=tensor.info.dtype,
                quantization=tensor.info.quantization,
                layout=tensor.info.layout,
            )
        if tensor.layout and tensor.layout != self._info.layout:
            tensor = self._in_our_layout(tensor)
        info, theirs = self._bind(tensor.shape), tensor.info
        if theirs.dtype is info.dtype and theirs.quantization == info.quantization:
            return Tensor.wrap(tensor.raw, info)
        return self._from_real(decode(tensor.raw, theirs), info)

    def _in_our_layout(self, tensor: Tensor) -> Tensor:
        info = self._info
        layout = info.layout or (
            guess_image_layout(info.shape) if set("HWC") <= set(tensor.layout or "") else None
        )
        if layout is None and info.rank == 4 and not self._fits(tensor.shape):
            layout = {"NHWC": "NCHW", "NCHW": "NHWC"}.get(tensor.layout or "")
        return tensor if layout in (None, tensor.layout) else tensor.to(layout=layout)

    def _from_real(self, values: Array, info: TensorInfo) -> Tensor:
        if self._range_checks > 0:
            check_scale(values, info)
            self._range_checks -= bool(values.any())  # a black frame proves nothing
        return Tensor.wrap(encode(values, info), info)
