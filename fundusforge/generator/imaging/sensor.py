"""The noise of a camera's sensor. Its numbers are fitted so that after JPEG it is the noise of HRF."""

import cv2
import numpy as np

from fundusforge.generator.fields.noise import white_noise
from fundusforge.generator.imaging.instrument import INSTRUMENT

COLUMN_OFFSETS = (0.144, 0.008, -0.037, -0.042, 0.028, 0.011, -0.043, -0.07)  # of the eight readout channels

# Noise comes before the tone curve, so its strength and colour follow the picture's. Each path takes one
# plane of the sheet to Y, Cb or Cr. Its gain is a constant, plus weights on how far the curve has flattened
# in red and in green, and on how dim green and blue are.
NOISE_PATHS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (2, 1))


def loudness() -> np.ndarray:
    """(paths, 5) the gains of the NOISE_PATHS."""
    return np.array(INSTRUMENT.sensor.loudness.row, np.float32)


def noise_sheet(side: int, strength: float, colour: float, key: int) -> np.ndarray:
    """(3, side, side) float32 noise in Y, Cb and Cr. ``colour`` is a further gain on the last two."""
    white = white_noise(key, (3, side, side))
    planes = np.empty_like(white)
    quarters = INSTRUMENT.sensor.luma.row, INSTRUMENT.sensor.cb.row, INSTRUMENT.sensor.cr.row
    recipes = zip(
        planes,
        white,
        (0, *INSTRUMENT.sensor.chroma_from_luma.row),
        quarters,
        INSTRUMENT.sensor.streaks.row,
        strict=True,
    )
    for plane, source, share, quarter, streaks in recipes:
        kernel = np.pad(quarter, ((len(quarter) - 1, 0), (len(quarter[0]) - 1, 0)), "reflect")
        cv2.filter2D(source + share * white[0], -1, kernel, plane)
        plane += streaks * cv2.blur(source, INSTRUMENT.sensor.streak_size_px.row)[::-1]
    fine = _finest(planes[0])
    planes[0] += _finest(
        fine * fine * (INSTRUMENT.sensor.skew + INSTRUMENT.sensor.peakedness * fine)
        - INSTRUMENT.sensor.peakedness * fine
    )
    planes[0] += np.resize(np.array(COLUMN_OFFSETS, np.float32), side)
    return planes * (strength * np.array([1, colour, colour], np.float32))[:, None, None]


def _finest(plane: np.ndarray) -> np.ndarray:
    return plane - cv2.GaussianBlur(plane, (5, 5), 1)
