"""The retina's texture at each quilted scale, and how much of it and of sheen an eye has."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window, fibre_directions, finest_level
from fundusforge.generator.learning.registration import Registered, distances
from fundusforge.generator.learning.retina.cleaning import robust_sd
from fundusforge.generator.learning.retina.colour_maps import ColourMap
from fundusforge.generator.profile import COLOUR_FLOOR, MOTTLE_LEVEL
from fundusforge.generator.retina.ridges import WIDE_VESSEL_MM
from fundusforge.geometry.smoothing import masked_blur

_SHEEN_REACH_MM = 0.22  # from a wide vessel
_SHEEN_SIZES_MM = (0.02, 0.3)  # it is measured between these blurs


@dataclass(frozen=True)
class Band:
    """(rows, columns, 3) detail of log colour on a window, where it is known, and where the field lies."""

    window: Window
    detail: np.ndarray
    known: np.ndarray
    field: np.ndarray

    @property
    def strength(self) -> np.ndarray:
        """(3,) its robust SD in each channel, without the broad swells that lighting leaves too."""
        detail = (
            self.detail - masked_blur(self.detail, self.known, 4)
            if self.window.level == MOTTLE_LEVEL
            else self.detail
        )
        return np.array([robust_sd(values) for values in detail[self.known].T])


def split_bands(eye: Registered, colours: ColourMap) -> dict[int, Band]:
    """By level: the mottle, and each finer octave that the photograph resolves."""
    whole = Window().at_level(MOTTLE_LEVEL)
    field = eye.resampled(eye.fov, whole)[1] > 0.9
    bands, finest = (
        {MOTTLE_LEVEL: Band(whole, colours.mottle, colours.known, field)},
        finest_level(eye.mm_per_px),
    )
    if finest == MOTTLE_LEVEL:
        return bands
    corners = np.sort(np.argwhere(field), axis=0)[[0, -1], ::-1] * whole.pitch_mm + whole.to_scene[:2, 2]
    window = Window.around(corners)
    light, share = eye.resampled(eye.background, window.at_level(finest))
    logs, weights = np.log(light + COLOUR_FLOOR), (share > 0.9).astype(np.float32)
    for level in range(finest, MOTTLE_LEVEL):
        total, coarser_weights = cv2.pyrDown(logs * weights[..., None]), cv2.pyrDown(weights)
        around = cv2.pyrUp(total) / (cv2.pyrUp(coarser_weights)[..., None] + 1e-12)
        within = window.at_level(MOTTLE_LEVEL).crop(field).view(np.uint8)
        within = cv2.resize(within, weights.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        bands[level] = Band(window.at_level(level), logs - around, weights > 0, within)
        logs, weights = (
            total / (coarser_weights[..., None] + 1e-12),
            (coarser_weights > 0.8).astype(np.float32),
        )
    return bands


def measure_striation(bands: dict[int, Band], fovea_mm: float) -> float:
    """How much more green changes across the nerve fibres than along them round the disc, as a variance."""
    if (band := bands.get(MOTTLE_LEVEL - 1)) is None:
        return 0.0
    x, y = np.broadcast_arrays(*band.window.coordinates())
    used = (
        (distances(band.known) > 1.5)
        & (np.abs(np.hypot(x, y) - 2.8) < 1.5)
        & (np.hypot(x - fovea_mm, y) > 1.5)
    )
    slopes = [cv2.Sobel(band.detail[..., 1], -1, *orders, scale=1 / 8)[used] for orders in ((1, 0), (0, 1))]
    turned = (slopes[0] + 1j * slopes[1]) / fibre_directions(x[used], y[used], fovea_mm)
    return -float(np.sum(turned**2).real / max(len(turned), 1))


def measure_sheen(eye: Registered) -> float:
    """By how much the brightest green beside the wide vessels stands out more than the darkest, in log."""
    scale = min(eye.mm_per_px / _SHEEN_SIZES_MM[0], 1)
    pitch = eye.mm_per_px / scale
    cores = distances(np.asarray(eye.sample.truth.vessels)) > 0.6 * WIDE_VESSEL_MM / eye.mm_per_px + 0.5
    green, known, beside = (
        cv2.resize(array.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for array in (np.log(eye.light[..., 1] + COLOUR_FLOOR), eye.background, cores)
    )
    known = known > 0.9
    fine, wide = (masked_blur(green, known, size / pitch) for size in _SHEEN_SIZES_MM)
    detail = (fine - wide)[known & (distances(beside == 0) < _SHEEN_REACH_MM / pitch)]
    return float(np.quantile(detail, (0.03, 0.5, 0.97)) @ (1, -2, 1)) if len(detail) > 100 else float("nan")
