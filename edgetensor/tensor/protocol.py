"""What a delegate may ask of a tensor."""

from collections.abc import Iterable
from typing import Any, BinaryIO, Protocol, runtime_checkable

from edgetensor.tensor.dtypes import Array
from edgetensor.tensor.info import TensorInfo


@runtime_checkable
class ITensor(Protocol):
    """Structural: any object with these members is a tensor. `Tensor` documents them."""

    @property
    def info(self) -> TensorInfo: ...

    @property
    def raw(self) -> Array: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def size(self) -> int: ...

    @property
    def flat(self) -> Iterable[Any]: ...

    @property
    def is_quantized(self) -> bool: ...

    @property
    def delta(self) -> Any: ...

    @property
    def offset(self) -> Any: ...

    def numpy(self) -> Array: ...

    def serialize(self, stream: BinaryIO) -> None: ...
