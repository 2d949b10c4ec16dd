"""One-to-one matching of points and of lesions."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from fundusforge.benchmark.scoring.metrics.pixels import Confusion


@dataclass(frozen=True)
class Matching:
    """The indices of the true and the predicted object of each pair, and the counts that follow."""

    true: np.ndarray
    predicted: np.ndarray
    confusion: Confusion


@dataclass(frozen=True)
class Pieces:
    """A mask's 8-connected pieces: the flat index of each pixel, its piece from 0, and each piece's area."""

    pixels: np.ndarray
    labels: np.ndarray
    areas: np.ndarray


def assign(true: np.ndarray, predicted: np.ndarray, costs: np.ndarray, counts: tuple[int, int]) -> Matching:
    """As many of the allowed pairs as can be, and of those the cheapest. ``costs`` lie in 0 to 1."""
    if len(costs):
        # Every true object may instead take a dummy of its own, which costs more than all the real pairs.
        own = np.arange(counts[0])
        weights = np.concatenate([1 + costs, np.full(counts[0], counts[0] + 3.0)])
        pairs = np.concatenate([true, own]), np.concatenate([predicted, counts[1] + own])
        graph = csr_array((weights, tuple(side.astype(np.int32) for side in pairs)), (counts[0], sum(counts)))
        true, predicted = min_weight_full_bipartite_matching(graph)
        true, predicted = true[predicted < counts[1]], predicted[predicted < counts[1]]
    return Matching(true, predicted, Confusion(len(true), counts[1] - len(true), counts[0] - len(true)))


def match_points(true: np.ndarray, predicted: np.ndarray, tolerance: float) -> Matching:
    """Pair (N, 2) with (M, 2) points that lie within ``tolerance`` of each other."""
    near = KDTree(true).sparse_distance_matrix(KDTree(predicted), tolerance, output_type="ndarray")
    return assign(near["i"], near["j"], near["v"] / tolerance, (len(true), len(predicted)))


def pieces(mask: np.ndarray) -> Pieces:
    """Split an (H, W) mask."""
    pixels = np.flatnonzero(mask)
    if not len(pixels):
        return Pieces(pixels, pixels, pixels)
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    window = mask[top : top + height, left : left + width]
    labels = cv2.connectedComponents(window.view(np.uint8))[1][window].astype(np.int64) - 1
    return Pieces(pixels, labels, np.bincount(labels))


def match_pieces(true: Pieces, predicted: Pieces, least_iou: float) -> Matching:
    """Pair pieces whose intersection over union is at least ``least_iou``."""
    _, in_true, in_predicted = np.intersect1d(true.pixels, predicted.pixels, True, return_indices=True)
    counts = len(true.areas), len(predicted.areas)
    codes, shared = np.unique(
        true.labels[in_true] * counts[1] + predicted.labels[in_predicted], return_counts=True
    )
    one, other = np.divmod(codes, max(counts[1], 1))
    iou = shared / (true.areas[one] + predicted.areas[other] - shared)
    allowed = iou >= least_iou
    return assign(one[allowed], other[allowed], 1 - iou[allowed], counts)
