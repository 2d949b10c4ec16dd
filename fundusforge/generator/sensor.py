"""The noise of a camera's sensor. Its numbers are fitted so that after JPEG it is the noise of HRF."""

import cv2
import numpy as np

from fundusforge.generator.noise import white_noise

# Demosaicing and sharpening leave the noise correlated. These are the lower right quarters of three symmetric
# filters of white noise, in grey levels.
_LUMA = (
    (0.936, 0.402, 0.052, 0.0374),
    (0.237, 0.263, -0.0417, 0.0742),
    (-0.014, 0.0072, 0.0047, 0.0289),
    (0.0056, 0.02, 0.0055, -0.0076),
)
_CB = ((0.374, 0.049, 0.074, 0.059), (0.202, 0.033, 0.027, -0.0101), (0.0, -0.048, 0.035, 0.111))
_CR = ((0.334, 0.312, 0.1, 0.097), (0.332, 0.153, 0.063, 0.011), (-0.052, -0.053, 0.049, 0.1243))
_CHROMA_FROM_LUMA = (0.03, -0.23)  # green is the noisiest channel
_STREAKS, _STREAK_SIZE_PX = (-0.11, 1.3, 1.22), (21, 3)  # in Y, Cb and Cr, along the rows
# Sharpening treats the finest detail unevenly: these weigh its square and its cube.
_SKEW, _PEAKEDNESS = -0.26, 0.32
COLUMN_OFFSETS = (0.144, 0.008, -0.037, -0.042, 0.028, 0.011, -0.043, -0.07)  # of the eight readout channels

# Noise comes before the tone curve, so its strength and colour follow the picture's. Each path takes one
# plane of the sheet to Y, Cb or Cr. Its gain is a constant, plus weights on how far the curve has flattened
# in red and in green, and on how dim green and blue are.
NOISE_PATHS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (2, 1))
_LOUDNESS = (
    (0.78, -0.122, -0.369, -0.072, -0.141),
    (1.0, 0.48, -0.21, 0.05, 0.14),
    (1.3, -1.14, 0.37, 0.29, -0.63),
    (-0.044, 0.02, 0.128, -0.196, 0.128),
    (-0.008, -0.184, 0.06, 0.198, -0.055),
    (0.081, -0.383, -0.16, 0.19, 0.08),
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
