"""Sampling a picture at points, and across its traced vessels."""

import cv2
import numpy as np

from fundusforge.geometry.graph import VesselGraph

TANGENT_POINTS = 3  # each side of a point, which give the vessel's direction there
MOST_SECTIONS = 30_000  # cv2.remap takes fewer than 32,767 rows


def inner_points(graph: VesselGraph, stride: int = 1) -> np.ndarray:
    """Every ``stride``-th point of the graph, less those too near a segment's end to have a direction."""
    segments = graph.point_segments()
    chosen = np.arange(TANGENT_POINTS, len(segments) - TANGENT_POINTS, stride)
    return chosen[segments[chosen - TANGENT_POINTS] == segments[chosen + TANGENT_POINTS]]


def values_at(plane: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A float32 map at (..., 2) positions, interpolated; zero beyond its edge."""
    flat = points.reshape(1, -1, 2).astype(np.float32)
    parts = np.array_split(flat, flat.shape[1] // MOST_SECTIONS + 1, axis=1) if flat.size else []
    values = [cv2.remap(plane, part, None, cv2.INTER_LINEAR)[0] for part in parts]
    return np.concatenate([np.empty(0, np.float32), *values]).reshape(points.shape[:-1])


def sample_across(
    array: np.ndarray,
    graph: VesselGraph,
    chosen: np.ndarray,
    distances_px: np.ndarray,
    border: int = cv2.BORDER_CONSTANT,
) -> np.ndarray:
    """A row of ``array``'s values for each of the ``chosen`` `inner_points`, along the vessel's normal."""
    places = graph.points @ np.array([1, 1j])
    normals = 1j * np.exp(1j * np.angle(places[chosen + TANGENT_POINTS] - places[chosen - TANGENT_POINTS]))
    where = (places[chosen, None] + normals[:, None] * distances_px).astype(np.complex64)
    return cv2.remap(array, where.real, where.imag, cv2.INTER_LINEAR, None, border)
