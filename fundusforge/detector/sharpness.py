"""Whether a photograph is sharp enough for its vessels to be measured."""

import cv2
import numpy as np

from fundusforge.geometry.cross_sections import MOST_SECTIONS, inner_points, sample_across
from fundusforge.geometry.graph import VesselGraph

# Of the disc's radius. Set on phantoms: past it, the network draws vessels far too wide.
MOST_EDGE_WIDTH = 0.095

_WIDEST_SHARE = 0.15
_REACH, _SAMPLES = 0.36, 49  # a cross-section, in disc radii each side
_RUN = 21  # sections that are averaged


def edge_width(image: np.ndarray, graph: VesselGraph, disc_radius_px: float) -> float:
    """The distance in which the walls of the widest vessels go from dark to light, in disc radii.

    It is the upper quartile, since eye movement spares the vessels that lie along it. NaN without vessels.
    """
    chosen = inner_points(graph)
    if len(chosen) * _WIDEST_SHARE < _RUN:
        return float("nan")
    widths = graph.widths[chosen]
    chosen = chosen[widths >= np.quantile(widths, 1 - _WIDEST_SHARE)][:MOST_SECTIONS]
    offsets, green = np.linspace(-_REACH, _REACH, _SAMPLES), image[..., 1].astype(np.float32)
    sections = sample_across(green, graph, chosen, offsets * disc_radius_px, cv2.BORDER_REPLICATE)
    sections = cv2.blur(sections, (3, _RUN))
    depths = (sections[:, 0] + sections[:, -1]) / 2 - sections.min(axis=1)
    slopes = np.ptp(np.diff(sections, axis=1), axis=1) / 2 / (offsets[1] - offsets[0])
    return float(np.quantile(depths / (slopes + 1e-6), 0.75))
