"""White noise as a function of position, so that any two windows agree where they overlap."""

import numpy as np
from numba import njit, uint32

_BYTE_SUM_MEAN, _BYTE_SUM_SD = 510.0, 147.8  # of four uniform bytes


def white_noise(key: int, shape: tuple[int, int, int], top: int = 0, left: int = 0) -> np.ndarray:
    """(planes, rows, columns) float32 noise of unit variance, close to Gaussian, starting at (top, left)."""
    noise = np.empty(shape, np.float32)
    _fill(noise, key, top, left)
    return noise


@njit(inline="always")
def _scramble(bits: int) -> int:
    bits = uint32(uint32(bits ^ (bits >> 16)) * uint32(0x85EBCA6B))
    bits = uint32(uint32(bits ^ (bits >> 13)) * uint32(0xC2B2AE35))
    return uint32(bits ^ (bits >> 16))


@njit(cache=True, nogil=True)
def _fill(noise: np.ndarray, key: int, top: int, left: int) -> None:
    for plane in range(noise.shape[0]):
        plane_key = _scramble(uint32(_scramble(uint32(key)) + plane))
        for row in range(noise.shape[1]):
            start = _scramble(uint32(plane_key + top + row))
            line = noise[plane, row]
            for column in range(len(line)):
                bits = _scramble(uint32(uint32(start + left + column) ^ plane_key))
                total = np.int32((bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24))
                line[column] = (np.float32(total) - np.float32(_BYTE_SUM_MEAN)) * np.float32(1 / _BYTE_SUM_SD)
