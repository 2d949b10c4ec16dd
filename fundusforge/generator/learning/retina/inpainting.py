"""Exemplar-based inpainting (Criminisi, Perez and Toyama, 2004)."""

import numpy as np
from numba import njit
from scipy import ndimage

_HALF = 3  # patches are 7 pixels square
_SEARCH = 20  # exemplars are sought this many pixels round a patch, and twice as far until one is found
_LEAST_DATA_TERM = 0.002  # lets confidence alone order the flat parts of the front


def inpaint(image: np.ndarray, known: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Fill the ``hole`` pixels of an (H, W, 3) image with patches of its ``known`` ones.

    Pixels that are neither, and any hole that nothing can reach, come back as NaN.
    """
    pad = _HALF + 1
    image = np.pad(np.where(known[..., None], image, np.nan), ((pad, pad), (pad, pad), (0, 0)), "constant")
    known, hole = np.pad(known, pad), np.pad(hole & ~known, pad)
    exemplars = ndimage.minimum_filter(known, 2 * _HALF + 1)
    image = image.astype(np.float32)
    if exemplars.any():
        _inpaint(image, known, hole, exemplars)
    return image[pad:-pad, pad:-pad]


@njit(cache=True, nogil=True)
def _priority(
    image: np.ndarray, known: np.ndarray, hole: np.ndarray, confidence: np.ndarray, y: int, x: int
) -> tuple[float, float]:
    """Confidence times the strength of the isophote at the front, and that confidence; 0 off the front."""
    if not hole[y, x] or not (known[y - 1, x] or known[y + 1, x] or known[y, x - 1] or known[y, x + 1]):
        return 0.0, 0.0
    total = normal_x = normal_y = gradient_x = gradient_y = 0.0
    for v in range(y - _HALF, y + _HALF + 1):
        for u in range(x - _HALF, x + _HALF + 1):
            if known[v, u]:
                total, normal_x, normal_y = total + confidence[v, u], normal_x + u - x, normal_y + v - y
                if known[v + 1, u] and known[v, u + 1]:
                    across, down = image[v, u + 1, 1] - image[v, u, 1], image[v + 1, u, 1] - image[v, u, 1]
                    if across**2 + down**2 > gradient_x**2 + gradient_y**2:
                        gradient_x, gradient_y = across, down
    data = abs(gradient_x * normal_y - gradient_y * normal_x) / (255 * np.hypot(normal_x, normal_y) + 1e-9)
    mean = total / (2 * _HALF + 1) ** 2
    return mean * (data + _LEAST_DATA_TERM), mean


@njit(cache=True, nogil=True)
def _best_exemplar(
    image: np.ndarray, known: np.ndarray, exemplars: np.ndarray, y: int, x: int
) -> tuple[int, int]:
    best_row, best_column, least, reach = -1, -1, np.inf, _SEARCH
    while best_row < 0:
        for row in range(max(y - reach, 0), min(y + reach + 1, known.shape[0])):
            for column in range(max(x - reach, 0), min(x + reach + 1, known.shape[1])):
                if not exemplars[row, column]:
                    continue
                error = 0.0
                for v in range(-_HALF, _HALF + 1):
                    for u in range(-_HALF, _HALF + 1):
                        if known[y + v, x + u]:
                            for c in range(3):
                                error += (image[y + v, x + u, c] - image[row + v, column + u, c]) ** 2
                    if error >= least:
                        break
                if error < least:
                    best_row, best_column, least = row, column, error
        reach *= 2
    return best_row, best_column


@njit(cache=True, nogil=True)
def _inpaint(image: np.ndarray, known: np.ndarray, hole: np.ndarray, exemplars: np.ndarray) -> None:
    confidence = known.astype(np.float64)
    rows, columns = np.nonzero(hole)
    priorities, numbers = np.zeros(len(rows) + 1), np.full(hole.shape, -1)
    for number in range(len(rows)):
        numbers[rows[number], columns[number]] = number
        priorities[number] = _priority(image, known, hole, confidence, rows[number], columns[number])[0]
    for _ in range(len(rows)):
        next_up = np.argmax(priorities)
        if priorities[next_up] == 0:
            break
        y, x = rows[next_up], columns[next_up]
        inherited = _priority(image, known, hole, confidence, y, x)[1]
        row, column = _best_exemplar(image, known, exemplars, y, x)
        for v in range(-_HALF, _HALF + 1):
            for u in range(-_HALF, _HALF + 1):
                if hole[y + v, x + u]:
                    for c in range(3):
                        image[y + v, x + u, c] = image[row + v, column + u, c]
                    known[y + v, x + u], hole[y + v, x + u], confidence[y + v, x + u] = True, False, inherited
        for v in range(max(y - 2 * _HALF, 0), min(y + 2 * _HALF + 1, hole.shape[0])):
            for u in range(max(x - 2 * _HALF, 0), min(x + 2 * _HALF + 1, hole.shape[1])):
                if numbers[v, u] >= 0:
                    priorities[numbers[v, u]] = _priority(image, known, hole, confidence, v, u)[0]
