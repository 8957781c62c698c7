"""Decoding photos. Pillow does it, because it reads the size first and reports a truncated file."""

import io
from typing import Any

import numpy as np

from edgetensor import limits
from edgetensor.disk import PathLike, read_bytes
from edgetensor.errors import EdgeTensorError, FileError, require
from edgetensor.tensor.dtypes import Array

Image: Any = require("PIL.Image", "pillow", "reading photos")
ImageOps: Any = require("PIL.ImageOps", "pillow", "reading photos")
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "WEBP", "TIFF")


def decode(photo: PathLike | bytes, at_least: tuple[int, int] | None) -> tuple[Array, str]:
    """The pixels, and the name of their format."""
    name = "the photo" if isinstance(photo, bytes | bytearray | memoryview) else photo
    data = (
        photo if isinstance(photo, bytes | bytearray | memoryview) else read_bytes(photo, limits.MODEL_BYTES)
    )
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            limits.check(f"the number of pixels in {name}", image.width * image.height, limits.IMAGE_PIXELS)
            if at_least:
                image.draft(None, (max(at_least),) * 2)  # either side may end up on top
            ImageOps.exif_transpose(image, in_place=True)
            return _plain(image)
    except EdgeTensorError:
        raise
    except Image.UnidentifiedImageError:
        cause = "it is empty" if not data else f"it is damaged, or is not one of {', '.join(_FORMATS)}"
        raise FileError(f"cannot read {name}: {cause}") from None
    except Exception as error:  # each of Pillow's decoders has errors of its own
        raise FileError(f"cannot read {name}: {error}") from error


def _plain(image: Any) -> tuple[Array, str]:
    if image.mode == "F":
        raise ValueError("its pixels are floats, whose range is unknown")
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip rather than scale
        return (np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8), "grey"
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if image.mode == "L":
        return np.asarray(image), "grey"
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB")), "rgb"
