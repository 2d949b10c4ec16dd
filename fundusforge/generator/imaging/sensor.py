"""The noise of a camera's sensor. Its numbers are fitted so that after JPEG it is the noise of HRF."""

import cv2
import numpy as np

from fundusforge.generator.fields.noise import white_noise

# Demosaicing and sharpening leave the noise correlated. These are the lower right quarters of three symmetric
# filters of white noise, in grey levels.
_LUMA = (
    (0.936, 0.411, 0.03, 0.0361),
    (0.22, 0.258, -0.0314, 0.0754),
    (-0.015, 0.0034, -0.0033, 0.0357),
    (0.0118, 0.0133, 0.0047, 0.0011),
)
_CB = ((0.354, 0.053, 0.076, 0.063), (0.217, 0.031, 0.015, -0.003), (0.016, -0.052, 0.038, 0.112))
_CR = ((0.32, 0.31, 0.098, 0.09), (0.334, 0.147, 0.065, 0.009), (-0.029, -0.05, 0.06, 0.119))
_CHROMA_FROM_LUMA = (0.03, -0.23)  # green is the noisiest channel
_STREAKS, _STREAK_SIZE_PX = (0.0, 1.16, 1.03), (21, 3)  # in Y, Cb and Cr, along the rows
# Sharpening treats the finest detail unevenly: these weigh its square and its cube.
_SKEW, _PEAKEDNESS = -0.29, 0.3
COLUMN_OFFSETS = (0.144, 0.008, -0.037, -0.042, 0.028, 0.011, -0.043, -0.07)  # of the eight readout channels

# Noise comes before the tone curve, so its strength and colour follow the picture's. Each path takes one
# plane of the sheet to Y, Cb or Cr. Its gain is a constant, plus weights on how far the curve has flattened
# in red and in green, and on how dim green and blue are.
NOISE_PATHS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (2, 1))
_LOUDNESS = (
    (0.78, -0.133, -0.387, -0.081, -0.147),
    (1.0, 0.52, -0.19, 0.06, 0.19),
    (1.3, -1.12, 0.4, 0.18, -0.48),
    (0.0, -0.007, 0.12, -0.251, 0.108),
    (-0.012, -0.207, 0.096, 0.211, -0.052),
    (0.035, -0.424, -0.24, 0.31, 0.1),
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
