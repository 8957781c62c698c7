"""The arguments of `load`, checked once."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from edgetensor.errors import InputError


class Settings(NamedTuple):
    targets: tuple[str, ...] = ("auto",)
    threads: int | None = None
    signature: str | None = None
    shapes: Mapping[str, Sequence[int | None]] | Sequence[int | None] = ()
    options: Mapping[str, Any] = {}
    verify: bool | Sequence[Any] = True
    isolate: bool = False
    timeout: float | None = None
    profile: bool = False

    def checked(self) -> "Settings":
        if not self.targets or not all(isinstance(target, str) for target in self.targets):
            raise InputError(
                f"target is a name such as 'tflite:cpu' or 'npu', or a list of them: {self.targets}"
            )
        if self.threads is not None and not (isinstance(self.threads, int) and 1 <= self.threads <= 1024):
            raise InputError(f"threads is a whole number from 1 to 1024, not {self.threads!r}")
        if self.timeout is not None and not (
            isinstance(self.timeout, int | float) and 0 < self.timeout < math.inf
        ):
            raise InputError(f"timeout is a positive number of seconds, not {self.timeout!r}")
        if not isinstance(self.options, Mapping):
            raise InputError(f"options is a dict, not {self.options!r}")
        if not isinstance(self.verify, bool) and not self.verify:
            raise InputError("verify is True, False or a list of inputs with at least one in it")
        return self._replace(isolate=self.isolate or self.timeout is not None, options=dict(self.options))
