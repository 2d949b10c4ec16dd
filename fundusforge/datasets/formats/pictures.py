"""Picture files: photographs, masks, probability maps and colour-coded labels."""

import gzip
import io
import logging
import struct
import tokenize
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from os import PathLike
from pathlib import Path
from typing import BinaryIO, cast

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin

from fundusforge.datasets.arguments import StrPath
from fundusforge.datasets.formats.pixel_codes import (
    ARTERY_VEIN_COLOURS,
    MAX_PIXELS,
    Colour,
    as_rgb,
    check_size,
    picture_shaped,
)
from fundusforge.datasets.formats.pixel_codes import size_text as size_text
from fundusforge.datasets.formats.png import encode_png
from fundusforge.errors import InputError

_USUAL_SUFFIXES = frozenset((".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".npy", ".dcm", ".dicom"))
# Pillow knows these, but has no decoder for them, or would start another program.
_NOT_PICTURES = frozenset(("BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"))
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_LABEL_PALETTE = [0, 0, 0, 128, 0, 0, 0, 128, 0]  # how the palette of Pascal VOC and labelme begins
_ENDINGS = {"PNG": b"IEND\xaeB`\x82", "JPEG": b"\xff\xd9"}
# What the decoders raise on a damaged file.
_DAMAGE = (
    *(OSError, ValueError, SyntaxError, EOFError, LookupError, TypeError, ArithmeticError),
    *(struct.error, zlib.error, tokenize.TokenError, cv2.error),
)
_SUBSAMPLINGS = {0: "4:4:4", 1: "4:2:2", 2: "4:2:0"}


def picture_name(path: Path) -> str | None:
    """A picture file's name without its extension (and ``.gz``); None for other and for hidden files.

    A DICOM file often has no extension, and is then told by its content.
    """
    if path.name.startswith("."):
        return None
    if (name := without_picture_suffix(path.name)) != path.name:
        return name
    return name if path.name != "DICOMDIR" and _is_dicom(_start(path)) else None


def without_picture_suffix(name: str) -> str:
    """A file's name without the extension of a picture, if it has one."""
    stem, dot, suffix = (name[:-3] if name.lower().endswith(".gz") else name).rpartition(".")
    suffix = dot + suffix.lower()
    return stem if stem and (suffix in _USUAL_SUFFIXES or suffix in _pillow_suffixes()) else name


def read_image(path: StrPath) -> np.ndarray:
    """A photograph as (H, W, 3) uint8 RGB, turned upright as its EXIF tag says."""
    return as_rgb(read_pixels(path, photograph=True), str(path))


def as_image(image: np.ndarray | StrPath) -> np.ndarray:
    """(H, W, 3) uint8 RGB from a path, or from a grey, RGB or RGBA array of 8 to 16 bits or floats to 1."""
    if isinstance(image, str | PathLike):
        return read_image(image)
    pixels = picture_shaped(np.asarray(image), "The photograph")
    check_size(pixels.shape, "The photograph")
    return as_rgb(pixels, "The photograph")


def read_um_per_px(path: StrPath) -> float | None:
    """The scale that a photograph's file records, which only DICOM does."""
    if not _is_dicom(_start(path)):
        return None
    from fundusforge.datasets.formats.containers.dicom import dicom_um_per_px

    with _opened(path) as file:
        return dicom_um_per_px(file)


def read_jpeg_coding(path: StrPath) -> tuple[np.ndarray, str] | None:
    """A colour JPEG's (2, 64) luma and chroma tables and its subsampling; None for any other picture."""
    with _opened(path) as file:
        if _is_dicom(start := _start(path)):
            from fundusforge.datasets.formats.containers.dicom import dicom_jpeg

            file = io.BytesIO(start := dicom_jpeg(file) or b"")
        if not start.startswith(b"\xff\xd8"):
            return None
        picture = cast(JpegImagePlugin.JpegImageFile, Image.open(file))
        if (subsampling := _SUBSAMPLINGS.get(JpegImagePlugin.get_sampling(picture))) is None:
            return None
        return np.array([picture.quantization[layer[3]] for layer in picture.layer[:2]]), subsampling


def is_jpeg(path: StrPath) -> bool:
    """Whether a file is a JPEG, whatever its name."""
    return _start(path).startswith(b"\xff\xd8")


def write_png(path: StrPath, pixels: np.ndarray) -> None:
    """Write an RGB or grey array of 8 or 16 bits, or a mask as 0 and 255, making the folder if need be."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(encode_png(pixels))


def paint_labels(labels: np.ndarray, colours: Mapping[Colour, int] = ARTERY_VEIN_COLOURS) -> np.ndarray:
    """The (H, W, 3) picture of a uint8 label map."""
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[list(colours.values()), 0] = list(colours)
    return cv2.applyColorMap(labels, palette)


def read_pixels(path: StrPath, *, photograph: bool = False) -> np.ndarray:
    """The values of a mask's or a photograph's file, with a palette resolved to its colours."""
    name = str(path)
    with _opened(path) as file:
        if Path(path).suffix.lower() == ".npy":
            mapped = picture_shaped(np.lib.format.open_memmap(path, mode="r"), name, channels=32)
            check_size(mapped.shape, name)
            return np.array(mapped)
        start = file.read(132)
        file.seek(0)
        if _is_dicom(start):
            from fundusforge.datasets.formats.containers.dicom import read_dicom

            return read_dicom(file, name)
        is_deep_png = start.startswith(b"\x89PNG") and start[24:26] in (b"\x10\x02", b"\x10\x06")
        if is_deep_png or start.startswith(_TIFF_STARTS):
            from fundusforge.datasets.formats.containers import tiff

            if is_deep_png:
                check_size(Image.open(file).size[::-1], name)
                file.seek(0)
                return tiff.decode_deep(file.read())
            if (pixels := tiff.read_tiff(file, name, photograph=photograph)) is not None:
                return pixels
        return _pillow_pixels(file, name, photograph)


def _pillow_pixels(file: BinaryIO, name: str, photograph: bool) -> np.ndarray:
    picture = Image.open(file)
    if picture.format in _NOT_PICTURES:
        raise Image.UnidentifiedImageError
    check_size(picture.size[::-1], name)
    # A camera's JPEG may carry a preview as a second frame, and a TIFF's pages have been counted.
    if picture.format not in ("MPO", "TIFF", "PSD") and getattr(picture, "is_animated", False):
        raise InputError(f"{name}: holds several frames; save each picture as a file of its own")
    if (pixels := _plain_rgb(picture, file)) is not None:
        return pixels
    if picture.mode == "RGB" and picture.format in ("PPM", "JPEG2000"):
        file.seek(0)  # Pillow would keep only the top 8 of their 16 bits.
        deep = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        if deep is not None and deep.dtype == np.uint16:
            return deep[..., ::-1]
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode == "P" and not photograph and (picture.getpalette() or [])[:9] == _LABEL_PALETTE:
        return np.array(picture)
    if picture.mode in ("P", "PA", "CMYK", "YCbCr", "LAB"):
        return np.array(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
    pixels = np.array(picture.convert("L") if picture.mode == "1" else picture)
    if picture.mode == "LA" and not photograph:  # grey and its transparency, unless they are two masks
        grey, alpha = pixels[..., 0], pixels[..., 1]
        if alpha.min() == alpha.max() > 0 or np.array_equal(grey, alpha):
            return grey
        return alpha if grey.min() == grey.max() else pixels
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _plain_rgb(picture: Image.Image, file: BinaryIO) -> np.ndarray | None:
    """An upright, complete RGB PNG or JPEG, which OpenCV decodes to the same pixels, and sooner."""
    if picture.mode != "RGB" or picture.format not in _ENDINGS:
        return None
    file.seek(0)
    content = file.read()
    # A PNG's own getexif would decode it, to look for a tag after the pixels.
    turned = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1) != 1 or b"eXIf" in content
    if turned or not content.endswith(_ENDINGS[picture.format]):
        return None
    return cv2.imdecode(
        np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    )


@cache
def _pillow_suffixes() -> frozenset[str]:
    formats = Image.registered_extensions().items()
    readable = Image.OPEN.keys() - _NOT_PICTURES | {"MPO"}
    return frozenset(suffix for suffix, name in formats if name in readable)


def _start(path: StrPath) -> bytes:
    """A file's first bytes, which tell its format; none if it cannot be read."""
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(132)
    return b""


def _is_dicom(start: bytes) -> bool:
    return start[128:132] == b"DICM"


class _Gzipped(gzip.GzipFile):
    """Without a file number, from which Pillow would take the packed size for the picture's."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


@contextmanager
def _opened(path: StrPath) -> Iterator[BinaryIO]:
    """A picture's file. Whatever goes wrong in reading it becomes an `InputError` that names it."""
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # It remarks on metadata, as Pillow does.
    opener = _Gzipped if Path(path).suffix.lower() == ".gz" else open
    try:
        with warnings.catch_warnings(action="ignore"), opener(path, "rb") as file:
            yield cast(BinaryIO, file)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: is larger than the limit of {MAX_PIXELS:,} pixels") from error
    except _DAMAGE as error:
        cause = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"{path}: cannot be read as a picture: {cause}") from error
