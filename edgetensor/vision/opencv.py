"""OpenCV, or an error that says how to install it."""

from typing import Any

from edgetensor.errors import require

cv2: Any = require("cv2", "opencv-python-headless", "preparing frames and photos")
