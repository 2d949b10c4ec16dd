"""Picture files: photographs, masks, probability maps and colour-coded labels."""

import gzip
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO, cast

import cv2
import numpy as np
from PIL import Image, ImageOps

from fundusforge.errors import InputError
from fundusforge.graph import ARTERY, CROSSING, VEIN

StrPath = str | PathLike[str]
Colour = tuple[int, int, int]

MAX_PIXELS = 64_000_000  # five times the largest public fundus photographs
PICTURE_SUFFIXES = frozenset(
    (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".bmp", ".ppm", ".pgm", ".pbm", ".webp", ".npy")
)
BLACK, RED, GREEN, BLUE = (0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)
ARTERY_VEIN_COLOURS = {BLACK: 0, RED: ARTERY, BLUE: VEIN, GREEN: CROSSING}

# A JPEG is a mask with ringing if its mid greys are under this share of its bright pixels. Ours: masks
# saved at quality 30 stay below it, and probability maps lie several times above.
_MID_GREYS, _RINGING_SHARE = (112, 143), 0.02
# Touched-up outlines leave a few in-between colours, as in three of HRF's artery/vein maps.
_COLOUR_TOLERANCE, _STRAY_SHARE = 64, 0.02


def picture_name(path: Path) -> str | None:
    """A picture file's name without its extension (and ``.gz``); None for other and for hidden files."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return plain.stem if plain.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".") else None


def read_image(path: StrPath) -> np.ndarray:
    """A photograph as (H, W, 3) uint8 RGB, turned upright as its EXIF tag says."""
    return _as_rgb(read_pixels(path), str(path))


def as_image(image: np.ndarray | StrPath) -> np.ndarray:
    """(H, W, 3) uint8 RGB from a path, or from a grey, RGB or RGBA array of 8 or 16 bits or floats to 1."""
    if isinstance(image, str | PathLike):
        return read_image(image)
    pixels = _picture_shaped(np.asarray(image), "The photograph")
    check_size(pixels.shape, "The photograph")
    return _as_rgb(pixels, "The photograph")


def read_probability(path: StrPath) -> np.ndarray:
    """A mask or probability map in any usual encoding, as `as_probability` gives it."""
    pixels = read_pixels(path)
    if not _is_jpeg(path):
        return as_probability(pixels, str(path))
    grey = as_probability(pixels.max(axis=2) if pixels.ndim == 3 else pixels, str(path))
    bright = cv2.compare(grey, 127, cv2.CMP_GT)
    ringing = cv2.countNonZero(cv2.inRange(grey, *_MID_GREYS)) < _RINGING_SHARE * cv2.countNonZero(bright)
    return bright if ringing else grey


def read_mask(path: StrPath) -> np.ndarray:
    """A true mask as (H, W) bool: the pixels above half of the file's brightest value."""
    values = read_probability(path)
    brightest = values.max()
    if np.isnan(brightest):
        raise InputError(f"{path}: a true mask cannot hold NaN")
    return values > (brightest // 2 if values.dtype == np.uint8 else brightest / 2)


def read_labels(
    path: StrPath, colours: Mapping[Colour, int] = ARTERY_VEIN_COLOURS, *, blended: bool = False
) -> np.ndarray:
    """A colour-coded label map, as `as_labels` gives it."""
    return as_labels(read_pixels(path), str(path), colours, blended=blended or _is_jpeg(path))


def is_coloured(path: StrPath) -> bool:
    """Whether any pixel of a picture is not grey."""
    return _is_coloured(read_pixels(path))


def write_png(path: StrPath, pixels: np.ndarray) -> None:
    """Write an RGB or grey uint8 array, or a mask as 0 and 255, making the folder if need be."""
    if pixels.dtype == bool:
        pixels = pixels.view(np.uint8) * np.uint8(255)
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(cv2.imencode(".png", pixels)[1])


def paint_labels(labels: np.ndarray, colours: Mapping[Colour, int] = ARTERY_VEIN_COLOURS) -> np.ndarray:
    """The (H, W, 3) picture of a uint8 label map."""
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[list(colours.values()), 0] = list(colours)
    return cv2.applyColorMap(labels, palette)


def read_pixels(path: StrPath) -> np.ndarray:
    """A picture or ``.npy`` file's values, with a palette resolved to its colours."""
    with _reading(path):
        if Path(path).suffix.lower() == ".npy":
            return _read_array(path)
        opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
        with opener(path, "rb") as file:
            if _is_deep_tiff(path):
                return _read_deep_tiff(path)
            picture = Image.open(cast(BinaryIO, file))
            check_size(picture.size[::-1], str(path))
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode in ("P", "PA", "CMYK", "YCbCr", "LAB"):
                return np.array(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
            pixels = np.array(picture.convert("L") if picture.mode == "1" else picture)
            return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def check_size(shape: tuple[int, ...], name: str) -> None:
    """Refuse a picture with no pixels, or with more than MAX_PIXELS."""
    if not 0 < shape[0] * shape[1] <= MAX_PIXELS:
        raise InputError(f"{name}: is {size_text(shape)}; a picture has from 1 to {MAX_PIXELS:,} pixels")


def size_text(shape: tuple[int, ...]) -> str:
    """An array's shape as people give a picture's size: WIDTHxHEIGHT."""
    return f"{shape[1]}x{shape[0]}"


def as_probability(values: np.ndarray, name: str) -> np.ndarray:
    """(H, W) uint8 from 0 to 255, or float from 0 to 1. A mask, however coded, becomes 0 and 255.

    NaN is kept, for the caller to count as a failure. ``name`` is what an error calls the array.
    """
    values = _one_channel(_picture_shaped(np.asarray(values), name), name)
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
    if high > 255:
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
    pixels = _picture_shaped(np.asarray(pixels), name)
    if _is_coloured(pixels):
        return _nearest_colours(pixels[..., :3], name, colours, blended)
    grey = np.atleast_3d(pixels)[..., 0]
    found, known = np.unique(grey[grey != 0]), sorted(set(colours.values()))
    if not np.isin(found, known).all():
        odd = np.setdiff1d(found, known)[0]
        raise InputError(
            f"{name}: unknown colour code: grey {odd}. Expected greys {known} or {list(colours)}"
        )
    return np.ascontiguousarray(grey, np.uint8)


def _as_rgb(pixels: np.ndarray, name: str) -> np.ndarray:
    if pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    elif pixels.dtype.kind == "f" and 0 <= pixels.min() <= pixels.max() <= 1:
        pixels = np.rint(pixels * 255).astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise InputError(f"{name}: holds {pixels.dtype}; expected 8 or 16 bits, or floats from 0 to 1")
    if pixels.ndim == 3 and pixels.shape[2] >= 3:
        return np.ascontiguousarray(pixels[..., :3])
    return cv2.cvtColor(np.atleast_3d(pixels)[..., 0], cv2.COLOR_GRAY2RGB)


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
        raise InputError(f"{name}: unknown colour code: RGB {odd}. Expected only {list(colours)}")
    labels = np.full(rgb.shape[:2], codes.min())
    labels.ravel()[marked] = codes[gaps.argmin(axis=1)][shade_of]
    return labels


def _picture_shaped(values: np.ndarray, name: str) -> np.ndarray:
    while values.ndim > 2 and len(values) == 1:
        values = values[0]
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not shaped or not values.size or values.dtype.kind not in "buif":
        raise InputError(
            f"{name}: expected a picture of numbers, found {values.dtype} of shape {values.shape}"
        )
    return values


def _is_coloured(pixels: np.ndarray) -> bool:
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return False
    return any(not np.array_equal(pixels[..., 0], pixels[..., other], equal_nan=True) for other in (1, 2))


def _one_channel(pixels: np.ndarray, name: str) -> np.ndarray:
    """The one layer of information in a grey, coloured or transparent picture of a mask."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if alpha.min() != alpha.max():
            shown = pixels[alpha > 0]
            if (shown == shown[0]).all():
                return np.ascontiguousarray(alpha)
            pixels = pixels * (alpha > 0)[..., None]
    if not _is_coloured(pixels):
        return np.ascontiguousarray(pixels[..., 0])
    brightness = pixels @ np.ones(3, np.float32)
    bright, dark = brightness == np.max(brightness), brightness == np.min(brightness)
    if (bright != dark).all():
        return bright
    used = [channel for channel in range(3) if pixels[..., channel].any()]
    if len(used) > 1:
        raise InputError(f"{name}: unknown colour code: a mask is grey or has two colours, but this has more")
    return np.ascontiguousarray(pixels[..., used[0]])


def _is_jpeg(path: StrPath) -> bool:
    return Path(path).suffix.lower() in (".jpg", ".jpeg")


def _is_deep_tiff(path: StrPath) -> bool:
    """Whether this is a TIFF of a sample type that Pillow lacks, such as float64."""
    if Path(path).suffix.lower() not in (".tif", ".tiff"):
        return False
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        check_size((page.imagelength, page.imagewidth), str(path))
        return page.bitspersample > 32 or (page.dtype is not None and page.dtype.name == "float16")


def _read_deep_tiff(path: StrPath) -> np.ndarray:
    import tifffile

    return tifffile.imread(path, key=0)


def _read_array(path: StrPath) -> np.ndarray:
    mapped = _picture_shaped(np.lib.format.open_memmap(path, mode="r"), str(path))
    check_size(mapped.shape, str(path))
    return np.array(mapped)


@contextmanager
def _reading(path: StrPath) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's remarks on metadata, and on sizes that we limit
            yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: is larger than the limit of {MAX_PIXELS:,} pixels") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"{path}: cannot be read as a picture: {cause}") from error
