"""The standard eye in which trees grow, and the measured tables of how vessels run at each place in it.

A table has a row for each of `RADII` from the disc's centre and a column for each of `BEARINGS_DEG` from the
direction of the fovea. It serves the superior and the inferior half alike.
"""

from functools import lru_cache

import numpy as np

from fundusforge.generator.tissue import Numbers

FOVEA_MM, DISC_RADIUS_MM, ARCADE_MM = 4.4, 0.92, 1.15  # of the standard eye
VIEW_RADIUS_MM = 10.9  # trees fill this far from the disc and from the fovea: a 60 degree view and a margin

RADII = (0.2, 0.5, 0.8, 1.1, 1.4, 1.9, 2.5)  # in disc-fovea distances
BEARINGS_DEG = (0, 12, 26, 45, 70, 100, 135, 180)
CLASSES = ("thin", "medium", "wide")
_USUAL_DENSITY = 1.9  # mm of thin and medium vessel in each mm^2, at which the gaps of growth are stated

# The grid on which growth looks things up.
PITCH_MM, CORNER, SHAPE = 0.125, -11.5 - 11.5j, (185, 220)


def table_weights(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) the flat indices of the entries round complex places of the standard eye, and their weights."""
    row = np.interp(np.abs(places) / FOVEA_MM, RADII, range(len(RADII)))
    column = np.interp(np.abs(np.angle(places, deg=True)), BEARINGS_DEG, range(len(BEARINGS_DEG)))
    top = np.minimum(row.astype(int), len(RADII) - 2)
    left = np.minimum(column.astype(int), len(BEARINGS_DEG) - 2)
    down, across = row - top, column - left
    weights = [(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across]
    steps = (0, 1, len(BEARINGS_DEG), len(BEARINGS_DEG) + 1)
    return (top * len(BEARINGS_DEG) + left)[:, None] + steps, np.column_stack(weights)


def axial_table(flow: Numbers) -> np.ndarray:
    """A class's flow as complex numbers: twice the turn from the disc's ray, as long as the coherence."""
    return np.multiply(flow.coherence, np.exp(2j * np.radians(flow.turn_deg)))


def grid_places() -> np.ndarray:
    """The complex place of each node of the grid."""
    return CORNER + PITCH_MM * (np.arange(SHAPE[1]) + 1j * np.arange(SHAPE[0])[:, None])


@lru_cache(maxsize=4)
def atlas_maps(trees: Numbers) -> tuple[np.ndarray, np.ndarray]:
    """On the grid: each class's squared mean direction, and the spacing of small vessels over the usual."""
    places = grid_places().ravel()
    entries, weights = table_weights(places)

    def spread(table: np.ndarray) -> np.ndarray:
        return (np.ravel(table)[entries] * weights).sum(axis=1)

    turns = np.array([spread(axial_table(getattr(trees.flow, name))) for name in CLASSES])
    flows = np.where(places.imag < 0, turns.conj(), turns) * np.exp(2j * np.angle(places))
    spacings = 1 / np.maximum(spread(trees.density) / _USUAL_DENSITY, 0.3)
    return flows.reshape(-1, *SHAPE).astype(np.complex64), spacings.reshape(SHAPE).astype(np.float32)
