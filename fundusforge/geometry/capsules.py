"""Drawing a line of changing width into a mask."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, fastmath=True)
def fill_capsules(
    codes: np.ndarray, points: np.ndarray, radii: np.ndarray, ends: np.ndarray, kinds: np.ndarray
) -> None:
    """Set the bits of ``kinds`` along the piece that leads to each of the ``ends``, a pixel wide or more."""
    height, width = codes.shape
    for end in ends:
        x0, y0, x1, y1 = points[end - 1, 0], points[end - 1, 1], points[end, 0], points[end, 1]
        dx, dy, reach = x1 - x0, y1 - y0, max(radii[end - 1], radii[end], 0.5)
        squared = dx * dx + dy * dy + 1e-12
        thinnest = 0.5 * max(abs(dx), abs(dy)) / np.sqrt(squared)  # leaves an unbroken line of pixels
        for row in range(max(int(min(y0, y1) - reach), 0), min(int(max(y0, y1) + reach) + 1, height)):
            for column in range(max(int(min(x0, x1) - reach), 0), min(int(max(x0, x1) + reach) + 1, width)):
                t = min(max(((column - x0) * dx + (row - y0) * dy) / squared, 0), 1)
                radius = max(radii[end - 1] + t * (radii[end] - radii[end - 1]), thinnest + 0.03)
                if (column - x0 - t * dx) ** 2 + (row - y0 - t * dy) ** 2 <= radius * radius:
                    codes[row, column] |= kinds[end]
