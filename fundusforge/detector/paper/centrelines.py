"""Centreline pixels with their orientation, thickness and contrast; and the distance to thick vessels."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.geometry.cross_sections import values_at
from fundusforge.geometry.skeleton import neighbour_counts, thin

LONGEST_DROPPED_PX = 5  # the paper's
ORIENTATION_REACH_PX = 3  # each way: the paper's seven connected pixels
PROFILE_STEP_PX, PROFILE_REACH_PX = 0.5, 8  # across a vessel; the widest is 7 px at this scale
BACKGROUND_GAP_PX = 2  # contrast is taken this far outside a vessel's edge
LEAST_SIDM_PIXELS = 100  # an erosion that leaves fewer holds only crossings and stray blobs


@dataclass(frozen=True)
class Centrelines:
    """(N, 2) ``points``, and for each its (N,) orientation from 0 to pi, thickness in pixels and contrast."""

    points: np.ndarray
    orientations: np.ndarray
    thicknesses: np.ndarray
    contrasts: np.ndarray


def find_centrelines(probability: np.ndarray, green: np.ndarray) -> Centrelines:
    """Thin the vessels, split them at their branches, drop the short pieces, and measure the rest."""
    skeleton = thin(probability > 0.5)
    pieces = (skeleton & (neighbour_counts(skeleton) <= 2)).view(np.uint8)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(pieces)
    rows, columns = np.nonzero(pieces)
    long = statistics[labels[rows, columns], cv2.CC_STAT_AREA] > LONGEST_DROPPED_PX
    points = np.column_stack([columns, rows])[long]
    orientations = _orientations(points, labels)
    normals = np.column_stack([-np.sin(orientations), np.cos(orientations)])
    thicknesses = _edge_distances(probability, points, normals) + _edge_distances(
        probability, points, -normals
    )
    beside = (thicknesses / 2 + BACKGROUND_GAP_PX)[:, None] * normals
    levels = values_at(green, np.stack([points - beside, points, points + beside], axis=1))
    contrasts = levels @ np.array([0.5, -1, 0.5])
    return Centrelines(*(part.astype(np.float32) for part in (points, orientations, thicknesses, contrasts)))


def _orientations(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The first principal axis of the pixels of the same piece round each point."""
    reach = ORIENTATION_REACH_PX
    dy, dx = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    x, y = points.T
    same = np.pad(labels, reach)[y[:, None] + dy + reach, x[:, None] + dx + reach] == labels[y, x, None]
    weights, offsets = same / same.sum(axis=1, keepdims=True), dx + 1j * dy
    # The complex variance is (xx - yy) + 2i xy, and half its argument is the principal axis.
    return np.angle(weights @ offsets**2 - (weights @ offsets) ** 2) / 2 % np.pi


def _edge_distances(probability: np.ndarray, points: np.ndarray, ways: np.ndarray) -> np.ndarray:
    steps = np.arange(PROFILE_STEP_PX / 2, PROFILE_REACH_PX, PROFILE_STEP_PX)
    within = values_at(probability, points[:, None] + steps[:, None] * ways[:, None]) > 0.5
    return np.logical_and.accumulate(within, axis=1).sum(axis=1) * PROFILE_STEP_PX


def summed_inverted_distances(vessels: np.ndarray) -> np.ndarray:
    """The paper's SIDM: minus the mean distance to the vessels over their successive erosions."""
    maps, remaining = [], vessels.astype(np.uint8)
    for _ in range(PROFILE_REACH_PX):
        if cv2.countNonZero(remaining) < LEAST_SIDM_PIXELS:
            break
        maps.append(cv2.distanceTransform(1 - remaining, cv2.DIST_L2, cv2.DIST_MASK_5))
        remaining = cv2.erode(remaining, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    return -np.mean(maps, axis=0) if maps else np.zeros(vessels.shape, np.float32)
