"""The scene's frame, and the nested lattices on which its layers live.

The scene is a left eye, in mm: the disc's centre at the origin, the fovea on the positive x axis, and y
pointing to the inferior side. A lattice node has the same place and the same noise for every camera.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.generator.fields.noise import white_noise

FINEST_MM = 0.014  # pitch of level 0, three HRF pixels; each level doubles it
COARSEST = 4
ORIGIN_MM = np.array([-11.2, -11.2])
# The fibres flow from the disc to sinks this far beyond the fovea in mm, each of which takes this share.
_FIBRE_SINKS = ((0, 0.42), (1.5, 0.08), (3, 0.04))
COARSEST_SHAPE = (101, 125)  # rows and columns; holds a 60 degree view centred on the disc or the fovea


def pitch_mm(level: int) -> float:
    """The distance between neighbouring nodes."""
    return FINEST_MM * 2**level


def finest_level(mm_per_px: float) -> int:
    """The finest lattice whose detail a picture of this scale can show."""
    return int(0.9 * mm_per_px > pitch_mm(0)) + int(0.7 * mm_per_px > pitch_mm(1))


@dataclass(frozen=True)
class Window:
    """A rectangle of the lattice at one level, by its first node and its size."""

    level: int = COARSEST
    top: int = 0
    left: int = 0
    shape: tuple[int, int] = COARSEST_SHAPE

    @classmethod
    def around(cls, points_mm: np.ndarray, level: int = COARSEST) -> "Window":
        """The window that holds some (N, 2) points, with two nodes to spare on each side."""
        nodes = (points_mm - ORIGIN_MM) / pitch_mm(level)
        left, top = (np.floor(nodes.min(axis=0)).astype(int) - 2).tolist()
        right, bottom = (np.ceil(nodes.max(axis=0)).astype(int) + 3).tolist()
        return cls(level, top, left, (bottom - top, right - left))

    @property
    def pitch_mm(self) -> float:
        return pitch_mm(self.level)

    @property
    def to_scene(self) -> np.ndarray:
        """The (3, 3) matrix from (column, row, 1) to mm."""
        x, y = ORIGIN_MM + self.pitch_mm * np.array([self.left, self.top])
        return np.array([[self.pitch_mm, 0, x], [0, self.pitch_mm, y], [0, 0, 1]])

    def at_level(self, level: int) -> "Window":
        """The same rectangle on a finer lattice."""
        factor = 2 ** (self.level - level)
        return Window(
            level, self.top * factor, self.left * factor, (self.shape[0] * factor, self.shape[1] * factor)
        )

    def coordinates(self) -> tuple[np.ndarray, np.ndarray]:
        """x as a row and y as a column, in mm."""
        return coordinates_along_axes(self.to_scene, self.shape)

    def to_nodes(self, points_mm: np.ndarray) -> np.ndarray:
        """(N, 2) fractional column and row of points."""
        return (points_mm - self.to_scene[:2, 2]) / self.pitch_mm

    def noise(self, key: int, planes: int = 1) -> np.ndarray:
        """(planes, rows, columns) unit white noise, fixed to the lattice's nodes."""
        return white_noise(key + self.level, (planes, *self.shape), self.top, self.left)

    def smooth_noise(self, key: int, sigma_mm: float) -> np.ndarray:
        """(rows, columns) unit noise blurred by a Gaussian of at least one node, fixed to the lattice."""
        sigma = sigma_mm / self.pitch_mm
        pad = int(3 * sigma) + 1
        padded = Window(self.level, self.top - pad, self.left - pad, tuple(np.add(self.shape, 2 * pad)))
        blurred = cv2.GaussianBlur(padded.noise(key)[0], (2 * pad + 1, 2 * pad + 1), sigma)
        return blurred[pad:-pad, pad:-pad] * np.float32(2 * np.sqrt(np.pi) * sigma)

    def patches(self, key: int, sigma_mm: float) -> np.ndarray:
        """`smooth_noise` without its tails, for the logarithm of a layer's local strength."""
        return 1.3 * np.tanh(self.smooth_noise(key, sigma_mm))

    def crop(self, planes: np.ndarray) -> np.ndarray:
        """This window of (..., rows, columns) maps of the whole lattice; their edges run on outside."""
        rows = np.arange(self.top, self.top + self.shape[0])
        columns = np.arange(self.left, self.left + self.shape[1])
        return planes.take(rows, axis=-2, mode="clip").take(columns, axis=-1, mode="clip")


def coordinates_along_axes(matrix: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The float32 x (a row) and y (a column) of a grid whose ``matrix`` only scales and shifts."""
    x = matrix[0, 2] + matrix[0, 0] * np.arange(shape[1])
    y = matrix[1, 2] + matrix[1, 1] * np.arange(shape[0])
    return x[None].astype(np.float32), y[:, None].astype(np.float32)


def refined(planes: np.ndarray, levels: int = 1) -> np.ndarray:
    """(N, rows, columns) maps interpolated onto the lattice that is ``levels`` finer."""
    for _ in range(levels):
        finer = np.empty((len(planes), 2 * planes.shape[1], 2 * planes.shape[2]), np.float32)
        for plane, target in zip(planes, finer, strict=True):
            cv2.pyrUp(plane.astype(np.float32, copy=False), target)
        planes = finer
    return planes


def fibre_directions(x: np.ndarray, y: np.ndarray, fovea_mm: float) -> np.ndarray:
    """Unit complex directions of the nerve fibres, away from the disc.

    They are the streamlines of a source at the disc and of sinks at the fovea and along the raphe beyond it,
    so they arch round the macula as the vessels do.
    """
    places = x + 1j * y + 1e-4j
    flow = 1 / places
    for beyond_mm, strength in _FIBRE_SINKS:
        flow -= strength / (places - fovea_mm - beyond_mm)
    return (flow / np.abs(flow)).conj()


def fibre_potential(x: np.ndarray, y: np.ndarray, fovea_mm: float) -> np.ndarray:
    """Complex coordinates for y >= 0: the real part grows along a fibre, and the imaginary part names it."""

    def logarithm(beyond: np.ndarray) -> np.ndarray:
        return 0.5 * np.log(beyond**2 + y**2 + 1e-4) + 1j * np.arctan2(y, beyond)

    return logarithm(x) - sum(
        share * logarithm(x - fovea_mm - beyond_mm) for beyond_mm, share in _FIBRE_SINKS
    )
