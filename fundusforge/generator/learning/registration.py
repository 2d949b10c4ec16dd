"""Rigid co-registration about the disc: every photograph in the scene's frame, right eyes mirrored."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.datasets.types import Sample
from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.imaging.sensor import before_roll_off
from fundusforge.generator.learning.locating import Location
from fundusforge.geometry.fov import find_fov
from fundusforge.geometry.smoothing import masked_shrink

_RIM_MM = 0.15  # of the field of view, left out
_VESSEL_MARGIN_MM = 0.028  # round the vessel mask, left out with it
_CLIPPED_EXCESS = (10, 35, 80)  # our guess at the light that the three highest grey levels hide
_DISC_MARGIN = 1.25  # radii


@dataclass(frozen=True)
class Registered:
    """A photograph in its own pixels, with the (3, 3) matrix that takes them to the scene's mm.

    ``light`` is (H, W, 3) float32, without the camera's vignette and tone curve. ``clear`` is the field
    less its rim and the vessels, and ``background`` is that less the disc.
    """

    sample: Sample
    location: Location
    mm_per_px: float
    to_scene: np.ndarray
    light: np.ndarray
    fov: np.ndarray
    clear: np.ndarray
    background: np.ndarray

    @property
    def fovea_mm(self) -> float:
        return abs(self.location.fovea - self.location.disc) * self.mm_per_px

    @property
    def disc_radius_mm(self) -> float:
        return self.location.disc_radius_px * self.mm_per_px

    def resampled(self, mask: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The mean light of the pixels of ``mask`` at each node of a lattice, and their share there."""
        scale = min(self.mm_per_px / window.pitch_mm, 1)
        colours, share = masked_shrink(self.light, mask, scale)
        shrinking = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
        matrix = (shrinking @ np.linalg.inv(self.to_scene) @ window.to_scene)[:2]
        total, share = (
            cv2.warpAffine(array, matrix, window.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            for array in (colours * share[..., None], share)
        )
        return total / (share[..., None] + 1e-12), share


def register(sample: Sample, location: Location, mm_per_px: float) -> Registered:
    """Turn the disc-fovea line onto the x axis, about the disc."""
    axis = (location.fovea - location.disc) / abs(location.fovea - location.disc)
    inferior = 1j * axis * np.sign(axis.real)
    to_scene = np.eye(3)
    to_scene[:2, :2] = mm_per_px * np.array([[axis.real, axis.imag], [inferior.real, inferior.imag]])
    to_scene[:2, 2] = -to_scene[:2, :2] @ (location.disc.real, location.disc.imag)

    y, x = (np.arange(size, dtype=np.float32) for size in sample.image.shape[:2])

    def squared_distances(place: complex) -> np.ndarray:
        return (x - float(place.real)) ** 2 + (y[:, None] - float(place.imag)) ** 2

    levels = before_roll_off(np.arange(256.0), 285)
    levels[-len(_CLIPPED_EXCESS) :] += _CLIPPED_EXCESS
    light = levels.astype(np.float32)[sample.image]
    off_axis = squared_distances(location.field_centre) / float(location.field_radius_px) ** 2
    light /= (1 - 0.2 * np.minimum(off_axis, 1.02) ** 2)[..., None]
    truth = sample.truth
    assert truth.vessels is not None  # `locate` has seen to that
    fov = find_fov(sample.image).mask if truth.fov is None else truth.fov
    fov = _distances(fov) > _RIM_MM / mm_per_px
    clear = fov & (_distances(~truth.vessels) > max(_VESSEL_MARGIN_MM / mm_per_px, 1.5))
    background = clear & (squared_distances(location.disc) > (_DISC_MARGIN * location.disc_radius_px) ** 2)
    return Registered(sample, location, mm_per_px, to_scene, light, fov, clear, background)


def _distances(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
