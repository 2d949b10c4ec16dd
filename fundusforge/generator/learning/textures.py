"""Texture between the grain and the colour map: its colour at each scale, and how much each eye has."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import COARSEST, Window, refined
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.profile import COLOUR_FLOOR
from fundusforge.geometry.smoothing import masked_blur

_TRIMMED = 0.25  # share of the strongest values left out of a variance: those are structures, not mottle
_FINEST_SIGMA = 0.45  # nodes
_RESAMPLING_BLUR = 0.85  # nodes; what the optics, and the way to pixels and back, do to the mottle
_DAMPING = 0.8
_OVERSTEP = np.array([1.8, 1.1])  # the floors under green and red make each part show less than its SD
_MOTTLE_SHARE = 0.8  # of the middle bands; the rest is the same in every eye
_PLAIN_RED_BAND = 0.0105  # of an eye with no tessellation, and how much more one of strength 1 has
_TESSELLATION_UNIT = 0.022
_SHEEN_RING_MM = (0.9, 2.4)
_SHEEN_UNIT = 0.12


@dataclass(frozen=True)
class EyeTexture:
    """``bands`` is (levels, 2): each octave's variance of log green, and of the red it leaves over."""

    bands: np.ndarray
    tessellation: float
    sheen: float


def measure_texture(eye: Registered) -> EyeTexture:
    """Split the background into octaves, and measure each."""
    window = Window().at_level(0)
    colours, share = eye.resampled(eye.background, window)
    x, y = window.coordinates()
    from_fovea = np.hypot(x - eye.fovea_mm, y)
    outside = (from_fovea > 1.3) & (np.hypot(x, y) > 2 * eye.disc_radius_mm)
    weights = (share > 0.9).astype(np.float32)
    bands = _octaves(np.log(colours + COLOUR_FLOOR), weights)
    kept = [band[weights * outside > 0][::3] for band in bands]
    # Choroidal vessels show in red; the sheen is fine speckle in green round the macula.
    red = np.sqrt(np.mean(kept[3][:, 0] ** 2 + kept[4][:, 0] ** 2))
    tessellation = np.sqrt(max(red**2 - _PLAIN_RED_BAND**2, 0)) / _TESSELLATION_UNIT
    ring = bands[0][(weights > 0) & (from_fovea > _SHEEN_RING_MM[0]) & (from_fovea < _SHEEN_RING_MM[1])]
    ring = ring if len(ring) > 100 else kept[0]
    tail, body = np.quantile(ring[:, 1:].sum(axis=1), (0.998, 0.84))
    sheen = (tail / body / 2.9 - 1) / _SHEEN_UNIT
    variances = np.array([_variances(values) for values in kept])
    return EyeTexture(variances, float(np.clip(tessellation, 0.15, 4)), float(np.clip(sheen, 0.15, 5)))


def mottle_strengths(textures: list[EyeTexture]) -> np.ndarray:
    """(eyes, 2) each eye's two parts of the mottle, against the median eye's."""
    middle = np.array([texture.bands[1:3].sum(axis=0) for texture in textures]) + 1e-12
    return np.sqrt(np.clip(1 + (middle / np.median(middle, axis=0) - 1) / _MOTTLE_SHARE, 0.1, 4))


def corrected_mottle(mottle: np.ndarray, shortfall: np.ndarray) -> np.ndarray:
    """The (levels, 2) SDs of white noise that add ``shortfall`` to the bands which ``mottle`` gives."""
    responses = _band_responses()
    own = np.diag(responses)
    # Neighbouring levels show in each other's bands, so an exact solution would see-saw.
    change = np.linalg.solve(responses / own + _DAMPING * np.eye(len(own)), shortfall) / own[:, None]
    return np.sqrt(np.maximum(mottle**2 + _OVERSTEP * change, 0))


def _octaves(logs: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Differences of Gaussians on the finest lattice, one at the top of each level's range."""
    blurs = [masked_blur(logs, weights, _FINEST_SIGMA * 2**level) for level in range(COARSEST + 2)]
    return [finer - coarser for finer, coarser in pairwise(blurs)]


def _variances(values: np.ndarray) -> np.ndarray:
    """Of the green of (N, 3) values, and of the red that green does not predict."""
    red, green = values[:, :2].T.astype(np.float64)
    squares = np.sort([green**2, (red - green * (red @ green) / (green @ green + 1e-12)) ** 2], axis=1)
    return squares[:, : int((1 - _TRIMMED) * len(green)) + 1].mean(axis=1)


@cache
def _band_responses() -> np.ndarray:
    """(bands, levels) the variance that unit noise on each lattice leaves in each band, measured likewise."""
    window, responses = Window(shape=(32, 32)), []
    for level in range(COARSEST + 1):
        noise = refined(window.at_level(level).noise(0, 3), level).transpose(1, 2, 0)
        noise = cv2.GaussianBlur(noise, (0, 0), _RESAMPLING_BLUR)
        bands = _octaves(noise, np.ones(noise.shape[:2], np.float32))
        responses.append([_variances(band.reshape(-1, 3))[0] for band in bands])
    return np.transpose(responses)
