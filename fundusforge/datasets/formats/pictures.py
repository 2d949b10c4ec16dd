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

from fundusforge.datasets.formats.pixel_codes import (
    ARTERY_VEIN_COLOURS,
    Colour,
    as_labels,
    as_probability,
    as_rgb,
    has_colour,
    picture_shaped,
)
from fundusforge.datasets.formats.png import encode_png
from fundusforge.errors import InputError

StrPath = str | PathLike[str]

MAX_PIXELS = 64_000_000  # five times the largest public fundus photographs
PICTURE_SUFFIXES = frozenset(
    (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".bmp", ".ppm", ".pgm", ".pbm", ".webp", ".npy")
)

# A JPEG is a mask with ringing if its mid greys are under this share of its bright pixels. Ours: masks
# saved at quality 30 stay below it, and probability maps lie several times above.
_MID_GREYS, _RINGING_SHARE = (112, 143), 0.02


def picture_name(path: Path) -> str | None:
    """A picture file's name without its extension (and ``.gz``); None for other and for hidden files."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return plain.stem if plain.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".") else None


def read_image(path: StrPath) -> np.ndarray:
    """A photograph as (H, W, 3) uint8 RGB, turned upright as its EXIF tag says."""
    return as_rgb(read_pixels(path), str(path))


def as_image(image: np.ndarray | StrPath) -> np.ndarray:
    """(H, W, 3) uint8 RGB from a path, or from a grey, RGB or RGBA array of 8 or 16 bits or floats to 1."""
    if isinstance(image, str | PathLike):
        return read_image(image)
    pixels = picture_shaped(np.asarray(image), "The photograph")
    check_size(pixels.shape, "The photograph")
    return as_rgb(pixels, "The photograph")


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
    return has_colour(read_pixels(path))


def write_png(path: StrPath, pixels: np.ndarray) -> None:
    """Write an RGB or grey array of 8 or 16 bits, or a mask as 0 and 255, making the folder if need be."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(encode_png(pixels))


def paint_labels(labels: np.ndarray, colours: Mapping[Colour, int] = ARTERY_VEIN_COLOURS) -> np.ndarray:
    """The (H, W, 3) picture of a uint8 label map."""
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[list(colours.values()), 0] = list(colours)
    return cv2.applyColorMap(labels, palette)


def read_pixels(path: StrPath) -> np.ndarray:
    """A picture or ``.npy`` file's values, with a palette resolved to its colours."""
    suffix = Path(path).suffix.lower()
    with _reading(path):
        if suffix == ".npy":
            return _read_array(path)
        with (gzip.open if suffix == ".gz" else open)(path, "rb") as file:
            if suffix in (".tif", ".tiff") and _is_deep_tiff(path):
                return _decode_deep(path)
            picture = Image.open(cast(BinaryIO, file))
            check_size(picture.size[::-1], str(path))
            if suffix == ".png" and picture.mode.startswith("RGB") and "16" in str(picture.tile[0].args):
                return _decode_deep(path)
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


def _is_jpeg(path: StrPath) -> bool:
    return Path(path).suffix.lower() in (".jpg", ".jpeg")


def _is_deep_tiff(path: StrPath) -> bool:
    """Whether a TIFF has more bits than Pillow keeps: 8 a colour channel, or 32 of grey."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        check_size((page.imagelength, page.imagewidth), str(path))
        return page.bitspersample > (32 if page.samplesperpixel == 1 else 8)


def _decode_deep(path: StrPath) -> np.ndarray:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("damaged, or of an unknown sample type")
    return (
        pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.ndim == 3 and pixels.shape[2] > 2 else pixels
    )


def _read_array(path: StrPath) -> np.ndarray:
    mapped = picture_shaped(np.lib.format.open_memmap(path, mode="r"), str(path))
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
