"""Tensors in shared memory. It has no name, so it ends with the last process that holds it."""

import mmap
import os
import weakref
from collections.abc import Sequence

import numpy as np

from edgetensor.tensor.dtypes import Array
from edgetensor.tensor.info import TensorInfo
from edgetensor.tensor.storage import ALIGNMENT
from edgetensor.tensor.tensor import Tensor

Manifest = tuple[int, list[tuple[tuple[int, ...], int]]]  # the memory's size; each tensor's shape and start
_SMALL = 1 << 20


class SharedTensors:
    """One side writes and the other reads. The memory grows and shrinks with what is written."""

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = os.memfd_create("edgetensor") if descriptor is None else descriptor
        self._memory: Array = np.empty(0, np.uint8)
        self._finalizer = weakref.finalize(self, os.close, self.descriptor)

    def write(self, tensors: Sequence[Tensor]) -> Manifest:
        places, end = [], 0
        for tensor in tensors:
            places.append((tensor.shape, end))
            end += -(-tensor.raw.nbytes // ALIGNMENT) * ALIGNMENT
        if not end <= self._memory.size <= max(4 * end, _SMALL) or not self._memory.size:
            os.ftruncate(self.descriptor, max(end, ALIGNMENT))
            self._map(max(end, ALIGNMENT))
        for tensor, (shape, start) in zip(tensors, places, strict=True):
            codes = tensor.raw
            np.ndarray(shape, codes.dtype, self._memory, start)[...] = codes
        return self._memory.size, places

    def read(self, manifest: Manifest, infos: Sequence[TensorInfo], *, copy: bool) -> list[Tensor]:
        size, places = manifest
        if size != self._memory.size:
            self._map(size)
        tensors = []
        for (shape, start), info in zip(places, infos, strict=True):
            codes = np.ndarray(shape, info.dtype.dtype, self._memory, start)
            tensors.append(Tensor.wrap(codes.copy() if copy else codes, info))
        return tensors

    def close(self) -> None:
        self._memory = np.empty(0, np.uint8)
        self._finalizer()

    def _map(self, size: int) -> None:
        self._memory = np.frombuffer(mmap.mmap(self.descriptor, size), np.uint8)
