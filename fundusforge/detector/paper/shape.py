"""The point distribution model, and the poses in which it meets a picture."""

from dataclasses import dataclass

import numpy as np

from fundusforge.detector.networks.specification import LAYOUT
from fundusforge.geometry.landmarks import DISC, DISC_EDGE, FOVEA, Eye

MODES = 8  # the paper's
LIMIT_SD = 3.0  # the paper's range of a shape parameter


@dataclass(frozen=True)
class ShapeModel:
    """Shapes of left eyes in the paper's view, not aligned: the modes hold position, rotation and scale too.

    ``mean`` is (16, 2), and ``modes`` (8, 16, 2): the eigenvectors, each one standard deviation long.
    """

    mean: np.ndarray
    modes: np.ndarray

    def shape(self, parameters: np.ndarray) -> np.ndarray:
        """The (16, 2) points for (8,) parameters."""
        return self.mean + (parameters @ self.modes.reshape(MODES, -1)).reshape(self.mean.shape)

    def parameters(self, points: np.ndarray) -> np.ndarray:
        """The parameters, within their limits, of the shape nearest to (16, 2) points."""
        modes = self.modes.reshape(MODES, -1)
        projections = modes @ (points - self.mean).ravel() / ((modes**2).sum(axis=1) + 1e-9)
        return np.clip(projections, -LIMIT_SD, LIMIT_SD)


def fit_shape_model(shapes: np.ndarray) -> ShapeModel:
    """The mean and the principal modes of (N, 16, 2) shapes."""
    mean = shapes.mean(axis=0)
    _, lengths, axes = np.linalg.svd((shapes - mean).reshape(len(shapes), -1), full_matrices=False)
    modes = axes[:MODES] * lengths[:MODES, None] / np.sqrt(len(shapes) - 1)
    return ShapeModel(mean, modes.reshape(MODES, *mean.shape))


def edge_radius(points: np.ndarray) -> float:
    """The disc's radius by (16, 2) landmarks: the mean distance of 3 to 6 from its centre."""
    return float(np.hypot(*(points[DISC_EDGE] - points[DISC]).T).mean())


@dataclass(frozen=True)
class Pose:
    """The similarity from the model's frame to a view. A right eye is a mirror image of the model."""

    matrix: np.ndarray
    offset: np.ndarray

    @property
    def eye(self) -> Eye:
        return "left" if np.linalg.det(self.matrix) > 0 else "right"

    @property
    def scale(self) -> float:
        return float(np.hypot(*self.matrix[0]))

    def to_view(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix.T + self.offset

    def to_model(self, points: np.ndarray) -> np.ndarray:
        return (points - self.offset) @ self.matrix / self.scale**2

    def orientations_to_model(self, orientations: np.ndarray) -> np.ndarray:
        x, y = (np.column_stack([np.cos(orientations), np.sin(orientations)]) @ self.matrix).T
        return np.arctan2(y, x) % np.pi


# The paper's two: a macula-centred picture as it is, and mirrored.
UPRIGHT_POSES: dict[Eye, Pose] = {
    "left": Pose(np.eye(2), np.zeros(2)),
    "right": Pose(np.diag([-1.0, 1.0]), np.array([LAYOUT.canvas_px - 1.0, 0])),
}


def pose_through(shape: np.ndarray, disc: np.ndarray, fovea: np.ndarray) -> Pose:
    """The pose that puts the disc and the fovea of a model's ``shape`` on those of a view."""
    mirror = UPRIGHT_POSES["left" if disc[0] < fovea[0] else "right"].matrix
    turn = complex(*(fovea - disc)) / complex(*mirror @ (shape[FOVEA] - shape[DISC]))
    matrix = np.array([[turn.real, -turn.imag], [turn.imag, turn.real]]) @ mirror
    return Pose(matrix, disc - matrix @ shape[DISC])
