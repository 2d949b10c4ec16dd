"""Exact distances from some pixels to the nearest of a mask, without a transform of the whole picture."""

import cv2
import numpy as np
from numba import njit

_FAR = np.uint16(2**15)  # more than any picture's side


def distances_to(targets: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N,) the distance from each pixel of the mask ``points``, row by row, to the non-empty ``targets``."""
    left, _, width, _ = cv2.boundingRect(targets.view(np.uint8))
    rows, columns = np.divmod(np.flatnonzero(points), points.shape[1])
    heights = np.empty((len(targets), width), np.uint16)
    _fill_heights(heights, np.ascontiguousarray(targets[:, left : left + width]).view(np.uint8))
    return _nearest(heights, rows, columns - left)


@njit(cache=True, nogil=True)
def _fill_heights(heights: np.ndarray, targets: np.ndarray) -> None:
    """The distance to the nearest target in the same column."""
    before = np.full(heights.shape[1], _FAR)
    for row in range(len(heights)):
        for column in range(len(before)):
            onward = min(np.uint16(before[column] + 1), _FAR)
            heights[row, column] = before[column] = np.uint16(0) if targets[row, column] else onward
    for row in range(len(heights) - 1, -1, -1):
        for column in range(len(before)):
            heights[row, column] = before[column] = min(heights[row, column], np.uint16(before[column] + 1))


@njit(cache=True, nogil=True)
def _nearest(heights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    distances, last = np.empty(len(rows)), heights.shape[1] - 1
    for point, column in enumerate(columns):
        line, start, best = heights[rows[point]], min(max(column, 0), last), 2**62
        for step in range(max(start, last - start) + 1):
            if (abs(column - start) + step) ** 2 >= best:
                break
            for at in (max(start - step, 0), min(start + step, last)):
                best = min(best, (at - column) ** 2 + np.int64(line[at]) ** 2)
        distances[point] = np.sqrt(best)
    return distances
