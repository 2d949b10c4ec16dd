"""The noise of a camera's sensor. Its numbers are fitted so that after JPEG it is the noise of HRF."""

import cv2
import numpy as np

from fundusforge.generator.noise import white_noise

# Demosaicing and sharpening leave the noise correlated. These are the lower right quarters of two symmetric
# filters of white noise, in grey levels.
_LUMA = (
    (0.823, 0.38, 0.047, 0.035),
    (0.25, 0.254, -0.001, 0.081),
    (-0.008, 0.046, 0.033, 0.029),
    (0.03, 0.035, 0.003, 0.005),
)
_CHROMA = ((0.368, 0.175, 0.113, 0.028), (0.193, 0.054, -0.006, 0.006), (0.013, -0.006, 0.042, 0.087))
_CHROMA_FROM_LUMA = (0.03, -0.23)  # green is the noisiest channel
_RED_CHROMA = 1.13  # Cr against Cb
_STREAKS, _STREAK_SIZE_PX = (0.16, 1.3, 0.8), (21, 3)  # in Y, Cb and Cr, along the rows
# Sharpening treats the finest detail unevenly: these weigh its square and its cube.
_SKEW, _PEAKEDNESS = -0.32, 0.42
COLUMN_OFFSETS = (0.144, 0.008, -0.037, -0.042, 0.028, 0.011, -0.043, -0.07)  # of the eight readout channels


def noise_sheet(side: int, strength: float, colour: float, key: int) -> np.ndarray:
    """(3, side, side) float32 noise in Y, Cb and Cr. ``colour`` is a further gain on the last two."""
    white = white_noise(key, (3, side, side))
    planes = np.empty_like(white)
    quarters = _LUMA, _CHROMA, np.multiply(_CHROMA, _RED_CHROMA)
    recipes = zip(planes, white, (0, *_CHROMA_FROM_LUMA), quarters, _STREAKS, strict=True)
    for plane, source, share, quarter, streaks in recipes:
        kernel = np.pad(quarter, ((len(quarter) - 1, 0), (len(quarter[0]) - 1, 0)), "reflect")
        cv2.filter2D(source + share * white[0], -1, kernel, plane)
        plane += streaks * cv2.blur(source, _STREAK_SIZE_PX)[::-1]
    fine = _finest(planes[0])
    planes[0] += _finest(fine * fine * (_SKEW + _PEAKEDNESS * fine) - _PEAKEDNESS * fine)
    planes[0] += np.resize(np.array(COLUMN_OFFSETS, np.float32), side)
    return planes * (strength * np.array([1, colour, colour], np.float32))[:, None, None]


def _finest(plane: np.ndarray) -> np.ndarray:
    return plane - cv2.GaussianBlur(plane, (5, 5), 1)
