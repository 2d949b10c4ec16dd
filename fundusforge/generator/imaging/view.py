"""Where a camera looks: the map from the scene to the picture, and the outline of the field of view."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fundusforge.generator.recipes.parameters import Drawn

MM_PER_DEG = 15.33 / 45  # HRF's 45 degree field is 3262 px of 4.7 um

# The notch is a round tab. Its distance from the centre, and its radius at size 1, in radii of the field:
NOTCH_DISTANCE, NOTCH_RADIUS = 0.977, 0.062
_EDGE_RADII = 0.0014  # half the width of the field's soft edge


@dataclass(frozen=True)
class View:
    """A picture of ``shape`` (rows, columns), whose ``to_picture`` takes (x, y, 1) from mm to pixels.

    ``notch`` has the notch's size as its length, and points to it.
    """

    shape: tuple[int, int]
    field_px: float
    centre_px: tuple[float, float]
    notch: complex
    mm_per_px: float
    to_picture: np.ndarray

    @classmethod
    def of(cls, drawn: Drawn) -> "View":
        width, height = round(drawn["camera.width_px"]), round(drawn["camera.height_px"])
        field_px = drawn["camera.field_share"] * width
        mm_per_px = drawn["camera.field_deg"] * MM_PER_DEG / field_px
        mirror = np.diag([1 if drawn.values["eye.side"] == "left" else -1, 1])
        tilt = _rotation(drawn["eye.disc_fovea_deg"])
        aim = tilt @ (drawn["view.centre"] * drawn["eye.disc_fovea_mm"], 0)
        aim += (drawn["view.shift_x_mm"], drawn["view.shift_y_mm"])
        upright = _rotation(drawn["view.rotation_deg"]) @ mirror / mm_per_px
        centre = (
            (width - 1) / 2 + drawn["camera.offset"] * width,
            (height - 1) / 2 + drawn["camera.offset_down"] * height,
        )
        notch = complex(drawn["camera.notch"] * np.exp(-1j * np.radians(drawn["camera.notch_deg"])))
        to_picture = np.eye(3)
        to_picture[:2, :2] = upright @ tilt
        to_picture[:2, 2] = centre - upright @ aim
        return cls((height, width), field_px, centre, notch, mm_per_px, to_picture)

    @property
    def aperture(self) -> np.ndarray:
        """(H, W) uint8, read-only: how much of the retina's light reaches each pixel."""
        return _aperture(self.shape, self.field_px, self.centre_px, self.notch)

    def to_pixels(self, points_mm: np.ndarray) -> np.ndarray:
        """(..., 2) places of the scene in the picture."""
        return points_mm @ self.to_picture[:2, :2].T + self.to_picture[:2, 2]

    def to_scene(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places in mm of pixel coordinates, which are broadcast."""
        (a, b, c), (d, e, f), _ = np.linalg.inv(self.to_picture).tolist()
        return a * x + (b * y + c), d * x + (e * y + f)

    def outline_mm(self) -> np.ndarray:
        """(N, 2) points of the scene that enclose all that is seen."""
        angles = np.linspace(0, 2 * np.pi, 32)
        reach = 0.5 * self.field_px * (1.01 + NOTCH_RADIUS * abs(self.notch))
        rim = self.centre_px + reach * np.column_stack([np.cos(angles), np.sin(angles)])
        return np.column_stack(self.to_scene(*np.clip(rim, 0, self.shape[::-1]).T))

    def patch(
        self, centre_mm: complex, reach_mm: float
    ) -> tuple[tuple[slice, slice], np.ndarray, np.ndarray]:
        """The rows and columns within reach of a place, if any, and their float32 x and y in mm."""
        centre = self.to_pixels(np.array([centre_mm.real, centre_mm.imag]))
        reach = reach_mm / self.mm_per_px + 1
        corners = np.clip([centre - reach, centre + reach + 1], 0, self.shape[::-1])
        (left, top), (right, bottom) = corners.astype(int).tolist()
        x, y = np.arange(left, right, dtype=np.float32), np.arange(top, bottom, dtype=np.float32)
        return (slice(top, bottom), slice(left, right)), *self.to_scene(x[None], y[:, None])


def _rotation(degrees: float) -> np.ndarray:
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cosine, -sine], [sine, cosine]])


@lru_cache(maxsize=8)
def _aperture(
    shape: tuple[int, int], field_px: float, centre_px: tuple[float, float], notch: complex
) -> np.ndarray:
    x, y = (
        (np.arange(size, dtype=np.float32) - centre) / (field_px / 2)
        for size, centre in zip(shape[::-1], centre_px, strict=True)
    )
    depth = 1 - np.sqrt(x**2 + y[:, None] ** 2)
    if notch:
        place = NOTCH_DISTANCE * notch / abs(notch)
        across, down = x - place.real, y[:, None] - place.imag
        np.maximum(depth, NOTCH_RADIUS * abs(notch) - np.sqrt(across**2 + down**2), out=depth)
    half_edge = max(_EDGE_RADII, 1.2 / field_px)
    aperture = np.clip(128 + 127.5 / half_edge * depth, 0, 255).astype(np.uint8)
    aperture.flags.writeable = False
    return aperture
