"""The retina's surface rises over its wide vessels, and the nerve fibres gather along them."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window
from fundusforge.geometry.graph import VesselGraph

WIDE_VESSEL_MM = 0.06


def ridges_over(graph: VesselGraph, nodes: Window, sigma_mm: float) -> np.ndarray:
    """(rows, columns) from 0 to 1, for a graph in mm: about a half over a vessel of WIDE_VESSEL_MM."""
    wide, sigma = graph.widths > WIDE_VESSEL_MM / 2, sigma_mm / nodes.pitch_mm
    columns, rows = np.rint(nodes.to_nodes(graph.points[wide])).astype(np.intp).T
    seen = (columns >= 0) & (columns < nodes.shape[1]) & (rows >= 0) & (rows < nodes.shape[0])
    rise = (2 * graph.widths[wide] / WIDE_VESSEL_MM - 1) * graph.steps()[wide] / nodes.pitch_mm
    ridges = np.zeros(nodes.shape, np.float32)
    np.add.at(ridges, (rows[seen], columns[seen]), rise[seen].astype(np.float32))
    return np.tanh(np.float32(1.25 * sigma) * cv2.GaussianBlur(ridges, (0, 0), sigma))
