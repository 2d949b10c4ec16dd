"""Smooth maps over the picture, for light that is lost or added."""

import cv2
import numpy as np

from fundusforge.generator.imaging.view import View

_MAP_PX = 192  # light is worked out on a map about this wide, and enlarged


def field_grid(view: View) -> tuple[np.ndarray, np.ndarray]:
    """x (a row) and y (a column) of a coarse map of the picture, in radii of the field from its centre."""
    counts = [max(round(size * _MAP_PX / max(view.shape)), 2) for size in view.shape]
    y, x = (
        ((np.arange(count) + 0.5) * size / count - 0.5 - centre) / (view.field_px / 2)
        for count, size, centre in zip(counts, view.shape, view.centre_px[::-1], strict=True)
    )
    return x[None], y[:, None]


def enlarged(coarse: np.ndarray, view: View) -> np.ndarray:
    """A map on the `field_grid`, as float32 at the picture's size."""
    return cv2.resize(coarse.astype(np.float32), view.shape[::-1], interpolation=cv2.INTER_LINEAR)
