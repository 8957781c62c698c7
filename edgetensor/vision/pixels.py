"""Resizing first and converting colour after, so that only the small picture is ever converted."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from edgetensor.errors import InputError
from edgetensor.tensor.dtypes import Array
from edgetensor.vision.opencv import cv2

if TYPE_CHECKING:
    from edgetensor.vision.frame import Frame

ORDERS = ("rgb", "bgr", "grey")
_LUMA_WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}  # of red and of blue


def pixels(frame: "Frame", size: tuple[int, int], order: str, *, antialias: bool) -> Array:
    """A new uint8 picture of that size, with its channels in that order."""
    if order not in ORDERS:
        raise InputError(f"order is one of {ORDERS}, not {order!r}")
    yuv = frame.format.yuv
    if yuv is None:
        picture = _resized(frame.planes[0], size, antialias)
        return (
            picture
            if frame.format.name == order
            else cv2.cvtColor(picture, _conversion(frame.format.name, order))
        )  # type: ignore[no-any-return]
    if order == "grey":
        luma = cv2.extractChannel(_resized(frame.planes[0], size, antialias), yuv[0])
        return luma if frame.full_range else cv2.LUT(luma, _FULL_RANGE)  # type: ignore[no-any-return]
    planes = [_resized(plane, size, antialias) for plane in frame.planes]
    channels = [
        channel for plane in planes for channel in (cv2.split(plane) if plane.ndim == 3 else (plane,))
    ]
    merged = cv2.merge([channels[position] for position in yuv])
    return cv2.transform(merged, _colour_matrix(frame.matrix, frame.full_range, order))  # type: ignore[no-any-return]


def _resized(plane: Array, size: tuple[int, int], antialias: bool) -> Array:
    if antialias and (size[0] < plane.shape[1] or size[1] < plane.shape[0]):
        # OpenCV averages only when neither side grows.
        shrunk = (min(size[0], plane.shape[1]), min(size[1], plane.shape[0]))
        plane = cv2.resize(plane, shrunk, interpolation=cv2.INTER_AREA)
        if shrunk == size:
            return plane
    return cv2.resize(plane, size)  # type: ignore[no-any-return]


@cache
def _conversion(source: str, order: str) -> int:
    return int(getattr(cv2, f"COLOR_{source}2{order}".upper().replace("GREY", "GRAY")))


@cache
def _colour_matrix(matrix: str, full_range: bool, order: str) -> Array:
    """From (Y, U, V, 1) to the three channels."""
    red, blue = _LUMA_WEIGHTS[matrix]
    green = 1 - red - blue
    to_red, to_blue = 2 * (1 - red), 2 * (1 - blue)
    weights = np.array([[1, 0, to_red], [1, -to_blue * blue / green, -to_red * red / green], [1, to_blue, 0]])
    if not full_range:
        weights *= (255 / 219, 255 / 224, 255 / 224)
    rows = np.column_stack([weights, -weights @ (0 if full_range else 16, 128, 128)])
    return (rows if order == "rgb" else rows[::-1]).astype(np.float32)


_FULL_RANGE = np.clip(np.rint((np.arange(256) - 16) * 255 / 219), 0, 255).astype(np.uint8)
