"""A camera's JPEG stage: the losses of coding and decoding, without the bit stream between them.

A library would leave a different fingerprint from a camera's. HRF's files show a coder that rounds each
DCT coefficient to a whole number before it quantises, and that takes colours beyond 255 without clipping
them. Decoding follows libjpeg, which is how real photographs are read.
"""

from functools import cache
from io import BytesIO

import numpy as np
from numba import njit
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from fundusforge.generator.imaging.instrument import INSTRUMENT

BAND_ROWS = 16  # bands of a picture must be a multiple of this high, except the last

TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
_DCT = np.sqrt(np.where(np.arange(8) == 0, 1 / 8, 1 / 4))[:, None] * np.cos(
    np.pi / 8 * np.arange(8)[:, None] * (np.arange(8) + 0.5)
)


class Coder:
    """Takes a picture band by band, and gives it back decoded.

    ``quality`` scales the standard tables as libjpeg's does, but need not be whole. ``chroma`` is
    ``"4:2:2"`` or ``"4:2:0"``.
    """

    def __init__(self, shape: tuple[int, int], quality: float, chroma: str) -> None:
        scale = 50 / quality if quality < 50 else 2 - quality / 50
        self._tables = np.clip(np.floor(_standard_tables() * scale + 0.5), 1, 255).astype(np.float32)
        self._shape, self._chroma_rows = shape, 2 if chroma == "4:2:0" else 1
        height, width = (-(-size // BAND_ROWS) * BAND_ROWS for size in shape)
        self._luma = np.empty((height, width), np.uint8)
        self._chroma = np.empty((2, height // self._chroma_rows, width // 2), np.uint8)

    def add(self, band: np.ndarray, top: int) -> None:
        """Code (3, rows, W) float32 RGB that starts at row ``top``."""
        rows = min(band.shape[1], self._shape[0] - top)
        weights, dct = TO_YCBCR.astype(np.float32), _DCT.astype(np.float32)
        taps = np.array(INSTRUMENT.jpeg.chroma_taps.row, np.float32) / np.float32(
            sum(INSTRUMENT.jpeg.chroma_taps.row)
        )
        _code(band, rows, weights[0], 1, taps[:0], self._tables[0], dct, self._luma[top:])
        for plane, mix in zip(self._chroma, weights[1:], strict=True):
            step = self._chroma_rows
            _code(band, rows, mix, step, taps, self._tables[1], dct, plane[top // step :])

    def decoded(self) -> np.ndarray:
        """(H, W, 3) uint8 RGB."""
        picture = np.empty((*self._shape, 3), np.uint8)
        _decode(self._luma, self._chroma, self._chroma_rows, picture)
        return picture


@cache
def _standard_tables() -> np.ndarray:
    """(2, 64) the JPEG standard's quantisation tables, which quality 50 leaves unscaled."""
    coded = BytesIO()
    Image.new("RGB", (8, 8)).save(coded, "JPEG", quality=50)
    return np.array(list(JpegImageFile(BytesIO(coded.getvalue())).quantization.values()))


@njit(cache=True, nogil=True, fastmath=True)
def _transform(source: np.ndarray, matrix: np.ndarray, target: np.ndarray) -> None:
    """Multiply every block by ``matrix`` from the left, and transpose it. Blocks lie along the last axis."""
    for column in range(8):
        s0, s1, s2, s3 = source[column], source[8 + column], source[16 + column], source[24 + column]
        s4, s5, s6, s7 = source[32 + column], source[40 + column], source[48 + column], source[56 + column]
        for row in range(8):
            m0, m1, m2, m3 = matrix[row, 0], matrix[row, 1], matrix[row, 2], matrix[row, 3]
            m4, m5, m6, m7 = matrix[row, 4], matrix[row, 5], matrix[row, 6], matrix[row, 7]
            line = target[8 * column + row]
            for b in range(len(line)):
                line[b] = (
                    m0 * s0[b]
                    + m1 * s1[b]
                    + m2 * s2[b]
                    + m3 * s3[b]
                    + m4 * s4[b]
                    + m5 * s5[b]
                    + m6 * s6[b]
                    + m7 * s7[b]
                )


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _code(
    band: np.ndarray,
    rows: int,
    mix: np.ndarray,
    row_step: int,
    taps: np.ndarray,
    table: np.ndarray,
    dct: np.ndarray,
    plane: np.ndarray,
) -> None:
    """Take one component, through DCT and quantisation to the top of ``plane``.

    Chroma is averaged over ``row_step`` rows, and halved along them by its ``taps``; luma has none.
    """
    width, count, half = band.shape[2], plane.shape[1] // 8, np.float32(0.5)
    blocks, turned = np.empty((64, count), np.float32), np.empty((64, count), np.float32)
    padded, inverse = np.empty(2 * plane.shape[1] + 6, np.float32), dct.T.copy()
    line, halved = padded[2:], np.empty(plane.shape[1], np.float32)
    red, green, blue = mix[0] * half, mix[1] * half, mix[2] * half
    centre = np.float32(0 if len(taps) else 128)
    for top in range(0, (rows - 1) // row_step + 1, 8):
        for y in range(8):
            first, last = min((top + y) * row_step, rows - 1), min((top + y + 1) * row_step - 1, rows - 1)
            for x in range(width):
                line[x] = red * (band[0, first, x] + band[0, last, x]) + green * (
                    band[1, first, x] + band[1, last, x]
                )
                line[x] += blue * (band[2, first, x] + band[2, last, x]) - centre
            line[width:] = line[width - 1]
            if len(taps):
                padded[0] = padded[1] = line[0]
                for x in range(len(halved)):
                    total = np.float32(0)
                    for tap in range(6):
                        total += taps[tap] * padded[2 * x + tap]
                    halved[x] = total
                for x in range(len(halved)):
                    line[x] = halved[x]
            for x in range(8):
                for block in range(count):
                    blocks[8 * y + x, block] = np.rint(
                        min(max(line[8 * block + x], np.float32(-128)), np.float32(127))
                    )
        _transform(blocks, dct, turned)
        _transform(turned, dct, blocks)
        for at in range(64):
            step, values = table[at], blocks[at]
            for block in range(count):
                # The hundredth keeps ties, which the first rounding makes common, rounding away from zero.
                size = np.floor((np.rint(abs(values[block])) + np.float32(0.01)) / step + half) * step
                values[block] = np.copysign(size, values[block])
        _transform(blocks, inverse, turned)
        _transform(turned, inverse, blocks)
        for y in range(8):
            for x in range(8):
                for block in range(count):
                    line[8 * block + x] = blocks[8 * y + x, block]
            target = plane[top + y]
            for x in range(len(target)):
                target[x] = np.int32(min(max(line[x] + np.float32(128.501), np.float32(0)), np.float32(255)))


@njit(inline="always")
def _level(value: float) -> np.int32:
    return np.int32(min(max(value + np.float32(0.5), np.float32(0)), np.float32(255)))


@njit(cache=True, nogil=True, fastmath=True)
def _decode(luma: np.ndarray, chroma: np.ndarray, row_step: int, picture: np.ndarray) -> None:
    """Enlarge the chroma with libjpeg's triangle filter and its alternating rounding, and convert to RGB."""
    height, width = picture.shape[:2]
    columns, last_row = (width + 1) // 2, (height - 1) // row_step
    even, odd = (4, 8) if row_step == 1 else (8, 7)
    sums, full = np.empty(columns + 2, np.int32), np.empty((2, 2 * columns), np.float32)
    for y in range(height):
        near = y // row_step
        far = near if row_step == 1 else min(max(near + 2 * (y % 2) - 1, 0), last_row)
        for plane in range(2):
            for x in range(columns):
                sums[x + 1] = 3 * np.int32(chroma[plane, near, x]) + np.int32(chroma[plane, far, x])
            sums[0], sums[-1] = sums[1], sums[-2]
            for x in range(columns):
                full[plane, 2 * x] = np.int32(3 * sums[x + 1] + sums[x] + even >> 4) - 128
                full[plane, 2 * x + 1] = np.int32(3 * sums[x + 1] + sums[x + 2] + odd >> 4) - 128
        target = picture[y].reshape(-1)
        for x in range(width):
            grey, cb, cr = np.float32(luma[y, x]), full[0, x], full[1, x]
            target[3 * x] = _level(grey + np.float32(1.402) * cr)
            target[3 * x + 1] = _level(grey - np.float32(0.344136) * cb - np.float32(0.714136) * cr)
            target[3 * x + 2] = _level(grey + np.float32(1.772) * cb)
