"""Which part of a frame lands where in a model's input."""

from functools import lru_cache
from typing import NamedTuple

FITS = ("stretch", "letterbox", "crop")


class Rectangle(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@lru_cache(maxsize=64)
def fitted(frame: tuple[int, int], target: tuple[int, int], fit: str) -> tuple[Rectangle, Rectangle]:
    """The part of the frame that is used, and the part of the input that it fills."""
    source = _centred(target, within=frame) if fit == "crop" else Rectangle(0, 0, *frame)
    destination = _centred(frame, within=target) if fit == "letterbox" else Rectangle(0, 0, *target)
    return source, destination


def _centred(shape: tuple[int, int], *, within: tuple[int, int]) -> Rectangle:
    """The largest rectangle with `shape`'s proportions."""
    scale = min(within[0] / shape[0], within[1] / shape[1])
    width, height = (max(1, round(side * scale)) for side in shape)
    return Rectangle((within[0] - width) // 2, (within[1] - height) // 2, width, height)
