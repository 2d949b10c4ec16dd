"""Whether a photograph is sharp enough for its vessels to be measured."""

import cv2
import numpy as np

from fundusforge.graph import VesselGraph

# Of the disc's radius. Set on phantoms: past it, the network draws vessels far too wide.
MOST_EDGE_WIDTH = 0.115

_WIDEST_SHARE = 0.15
_REACH, _SAMPLES = 0.36, 49  # a cross-section, in disc radii each side
_TANGENT_POINTS, _RUN = 3, 21  # points of the graph that give a direction, and sections that are averaged


def edge_width(image: np.ndarray, graph: VesselGraph, disc_radius_px: float) -> float:
    """The distance in which the walls of the widest vessels go from dark to light, in disc radii.

    It is the upper quartile, since eye movement spares the vessels that lie along it. NaN without vessels.
    """
    segments, reach = graph.point_segments(), _TANGENT_POINTS
    chosen = reach + np.flatnonzero(segments[: -2 * reach] == segments[2 * reach :])
    if len(chosen) * _WIDEST_SHARE < _RUN:
        return float("nan")
    chosen = chosen[graph.widths[chosen] >= np.quantile(graph.widths[chosen], 1 - _WIDEST_SHARE)][:30_000]
    places = graph.points @ np.array([1, 1j])
    normals = 1j * np.exp(1j * np.angle(places[chosen + reach] - places[chosen - reach]))
    offsets = np.linspace(-_REACH, _REACH, _SAMPLES)
    where = (places[chosen, None] + normals[:, None] * offsets * disc_radius_px).astype(np.complex64)
    green = image[..., 1].astype(np.float32)
    sections = cv2.remap(green, where.real, where.imag, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    sections = cv2.blur(sections, (3, _RUN))
    depths = (sections[:, 0] + sections[:, -1]) / 2 - sections.min(axis=1)
    slopes = np.ptp(np.diff(sections, axis=1), axis=1) / 2 / (offsets[1] - offsets[0])
    return float(np.quantile(depths / (slopes + 1e-6), 0.75))
