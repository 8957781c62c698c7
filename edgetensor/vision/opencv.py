"""OpenCV, or an error that says how to install it."""

from typing import TYPE_CHECKING

from edgetensor.errors import require

if TYPE_CHECKING:
    import cv2
else:
    cv2 = require("cv2", "opencv-python-headless", "preparing frames and photos")

__all__ = ["cv2"]
