"""A photograph at a standard scale, and the way back to its own pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.fov import FieldOfView

RIM_PX = 2  # of a view's mask are dropped: resampling mixes the surround into them


@dataclass(frozen=True)
class View:
    """A photograph scaled so that its field of view has a set diameter, on a canvas centred on that field.

    Attributes
    ----------
    image : (h, w, 3) uint8
    mask : (h, w) bool
        The field of view, less its rim.
    fov : the field of view in the photograph
    size : (2,) int
        The width and height of the whole photograph at this scale.
    corner : (2,) int
        Where the canvas begins in that scaled photograph.
    """

    image: np.ndarray
    mask: np.ndarray
    fov: FieldOfView
    size: np.ndarray
    corner: np.ndarray

    @property
    def scale(self) -> np.ndarray:
        """(2,) pixels of the view per pixel of the photograph, in x and y."""
        return self.size / self.fov.shape[::-1]

    def from_picture(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) points of the photograph, in the view."""
        return (points + 0.5) * self.scale - 0.5 - self.corner

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) points of the view, in the photograph."""
        return (points + self.corner + 0.5) / self.scale - 0.5

    def resample(self, plane: np.ndarray) -> np.ndarray:
        """A map of the photograph, on the view's canvas. A mask becomes uint8 coverage."""
        plane = plane * np.uint8(255) if plane.dtype == bool else plane
        return _window(_resize(plane, self.size), self.corner, self.mask.shape[::-1])

    def restore(self, probability: np.ndarray) -> np.ndarray:
        """A float map of the view, as uint8 from 0 to 255 in the photograph's field of view."""
        levels = cv2.convertScaleAbs(probability, alpha=255)
        restored = _resize(_window(levels, -self.corner, self.size), self.fov.shape[::-1])
        return restored * self.fov.mask

    def restore_labels(self, labels: np.ndarray) -> np.ndarray:
        """A uint8 label map of the view, in the photograph."""
        whole = _window(labels, -self.corner, self.size)
        return cv2.resize(whole, self.fov.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def standard_view(image: np.ndarray, fov: FieldOfView, diameter_px: int, canvas: tuple[int, int]) -> View:
    """The view of ``image`` with a field ``diameter_px`` across, on a canvas of this width and height."""
    picture = np.array(fov.shape[::-1])
    size = np.maximum(1, np.rint(picture * diameter_px / fov.diameter_px)).astype(int)
    corner = np.rint((fov.centre + 0.5) * size / picture - np.array(canvas) / 2).astype(int)
    x, y = (
        (np.arange(canvas[axis]) + corner[axis] + 0.5) * picture[axis] / size[axis] - 0.5 for axis in (0, 1)
    )
    mask = cv2.erode(fov.contains(x, y[:, None]).view(np.uint8), None, iterations=RIM_PX).view(bool)
    return View(_window(_resize(image, size), corner, canvas), mask, fov, size, corner)


def values_at(plane: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A float32 map at (N, M, 2) positions, interpolated; zero beyond its edge."""
    if not points.size:
        return np.zeros(points.shape[:2], np.float32)
    return cv2.remap(plane, points.astype(np.float32), None, cv2.INTER_LINEAR)


def nearest_cells(points: np.ndarray, stride: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns nearest to (N, 2) points, in a square map with ``stride`` pixels to a cell."""
    x, y = np.minimum(np.maximum((points.T + 0.5) / stride, 0), side - 1).astype(np.intp)
    return y, x


def _resize(plane: np.ndarray, size: np.ndarray | tuple[int, ...]) -> np.ndarray:
    width, height = map(int, size)
    return cv2.resize(
        plane, (width, height), interpolation=cv2.INTER_AREA if width < plane.shape[1] else cv2.INTER_CUBIC
    )


def _window(plane: np.ndarray, corner: np.ndarray, size: np.ndarray | tuple[int, ...]) -> np.ndarray:
    """The part of ``plane`` from ``corner`` with this width and height, zero where it overhangs."""
    shift = np.array([[1.0, 0, -corner[0]], [0, 1.0, -corner[1]]])
    return cv2.warpAffine(plane, shift, (int(size[0]), int(size[1])), flags=cv2.INTER_NEAREST)
