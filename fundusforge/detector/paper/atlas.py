"""The atlases of vessel thickness and orientation, in the frame of the mean shape."""

from dataclasses import dataclass

import numpy as np

from fundusforge.detector.canvas import nearest_cells
from fundusforge.detector.networks.specification import LAYOUT
from fundusforge.detector.paper.centrelines import Centrelines

NEIGHBOURS = 121  # the paper's
CELL_PX = 2  # the atlases are averages over 121 pixels, so nothing finer is lost
SIDE = LAYOUT.canvas_px // CELL_PX


@dataclass(frozen=True)
class Atlas:
    """(SIDE, SIDE) float32 maps without holes: thickness in pixels, and orientation from 0 to pi."""

    thickness: np.ndarray
    orientation: np.ndarray

    def misfit(
        self, points: np.ndarray, thicknesses: np.ndarray, orientations: np.ndarray
    ) -> tuple[float, float]:
        """The paper's equation 2, for centreline pixels warped to the (N, 2) ``points``.

        A pixel beyond the atlas is compared with its edge, so that pushing pixels out gains nothing.
        """
        rows, columns = nearest_cells(points, CELL_PX, SIDE)
        cells = rows * SIDE + columns
        turns = np.abs(orientations - self.orientation.take(cells))
        thickness = np.abs(thicknesses - self.thickness.take(cells)).sum()
        return float(thickness), float(thicknesses @ np.minimum(turns, np.pi - turns))


def build_atlas(warped: Centrelines) -> Atlas:
    """Give each cell the mean of its 121 nearest centreline pixels. Orientations average modulo pi."""
    from scipy.spatial import KDTree

    cells = (np.indices((SIDE, SIDE))[::-1].reshape(2, -1).T + 0.5) * CELL_PX - 0.5
    nearest = KDTree(warped.points).query(cells, min(NEIGHBOURS, len(warped.points)))[1]
    thickness = warped.thicknesses[nearest].mean(axis=1)
    orientation = np.angle(np.exp(2j * warped.orientations)[nearest].mean(axis=1)) / 2 % np.pi
    # Half precision is ample, and halves the file.
    return Atlas(
        *(
            plane.reshape(SIDE, SIDE).astype(np.float16).astype(np.float32)
            for plane in (thickness, orientation)
        )
    )
