"""The noise of a camera's sensor. Its numbers are fitted so that after JPEG it is the noise of HRF."""

import cv2
import numpy as np

from fundusforge.generator.noise import white_noise

# Demosaicing and sharpening leave the noise correlated. These are the lower right quarters of three symmetric
# filters of white noise, in grey levels.
_LUMA = (
    (0.932, 0.406, 0.062, 0.0362),
    (0.255, 0.262, -0.0363, 0.0779),
    (-0.013, 0.0124, 0.0105, 0.0312),
    (0.0098, 0.0233, -0.0005, -0.0068),
)
_CB = ((0.416, 0.047, 0.088, 0.058), (0.175, 0.038, 0.021, -0.013), (0.0, -0.036, 0.043, 0.11))
_CR = ((0.289, 0.305, 0.102, 0.097), (0.285, 0.146, 0.056, 0.019), (-0.045, -0.048, 0.047, 0.107))
_CHROMA_FROM_LUMA = (0.03, -0.23)  # green is the noisiest channel
_STREAKS, _STREAK_SIZE_PX = (-0.38, 1.29, 0.79), (21, 3)  # in Y, Cb and Cr, along the rows
# Sharpening treats the finest detail unevenly: these weigh its square and its cube.
_SKEW, _PEAKEDNESS = -0.27, 0.32
COLUMN_OFFSETS = (0.144, 0.008, -0.037, -0.042, 0.028, 0.011, -0.043, -0.07)  # of the eight readout channels

# Noise comes before the tone curve, so its strength and colour follow the picture's. Each path takes one
# plane of the sheet to Y, Cb or Cr. Its gain is a constant, plus weights on how far the curve has flattened
# in red and in green, and on how dim green and blue are.
NOISE_PATHS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (2, 1))
_LOUDNESS = (
    (0.78, -0.109, -0.368, -0.086, -0.125),
    (1.0, 0.4, -0.15, 0.01, 0.19),
    (1.3, -1.1, 0.28, 0.34, -0.62),
    (-0.053, 0.026, 0.114, -0.161, 0.125),
    (0.019, -0.178, 0.035, 0.078, -0.069),
    (0.066, -0.363, -0.14, 0.18, 0.13),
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
