"""Metrics of a grader over a whole set of images. Each takes counts from (R, N) weights of the images."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

CALIBRATION_BINS = 10


class CellSums:
    """Sums the images' weights into a table of ``shape``, in which each image has the cell at ``cells``."""

    def __init__(self, cells: Sequence[np.ndarray], shape: tuple[int, ...], amounts: np.ndarray | float = 1):
        codes = np.ravel_multi_index([np.asarray(each, np.intp) for each in cells], shape)
        entries = np.broadcast_to(np.asarray(amounts, np.float64), codes.shape)
        self._shape = shape
        self._sums = csr_array((entries, (codes, np.arange(len(codes)))), (int(np.prod(shape)), len(codes)))

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """(R, *shape) the table under each of (R, N) weights."""
        return (self._sums @ weights.T).T.reshape(len(weights), *self._shape)


def quadratic_kappa(confusions: np.ndarray) -> np.ndarray:
    """(R,) Cohen's kappa of (R, L, L) confusion matrices, with the squared distance of levels as weight."""
    levels = np.arange(confusions.shape[1])
    costs = (levels[:, None] - levels) ** 2
    by_chance = np.einsum("ri,ij,rj->r", confusions.sum(axis=2), costs, confusions.sum(axis=1))
    return 1 - (confusions * costs).sum(axis=(1, 2)) * confusions.sum(axis=(1, 2)) / by_chance


def score_tally(positive: np.ndarray, scores: np.ndarray) -> CellSums:
    """Counts the negative and the positive images at each distinct score, from the highest score down."""
    distinct, places = np.unique(-scores, return_inverse=True)
    return CellSums([positive, places], (2, len(distinct)))


def roc_curves(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(R, S + 1) false-positive rates and sensitivities, from 0 to 1, of a `score_tally`'s (R, 2, S)."""
    called = np.pad(np.cumsum(counts, axis=2), ((0, 0), (0, 0), (1, 0)))
    rates = called / called[..., -1:]
    return rates[:, 0], rates[:, 1]


def sensitivity_at(specificity: float, fpr: np.ndarray, sensitivity: np.ndarray) -> np.ndarray:
    """(R,) the greatest sensitivity that a threshold gives with at least this specificity."""
    reached = np.where(fpr <= 1 - specificity + 1e-12, sensitivity, 0).max(axis=1)
    return np.where(np.isnan(fpr[:, -1]), np.nan, reached)


def calibration_bins(probability: np.ndarray) -> np.ndarray:
    """(N,) each probability's bin, of CALIBRATION_BINS equal ones that hold their upper edge."""
    return np.searchsorted(np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS, probability)
