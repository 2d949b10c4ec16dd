"""TIFF files of more than 8 bits, or of several pages or channels."""

from typing import BinaryIO

import cv2
import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, PLANARCONFIG

from fundusforge.datasets.formats.pixel_codes import check_size
from fundusforge.errors import InputError

_MAX_PLANES = 32
# For each value of the orientation tag: whether to swap rows and columns, then the steps down and across.
_TURNS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


def read_tiff(file: BinaryIO, name: str, *, photograph: bool) -> np.ndarray | None:
    """The file's values, or None for an ordinary picture, which Pillow reads.

    A mask's pages may be its channels. Other further pages are refused, unless they are thumbnails.
    """
    try:
        return _read(file, name, photograph)
    except tifffile.TiffFileError as error:  # which is no ValueError in older versions
        raise ValueError(error) from error


def _read(file: BinaryIO, name: str, photograph: bool) -> np.ndarray | None:
    with tifffile.TiffFile(file, name="picture.tif") as tiff:
        page, series = tiff.pages.first, tiff.series[0]
        check_size((page.imagelength, page.imagewidth), name)
        full = sum(2 * each.aspage().imagewidth > page.imagewidth for each in tiff.pages[: _MAX_PLANES + 1])
        if full > 1:
            as_channels = (
                len(series) == len(tiff.pages) and page.samplesperpixel == 1 and len(series.shape) == 3
            )
            if photograph or not as_channels or min(series.shape) > _MAX_PLANES:
                raise InputError(
                    f"{name}: holds {len(tiff.pages)} pages; save each picture as a file of its own"
                )
            check_size(sorted(series.shape)[1:], name)
            return series.asarray()
        plain = page.samplesperpixel == 1 or page.photometric != PHOTOMETRIC.MINISBLACK
        if page.bitspersample <= 8 and plain:
            return None
        if page.samplesperpixel > _MAX_PLANES:
            raise ValueError(f"it has {page.samplesperpixel} channels")
        planar = page.planarconfig == PLANARCONFIG.SEPARATE and page.samplesperpixel > 1
        if page.compression in tifffile.TIFF.DECOMPRESSORS and page.bitspersample % 8 == 0:
            pixels = np.moveaxis(page.asarray(), 0, 2) if planar else page.asarray()
            if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
                pixels = ~pixels
            swap, down, across = _TURNS.get(page.tags.valueof("Orientation", 1), (0, 1, 1))
            return (pixels.swapaxes(0, 1) if swap else pixels)[::down, ::across]
        if planar:  # OpenCV would mix the planes up
            raise ValueError("planes of this compression need the package imagecodecs; install it")
    file.seek(0)
    return decode_deep(file.read())


def decode_deep(content: bytes) -> np.ndarray:
    """A PNG or TIFF with all its bits, of which Pillow would keep 8 for each colour."""
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("damaged, or of an unknown sample type")
    return (
        pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.ndim == 3 and pixels.shape[2] > 2 else pixels
    )
