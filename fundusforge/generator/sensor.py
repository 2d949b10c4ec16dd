"""The noise of a camera's sensor. Its numbers are fitted so that after JPEG it is the noise of HRF."""

import cv2
import numpy as np

from fundusforge.generator.jpeg import TO_YCBCR
from fundusforge.generator.noise import white_noise

# Demosaicing and sharpening leave the noise correlated. These are the lower right quarters of two symmetric
# filters of white noise, in grey levels.
_LUMA = (
    (0.76, 0.275, 0.076, 0.068),
    (0.244, 0.176, -0.017, 0.054),
    (-0.009, 0.06, 0.023, 0.038),
    (-0.001, 0.023, 0.02, 0.003),
)
_CHROMA = ((0.293, 0.188, 0.167, -0.055), (0.102, -0.042, 0.076, 0.075), (-0.008, -0.024, 0.072, 0.069))
_CHROMA_FROM_LUMA = (0.04, -0.34)  # green is the noisiest channel
_RED_CHROMA = 1.04  # Cr against Cb
_STREAKS, _STREAK_SIZE_PX = (0.19, 1.8, 1.6), (21, 3)  # in Y, Cb and Cr, along the rows
_SKEW, _PEAKEDNESS = (
    -0.34,
    0.28,
)  # sharpening treats the finest detail unevenly: weights on its square and cube
COLUMN_OFFSETS = (0.144, 0.008, -0.037, -0.042, 0.028, 0.011, -0.043, -0.07)  # of the eight readout channels


def noise_sheet(side: int, strength: float, key: int) -> np.ndarray:
    """(3, side, side) float32 noise in red, green and blue."""
    white = white_noise(key, (3, side, side))
    planes = np.empty_like(white)
    for plane, source, share, quarter, streaks in zip(
        planes,
        white,
        (0, *_CHROMA_FROM_LUMA),
        (_LUMA, _CHROMA, np.multiply(_CHROMA, _RED_CHROMA)),
        _STREAKS,
        strict=True,
    ):
        kernel = np.pad(quarter, ((len(quarter) - 1, 0), (len(quarter[0]) - 1, 0)), "reflect")
        cv2.filter2D(source + share * white[0], -1, kernel, plane)
        plane += streaks * cv2.blur(source, _STREAK_SIZE_PX)[::-1]
    fine = _finest(planes[0])
    planes[0] += _finest(fine * fine * (_SKEW + _PEAKEDNESS * fine) - _PEAKEDNESS * fine)
    planes[0] += np.resize(np.array(COLUMN_OFFSETS, np.float32), side)
    return np.tensordot((strength * np.linalg.inv(TO_YCBCR)).astype(np.float32), planes, 1)


def _finest(plane: np.ndarray) -> np.ndarray:
    return plane - cv2.GaussianBlur(plane, (5, 5), 1)
