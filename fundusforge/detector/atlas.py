"""The atlases of vessel thickness and orientation, in the frame of the mean shape."""

from dataclasses import dataclass

import numba
import numpy as np

from fundusforge.detector.centrelines import Centrelines
from fundusforge.detector.networks.specification import LAYOUT

NEIGHBOURS = 121  # the paper's
CELL_PX = 2  # the atlases are averages over 121 pixels, so nothing finer is lost
SIDE = LAYOUT.canvas_px // CELL_PX


@dataclass(frozen=True)
class Atlas:
    """(SIDE, SIDE) float32 maps without holes: thickness in pixels, and orientation from 0 to pi."""

    thickness: np.ndarray
    orientation: np.ndarray

    def misfit(
        self, planes: np.ndarray, thicknesses: np.ndarray, orientations: np.ndarray
    ) -> tuple[float, float]:
        """The paper's equation 2, for centreline pixels warped to the (2, N) positions ``planes``.

        A pixel beyond the atlas is compared with its edge, so that pushing pixels out gains nothing.
        """
        return _misfit(planes, thicknesses, orientations, self.thickness, self.orientation)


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


@numba.njit(cache=True, nogil=True)
def _misfit(
    planes: np.ndarray,
    thicknesses: np.ndarray,
    orientations: np.ndarray,
    usual_thickness: np.ndarray,
    usual_orientation: np.ndarray,
) -> tuple[float, float]:
    thickness_sum = orientation_sum = 0.0
    for i in range(len(thicknesses)):
        column = min(max(int((planes[0, i] + 0.5) / CELL_PX), 0), usual_thickness.shape[1] - 1)
        row = min(max(int((planes[1, i] + 0.5) / CELL_PX), 0), usual_thickness.shape[0] - 1)
        turn = abs(orientations[i] - usual_orientation[row, column])
        thickness_sum += abs(thicknesses[i] - usual_thickness[row, column])
        orientation_sum += thicknesses[i] * min(turn, np.pi - turn)
    return thickness_sum, orientation_sum
