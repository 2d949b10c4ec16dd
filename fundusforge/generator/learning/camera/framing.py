"""The picture's size, the field's outline, the scale, and where the camera aims."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.generator.imaging.view import MM_PER_DEG, NOTCH_DISTANCE, NOTCH_RADIUS
from fundusforge.generator.learning.camera.spreads import among, centre_and_spread, fixed, scattered, varying
from fundusforge.generator.learning.locating import FOVEA_MM, Labelled, Location
from fundusforge.generator.recipes.distributions import Setting

_SAME_CAMERA = 0.08  # the most by which the logarithms of two of its pictures' sizes and fields differ
_NOTCH_RADII = np.linspace(1.015, 1.14, 26)  # of the field: where a notch is looked for
_EYE_TILT_SD_DEG = 3.6  # the part of the disc-fovea line's tilt that is the eye's own


@dataclass(frozen=True)
class Frame:
    """One photograph's size in its own pixels, its field's diameter, its notch, and its surround's level."""

    width: int
    height: int
    field_px: float
    notch: complex
    surround: float

    def __str__(self) -> str:
        return f"{self.width}x{self.height} with a field of {self.field_px:.0f} px"

    def is_like(self, other: "Frame") -> bool:
        """Whether one camera could have taken both."""
        ratios = self.width / other.width, self.height / other.height, self.field_px / other.field_px
        return bool(np.abs(np.log(ratios)).max() < _SAME_CAMERA)


def measure_frame(photograph: Labelled, shape: tuple[int, ...]) -> Frame:
    """Look just outside the field, for the surround and for a lit tab in it."""
    at, turns = photograph.location, np.exp(2j * np.pi * np.arange(360) / 360)[:, None]
    places = (at.field_centre + at.field_radius_px * turns * np.append(0.95, _NOTCH_RADII)).astype(
        np.complex64
    )
    grey = photograph.image.mean(axis=2, dtype=np.float32)
    levels = cv2.remap(grey, places.real, places.imag, cv2.INTER_LINEAR, None, cv2.BORDER_CONSTANT, (np.nan,))
    inside, outside = levels[:, :1], levels[:, 1:]
    surround = float(np.nanmedian(outside)) if np.isfinite(outside).any() else 0.0
    lit = np.abs(outside - surround) > np.maximum(0.4 * np.abs(inside - surround), 6)
    reaches, notch = np.cumprod(lit, axis=1).sum(axis=1), 0j
    if 1 < np.count_nonzero(reaches > 1) < 30:
        size = (_NOTCH_RADII[reaches.max() - 1] - NOTCH_DISTANCE) / NOTCH_RADIUS
        notch = size * np.exp(1j * np.angle((reaches > 1) * reaches @ turns[:, 0]))
    return Frame(shape[1], shape[0], 2 * at.field_radius_px / photograph.scale, complex(notch), surround)


def fit_framing(
    frames: list[Frame], photographs: list[Labelled], field_radius_mm: float
) -> dict[str, Setting]:
    """The settings of the picture, the field and the view."""
    width, height = (
        round(np.median([getattr(frame, side) for frame in frames])) for side in ("width", "height")
    )
    offsets = [
        (each.location.field_centre + 0.5 + 0.5j) / each.scale - complex(frame.width, frame.height) / 2
        for each, frame in zip(photographs, frames, strict=True)
    ]
    notches = [frame.notch for frame in frames if frame.notch]
    return {
        **fixed("camera.width_px", width),
        **fixed("camera.height_px", height),
        **fixed("camera.field_share", np.median([frame.field_px for frame in frames]) / width),
        **among("camera.offset", np.clip(np.real(offsets) / width, -0.25, 0.25).round(2).tolist()),
        **among("camera.offset_down", np.clip(np.imag(offsets) / height, -0.25, 0.25).round(2).tolist()),
        **fixed("camera.field_deg", 2 * field_radius_mm / MM_PER_DEG),
        **fixed("camera.notch", np.median(np.abs(notches)) if 2 * len(notches) > len(frames) else 0),
        **fixed("camera.notch_deg", -np.median(np.angle(notches or [0], deg=True))),
        **fixed("camera.surround", np.median([frame.surround for frame in frames])),
        **_aim([each.location for each in photographs], field_radius_mm),
    }


def fit_anatomy(locations: list[Location], field_radius_mm: float) -> dict[str, Setting]:
    """The patients' discs and foveae, at that scale."""
    sizes = [2 * field_radius_mm * at.disc_radius_px / at.field_radius_px for at in locations]
    # A database may state one radius for all its discs, which says nothing of their spread.
    settings = varying("disc.diameter_mm", sizes) if np.std(sizes) > 0.02 else {}
    axes = _axes(locations, field_radius_mm)
    return settings | varying("eye.disc_fovea_mm", np.abs(axes)) if len(axes) > 2 else settings


def _from_disc(place: complex, at: Location, field_radius_mm: float) -> complex:
    """In mm, toward the temporal side and downward."""
    way = (place - at.disc) * field_radius_mm / at.field_radius_px
    return complex(at.side * way.real, way.imag)


def _axes(locations: list[Location], field_radius_mm: float) -> list[complex]:
    return [_from_disc(at.fovea, at, field_radius_mm) for at in locations if at.fovea_seen]


def _aim(locations: list[Location], field_radius_mm: float) -> dict[str, Setting]:
    aims = np.array([_from_disc(at.field_centre, at, field_radius_mm) for at in locations])
    centre = float(np.median(aims.real) > FOVEA_MM / 2)
    misses = aims - centre * np.array([_from_disc(at.fovea, at, field_radius_mm) for at in locations])
    tilt_sd = centre_and_spread(np.angle(_axes(locations, field_radius_mm) or [0], deg=True))[1]
    return {
        "view.centre": centre,
        **scattered("view.shift_x_mm", misses.real),
        **scattered("view.shift_y_mm", misses.imag),
        "view.rotation_deg": {"normal": [0.0, round(max(tilt_sd**2 - _EYE_TILT_SD_DEG**2, 1) ** 0.5, 2)]},
    }
