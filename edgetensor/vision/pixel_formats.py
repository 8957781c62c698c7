"""How each pixel format lies in memory."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from edgetensor.errors import InputError
from edgetensor.tensor.dtypes import Array

_PAGE = 4096  # mapped memory comes in whole pages
_Place = tuple[tuple[int, ...], int, tuple[int, ...]]  # shape, start, strides


class Plane(NamedTuple):
    channels: int
    across: int = 1  # pixels that share one sample
    down: int = 1


class PixelFormat(NamedTuple):
    name: str
    planes: tuple[Plane, ...]
    yuv: tuple[int, int, int] | None = None  # where Y, U and V are, counting channels through the planes
    pixel: tuple[int] | None = None  # the last dimension of an array that is a whole colour picture

    @property
    def rows_per_two(self) -> int:
        """Rows of memory for every two rows of the picture."""
        return 3 if self.planes[-1].down == 2 else 2

    def planes_over(self, memory: Array, width: int, height: int, stride: int | None) -> list[Array]:
        places, needed = _places(self.name, width, height, stride)
        if memory.size < needed:
            raise InputError(
                f"the buffer is too short: {self.name} {width}x{height} with stride {places[0][2][0]} needs "
                f"{needed:,} bytes, and it has {memory.size:,}"
            )
        if stride is None and memory.size > needed:
            self._refuse_unstated_padding(memory.size, needed, width, height)
        return [np.ndarray(shape, memory.dtype, memory, start, strides) for shape, start, strides in places]

    def _refuse_unstated_padding(self, size: int, needed: int, width: int, height: int) -> None:
        """A longer buffer is fine, unless it is exactly as long as aligned rows would make it."""
        row_bytes = width * self.planes[0].channels
        strides = {_rounded_up(row_bytes, 1 << power) for power in range(9)}
        heights = {_rounded_up(height, unit) for unit in ((1, 16, 32) if self.rows_per_two == 3 else (1,))}
        for stride, rows in product(sorted(strides), sorted(heights)):
            if size == stride * rows * self.rows_per_two // 2 != _rounded_up(needed, _PAGE):
                raise InputError(
                    f"{size:,} bytes is {self.name} with {rows} rows of {stride} bytes, not {height} of "
                    f"{row_bytes}. Give stride=, and for padded rows that height and then a crop"
                )


def _rounded_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


@lru_cache(maxsize=64)
def _places(name: str, width: int, height: int, stride: int | None) -> tuple[list[_Place], int]:
    """Where each plane lies, and the bytes that they need. The last row needs no padding."""
    planes = FORMATS[name].planes
    last, row_bytes = planes[-1], width * planes[0].channels
    if width < 1 or height < 1 or width % last.across or height % last.down:
        rule = "positive" if last.across == 1 else "even, because its colour is subsampled"
        raise InputError(f"the size of a {name} frame must be {rule}; it is {width}x{height}")
    stride = row_bytes if stride is None else stride
    if not isinstance(stride, int | np.integer) or stride < row_bytes or (name == "i420" and stride % 2):
        raise InputError(f"a stride of {stride} bytes cannot hold {name} rows of {row_bytes} bytes")
    places: list[_Place] = []
    start = 0
    for channels, across, down in planes:
        step = stride * channels // across // planes[0].channels
        shape = (height // down, width // across, channels)
        start *= down > 1  # packed YUV's two planes are two views of the same bytes
        places.append((shape, start, (step, channels, 1)))
        needed = start + step * (shape[0] - 1) + shape[1] * channels
        start += step * shape[0]
    return places, needed


_SEMI_PLANAR = (Plane(1), Plane(2, 2, 2))
_PACKED = (Plane(2), Plane(4, 2, 1))
FORMATS = {
    format.name: format
    for format in (
        *(
            PixelFormat(name, (Plane(len(name)),), pixel=(len(name),))
            for name in ("rgb", "bgr", "rgba", "bgra")
        ),
        PixelFormat("grey", (Plane(1),)),
        PixelFormat("nv12", _SEMI_PLANAR, (0, 1, 2)),
        PixelFormat("nv21", _SEMI_PLANAR, (0, 2, 1)),
        PixelFormat("i420", (Plane(1), Plane(1, 2, 2), Plane(1, 2, 2)), (0, 1, 2)),
        PixelFormat("yuyv", _PACKED, (0, 3, 5)),
        PixelFormat("uyvy", _PACKED, (1, 2, 4)),
    )
}
_ALIASES = {"gray": "grey", "yuy2": "yuyv"}


def pixel_format(name: str) -> PixelFormat:
    if type(name) is str and name in FORMATS:
        return FORMATS[name]
    lowered = str(name).lower()
    if (found := FORMATS.get(_ALIASES.get(lowered, lowered))) is None:
        raise InputError(f"unknown pixel format {name!r}; use one of {', '.join(FORMATS)}")
    return found
