"""Arrays as people encode them, brought to the one form that the package uses for each kind of picture.

``name`` is what an error calls the array.
"""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from fundusforge.errors import InputError
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN

Colour = tuple[int, int, int]

MAX_PIXELS = 64_000_000  # five times the largest public fundus photographs
BLACK, RED, GREEN, BLUE = (0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)
ARTERY_VEIN_COLOURS = {BLACK: 0, RED: ARTERY, BLUE: VEIN, GREEN: CROSSING}
# Touched-up outlines leave a few in-between colours, as in three of HRF's artery/vein maps.
_COLOUR_TOLERANCE, _STRAY_SHARE = 64, 0.02
_PHOTOGRAPH_SHADES = 256  # more colours than a palette holds
_BOTH_COLOURS = {(255, 0, 255): CROSSING, (255, 255, 255): CROSSING}  # red with blue, and RITE's "uncertain"
_STUCK_SHARE = 1e-4  # of a sensor's values may lie beyond its range
_BIT_DEPTHS = (8, 10, 12, 14, 16)


def as_rgb(pixels: np.ndarray, name: str) -> np.ndarray:
    """(H, W, 3) uint8 from grey, RGB or RGBA of 8 to 16 bits, or of floats from 0 to 1."""
    pixels = picture_shaped(pixels, name)
    pixels = pixels[..., : 3 if pixels.shape[2] >= 3 else 1] if pixels.ndim == 3 else pixels
    if pixels.dtype != np.uint8 and pixels.dtype.kind in "ui" and 0 <= pixels.min() <= pixels.max() < 2**16:
        pixels = np.minimum(pixels >> (_bit_depth(pixels.astype(np.uint16, copy=False)) - 8), 255).astype(
            np.uint8
        )
    elif pixels.dtype.kind == "f" and 0 <= pixels.min() <= pixels.max() <= 1:
        pixels = np.rint(pixels * 255).astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise InputError(f"{name}: holds {pixels.dtype}; expected 8 to 16 bits, or floats from 0 to 1")
    if pixels.ndim == 3 and pixels.shape[2] >= 3:
        return np.ascontiguousarray(pixels[..., :3])
    return cv2.cvtColor(np.atleast_3d(pixels)[..., 0], cv2.COLOR_GRAY2RGB)


def as_probability(values: np.ndarray, name: str) -> np.ndarray:
    """(H, W) uint8 from 0 to 255, or float from 0 to 1. A mask, however coded, becomes 0 and 255.

    NaN is kept, for the caller to count as a failure.
    """
    values = picture_shaped(np.asarray(values), name)
    if values.ndim == 3:
        if values.shape[2] == 2 or has_colour(values):
            raise InputError(f"{name}: expected one value for each pixel, found {values.shape[2]} channels")
        values = np.ascontiguousarray(values[..., 0])
    if values.dtype == bool:
        return values.view(np.uint8) * np.uint8(255)
    low, high = values.min(), values.max()
    if values.dtype.kind == "f":
        if np.isnan(high) or 0 <= low <= high <= 1:
            return values.astype(np.promote_types(values.dtype, np.float32), copy=False)
        if high != 255 and not np.array_equal(values, np.rint(values)):
            raise InputError(f"{name}: holds values from {low:g} to {high:g}; probabilities lie in 0 to 1")
    if low < 0 or high > 65535:
        raise InputError(f"{name}: holds values from {low} to {high}; expected 0 to 1, 255 or 65535")
    if high > 255 or (values.dtype == np.uint16 and high not in (0, 1, 255)):
        return values.astype(np.float32) / 65535
    values = values.astype(np.uint8, copy=False)
    return values * np.uint8(255) if high == 1 else values


def as_labels(
    pixels: np.ndarray,
    name: str,
    colours: Mapping[Colour, int] = ARTERY_VEIN_COLOURS,
    *,
    blended: bool = False,
) -> np.ndarray:
    """(H, W) uint8 labels, from a picture in ``colours`` or a grey one that holds the labels themselves.

    Each pixel takes the nearest colour. Other colours are refused, unless they may be ``blended``.
    """
    pixels = picture_shaped(np.asarray(pixels), name)
    if has_colour(pixels):
        further = _BOTH_COLOURS if colours == ARTERY_VEIN_COLOURS and not blended else {}
        return _nearest_colours(pixels[..., :3], name, {**colours, **further}, blended)
    grey = np.atleast_3d(pixels)[..., 0]
    if any(red == green == blue > 0 for red, green, blue in colours):
        return _nearest_colours(np.dstack([grey] * 3), name, colours, blended)
    known = sorted(set(colours.values()))
    if grey.dtype == np.uint8 and set(range(int(grey.max()) + 1)) <= set(known):
        return np.ascontiguousarray(grey)
    found = np.unique(grey[grey != 0])
    if not np.isin(found, known).all():
        odd = np.setdiff1d(found, known)[0]
        raise InputError(
            f"{name}: unknown colour code: grey {odd}. Expected greys {known} or {list(colours)}"
        )
    return np.ascontiguousarray(grey, np.uint8)


