"""Noticing when a dynamic model's inputs have become much smaller."""

import time
from collections.abc import Sequence

from edgetensor.runtime.contract import Executable
from edgetensor.runtime.machine import return_free_memory
from edgetensor.tensor.tensor import Tensor

_WORTH_TRIMMING = 1 << 18  # input elements
_PAUSE = 5.0  # seconds between trims, so that an image pyramid does not pay on every frame


class Trimmer:
    def __init__(self) -> None:
        self._peak = 0
        self._due = 0.0

    def run(self, executable: Executable, tensors: Sequence[Tensor]) -> list[Tensor]:
        size = 0
        for tensor in tensors:
            size += tensor.info.size
        if size > self._peak:
            self._peak = size
        if self._peak < _WORTH_TRIMMING or size * 4 > self._peak or time.monotonic() < self._due:
            return executable.run(tensors)
        self._peak, self._due = size, time.monotonic() + _PAUSE
        executable.trim()
        outputs = executable.run(tensors)
        return_free_memory()
        return outputs
