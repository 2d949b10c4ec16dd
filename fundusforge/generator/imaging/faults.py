"""What spoils a photograph: blur, a small pupil, cataract, rim flare, eyelashes and dust. None moves a label.

The looks are our own assumptions. Each works in place on a (3, H, W) canvas, and costs nothing at strength 0.
"""

import cv2
import numpy as np

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.lighting import enlarged, field_grid
from fundusforge.generator.imaging.view import View
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.geometry.smoothing import wide_blur

_SMEAR_STEPS_A_PIXEL = 4

_SHADOW_WANDER, _SHADOW_RADII = 0.16, (0.4, 0.7)  # its centre's SD and its axes, in radii of the field
_SHADOW_COLOUR = (18, 14, 14)  # the stray light that is left in it

_HAZE_BLUR_UM = 45.0  # of the light that a cataract lets through
# Of the light that it scatters, some stays near enough for the disc to glow, some spreads over the field,
# and the rest is replaced by the lens's own glow, which is yellow in one eye and grey in another.
_HAZE_SCATTER = ((0.25, 0.42), (2.0, 0.22))  # SD in mm, and share
_HAZE_GLOW_SHARE = 1 - sum(share for _, share in _HAZE_SCATTER)
_HAZE_YELLOW, _HAZE_GREY = np.array([165, 110, 40]), np.array([130, 105, 85])
_HAZE_PATCHES, _HAZE_UNEVENNESS = 4, 0.12  # patches across the picture, and the SD of their glow

_FLARE_COLOUR = (165, 200, 205)  # grey levels far outside the field, at strength 1
_FLARE_REACH = (1.0, 1.0, 1.2)  # blue spreads furthest, and fringes the crescent
_FLARE_OFF_CENTRE, _FLARE_EDGE = 0.3, 0.1  # in radii of the field

_LASHES = 9
_LASH_LENGTHS, _LASH_WIDTHS, _LASH_LEAN = (0.35, 0.9), (0.025, 0.08), 0.18  # in radii; the SD of their slope
_LASH_COLOUR = (125, 135, 120)  # at a root, at strength 1

_DUST_RADII = (0.008, 0.05)  # of a speck, in radii of the field
_DUST_GLOW = np.array([22, 28, 26], np.float32)[:, None, None]
_DUST_SHADE = 0.3  # the most light that a speck takes


def spoil(canvas: np.ndarray, drawn: Drawn, streams: Streams, view: View) -> None:
    """Apply the drawn faults, in the order in which light meets them."""
    haze, px_per_um = drawn["optics.haze"], 0.001 / view.mm_per_px
    if defocus_um := float(np.hypot(drawn["optics.defocus_um"], _HAZE_BLUR_UM * haze)):
        for plane in canvas:
            plane[:] = wide_blur(plane, defocus_um * px_per_um)
    if drawn["optics.motion_um"]:
        _smear(canvas, drawn["optics.motion_um"] * px_per_um, np.pi * streams.quantile("motion's bearing"))
    if drawn["optics.shadow"]:
        _shade(canvas, drawn["optics.shadow"], streams.generator("shadow"), view)
    if haze:
        _veil(canvas, haze, streams.generator("haze"), view)
    if drawn["optics.flare"]:
        _flare(canvas, drawn["optics.flare"], 2 * np.pi * streams.quantile("flare's bearing"), view)
    if drawn["optics.lashes"]:
        _lashes(canvas, drawn["optics.lashes"], streams.generator("lashes"), view)
    if specks := round(drawn["optics.dust"]):
        _dust(canvas, streams.generator("dust").random((specks, 4)), view)


def _smear(canvas: np.ndarray, length_px: float, bearing: float) -> None:
    """Average along a straight path, each of whose steps is shared among its four nearest pixels."""
    reach = int(length_px / 2) + 1
    steps = _SMEAR_STEPS_A_PIXEL * 2 * reach
    path = ((np.arange(steps) + 0.5) / steps - 0.5) * length_px
    across, down = (
        np.maximum(1 - np.abs(np.arange(-reach, reach + 1)[:, None] - share * path), 0)
        for share in (np.cos(bearing), np.sin(bearing))
    )
    kernel = (down @ across.T / steps).astype(np.float32)
    for plane in canvas:
        plane[:] = cv2.filter2D(plane, -1, kernel)


