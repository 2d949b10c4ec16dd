"""The radial-basis warp between two sets of landmarks: Hardy's multiquadrics over an affine map."""

import cv2
import numba
import numpy as np

from fundusforge.errors import InputError

SOFTNESS = 0.1  # the multiquadric's constant, as a share of the landmarks' spread
RIDGE = 1e-6  # keeps the system solvable when two landmarks coincide
GRID_STEP_PX = 8  # an image's warp is computed on this grid and interpolated


def warp_points(points: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Move (N, 2) points by the smooth map that takes the (K, 2) landmarks ``source`` to ``target``.

    Landmarks that are NaN in either set are ignored. At least three must remain, not on one line.
    """
    source, target = np.asarray(source, np.float64), np.asarray(target, np.float64)
    known = np.isfinite(source + target).all(axis=1)
    source, target = source[known], target[known]
    if len(source) < 3 or np.linalg.matrix_rank(source - source[0]) < 2:
        raise InputError("A warp needs at least three landmarks known in both sets, and not on one line")
    return warp_planes(np.ascontiguousarray(np.transpose(points), np.float32), source, target).T


def warp_image(
    image: np.ndarray, source: np.ndarray, target: np.ndarray, shape: tuple[int, int] | None = None
) -> np.ndarray:
    """Co-register: move an image's landmarks ``source`` to ``target``, in a frame of (height, width)."""
    height, width = shape or image.shape[:2]
    y, x = (
        np.mgrid[-1 : height // GRID_STEP_PX + 2, -1 : width // GRID_STEP_PX + 2] + 0.5
    ) * GRID_STEP_PX - 0.5
    coarse = warp_points(np.column_stack([x.ravel(), y.ravel()]), target, source).reshape(*x.shape, 2)
    origins = cv2.resize(coarse, None, fx=GRID_STEP_PX, fy=GRID_STEP_PX)[GRID_STEP_PX:, GRID_STEP_PX:]
    return cv2.remap(image, np.ascontiguousarray(origins[:height, :width]), None, cv2.INTER_LINEAR)


def warp_planes(planes: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """`warp_points` for the optimiser's inner loop: float32 (2, N) in and out, and no checks."""
    centre = source.sum(axis=0) / len(source)
    spread = np.sqrt(((source - centre) ** 2).sum() / len(source))
    knots = (source - centre) / spread
    system = np.zeros((len(knots) + 3,) * 2)
    _fill_system(knots, system)
    weights = np.linalg.solve(system, np.concatenate([target, np.zeros((3, 2))]))
    scaled = (planes - centre[:, None].astype(np.float32)) * np.float32(1 / spread)
    moved = np.empty_like(planes)
    _evaluate(scaled, knots.astype(np.float32), weights.astype(np.float32), moved)
    return moved


@numba.njit(cache=True, nogil=True)
def _fill_system(knots: np.ndarray, system: np.ndarray) -> None:
    count = len(knots)
    for i in range(count):
        for j in range(count):
            gap = (knots[i, 0] - knots[j, 0]) ** 2 + (knots[i, 1] - knots[j, 1]) ** 2
            system[i, j] = np.sqrt(gap + SOFTNESS**2)
        system[i, i] -= RIDGE
        system[i, count] = system[count, i] = knots[i, 0]
        system[i, count + 1] = system[count + 1, i] = knots[i, 1]
        system[i, count + 2] = system[count + 2, i] = 1


@numba.njit(cache=True, nogil=True, fastmath=True)
def _evaluate(planes: np.ndarray, knots: np.ndarray, weights: np.ndarray, moved: np.ndarray) -> None:
    count, x, y, moved_x, moved_y = len(knots), planes[0], planes[1], moved[0], moved[1]
    for i in range(len(x)):
        moved_x[i] = weights[count, 0] * x[i] + weights[count + 1, 0] * y[i] + weights[count + 2, 0]
        moved_y[i] = weights[count, 1] * x[i] + weights[count + 1, 1] * y[i] + weights[count + 2, 1]
    for k in range(count):
        knot_x, knot_y, weight_x, weight_y = knots[k, 0], knots[k, 1], weights[k, 0], weights[k, 1]
        for i in range(len(x)):
            dx, dy = x[i] - knot_x, y[i] - knot_y
            basis = np.sqrt(dx * dx + dy * dy + np.float32(SOFTNESS**2))
            moved_x[i] += weight_x * basis
            moved_y[i] += weight_y * basis
