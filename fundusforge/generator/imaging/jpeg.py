"""A camera's JPEG stage: libjpeg, with the standard tables at any quality or with the camera's own."""

from functools import cache
from io import BytesIO

import cv2
import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

STANDARD = "standard"
# What camera.jpeg_tables may hold: for each quality, the 128 steps of its two tables in hexadecimal.
TABLES_PATTERN = rf"{STANDARD}|(\d+(\.\d+)?:(?:(?!00)[0-9a-f]{{2}}){{128}} ?)+"
_QUALITIES = np.arange(1, 100.25, 0.5)


def through_jpeg(picture: np.ndarray, tables: np.ndarray, chroma: str) -> np.ndarray:
    """The (H, W, 3) RGB that a file of an (H, W, 4) uint8 picture gives. The last plane is unused."""
    file, source = (
        BytesIO(),
        Image.frombuffer("RGBX", picture.shape[1::-1], picture, "raw", "RGBX", 0, 1),
    )
    source.save(file, "JPEG", qtables=tables.tolist(), subsampling=chroma)
    return cv2.imdecode(np.frombuffer(file.getbuffer(), np.uint8), cv2.IMREAD_COLOR_RGB)


def tables_of(quality: float, own: str = STANDARD) -> np.ndarray:
    """(2, 64) steps: the camera's ``own`` for this quality, or else the standard ones, scaled."""
    for listed, _, steps in (entry.partition(":") for entry in own.split() if entry != STANDARD):
        if float(listed) == quality:
            return np.frombuffer(bytes.fromhex(steps), np.uint8).reshape(2, 64)
    scale = 50 / quality if quality < 50 else 2 - quality / 50
    return np.clip(np.floor(_standard_tables() * scale + 0.5), 1, 255).astype(np.uint8)


def nearest_quality(tables: np.ndarray) -> float:
    """The quality whose standard tables are most like these."""
    misfits = [np.square(np.log(tables_of(quality) / tables)).sum() for quality in _QUALITIES]
    return float(_QUALITIES[np.argmin(misfits)])


def tables_text(tables: dict[float, np.ndarray]) -> str:
    """The camera.jpeg_tables of a camera's tables, by their quality."""
    own = {quality: steps for quality, steps in tables.items() if (steps != tables_of(quality)).any()}
    return (
        " ".join(f"{q:g}:{s.clip(1, 255).astype(np.uint8).tobytes().hex()}" for q, s in own.items())
        or STANDARD
    )


@cache
def _standard_tables() -> np.ndarray:
    """The JPEG standard's own, which quality 50 leaves unscaled."""
    coded = BytesIO()
    Image.new("RGB", (8, 8)).save(coded, "JPEG", quality=50)
    return np.array(list(JpegImageFile(BytesIO(coded.getvalue())).quantization.values()))
