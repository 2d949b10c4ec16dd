"""The retina's surface rises over its wide vessels, and the nerve fibres gather along them."""

import math

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window
from fundusforge.geometry.graph import VesselGraph

WIDE_VESSEL_MM = 0.06


def ridges_over(graph: VesselGraph, nodes: Window, sigma_mm: float) -> np.ndarray:
    """(rows, columns) from 0 to 1, for a graph in mm: about a half over a vessel of WIDE_VESSEL_MM."""
    wide, sigma = np.flatnonzero(graph.widths > WIDE_VESSEL_MM / 2), sigma_mm / nodes.pitch_mm
    columns, rows = np.rint(nodes.to_nodes(graph.points.take(wide, axis=0))).astype(np.intp).T
    seen = (columns >= 0) & (columns < nodes.shape[1]) & (rows >= 0) & (rows < nodes.shape[0])
    rise = (2 * graph.widths[wide] / WIDE_VESSEL_MM - 1) * graph.steps()[wide] / nodes.pitch_mm
    cells = (rows * nodes.shape[1] + columns)[seen]
    ridges = np.bincount(cells, rise[seen], math.prod(nodes.shape)).reshape(nodes.shape).astype(np.float32)
    return np.tanh(np.float32(1.25 * sigma) * cv2.GaussianBlur(ridges, (0, 0), sigma))
