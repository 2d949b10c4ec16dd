"""Metrics of outlines, centrelines and circles."""

import math

import cv2
import numpy as np

_CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8)


def pixel_points(mask: np.ndarray) -> np.ndarray:
    """(N, 2) the (x, y) of a mask's pixels."""
    return np.column_stack(np.divmod(np.flatnonzero(mask), mask.shape[1])[::-1])


def outline(mask: np.ndarray) -> np.ndarray:
    """The pixels of a mask that share a side with one outside it, or with the picture's edge."""
    core = cv2.erode(mask.view(np.uint8), _CROSS, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    return mask & (core == 0)


def distances_to(targets: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N,) the distance from each pixel of the mask ``points``, row by row, to the non-empty ``targets``."""
    from fundusforge.benchmark.scoring.metrics import nearest  # It loads numba, which few tasks need.

    return nearest.distances_to(targets, points)


def half_widths(mask: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N,) the distance from each pixel of the mask ``points`` to the nearest pixel outside ``mask``."""
    rim = cv2.dilate(mask.view(np.uint8), _CROSS).view(bool) & ~mask
    return distances_to(rim, points) if rim.any() else np.full(np.count_nonzero(points), math.inf)


def surface_distances(truth: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """The mean symmetric distance between two masks' outlines, and the greater of the two 95th centiles.

    Both are 0 for two empty masks, and the picture's diagonal if only one is empty.
    """
    if not truth.any() or not predicted.any():
        distance = math.hypot(*truth.shape) if truth.any() or predicted.any() else 0.0
        return distance, distance
    one, other = outline(truth), outline(predicted)
    directed = distances_to(one, other), distances_to(other, one)
    return float(np.concatenate(directed).mean()), float(max(np.percentile(each, 95) for each in directed))


def cl_dice(
    truth: np.ndarray, true_skeleton: np.ndarray, predicted: np.ndarray, predicted_skeleton: np.ndarray
) -> float:
    """The harmonic mean of the share of each skeleton that lies in the other mask (Shit et al., 2021)."""
    lengths = np.count_nonzero(true_skeleton), np.count_nonzero(predicted_skeleton)
    if not all(lengths):
        return float(not any(lengths))
    recall = np.count_nonzero(true_skeleton & predicted) / lengths[0]
    precision = np.count_nonzero(predicted_skeleton & truth) / lengths[1]
    return float(2 * recall * precision / (recall + precision)) if recall + precision else 0.0


def circle_overlap(distance: float, radius: float, other_radius: float) -> float:
    """The intersection over union of two circles whose centres lie ``distance`` apart."""
    small, large = sorted((radius, other_radius))
    if distance >= small + large:
        return 0.0
    if distance <= large - small:
        return (small / large) ** 2
    shared = 0.0
    for own, other in ((small, large), (large, small)):
        angle = math.acos(np.clip((distance**2 + own**2 - other**2) / (2 * distance * own), -1, 1))
        shared += own**2 * (angle - math.sin(2 * angle) / 2)
    return shared / (math.pi * (small**2 + large**2) - shared)


def mask_circle(mask: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The centroid (x, y) of a mask's largest piece, and the radius of a circle of its area."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return None
    window = mask[top : top + height, left : left + width].view(np.uint8)
    _, _, stats, centroids = cv2.connectedComponentsWithStats(window)
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    return centroids[largest] + (left, top), math.sqrt(stats[largest, cv2.CC_STAT_AREA] / math.pi)


def distances_to_line(points: np.ndarray, line: np.ndarray) -> np.ndarray:
    """(N,) the distance from each (x, y) to the polyline through the (M, 2) ``line``."""
    steps = np.diff(line, axis=0, append=line[-1:])
    offsets = points[:, None] - line
    along = (offsets * steps).sum(axis=2) / np.maximum((steps**2).sum(axis=1), np.finfo(float).tiny)
    return np.linalg.norm(offsets - np.clip(along, 0, 1)[..., None] * steps, axis=2).min(axis=1)
