"""An algorithm as a Python function.

fundusforge run examples/scoring/function.py:segment eyes.h5 -o dark-lines
"""

import cv2
import numpy as np


def segment(image: np.ndarray) -> np.ndarray:
    """Vessel probability from 0 to 1: how much darker than its surroundings the green channel is."""
    green = cv2.GaussianBlur(image[..., 1].astype(np.float32), (0, 0), image.shape[1] / 1000)
    side = 2 * (image.shape[1] // 80) + 3
    darkness = cv2.morphologyEx(green, cv2.MORPH_BLACKHAT, np.ones((side, side), np.uint8))
    return np.clip(4 * darkness / (green + darkness + 10), 0, 1)


def locate(image: np.ndarray) -> dict[str, tuple[int, int]]:
    """The disc's (x, y), as the brightest place."""
    blurred = cv2.blur(image[..., 1].astype(np.float32), (image.shape[1] // 12,) * 2)
    return {"disc": cv2.minMaxLoc(blurred)[3]}
