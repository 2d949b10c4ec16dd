"""The noise of a camera's sensor. Its numbers are fitted so that after JPEG it is the noise of HRF."""

import cv2
import numpy as np

from fundusforge.generator.noise import white_noise

# Demosaicing and sharpening leave the noise correlated. These are the lower right quarters of three symmetric
# filters of white noise, in grey levels.
_LUMA = (
    (0.877, 0.392, 0.05, 0.0322),
    (0.266, 0.249, -0.0307, 0.0925),
    (-0.03, 0.0143, 0.0125, 0.0247),
    (0.0196, 0.0272, -0.0121, 0.0048),
)
_CB = ((0.508, 0.081, 0.109, 0.059), (0.172, 0.05, 0.0106, -0.012), (-0.009, -0.03, 0.045, 0.098))
_CR = ((0.25, 0.281, 0.121, 0.087), (0.259, 0.098, 0.035, 0.0141), (-0.011, -0.031, 0.052, 0.11))
_CHROMA_FROM_LUMA = (0.03, -0.23)  # green is the noisiest channel
_STREAKS, _STREAK_SIZE_PX = (-0.36, 1.26, 0.78), (21, 3)  # in Y, Cb and Cr, along the rows
# Sharpening treats the finest detail unevenly: these weigh its square and its cube.
_SKEW, _PEAKEDNESS = -0.32, 0.29
COLUMN_OFFSETS = (0.144, 0.008, -0.037, -0.042, 0.028, 0.011, -0.043, -0.07)  # of the eight readout channels

# Noise comes before the tone curve, so its strength and colour follow the picture's. Each path takes one
# plane of the sheet to Y, Cb or Cr. Its gain is a constant, plus weights on how far the curve has flattened
# in red and in green, and on how dim green and blue are.
NOISE_PATHS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (2, 1))
_LOUDNESS = (
    (0.78, -0.068, -0.302, -0.146, -0.012),
    (1.0, 0.3, -0.02, -0.11, 0.18),
    (1.3, -0.86, 0.12, 0.26, -0.41),
    (-0.019, 0.06, 0.071, -0.148, 0.073),
    (0.016, -0.118, 0.021, 0.0, -0.016),
    (-0.055, -0.296, -0.07, 0.38, 0.1),
)


def loudness() -> np.ndarray:
    """(paths, 5) the gains of the NOISE_PATHS."""
    return np.array(_LOUDNESS, np.float32)


def noise_sheet(side: int, strength: float, colour: float, key: int) -> np.ndarray:
    """(3, side, side) float32 noise in Y, Cb and Cr. ``colour`` is a further gain on the last two."""
    white = white_noise(key, (3, side, side))
    planes = np.empty_like(white)
    quarters = _LUMA, _CB, _CR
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
