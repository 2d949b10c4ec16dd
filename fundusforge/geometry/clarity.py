"""How plainly a picture shows each point of its vessels, which decides what an observer draws."""

import numpy as np
from numba import njit

from fundusforge.geometry.graph import VesselGraph

_FLANK_UM, _LEAST_FLANK_PX = 35.0, 2.0  # the retina is sampled this far beyond each wall
_REACH_POINTS = 4  # on each side, over which the noise is averaged: about 0.15 mm
_THINNEST_UM = 25.0  # blur makes thinner vessels fainter, and no thinner
_DARK_LEVELS = 10.0


def clearest_onward(green: np.ndarray, fov: np.ndarray, graph: VesselGraph, um_per_px: float) -> np.ndarray:
    """(P,) the greatest clarity at or beyond each point, in a graph whose segments follow their parents.

    Clarity is the grey levels that a vessel takes from ``green``, times the root of its width in microns,
    over the root of the retina's level. It is 0 outside ``fov``.
    """
    places = graph.points.astype(np.float64) @ (1, 1j)
    return _clearest(green, fov, places, graph.widths, graph.offsets, graph.nodes, float(um_per_px))


@njit(inline="always")
def _level(green: np.ndarray, place: complex) -> float:
    x, y = min(max(place.real, 0), green.shape[1] - 1.001), min(max(place.imag, 0), len(green) - 1.001)
    column, row = int(x), int(y)
    upper = green[row, column] * (column + 1 - x) + green[row, column + 1] * (x - column)
    lower = green[row + 1, column] * (column + 1 - x) + green[row + 1, column + 1] * (x - column)
    return upper + (lower - upper) * (y - row)


@njit(cache=True, nogil=True, fastmath=True)
def _clearest(
    green: np.ndarray,
    fov: np.ndarray,
    places: np.ndarray,
    widths: np.ndarray,
    offsets: np.ndarray,
    nodes: np.ndarray,
    um_per_px: float,
) -> np.ndarray:
    own, clearest, beyond = np.zeros(len(places)), np.zeros(len(places)), np.zeros(nodes.max() + 1)
    flank_px = max(_FLANK_UM / um_per_px, _LEAST_FLANK_PX)
    for segment in range(len(nodes) - 1, -1, -1):
        first, last = offsets[segment], offsets[segment + 1] - 1
        for at in range(first, last + 1):
            place, way = places[at], places[min(at + 1, last)] - places[max(at - 1, first)]
            if not (0 <= place.real < fov.shape[1] and 0 <= place.imag < len(fov)):
                continue
            across = 1j * way / (abs(way) + 1e-9)
            inner, outer = across * widths[at] / 4, across * (widths[at] / 2 + flank_px)
            # The darker flank counts, so that the edge of a bright patch or of the field is no vessel.
            sides = _level(green, place + outer), _level(green, place - outer)
            retina = (sides[0] + sides[1] + min(sides)) / 3
            blood = (_level(green, place + inner) + _level(green, place) + _level(green, place - inner)) / 3
            scale = np.sqrt(max(widths[at] * um_per_px, _THINNEST_UM) / (retina + _DARK_LEVELS))
            own[at] = (retina - blood) * scale * fov[int(place.imag), int(place.real)]
        best = beyond[nodes[segment, 1]]
        for at in range(last, first - 1, -1):
            near = own[max(at - _REACH_POINTS, first) : min(at + _REACH_POINTS, last) + 1]
            # Without the highest, which may be another vessel's that crosses this one.
            best = max(best, (near.sum() - near.max()) / max(len(near) - 1, 1))
            clearest[at] = best
        beyond[nodes[segment, 0]] = max(beyond[nodes[segment, 0]], best)
    return clearest
