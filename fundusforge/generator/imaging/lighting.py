"""How much light each part of the picture gets."""

import cv2
import numpy as np

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.view import View
from fundusforge.generator.recipes.parameters import Drawn

NOMINAL_VIGNETTE = 0.2  # what `learn` divides out of photographs, and the mean of optics.vignette
_MAP_PX = 192  # light is worked out on a map about this wide, and enlarged
_GAMMA = 2.2  # stops are in linear light, and grey levels are not


def vignette(radii_squared: np.ndarray, loss: float) -> np.ndarray:
    """The share of the light that is left, by squared distance from the axis in radii of the field."""
    return 1 - loss * np.minimum(radii_squared, 1.02) ** 2


def light(drawn: Drawn, streams: Streams, view: View) -> np.ndarray:
    """(H, W) float32 gain."""
    x, y = field_grid(view)
    bearing = 2 * np.pi * streams.quantile("light's bearing")
    slope = 1 + drawn["optics.uneven_light"] * (x * np.cos(bearing) + y * np.sin(bearing))
    gain = vignette(x**2 + y**2, drawn["optics.vignette"]) * np.maximum(slope, 0)
    return enlarged(gain * 2 ** (drawn["optics.exposure_stops"] / _GAMMA), view)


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
