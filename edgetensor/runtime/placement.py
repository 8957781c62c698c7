"""Where a model really runs."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple


class Placement(NamedTuple):
    target: str
    emulated: bool
    accelerated: float | None  # the share of nodes on the accelerator; None where the engine does not tell
    on_cpu: tuple[str, ...]  # the operator of each node that an accelerator left to the CPU
    verification: str  # begins with "reference", "verified" or "unverified"
    skipped: Mapping[str, str]  # why each better choice is not serving
    model: str
    threads: int
    options: Mapping[str, Any]
    isolated: bool

    @property
    def verified(self) -> bool:
        return not self.verification.startswith("unverified")

    def __str__(self) -> str:
        parts = [self.target + " (emulated)" * self.emulated]
        if self.accelerated:
            parts.append(f"{int(self.accelerated * 100)}% of nodes accelerated")
        if self.on_cpu:
            parts.append("on the CPU: " + ", ".join(f"{op} x{n}" for op, n in Counter(self.on_cpu).items()))
        if self.verification != "reference":
            parts.append(self.verification)
        return "; ".join([*parts, *(f"skipped {name}: {reason}" for name, reason in self.skipped.items())])
