"""The radial-basis warp between two sets of landmarks: Hardy's multiquadrics over an affine map."""

import cv2
import numpy as np

from fundusforge.errors import InputError

SOFTNESS = 0.1  # the multiquadric's constant, as a share of the landmarks' spread
RIDGE = 1e-6  # keeps the system solvable when two landmarks coincide
GRID_STEP_PX = 8  # an image's warp is computed on this grid and interpolated


def warp_points(points: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Move (N, 2) points by the smooth map that takes the (K, 2) landmarks ``source`` to ``target``.

    Landmarks that are NaN in either set are ignored. At least three must remain, not on one line.

    Parameters
    ----------
    points : (N, 2)
    source, target : (K, 2)

    Returns
    -------
    (N, 2) float

    Examples
    --------
    >>> corners = [[0, 0], [10, 0], [0, 10]]
    >>> fundusforge.warp_points([[5, 5]], corners, [[1, 0], [11, 0], [1, 10]]).round(3).tolist()
    [[6.0, 5.0]]
    """
    source, target = np.asarray(source, np.float64), np.asarray(target, np.float64)
    known = np.isfinite(source + target).all(axis=1)
    source, target = source[known], target[known]
    if len(source) < 3 or np.linalg.matrix_rank(source - source[0]) < 2:
        raise InputError("A warp needs at least three landmarks known in both sets, and not on one line")
    return multiquadric_warp(np.asarray(points, np.float64), source, target)


def warp_image(
    image: np.ndarray, source: np.ndarray, target: np.ndarray, shape: tuple[int, int] | None = None
) -> np.ndarray:
    """Co-register: move an image's landmarks ``source`` to ``target``, as `warp_points` moves points.

    Parameters
    ----------
    image : (H, W) or (H, W, 3)
    source, target : (K, 2)
    shape
        The result's height and width; by default the image's.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> image = fundusforge.phantoms(1, seed=0, camera="200x160")[0].image
    >>> corners = [[0, 0], [100, 0], [0, 100]]
    >>> fundusforge.warp_image(image, corners, [[0, 0], [50, 0], [0, 50]], (80, 100)).shape
    (80, 100, 3)
    """
    height, width = shape or image.shape[:2]
    step = GRID_STEP_PX
    y, x = (np.mgrid[-1 : height // step + 2, -1 : width // step + 2] + 0.5) * step - 0.5
    coarse = warp_points(np.column_stack([x.ravel(), y.ravel()]), target, source).reshape(*x.shape, 2)
    origins = cv2.resize(coarse.astype(np.float32), None, fx=step, fy=step)
    return cv2.remap(image, origins[step : step + height, step : step + width], None, cv2.INTER_LINEAR)


def multiquadric_warp(points: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """`warp_points` for the optimiser's inner loop: no checks, and in the precision of ``points``."""
    count, centre = len(source), source.sum(axis=0) / len(source)
    spread = np.sqrt(((source - centre) ** 2).sum() / count)
    knots = (source - centre) / spread
    system = np.zeros((count + 3, count + 3))
    system[:, :count] = _basis(knots.T, knots)
    system[:count, count:] = system[count:, :count].T
    system.flat[: count * (count + 4) : count + 4] -= RIDGE
    weights = np.linalg.solve(system, np.concatenate([target, np.zeros((3, 2))])).astype(points.dtype)
    scaled = (points.T - centre[:, None].astype(points.dtype)) / points.dtype.type(spread)
    return (weights.T @ _basis(scaled, knots)).T


def _basis(coordinates: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(K + 3, N) at (2, N) positions: the multiquadric of each knot, then x, y and 1."""
    count = len(knots)
    rows = np.empty((count + 4, coordinates.shape[1]), coordinates.dtype)
    rows[count : count + 2], rows[-2], rows[-1] = coordinates, 1, coordinates[0] ** 2 + coordinates[1] ** 2
    # The squared distances as one product: -2 k.p + (k.k + c^2) + p.p
    factors = np.ones((count, 4), coordinates.dtype)
    factors[:, :2], factors[:, 2] = -2 * knots, (knots**2).sum(axis=1) + SOFTNESS**2
    np.sqrt(factors @ rows[count:], out=rows[:count])
    return rows[:-1]
