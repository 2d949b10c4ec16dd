"""Texture between the grain and the colour map: its colour at each scale, and how much each eye has."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from fundusforge.generator.lattice import COARSEST, Window, refined
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.learning.smoothing import masked_blur
from fundusforge.generator.profile import COLOUR_FLOOR, FINE_LEVELS

_TRIMMED = 0.25  # share of the strongest values left out of a covariance: those are structures, not mottle
_FINEST_SIGMA = 0.45  # nodes
_DAMPING = 0.3
_PLAIN_RED_BAND = 0.0075  # of an eye with no tessellation, and how much more one of strength 1 has
_TESSELLATION_UNIT = 0.016
_SHEEN_RING_MM = (0.9, 2.4)
_SHEEN_UNIT = 0.12


@dataclass(frozen=True)
class EyeTexture:
    """``bands`` is (levels, 3, 3): the covariance of relative colour between each lattice and the next."""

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
    covariances = np.array([_trimmed_covariance(values) for values in kept])
    return EyeTexture(covariances, float(np.clip(tessellation, 0.15, 4)), float(np.clip(sheen, 0.15, 5)))


def mottle_strengths(textures: list[EyeTexture]) -> np.ndarray:
    """(eyes, 2) each eye's fine and coarse texture in green, against the median eye's."""
    greens = np.log(np.array([texture.bands[:, 1, 1] for texture in textures]) + 1e-12) / 2
    greens -= np.median(greens, axis=0)
    return np.exp(
        np.column_stack([part.mean(axis=1) for part in np.split(greens, [len(FINE_LEVELS)], axis=1)])
    )


def corrected_mottle(mottle: np.ndarray, shortfall: np.ndarray) -> np.ndarray:
    """The (levels, 3, 3) mixing of white noise that adds ``shortfall`` to the bands which ``mottle`` gives."""
    responses = _band_responses()
    scaled = responses / np.diag(responses)
    # Neighbouring levels show in each other's bands, so an exact solution would see-saw.
    change = np.linalg.solve(scaled + _DAMPING * np.eye(len(scaled)), shortfall.reshape(-1, 9))
    change = change.reshape(-1, 3, 3) / np.diag(responses)[:, None, None]
    variances, axes = np.linalg.eigh(mottle @ mottle.transpose(0, 2, 1) + change)
    return (axes * np.sqrt(np.maximum(variances, 0))[:, None]) @ axes.transpose(0, 2, 1)


def _octaves(logs: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Differences of Gaussians on the finest lattice, one at the top of each level's range."""
    blurs = [masked_blur(logs, weights, _FINEST_SIGMA * 2**level) for level in range(COARSEST + 2)]
    return [finer - coarser for finer, coarser in pairwise(blurs)]


def _trimmed_covariance(values: np.ndarray) -> np.ndarray:
    sizes = np.sum((values / (values.std(axis=0) + 1e-9)) ** 2, axis=1)
    values = values[sizes <= np.quantile(sizes, 1 - _TRIMMED)].astype(np.float64)
    return values.T @ values / len(values)


@cache
def _band_responses() -> np.ndarray:
    """(bands, levels) the variance that unit noise on each lattice leaves in each band, measured likewise."""
    window, responses = Window(shape=(32, 32)), []
    for level in range(COARSEST + 1):
        noise = refined(window.at_level(level).noise(0, 3), level).transpose(1, 2, 0)
        bands = _octaves(noise, np.ones(noise.shape[:2], np.float32))
        responses.append([np.trace(_trimmed_covariance(band.reshape(-1, 3))) / 3 for band in bands])
    return np.transpose(responses)
