"""PNG files, packed by ISA-L: four times as fast as libpng for a photograph, and a tenth larger."""

import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
from isal import isal_zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB, _UP_FILTER = 0, 2, 2  # codes of the PNG specification, sections 11.2 and 9.2
_BAND_BYTES = 2**19  # filtered and packed at a time, so as to stay in the processor's cache
_LEVEL = 2


def encode_png(pixels: np.ndarray, text: Mapping[str, str] | None = None) -> bytes:
    """An (H, W) or (H, W, 3) array of 8 or 16 bits, or a mask as 0 and 255, with any ``text`` by keyword."""
    if pixels.dtype not in (bool, np.uint8, np.uint16) or pixels.shape[2:] not in ((), (3,)):
        raise ValueError(f"A PNG file cannot hold {pixels.dtype} of shape {pixels.shape}")
    if pixels.dtype == bool and not text and not pixels.any():
        return _blank(pixels.shape)
    height, width = pixels.shape[:2]
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, _RGB if pixels.ndim == 3 else _GREY)
    notes = [(b"tEXt", f"{keyword}\0{value}".encode("latin-1")) for keyword, value in (text or {}).items()]
    chunks = [
        (b"IHDR", header),
        *notes,
        *((b"IDAT", data) for data in _packed(pixels) if data),
        (b"IEND", b""),
    ]
    return b"".join([SIGNATURE, *(piece for chunk in chunks for piece in _framed(*chunk))])


@lru_cache(maxsize=4)
def _blank(shape: tuple[int, ...]) -> bytes:
    """An empty mask, which is what most kinds of lesion have in most eyes."""
    return encode_png(np.zeros(shape, np.uint8))


def _packed(pixels: np.ndarray) -> Iterator[bytes]:
    """One zlib stream of the rows, each as its difference from the row above."""
    length = pixels[0].nbytes
    band = np.full((max(1, _BAND_BYTES // length), 1 + length), _UP_FILTER, np.uint8)
    packer, above = isal_zlib.compressobj(_LEVEL), np.zeros(length, np.uint8)
    for top in range(0, len(pixels), len(band)):
        part = pixels[top : top + len(band)]
        part = part * np.uint8(255) if part.dtype == bool else part
        rows = np.ascontiguousarray(part, part.dtype.newbyteorder(">")).view(np.uint8).reshape(-1, length)
        np.subtract(rows[0], above, out=band[0, 1:])
        np.subtract(rows[1:], rows[:-1], out=band[1 : len(rows), 1:])
        above = rows[-1]
        yield packer.compress(band[: len(rows)].data)
    yield packer.flush()


def _framed(kind: bytes, data: bytes) -> tuple[bytes, ...]:
    return len(data).to_bytes(4), kind, data, isal_zlib.crc32(data, isal_zlib.crc32(kind)).to_bytes(4)