def _shade(canvas: np.ndarray, depth: float, rng: np.random.Generator, view: View) -> None:
    """The dark patch where a small pupil blocks the ring of the flash."""
    x, y = field_grid(view)
    centre, axes = rng.normal(0, _SHADOW_WANDER, 2), rng.uniform(*_SHADOW_RADII, 2)
    radii = np.hypot((x - centre[0]) / axes[0], (y - centre[1]) / axes[1])
    shadow = enlarged(depth * np.exp(-(radii**2.5)), view)
    for plane, level in zip(canvas, _SHADOW_COLOUR, strict=True):
        plane += shadow * (level - plane)


def _veil(canvas: np.ndarray, haze: float, rng: np.random.Generator, view: View) -> None:
    """Scatter a share of the light, as a cataract does."""
    colour = _HAZE_YELLOW + rng.random() * (_HAZE_GREY - _HAZE_YELLOW)
    patches = 1 + _HAZE_UNEVENNESS * rng.standard_normal((_HAZE_PATCHES, _HAZE_PATCHES), np.float32)
    glow = cv2.resize(_HAZE_GLOW_SHARE * patches, view.shape[::-1], interpolation=cv2.INTER_CUBIC)
    for plane, level in zip(canvas, colour.tolist(), strict=True):
        scattered = level * glow
        for sigma_mm, share in _HAZE_SCATTER:
            cv2.scaleAdd(wide_blur(plane, sigma_mm / view.mm_per_px), share, scattered, scattered)
        cv2.addWeighted(plane, 1 - haze, scattered, haze, 0, plane)


def _flare(canvas: np.ndarray, strength: float, bearing: float, view: View) -> None:
    """The bright crescent that the iris throws when the camera is off centre."""
    x, y = field_grid(view)
    radii = np.hypot(x + _FLARE_OFF_CENTRE * np.cos(bearing), y + _FLARE_OFF_CENTRE * np.sin(bearing))
    inside = 1 + _FLARE_OFF_CENTRE * (1 - 0.6 * strength) - radii  # a stronger crescent is wider too
    for plane, level, reach in zip(canvas, _FLARE_COLOUR, _FLARE_REACH, strict=True):
        plane += enlarged(level * strength / (1 + np.exp(inside / (_FLARE_EDGE * reach))), view)


def _lashes(canvas: np.ndarray, strength: float, rng: np.random.Generator, view: View) -> None:
    """Lashes in the flash, far out of focus. The camera's optics put the upper lid's at the bottom."""
    x, y = field_grid(view)
    height, lean = np.maximum(1 - y, 0), rng.normal(0, _LASH_LEAN)
    streaks = np.zeros((y.size, x.size))
    for root in rng.uniform(-0.7, 0.7, _LASHES):
        length, width = rng.uniform(*_LASH_LENGTHS), rng.uniform(*_LASH_WIDTHS)
        across = x - root - height * (lean + rng.normal(0, _LASH_LEAN) * height)
        streaks += np.exp(-((across / width) ** 2) - (height / length) ** 2)
    glow = enlarged(strength * -np.expm1(-streaks), view)
    for plane, level in zip(canvas, _LASH_COLOUR, strict=True):
        plane += level * glow


def _dust(canvas: np.ndarray, specks: np.ndarray, view: View) -> None:
    """Out-of-focus specks: on the lens they glow as discs, and on the sensor they cast soft shadows."""
    for distance, bearing, size, kind in specks.tolist():
        place = np.sqrt(distance) * np.exp(2j * np.pi * bearing) * view.field_px / 2
        centre = complex(*view.to_scene(place.real + view.centre_px[0], place.imag + view.centre_px[1]))
        radius_mm = float(np.interp(size**2, (0, 1), _DUST_RADII)) * view.field_px / 2 * view.mm_per_px
        (rows, columns), x, y = view.patch(centre, 1.3 * radius_mm)
        radii = np.hypot(x - centre.real, y - centre.imag) / radius_mm
        if kind < 0.5:
            canvas[:, rows, columns] += _DUST_GLOW * (0.3 + 1.4 * kind) * np.clip((1.3 - radii) / 0.6, 0, 1)
        else:
            canvas[:, rows, columns] *= 1 - _DUST_SHADE * kind * np.maximum(1 - (radii / 1.3) ** 2, 0) ** 2
