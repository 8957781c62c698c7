"""Which part of a frame lands where in a model's input."""

from functools import lru_cache
from typing import NamedTuple

FITS = ("stretch", "letterbox", "crop")
Size = tuple[int, int]


class Fitting(NamedTuple):
    size: Size  # of the input
    crop: tuple[int, int, int, int] | None  # x, y, width and height of the part of the frame that is used
    scaled: Size  # what that part is resized to
    border: tuple[int, int, int, int] | None  # top, bottom, left and right of it in the input


@lru_cache(maxsize=64)
def fitted(frame: Size, wanted: tuple[int | None, int | None], fit: str) -> Fitting:
    size = (wanted[0] or frame[0], wanted[1] or frame[1])
    if fit == "crop":
        return Fitting(size, _centred(size, within=frame), size, None)
    if fit == "letterbox":
        x, y, width, height = _centred(frame, within=size)
        return Fitting(size, None, (width, height), (y, size[1] - y - height, x, size[0] - x - width))
    return Fitting(size, None, size, None)


def _centred(shape: Size, *, within: Size) -> tuple[int, int, int, int]:
    """The largest rectangle with `shape`'s proportions."""
    scale = min(within[0] / shape[0], within[1] / shape[1])
    width, height = (max(1, round(side * scale)) for side in shape)
    return (within[0] - width) // 2, (within[1] - height) // 2, width, height
