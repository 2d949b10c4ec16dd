"""The distance that tuning shortens: between the moments of real and of synthetic patches' features."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg
from trials import CONTEXT, column_names

# Each feature is also multiplied by these, so that it must match in bright and dim, busy and quiet patches.
_CONDITIONS = (
    "colour_red_mean",
    "colour_green_mean",
    "colour_blue_over_green",
    "band4_green_rms",
    "pattern1_scattered",
    *CONTEXT,
)
_RIDGES = (0.04, 0.12, 0.12, *[0.6] * len(_CONDITIONS))  # added to each block's variances
_BETWEEN_EYES = 0.5  # what differs between real eyes is known less well, and counts this much again


class Moments:
    """Features, their spread, their middles and their products, scaled by those of some real eyes' tables."""

    def __init__(self, real: Sequence[np.ndarray]) -> None:
        pooled = np.concatenate(real)
        self._middle, self._scale = np.median(pooled, axis=0), pooled.std(axis=0) + 1e-3
        self._conditions = [column_names().index(name) for name in _CONDITIONS]
        means = np.array([self.of(table).mean(axis=0) for table in real])
        self.target = means.mean(axis=0)
        ridge = np.diag(np.repeat(_RIDGES, pooled.shape[1]))
        self._covariance = np.cov(self.of(pooled).T) / 2 + _BETWEEN_EYES * np.cov(means.T) + ridge

    def of(self, table: np.ndarray) -> np.ndarray:
        """(N, moments)."""
        scores = np.clip((table - self._middle) / self._scale, -4, 4)
        products = [scores * np.tanh(scores[:, [column]]) for column in self._conditions]
        return np.hstack([scores, np.sqrt(scores**2 + 0.25), np.tanh(2 * scores), *products])

    def whitening(self, synthetic: Sequence[np.ndarray]) -> np.ndarray:
        """The matrix after which lengths are Mahalanobis distances."""
        moments = self.of(np.concatenate(synthetic))
        moments -= moments.mean(axis=0)
        factor = linalg.cholesky(self._covariance + moments.T @ moments / (2 * len(moments)), lower=True)
        return linalg.solve_triangular(factor, np.eye(len(factor)), lower=True)
