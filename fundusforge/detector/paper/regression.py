"""Pixel distance regression: from a pixel's filter responses, how far it lies from each landmark."""

import numba
import numpy as np

from fundusforge.detector.classical.features import FEATURES
from fundusforge.detector.paper.appearance import LEVELS_PER_SD, RADII_PX, Appearance

NEIGHBOURS = 5  # the paper's
UNSEEN_SHARE = 0.7  # of its radius, the median in a disc: the estimate for a point outside the field


class DistanceRegression:
    """The estimates in one picture. Each is worked out when the optimiser first asks, and kept.

    ``signs`` multiplies the (36, h, w) responses: a mirror image has the same ones, some negated.
    """

    def __init__(
        self, appearance: Appearance, features: np.ndarray, mask: np.ndarray, signs: np.ndarray
    ) -> None:
        self._model = (appearance.samples, appearance.distances, appearance.offsets)
        gains = LEVELS_PER_SD / appearance.spreads
        self._picture = (features, mask, signs * gains, appearance.means * gains)
        self._known = np.zeros((len(RADII_PX), *mask.shape), np.uint8)

    def total(self, points: np.ndarray) -> float:
        """The paper's equation 4: the sum of the estimated distances of (16, 2) points from their places."""
        return _total(np.rint(points).astype(np.int64), *self._picture, *self._model, self._known)


@numba.njit(cache=True, nogil=True)
def _total(
    pixels: np.ndarray,
    features: np.ndarray,
    mask: np.ndarray,
    gains: np.ndarray,
    shifts: np.ndarray,
    samples: np.ndarray,
    distances: np.ndarray,
    offsets: np.ndarray,
    known: np.ndarray,
) -> float:
    """``known`` holds each estimate plus one, and 0 where there is none yet."""
    total, query = 0.0, np.empty(FEATURES, np.float32)
    for landmark in range(len(pixels)):
        x, y, start, stop = pixels[landmark, 0], pixels[landmark, 1], offsets[landmark], offsets[landmark + 1]
        if (
            not (0 <= y < mask.shape[0] and 0 <= x < mask.shape[1] and mask[y, x])
            or stop - start < NEIGHBOURS
        ):
            total += UNSEEN_SHARE * RADII_PX[landmark]
            continue
        if known[landmark, y, x] == 0:
            for feature in range(FEATURES):
                query[feature] = (
                    features[feature, y, x] * gains[landmark, feature] - shifts[landmark, feature]
                )
            known[landmark, y, x] = 1 + _median_of_nearest(query, samples, distances, start, stop)
        total += known[landmark, y, x] - 1.0
    return total


@numba.njit(fastmath=True, forceinline=True)
def _median_of_nearest(
    query: np.ndarray, samples: np.ndarray, distances: np.ndarray, start: int, stop: int
) -> int:
    """An exact search: in 36 dimensions a vectorised scan beats a tree."""
    gaps = np.zeros(stop - start, np.float32)
    for feature in range(FEATURES):
        row, value = samples[feature, start:stop], query[feature]
        for i in range(len(row)):
            difference = np.float32(row[i]) - value
            gaps[i] += difference * difference
    best_gaps, best = np.full(NEIGHBOURS, np.float32(1e30)), np.zeros(NEIGHBOURS, np.int64)
    for i in range(len(gaps)):
        if gaps[i] < best_gaps[NEIGHBOURS - 1]:
            place = NEIGHBOURS - 1
            while place and gaps[i] < best_gaps[place - 1]:
                best_gaps[place], best[place] = best_gaps[place - 1], best[place - 1]
                place -= 1
            best_gaps[place], best[place] = gaps[i], distances[start + i]
    median = 0
    while (best <= median).sum() <= NEIGHBOURS // 2:
        median += 1
    return median
