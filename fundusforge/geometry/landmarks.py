"""The 16 landmarks: what they are, and where they lie on a known anatomy."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Eye = Literal["left", "right"]

# Rows of ``Landmarks.points``. Row i is the paper's landmark i + 1.
COUNT = 16
DISC, FOVEA = 0, 1
DISC_EDGE = slice(2, 6)  # toward the fovea, superior vein, away from the fovea, inferior vein
ARCH = slice(6, 16)  # five on the superior main vein, then five on the inferior one

# Rays from the fovea, measured from the direction of the disc. The paper gives no angles; these are ours.
RAY_ANGLES_DEG = (20, 40, 60, 80, 100)
PAPER_FIELD_PX = 540  # the field of view's diameter in Niemeijer et al.


@dataclass(frozen=True)
class Landmarks:
    """One eye's landmarks, in pixels.

    Attributes
    ----------
    points : (16, 2) float64
        (x, y), NaN where unknown. A point outside the field of view keeps its position if that is known.
    visible : (16,) bool
        Known and inside the field of view. Only these are written to tables and scored.
    eye : "left", "right" or None
    disc_radius_px : float
        NaN where unknown.
    arch : two (N, 2) arrays, or None
        The whole superior and inferior main vein, from the disc outward.

    Examples
    --------
    >>> landmarks = fundusforge.phantoms(1, seed=0, camera="200x160")[0].truth.landmarks
    >>> landmarks.points.shape, landmarks.disc.shape
    ((16, 2), (2,))
    """

    points: np.ndarray
    visible: np.ndarray
    eye: Eye | None = None
    disc_radius_px: float = float("nan")
    arch: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def disc(self) -> np.ndarray:
        """(x, y) of the disc's centre."""
        return self.points[DISC]

    @property
    def fovea(self) -> np.ndarray:
        """(x, y) of the fovea."""
        return self.points[FOVEA]


def inside(points: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(N,) whether each (x, y) of ``points`` lies on a true pixel of ``mask``. NaN lies nowhere."""
    x, y = np.rint(points).T
    found = (x >= 0) & (x < mask.shape[1]) & (y >= 0) & (y < mask.shape[0])
    found[found] = mask[y[found].astype(np.intp), x[found].astype(np.intp)]
    return found


def ray_directions(disc: np.ndarray, fovea: np.ndarray) -> np.ndarray:
    """(10, 2) unit vectors from the fovea toward landmarks 7 to 16, in an upright picture."""
    toward_disc = np.arctan2(disc[1] - fovea[1], disc[0] - fovea[0])
    upward = 1 if disc[0] < fovea[0] else -1
    turns = upward * np.radians(RAY_ANGLES_DEG)
    angles = toward_disc + np.concatenate([turns, -turns])
    return np.column_stack([np.cos(angles), np.sin(angles)])


def place_landmarks(
    disc: np.ndarray, fovea: np.ndarray, outline: np.ndarray, arch: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """The (16, 2) landmarks of an upright eye. One whose vein never reaches its ray is NaN.

    ``outline`` is the disc's closed (N, 2) edge, and ``arch`` the two main veins, from the cup outward.
    """
    axis, rays = fovea - disc, ray_directions(disc, fovea)
    upper, lower = arch
    return np.array(
        [
            disc,
            fovea,
            _on_ray(outline, disc, axis),
            _exit(upper, disc, outline),
            _on_ray(outline, disc, -axis),
            _exit(lower, disc, outline),
            *(_on_ray(upper, fovea, ray) for ray in rays[:5]),
            *(_on_ray(lower, fovea, ray) for ray in rays[5:]),
        ]
    )


def _on_ray(curve: np.ndarray, origin: np.ndarray, direction: np.ndarray) -> np.ndarray:
    offsets = curve - origin
    return _first_zero(curve, offsets @ (-direction[1], direction[0]), offsets @ direction >= 0)


def _exit(curve: np.ndarray, centre: np.ndarray, outline: np.ndarray) -> np.ndarray:
    edge, places = (outline - centre) @ (1, 1j), (curve - centre) @ (1, 1j)
    radii = np.interp(np.angle(places), np.angle(edge), np.abs(edge), period=2 * np.pi)
    return _first_zero(curve, np.abs(places) - radii, np.ones(len(curve), bool))


def _first_zero(curve: np.ndarray, values: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The first allowed place on a curve where ``values``, given at its points, pass through zero."""
    passes = np.flatnonzero((values[:-1] * values[1:] <= 0) & (values[:-1] != values[1:]) & allowed[:-1])
    if not len(passes):
        return np.full(2, np.nan)
    at = passes[0]
    return curve[at] + (curve[at + 1] - curve[at]) * values[at] / (values[at] - values[at + 1])
