"""The sensor's noise: what, after the photograph's own JPEG stage, gives its finest detail."""

from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares

from fundusforge.generator.imaging.jpeg import nearest_quality, tables_text, through_jpeg
from fundusforge.generator.imaging.sensor import LUMA, NOISE_LEVEL, noise_sheet
from fundusforge.generator.learning.camera.spreads import among, fixed, varying
from fundusforge.generator.learning.locating import Code, Labelled
from fundusforge.generator.recipes.distributions import Setting
from fundusforge.geometry.smoothing import masked_blur

Coding = tuple[np.ndarray, str] | None  # a JPEG file's tables and its subsampling

_CROP_PX, _TRIAL_PX = 1024, 160
_SIGMAS_PX = (0.5, 1.2)  # the two bands are what each of these blurs takes away
_BLOCK_PX, _PLAINEST = 32, 0.2  # noise is told from texture by this quantile over blocks of this size


@dataclass(frozen=True)
class Noise:
    """One photograph's camera.noise, colour_noise, noise_size_px and noise_growth, and its coding.

    ``strength`` holds at a brightness of ``level`` times NOISE_LEVEL.
    """

    strength: float
    colour: float
    size_px: float
    growth: float
    level: float
    coding: Coding


def measure_noise(image: np.ndarray, photograph: Labelled, coding: Coding) -> Noise:
    """From the plain retina in the middle of the field, in the photograph's own pixels."""
    centre, half = photograph.location.field_centre / photograph.scale, _CROP_PX // 2
    half = min(half, round(0.65 * photograph.location.field_radius_px / photograph.scale))
    rows, columns = (
        np.arange(max(round(middle) - half, 0), min(round(middle) + half, size))
        for middle, size in zip((centre.imag, centre.real), image.shape, strict=False)
    )
    busy = photograph.mask(Code.VESSEL | Code.SUSPECT | Code.DISC) | ~photograph.mask(Code.FIELD)
    busy = cv2.dilate(busy.view(np.uint8), None, iterations=2)
    plain = busy[np.ix_(*((axis * photograph.scale).astype(int) for axis in (rows, columns)))] == 0
    crop = image[np.ix_(rows, columns)]
    wanted = _bands(crop, plain)
    # A slope, so that rounding does not depend on one chance level.
    ground = np.median(crop[plain], axis=0) * np.linspace(0.93, 1.07, _TRIAL_PX)[:, None, None]

    def residuals(values: np.ndarray) -> np.ndarray:
        levels = ground + noise_sheet(_TRIAL_PX, *np.exp(values).tolist(), key=0).transpose(1, 2, 0)  # type: ignore[misc]
        picture = np.rint(levels).clip(0, 255).astype(np.uint8)
        picture = through_jpeg(cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA), *coding) if coding else picture
        return np.log(_bands(picture, np.ones(picture.shape[:2], bool)) / wanted)

    def slopes(values: np.ndarray) -> np.ndarray:
        """Over wide steps, since rounding makes the residuals rough."""
        return np.column_stack(
            [(residuals(values + d) - residuals(values - d)) / 0.16 for d in 0.08 * np.eye(3)]
        )

    bounds = np.log([(0.1, 0.05, 0.25), (20, 0.9, 1.0)])
    start = np.log([np.clip(3 * wanted[1] + 0.5, 0.2, 19), 0.6, 0.55])
    best = least_squares(residuals, start, slopes, tuple(bounds), max_nfev=10, xtol=0.005).x
    strength, colour, size_px = np.exp(best).tolist()
    level = float(np.quantile(crop[plain] @ LUMA, _PLAINEST)) / NOISE_LEVEL
    return Noise(strength, colour, size_px, _growth(image, photograph), level, coding)


def _growth(image: np.ndarray, photograph: Labelled) -> float:
    """From the darkest and the brightest third of the blocks, in a band across the field."""
    middle = round(photograph.location.field_centre.imag / photograph.scale)
    rows = slice(max(middle - _CROP_PX // 3, 0), middle + _CROP_PX // 3)
    field = photograph.mask(Code.FIELD) & ~photograph.mask(Code.DISC)
    field = cv2.resize(field.view(np.uint8), image.shape[1::-1], interpolation=cv2.INTER_NEAREST)[rows]
    luma = image[rows] @ LUMA
    band = np.subtract(*(cv2.GaussianBlur(luma, (0, 0), sigma) for sigma in _SIGMAS_PX))
    whole = _by_block(field.astype(np.float32), _BLOCK_PX // 2) > 0.99
    levels, squares = (_by_block(values, _BLOCK_PX // 2)[whole] for values in (luma / NOISE_LEVEL, band**2))
    thirds = np.array_split(np.argsort(levels), 3)[::2]
    if not len(thirds[1]):
        return 0.0
    dark, bright = (np.median(levels[third]) for third in thirds)
    quiet, loud = (np.sqrt(np.quantile(squares[third], _PLAINEST)) for third in thirds)
    slope = (loud - quiet) / max(bright - dark, 0.1)
    return float(np.clip(slope / max(quiet + slope * (1 - dark), 0.01), 0, 1))


def fit_noise(noises: list[Noise]) -> dict[str, Setting]:
    """The settings of the sensor and of the JPEG stage."""
    codings = [noise.coding for noise in noises if noise.coding]
    qualities = [nearest_quality(tables) for tables, _ in codings]
    common = dict(Counter(qualities).most_common(4))
    tables = {
        quality: tables for quality, (tables, _) in zip(qualities, codings, strict=True) if quality in common
    }
    growth = float(np.median([noise.growth for noise in noises]))
    strengths = [noise.strength / (1 + growth * (noise.level - 1)) for noise in noises]
    return {
        **varying("camera.noise", strengths, "lognormal"),
        **fixed("camera.noise_growth", round(growth, 2)),
        **varying("camera.colour_noise", [noise.colour for noise in noises], "lognormal"),
        **varying("camera.noise_size_px", [noise.size_px for noise in noises], "lognormal"),
        **among("camera.jpeg_quality", qualities + [0.0] * (len(noises) - len(codings))),
        **among("camera.chroma", [chroma for _, chroma in codings] or ["4:4:4"]),
        "camera.jpeg_tables": tables_text(tables),
    }


def _by_block(values: np.ndarray, side_px: int) -> np.ndarray:
    return cv2.resize(values, None, fx=1 / side_px, fy=1 / side_px, interpolation=cv2.INTER_AREA)


def _bands(picture: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """The RMS of the two finest bands of brightness, and then of colour, in the plainest blocks."""
    sizes, luma = [], picture @ LUMA
    inner = cv2.erode(plain.view(np.uint8), None).astype(np.float32)
    shares = _by_block(inner, _BLOCK_PX)
    used = shares >= min(0.4, shares.max())
    for plane in (luma, picture[..., 0] - luma):
        blurs = [plane, *(masked_blur(plane, plain, sigma) for sigma in _SIGMAS_PX)]
        sizes += [
            np.quantile(_by_block(band**2 * inner, _BLOCK_PX)[used] / shares[used], _PLAINEST)
            for band in np.diff(blurs, axis=0)
        ]
    return np.sqrt(sizes) + 0.01
