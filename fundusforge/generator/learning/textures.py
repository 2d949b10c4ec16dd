"""Texture between the grain and the colour map: its colour at each scale, and how much each eye has."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.generator.lattice import COARSEST, Window, refined
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.learning.smoothing import masked_blur
from fundusforge.generator.profile import COLOUR_FLOOR

_TRIMMED = 0.1  # share of the strongest values left out of a covariance: those are structures, not mottle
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
    kept = [band[(weights * outside)[:: 2**level, :: 2**level] > 0] for level, band in enumerate(bands)]
    # Choroidal vessels show in red; the sheen is fine speckle in green round the macula.
    red = np.sqrt(np.mean(kept[2][:, 0] ** 2 + 0.0) + np.mean(kept[3][:, 0] ** 2))
    tessellation = np.sqrt(max(red**2 - _PLAIN_RED_BAND**2, 0)) / _TESSELLATION_UNIT
    ring = bands[0][(weights > 0) & (from_fovea > _SHEEN_RING_MM[0]) & (from_fovea < _SHEEN_RING_MM[1])]
    ring = ring if len(ring) > 100 else kept[0]
    tail, body = np.quantile(ring[:, 1:].sum(axis=1), (0.998, 0.84))
    sheen = (tail / body / 2.9 - 1) / _SHEEN_UNIT
    covariances = np.array([_trimmed_covariance(values) for values in kept])
    return EyeTexture(covariances, float(np.clip(tessellation, 0.15, 4)), float(np.clip(sheen, 0.15, 5)))


def fit_mottle(textures: list[EyeTexture]) -> tuple[np.ndarray, np.ndarray]:
    """The (levels, 3, 3) mixing of white noise that gives the median eye's bands, and each eye's strength."""
    bands = np.array([texture.bands for texture in textures])
    median = np.median(bands, axis=0)
    covariances = np.linalg.solve(_band_responses(), median.reshape(len(median), 9)).reshape(-1, 3, 3)
    variances, axes = np.linalg.eigh(covariances)
    strengths = np.sqrt(bands[:, 1:3, 1, 1].sum(axis=1) / median[1:3, 1, 1].sum())
    return axes * np.sqrt(np.maximum(variances, 0))[:, None], strengths


def _octaves(logs: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    bands = []
    for _ in range(COARSEST + 1):
        smooth = masked_blur(logs, weights, 1.2)
        bands.append(logs - smooth)
        logs, weights = smooth[::2, ::2], cv2.GaussianBlur(weights, (0, 0), 1.2)[::2, ::2]
    return bands


def _trimmed_covariance(values: np.ndarray) -> np.ndarray:
    sizes = np.sum((values / (values.std(axis=0) + 1e-9)) ** 2, axis=1)
    values = values[sizes <= np.quantile(sizes, 1 - _TRIMMED)].astype(np.float64)
    return values.T @ values / len(values)


def _band_responses() -> np.ndarray:
    """(bands, levels) the variance that unit noise on each lattice leaves in each band, measured likewise."""
    window, responses = Window(shape=(48, 48)), []
    for level in range(COARSEST + 1):
        noise = refined(window.at_level(level).noise(0, 3), level).transpose(1, 2, 0)
        bands = _octaves(noise, np.ones(noise.shape[:2], np.float32))
        responses.append([np.trace(_trimmed_covariance(band.reshape(-1, 3))) / 3 for band in bands])
    return np.transpose(responses)
