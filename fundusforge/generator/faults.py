"""What spoils a photograph: defocus, motion, cataract haze, rim flare and dust. None moves a label.

The looks are our own assumptions. Each works in place on a (3, H, W) canvas, and costs nothing at strength 0.
"""

import cv2
import numpy as np

from fundusforge.generator.lighting import enlarged, field_grid
from fundusforge.generator.parameters import Drawn
from fundusforge.generator.streams import Streams
from fundusforge.generator.view import View

_HAZE_SCATTER_MM, _HAZE_BLUR_UM = 2.0, 45.0  # the wide and the narrow part of a cataract's blur
_HAZE_BACKSCATTER = np.array([135, 100, 58], np.float32)  # the yellowed lens's own glow
_FLARE_COLOUR = np.array([150, 170, 130], np.float32)
_DUST_RADII = (0.008, 0.04)  # of a speck, in radii of the field
_DUST_GLOW = np.array([22, 28, 26], np.float32)[:, None, None]


def spoil(canvas: np.ndarray, drawn: Drawn, streams: Streams, view: View) -> None:
    """Apply the drawn faults, in the order in which light meets them."""
    haze, px_per_um = drawn["optics.haze"], 0.001 / view.mm_per_px
    if defocus_um := float(np.hypot(drawn["optics.defocus_um"], _HAZE_BLUR_UM * haze)):
        for plane in canvas:
            plane[:] = _wide_blur(plane, defocus_um * px_per_um)
    if drawn["optics.motion_um"]:
        _smear(canvas, drawn["optics.motion_um"] * px_per_um, np.pi * streams.quantile("motion's bearing"))
    if haze:
        for plane, glow in zip(canvas, _HAZE_BACKSCATTER, strict=True):
            plane += haze * (0.6 * _wide_blur(plane, _HAZE_SCATTER_MM / view.mm_per_px) + 0.4 * glow - plane)
    if drawn["optics.flare"]:
        _flare(canvas, drawn["optics.flare"], 2 * np.pi * streams.quantile("flare's bearing"), view)
    if specks := round(drawn["optics.dust"]):
        _dust(canvas, streams.generator("dust").random((specks, 4)), view)


def _wide_blur(plane: np.ndarray, sigma_px: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with its width."""
    factor = min(int(sigma_px / 3), min(plane.shape) // 4)
    if factor < 2:
        return cv2.GaussianBlur(plane, (0, 0), sigma_px)
    small = cv2.resize(
        plane, (plane.shape[1] // factor, plane.shape[0] // factor), interpolation=cv2.INTER_AREA
    )
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma_px / factor), plane.shape[::-1])


def _smear(canvas: np.ndarray, length_px: float, bearing: float) -> None:
    offsets = np.arange(-int(length_px / 2) - 1, int(length_px / 2) + 2)
    turned = (offsets + 1j * offsets[:, None]) * np.exp(-1j * bearing)
    line = np.clip(length_px / 2 + 0.5 - np.abs(turned.real), 0, 1) * np.clip(1 - np.abs(turned.imag), 0, 1)
    for plane in canvas:
        plane[:] = cv2.filter2D(plane, -1, (line / line.sum()).astype(np.float32))


def _flare(canvas: np.ndarray, strength: float, bearing: float, view: View) -> None:
    """The bright crescent that the iris throws when the camera is off centre."""
    x, y = field_grid(view)
    from_ring = np.hypot(x + 0.3 * np.cos(bearing), y + 0.3 * np.sin(bearing))
    crescent = enlarged(strength / (1 + np.exp((1.25 - 0.2 * strength - from_ring) / 0.07)), view)
    for plane, level in zip(canvas, _FLARE_COLOUR, strict=True):
        plane += level * crescent


def _dust(canvas: np.ndarray, specks: np.ndarray, view: View) -> None:
    """Out-of-focus specks: on the lens they glow, and on the sensor they shade."""
    for distance, bearing, size, kind in specks.tolist():
        place = np.sqrt(distance) * np.exp(2j * np.pi * bearing) * view.field_px / 2
        centre = complex(*view.to_scene(place.real + view.shape[1] / 2, place.imag + view.shape[0] / 2))
        radius_mm = float(np.interp(size**2, (0, 1), _DUST_RADII)) * view.field_px / 2 * view.mm_per_px
        (rows, columns), x, y = view.patch(centre, 1.3 * radius_mm)
        speck = np.clip((1.3 - np.hypot(x - centre.real, y - centre.imag) / radius_mm) / 0.6, 0, 1)
        if kind < 0.5:
            canvas[:, rows, columns] += _DUST_GLOW * (0.5 + kind) * speck
        else:
            canvas[:, rows, columns] *= 1 - 0.35 * kind * speck
