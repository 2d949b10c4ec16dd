"""A photograph at a standard scale, and the way back to its own pixels."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fundusforge.geometry.fov import FieldOfView

RIM_PX = 2  # of a view's mask are dropped: resampling mixes the surround into them
_HALVED_ABOVE = 3.5  # a picture that must shrink by more than this is halved first, which is far quicker


@dataclass(frozen=True)
class Canvas:
    """A photograph scaled so that its field of view is round and has a set diameter.

    Attributes
    ----------
    image : (h, w, 3) uint8
    mask : (h, w) bool
        The field of view, less its rim.
    fov : the field of view in the photograph
    origin, extent : (2,) int
        The corner, and the width and height, of the part of the photograph that holds the field.
    size : (2,) int
        The width and height of that part at this scale.
    corner : (2,) int
        Where the canvas begins in that scaled part.
    """

    image: np.ndarray
    mask: np.ndarray
    fov: FieldOfView
    origin: np.ndarray
    extent: np.ndarray
    size: np.ndarray
    corner: np.ndarray

    @property
    def scale(self) -> np.ndarray:
        """(2,) pixels of the view per pixel of the photograph, in x and y."""
        return self.size / self.extent

    @property
    def zoom(self) -> float:
        """The one scale for lengths. In a squashed photograph, a length is in pixels of the same area."""
        return float(np.sqrt(self.scale.prod()))

    def from_picture(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) points of the photograph, in the view."""
        return (points - self.origin + 0.5) * self.scale - 0.5 - self.corner

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) points of the view, in the photograph."""
        return (points + self.corner + 0.5) / self.scale - 0.5 + self.origin

    def resample(self, plane: np.ndarray) -> np.ndarray:
        """A map of the photograph, on the view's canvas. A mask becomes uint8 coverage."""
        part = plane[self._part]
        part = part * np.uint8(255) if part.dtype == bool else part
        return _window(_resize(part, self.size), self.corner, self.mask.shape[::-1])

    def restore(self, probability: np.ndarray) -> np.ndarray:
        """A float map of the view, as uint8 from 0 to 255 in the photograph's field of view."""
        levels = _window(cv2.convertScaleAbs(probability, alpha=255), -self.corner, self.size)
        return self._pasted(_resize(levels, self.extent, cv2.INTER_LINEAR))

    def restore_labels(self, labels: np.ndarray) -> np.ndarray:
        """A uint8 label map of the view, in the photograph's field of view."""
        part = _window(labels, -self.corner, self.size)
        return self._pasted(cv2.resize(part, self.extent.tolist(), interpolation=cv2.INTER_NEAREST_EXACT))

    @property
    def _part(self) -> tuple[slice, slice]:
        (left, top), (right, bottom) = self.origin, self.origin + self.extent
        return slice(top, bottom), slice(left, right)

    def _pasted(self, part: np.ndarray) -> np.ndarray:
        whole = np.zeros(self.fov.shape, np.uint8)
        np.multiply(part, self.fov.mask[self._part], out=whole[self._part])
        return whole


def standard_view(
    image: np.ndarray,
    fov: FieldOfView,
    diameter_px: float,
    canvas: tuple[int, int],
    centre: np.ndarray | None = None,
) -> Canvas:
    """The view of ``image`` with a round field ``diameter_px`` across, on a canvas of this width and height.

    The canvas is centred on the field, or on the photograph's point ``centre``.
    """
    centre = fov.centre if centre is None else centre
    picture, scale = np.array(fov.shape[::-1]), diameter_px / fov.diameter_px / fov.unit
    field, window = fov.unit * fov.diameter_px / 2, np.array(canvas) / scale / 2
    low, high = (
        np.maximum(fov.centre - field, centre - window),
        np.minimum(fov.centre + field, centre + window),
    )
    origin = np.clip(low - 2, 0, picture - 1).astype(int)
    extent = np.clip(high + 3, origin + 1, picture).astype(int) - origin
    extent -= extent % 2 * (scale < 1 / _HALVED_ABOVE) * (extent > 1)
    size = np.maximum(1, np.rint(extent * scale)).astype(int)
    corner = np.rint((centre - origin + 0.5) * size / extent - np.array(canvas) / 2).astype(int)
    frame = Canvas(image, np.empty(canvas[::-1], bool), fov, origin, extent, size, corner)
    x, y = frame.to_picture(np.arange(max(canvas))[:, None]).T
    field = fov.contains(x[: canvas[0]], y[: canvas[1], None])
    mask = cv2.erode(field.view(np.uint8), None, iterations=RIM_PX).view(bool)
    return replace(frame, image=frame.resample(image), mask=mask)


def nearest_cells(points: np.ndarray, stride: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns nearest to (N, 2) points, in a square map with ``stride`` pixels to a cell."""
    x, y = np.minimum(np.maximum((points.T + 0.5) / stride, 0), side - 1).astype(np.intp)
    return y, x


def _resize(plane: np.ndarray, size: np.ndarray, enlarging: int = cv2.INTER_CUBIC) -> np.ndarray:
    """Averages along an axis that shrinks, and interpolates along one that grows."""
    while (plane.shape[1::-1] >= _HALVED_ABOVE * size).all() and not (plane.shape[0] | plane.shape[1]) & 1:
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    shrunk = np.minimum(size, plane.shape[1::-1])
    for step, method in ((shrunk, cv2.INTER_AREA), (size, enlarging)):
        if tuple(step) != plane.shape[1::-1]:
            plane = cv2.resize(plane, step.tolist(), interpolation=method)
    return plane


def _window(plane: np.ndarray, corner: np.ndarray, size: np.ndarray | tuple[int, ...]) -> np.ndarray:
    """The part of ``plane`` from ``corner`` with this width and height, zero where it overhangs."""
    shift = np.array([[1.0, 0, -corner[0]], [0, 1.0, -corner[1]]])
    return cv2.warpAffine(plane, shift, (int(size[0]), int(size[1])), flags=cv2.INTER_NEAREST)