def picture_shaped(values: np.ndarray, name: str, channels: int = 4) -> np.ndarray:
    """(H, W) or (H, W, C) numbers, without the leading axes of a batch of one. Channels may come first."""
    while values.ndim > 2 and len(values) == 1:
        values = values[0]
    if (
        values.ndim == 3
        and len(values) <= channels
        and len(values) < min(values.shape[1:])
        and values.shape[2] > 4
    ):
        values = np.moveaxis(values, 0, 2)
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= channels)
    if not shaped or not values.size or values.dtype.kind not in "buif":
        raise InputError(
            f"{name}: expected a picture of numbers, found {values.dtype} of shape {values.shape}"
        )
    return values


def has_colour(pixels: np.ndarray) -> bool:
    """Whether any pixel is not grey."""
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return False
    if pixels.dtype == np.uint8:
        red, green, blue, *_ = cv2.split(pixels)
        return bool(cv2.norm(red, green, cv2.NORM_INF) or cv2.norm(red, blue, cv2.NORM_INF))
    return any(not np.array_equal(pixels[..., 0], pixels[..., other], equal_nan=True) for other in (1, 2))


def check_size(shape: Sequence[int], name: str) -> None:
    """Refuse a picture with no pixels, or with more than MAX_PIXELS."""
    if not 0 < shape[0] * shape[1] <= MAX_PIXELS:
        raise InputError(f"{name}: is {size_text(shape)}; a picture has from 1 to {MAX_PIXELS:,} pixels")


def size_text(shape: Sequence[int]) -> str:
    """An array's shape as people give a picture's size: WIDTHxHEIGHT."""
    return f"{shape[1]}x{shape[0]}"


def _bit_depth(pixels: np.ndarray) -> int:
    """How many of a photograph's 16 bits its camera filled. White lettering and stuck pixels are left out."""
    high = int(pixels.max(where=pixels < 65535, initial=0))
    low_bytes = pixels.astype(np.uint8)
    if not high or not low_bytes.any() or np.array_equal(low_bytes, pixels >> 8):
        return 16  # 8 bits that were widened, however dark
    values, stuck = pixels[pixels < 65535], _STUCK_SHARE * pixels.size
    return next(depth for depth in _BIT_DEPTHS if np.count_nonzero(values > 2**depth - 1) <= stuck)


def _nearest_colours(rgb: np.ndarray, name: str, colours: Mapping[Colour, int], blended: bool) -> np.ndarray:
    rgb = as_probability(rgb.reshape(len(rgb), -1), name).reshape(rgb.shape)
    if rgb.dtype != np.uint8:
        rgb = np.rint(np.nan_to_num(rgb) * 255).astype(np.uint8)
    codes, palette = np.array(list(colours.values()), np.uint8), np.array(list(colours), np.int32)
    background = tuple(palette[codes.argmin()].tolist())
    marked = np.flatnonzero(cv2.inRange(rgb, background, background) == 0)
    packed = rgb.reshape(-1, 3)[marked] @ np.array([1 << 16, 1 << 8, 1], np.int32)
    shades, shade_of, counts = np.unique(packed, return_inverse=True, return_counts=True)
    shades = (shades[:, None] >> np.array([16, 8, 0])) & 255
    gaps = np.linalg.norm(shades[:, None] - palette, axis=2)
    stray = counts * (gaps.min(axis=1) > _COLOUR_TOLERANCE * (3 if blended else 1))
    if stray.sum() > _STRAY_SHARE * len(marked):
        odd = tuple(shades[stray.argmax()].tolist())
        hint = ". Is it a photograph?" if len(shades) > _PHOTOGRAPH_SHADES else ""
        raise InputError(f"{name}: unknown colour code: RGB {odd}. Expected only {list(colours)}{hint}")
    labels = np.full(rgb.shape[:2], codes.min())
    labels.ravel()[marked] = codes[gaps.argmin(axis=1)][shade_of]
    return labels
