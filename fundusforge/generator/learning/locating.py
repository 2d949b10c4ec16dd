"""Finding the disc and the fovea of a labelled photograph, where its labels do not give them."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.datasets.types import Sample
from fundusforge.errors import InputError
from fundusforge.geometry.fov import find_fov
from fundusforge.geometry.smoothing import masked_blur, masked_shrink

DISC_RADIUS_MM = 0.92  # the population's mean, which sets the scale of photographs that state none

_FIELD_PX = 400  # the search works at this diameter
_DISC_RADII_PX = np.arange(18.0, 42.0)  # a disc's radius there, for fields of 30 to 50 degrees
_EDGE_WEIGHTS = np.array([1, 0.25, 0], np.float32)  # the disc's edge shows in red, the cup's in green
_FOVEA_RADII, _FOVEA_BELOW_DEG = 5.0, 7.0  # where the fovea usually lies from the disc


@dataclass(frozen=True)
class Location:
    """Places as complex x + iy, in the photograph's pixels."""

    disc: complex
    disc_radius_px: float
    fovea: complex
    fovea_seen: bool
    field_centre: complex
    field_radius_px: float
    um_per_px: float | None


def locate(sample: Sample) -> Location:
    """Take the disc and the fovea from the truth where it has them, and estimate the rest."""
    truth = sample.truth
    if truth.vessels is None or not truth.vessels.any():
        raise InputError(f"{sample.id} has no vessel mask, and `learn` needs one for each photograph")
    field = find_fov(sample.image)
    fov = field.mask if truth.fov is None else truth.fov
    scale = _FIELD_PX / field.diameter_px
    colours, known = masked_shrink(sample.image, fov & ~truth.vessels, scale)
    vessels, seen = (masked_shrink(sample.image, mask, scale)[1] for mask in (truth.vessels, fov))
    given = np.full((2, 2), np.nan) if truth.landmarks is None else truth.landmarks.points[:2]
    disc, fovea = (given @ (1, 1j) * scale).tolist()
    radius = np.nan if truth.landmarks is None else truth.landmarks.disc_radius_px * scale
    if np.isnan(disc + radius):
        start = _brightest_with_vessels(colours, known, vessels) if np.isnan(disc) else disc
        disc, radius = _best_circle(masked_blur(colours, known, 1.2) @ _EDGE_WEIGHTS, start)
    centre, fovea_seen = complex(*field.centre), True
    if np.isnan(fovea):
        fovea, fovea_seen = _fovea(colours[..., 1], known, seen > 0.5, disc, radius, centre * scale)
    return Location(
        disc / scale,
        radius / scale,
        fovea / scale,
        fovea_seen,
        centre,
        field.diameter_px / 2,
        sample.um_per_px,
    )


def _peak(scores: np.ndarray) -> complex:
    row, column = np.unravel_index(np.argmax(scores), scores.shape)
    return complex(column, row)


def _brightest_with_vessels(colours: np.ndarray, known: np.ndarray, vessels: np.ndarray) -> complex:
    brightness = colours[..., :2].sum(axis=2)
    above = masked_blur(brightness, known, 10) - masked_blur(brightness, known, 40)
    return _peak(np.maximum(above, 0) * cv2.GaussianBlur(vessels, (0, 0), 16) ** 2)


def _best_circle(brightness: np.ndarray, near: complex) -> tuple[complex, float]:
    """The circle close to ``near`` across which the brightness falls most, all the way round."""
    shifts = np.arange(-14, 15)
    centres = (near + shifts + 1j * shifts[:, None]).ravel()
    rays = np.exp(2j * np.pi * np.arange(40) / 40)

    def ring(radius: float) -> np.ndarray:
        places = (centres[:, None] + radius * rays).astype(np.complex64)
        return cv2.remap(brightness, places.real, places.imag, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)

    falls = np.array([ring(radius - 1.5) - ring(radius + 1.5) for radius in _DISC_RADII_PX])
    # The root keeps a short bright edge, such as the cup's, from outvoting a faint complete one.
    best = _peak((np.sign(falls) * np.sqrt(np.abs(falls))).mean(axis=2) * _DISC_RADII_PX[:, None] ** 0.5)
    return centres[int(best.real)], _DISC_RADII_PX[int(best.imag)]


def _fovea(
    green: np.ndarray, known: np.ndarray, seen: np.ndarray, disc: complex, radius: float, centre: complex
) -> tuple[complex, bool]:
    """The darkest spot near the usual place, or that place itself if it is out of view."""
    y, x = np.indices(green.shape)
    places = x + 1j * y
    side = np.sign(centre.real - disc.real)
    if abs(centre.real - disc.real) < 2 * radius:  # centred on the disc, whose temporal half is the paler
        weights = known * (np.abs(places - disc) < radius)
        side = np.sign(np.sum(weights * (green - np.average(green, weights=weights)) * (x - disc.real)))
    below = np.radians(_FOVEA_BELOW_DEG)
    usual = disc + _FOVEA_RADII * radius * complex((side or 1) * np.cos(below), np.sin(below))
    allowed = (np.abs(places - usual) < 1.5 * radius) & seen
    if allowed.sum() < 0.95 * np.pi * (1.5 * radius) ** 2:
        return usual, False
    darkness = masked_blur(green, known, radius) - masked_blur(green, known, 0.25 * radius)
    return _peak(np.where(allowed, darkness, -np.inf)), True
