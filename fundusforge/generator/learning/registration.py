"""Rigid co-registration about the disc: every photograph in the scene's frame, right eyes mirrored."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.datasets.types import Sample
from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.learning.camera.light import Lighting
from fundusforge.generator.learning.locating import Code, Labelled, Location
from fundusforge.geometry.smoothing import masked_shrink

_RIM_MM = 0.2  # of the field of view, left out
_VESSEL_MARGIN_MM = 0.028  # round the vessel mask, left out with it
_DISC_MARGIN = 1.25  # radii


@dataclass(frozen=True)
class Registered:
    """A photograph at the working size, with the (3, 3) matrix that takes its pixels to the scene's mm.

    ``light`` is (H, W, 3) float32, with the camera's `Lighting` undone. ``clear`` is the field less its rim
    and the vessels, and ``background`` is that less the disc and less what may be a vessel or a lesion.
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

    def from_field_centre(self) -> np.ndarray:
        """(H, W) complex: each pixel's place in radii of the field."""
        return _places(self.fov.shape, self.location.field_centre, self.location.field_radius_px)


def register(photograph: Labelled, lighting: Lighting, field_radius_mm: float) -> Registered:
    """Turn the disc-fovea line onto the x axis, about the disc, and undo the camera's lighting."""
    at, shape = photograph.location, photograph.codes.shape
    mm_per_px, axis = field_radius_mm / at.field_radius_px, (at.fovea - at.disc) / abs(at.fovea - at.disc)
    inferior = 1j * axis * at.side
    to_scene = np.eye(3)
    to_scene[:2, :2] = mm_per_px * np.array([[axis.real, axis.imag], [inferior.real, inferior.imag]])
    to_scene[:2, 2] = -to_scene[:2, :2] @ (at.disc.real, at.disc.imag)

    light = lighting.undone(photograph.image, _places(shape, at.field_centre, at.field_radius_px))
    fov = distances(np.pad(photograph.mask(Code.FIELD), 1))[1:-1, 1:-1] > _RIM_MM / mm_per_px
    margin = max(_VESSEL_MARGIN_MM / mm_per_px, 1.5)
    clear = fov & (distances(~photograph.mask(Code.VESSEL)) > margin)
    background = clear & (distances(~photograph.mask(Code.SUSPECT)) > margin)
    background &= np.abs(_places(shape, at.disc, at.disc_radius_px)) > _DISC_MARGIN
    return Registered(photograph.as_sample(), at, mm_per_px, to_scene, light, fov, clear, background)


def distances(mask: np.ndarray) -> np.ndarray:
    """From each pixel to the nearest one outside the mask."""
    return cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)


def _places(shape: tuple[int, ...], centre: complex, radius: float) -> np.ndarray:
    y, x = (np.arange(size, dtype=np.float32) for size in shape)
    return (x + 1j * y[:, None] - complex(centre)) / float(radius)
