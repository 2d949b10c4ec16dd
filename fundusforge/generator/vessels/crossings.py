"""Where centrelines cross."""

import numpy as np
from numba import njit

from fundusforge.geometry.graph import VesselGraph


def find_crossings(graph: VesselGraph) -> tuple[np.ndarray, np.ndarray]:
    """(N, 2) places where two segments cross, and (N, 2) the point of each that comes just before.

    The two are in the graph's order, so in a scene an artery comes first. Segments that only share a node
    do not cross.
    """
    places = graph.points.astype(np.float64).view(np.complex128).ravel()
    segments = graph.point_segments()
    pieces = np.flatnonzero(segments[1:] == segments[:-1])
    # Pieces that cross have their middles in the same or neighbouring cells.
    middles = (places[pieces + 1] + places[pieces]) / 2
    cell = np.abs(np.diff(places)[pieces]).max()
    columns, rows = (
        ((axis - axis.min()) / cell).astype(np.int64) + 1 for axis in (middles.real, middles.imag)
    )
    found = np.array(_crossings(places, segments, pieces, rows, columns)[1:]).reshape(-1, 4)
    return found[:, :2], found[:, 2:].astype(np.intp)


@njit(cache=True, nogil=True, error_model="numpy")
def _crossings(
    places: np.ndarray, segments: np.ndarray, pieces: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> list[tuple[float, float, float, float]]:
    heads = np.full((rows.max() + 2, columns.max() + 2), -1, np.int32)
    links = np.empty(len(places), np.int32)
    found = [(0.0, 0.0, 0.0, 0.0)]  # gives the list its type
    for number, piece in enumerate(pieces):
        start, step = places[piece], places[piece + 1] - places[piece]
        for row in range(rows[number] - 1, rows[number] + 2):
            for column in range(columns[number] - 1, columns[number] + 2):
                other = heads[row, column]
                while other >= 0:
                    if segments[other] != segments[piece]:
                        gap, other_step = places[other] - start, places[other + 1] - places[other]
                        area = (step.conjugate() * other_step).imag
                        t, u = (
                            (gap.conjugate() * other_step).imag / area,
                            (gap.conjugate() * step).imag / area,
                        )
                        if 1e-6 < t < 1 - 1e-6 and 1e-6 < u < 1 - 1e-6:
                            place = start + t * step
                            found.append((place.real, place.imag, float(other), float(piece)))
                    other = links[other]
        links[piece], heads[rows[number], columns[number]] = heads[rows[number], columns[number]], piece
    return found
