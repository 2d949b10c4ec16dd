"""DICOM photographs, through pydicom."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom.encaps import generate_frames
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels import apply_color_lut
from pydicom.uid import JPEGBaseline8Bit

from fundusforge.datasets.formats.pixel_codes import check_size

_COARSEST_SPACING_MM = 0.5  # a retina is 20 mm across, so 1.0 and its like stand for "unknown"
_SQUARE = 0.01  # by how much the two spacings of a square pixel may differ


def read_dicom(file: BinaryIO, name: str) -> np.ndarray:
    """The one frame of a file, as grey or RGB."""
    with _opened(file) as dicom:
        if "PixelData" not in dicom:
            raise ValueError("this DICOM file holds no pixels")
        check_size((dicom.Rows, dicom.Columns), name)
        if (frames := int(dicom.get("NumberOfFrames") or 1)) > 1:
            raise ValueError(f"it holds {frames} frames; save each photograph as a file of its own")
        pixels, bits = dicom.pixel_array, dicom.BitsStored
        if dicom.PhotometricInterpretation == "PALETTE COLOR":
            return apply_color_lut(pixels, dicom)
        if 8 < bits < 16 and pixels.min() >= 0:
            pixels, bits = (pixels >> (bits - 8)).astype(np.uint8), 8
        return (1 << bits) - 1 - pixels if dicom.PhotometricInterpretation == "MONOCHROME1" else pixels


def dicom_um_per_px(file: BinaryIO) -> float | None:
    """The size of a pixel on the retina, if the file gives one size for rows and columns."""
    with _opened(file, stop_before_pixels=True) as dicom:
        spacings = (each.value for each in dicom.iterall() if each.keyword == "PixelSpacing")
        spacing = np.array(next(spacings, None) or 0, float).ravel()
    known = 0 < spacing.min() < _COARSEST_SPACING_MM and np.ptp(spacing) <= _SQUARE * spacing.min()
    return float(1000 * spacing.mean()) if known else None


def dicom_jpeg(file: BinaryIO) -> bytes | None:
    """The JPEG file inside, if the photograph is coded so."""
    with _opened(file) as dicom:
        is_jpeg = dicom.file_meta.get("TransferSyntaxUID") == JPEGBaseline8Bit
        return next(generate_frames(dicom.PixelData, number_of_frames=1)) if is_jpeg else None


@contextmanager
def _opened(file: BinaryIO, stop_before_pixels: bool = False) -> Iterator[pydicom.Dataset]:
    """pydicom reads lazily, and has many errors for damage or a missing decoder. They become ValueError."""
    try:
        yield pydicom.dcmread(file, stop_before_pixels=stop_before_pixels)
    except (InvalidDicomError, BytesLengthException, AttributeError, RuntimeError, struct.error) as error:
        raise ValueError(" ".join(str(error).split())) from error
