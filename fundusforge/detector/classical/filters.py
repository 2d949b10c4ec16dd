"""Classical vessel filters. They learn nothing, so they judge phantoms and real eyes alike.

Each takes a `Darkness` and returns a response that is 1 at its threshold. The thresholds give about the
best mean Dice over HRF and CHASE_DB1; no phantom had a part in them. Lengths are in pixels of a field
that is WORKING_FIELD_PX across, and shrink with a smaller one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fundusforge.geometry.fov import FieldOfView
from fundusforge.geometry.smoothing import masked_blur

WORKING_FIELD_PX = 1100  # larger photographs are reduced to this; the finest vessels are then 1 px wide
BACKGROUND_PX = 52  # side of the median that erases vessels: five times the widest one
BACKGROUND_STEP_PX = 4  # that median is taken on a grid of this pitch
RIM_PX = 5  # the darkening at the field's edge, which would pass for a vessel
LEAST_CONTRAST = 0.01  # of the background; keeps the noise of an empty picture from being stretched
MIN_SIGMA_PX = 0.6  # a Gaussian narrower than this is not sampled properly

RIDGE_SIGMAS_PX = (1.0, 1.8, 3.0, 5.0)
FRANGI_SCALES = 3  # it takes the finest of those
FRANGI_BETA, FRANGI_C = 0.5, 1.5  # Frangi's own beta; c in units of the picture's contrast
ORIENTATIONS = 12  # every 15 degrees, as in Chaudhuri et al. and Ricci and Perfetti
MATCHED_SIGMA_PX, MATCHED_LENGTH_PX = 2.4, 13
LINE_WINDOW_PX, LINE_LENGTHS_PX = 25, (5, 13, 25)
TOP_HAT_DIAMETER_PX = 21
GRAIN_SIGMA_PX = 0.8  # smoothing before the top-hat, which does none of its own

FRANGI_THRESHOLD = 0.2
SATO_THRESHOLD = 0.52
FINE_RIDGE_THRESHOLD = 0.2
COARSE_RIDGE_THRESHOLD = 0.47
MATCHED_THRESHOLD = 0.85
LINE_THRESHOLD = 0.85
TOP_HAT_THRESHOLD = 1.65


@dataclass(frozen=True)
class Darkness:
    """How much darker than its background the green channel is, at the working size.

    Attributes
    ----------
    values : (h, w) float32
        In units of the picture's own contrast (their root mean square); 0 outside the field.
    unit : float
        The field's diameter here, over WORKING_FIELD_PX.
    """

    values: np.ndarray
    unit: float

    def blurred(self, sigma_px: float) -> np.ndarray:
        """``values`` under a Gaussian."""
        return cv2.GaussianBlur(self.values, (0, 0), self.sigma(sigma_px))

    def sigma(self, sigma_px: float) -> float:
        """A Gaussian's sigma at this size."""
        return max(sigma_px * self.unit, MIN_SIGMA_PX)

    def odd(self, length_px: float) -> int:
        """A window's side at this size."""
        return max(int(length_px * self.unit) | 1, 3)

    @cached_property
    def curvatures(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """At each ridge scale, the normalised curvature across a vessel (positive) and along it."""
        return [_curvatures(self.blurred(sigma), self.sigma(sigma)) for sigma in RIDGE_SIGMAS_PX]


def green_darkness(image: np.ndarray, field: FieldOfView) -> Darkness:
    """Prepare an (H, W, 3) uint8 photograph for the filters."""
    shrink = min(WORKING_FIELD_PX / field.diameter_px, 1.0)
    unit = shrink * field.diameter_px / WORKING_FIELD_PX
    size = [max(round(side), 1) for side in shrink / field.unit * image.shape[1::-1]]
    green = cv2.resize(image[..., 1].astype(np.float32), size, interpolation=cv2.INTER_AREA)
    lit = cv2.resize(field.mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    lit = cv2.erode(lit, _disc(2 * max(round(RIM_PX * unit), 2) + 1)).astype(np.float32)
    darkness = lit * (1 - (green + 1) / (_background(green, lit, unit) + 1))
    contrast = np.sqrt(np.sum(darkness**2) / max(lit.sum(), 1))
    return Darkness(darkness / np.float32(max(contrast, LEAST_CONTRAST)), unit)


def frangi(darkness: Darkness) -> np.ndarray:
    """Vesselness from both eigenvalues of the Hessian (Frangi et al., 1998)."""
    best = np.zeros_like(darkness.values)
    for across, along in darkness.curvatures[:FRANGI_SCALES]:
        blobness = (along / np.maximum(across, 1e-3)) ** 2
        strength = 1 - cv2.exp((across**2 + along**2) / (-2 * FRANGI_C**2))
        np.maximum(best, cv2.exp(blobness / (-2 * FRANGI_BETA**2)) * strength * (across > 0), out=best)
    return np.sqrt(best) / FRANGI_THRESHOLD


def sato(darkness: Darkness) -> np.ndarray:
    """The greatest curvature across the vessel, over scales (Sato et al., 1998)."""
    return np.maximum.reduce([across for across, _ in darkness.curvatures]) / SATO_THRESHOLD


def fine_ridge(darkness: Darkness) -> np.ndarray:
    """Sato's filter at its finest scale alone: keen on thin vessels, and misled by grain."""
    return darkness.curvatures[0][0] / FINE_RIDGE_THRESHOLD


def coarse_ridge(darkness: Darkness) -> np.ndarray:
    """Sato's filter at its coarsest scale alone: blind to grain, and misled by the choroid."""
    return darkness.curvatures[-1][0] / COARSE_RIDGE_THRESHOLD


def matched(darkness: Darkness) -> np.ndarray:
    """The best match to a straight Gaussian profile of one width (Chaudhuri et al., 1989)."""
    sigma, length = darkness.sigma(MATCHED_SIGMA_PX), darkness.odd(MATCHED_LENGTH_PX)
    best = np.zeros_like(darkness.values)
    for along, across in _turned_grids(int(np.hypot(3 * sigma, length / 2))):
        support = (np.abs(along) <= length / 2) & (np.abs(across) <= 3 * sigma)
        profile = np.exp(-0.5 * (across / sigma) ** 2)
        kernel = support * (profile - profile[support].mean())
        np.maximum(best, cv2.filter2D(darkness.values, -1, kernel / kernel[kernel > 0].sum()), out=best)
    return best / MATCHED_THRESHOLD


def line(darkness: Darkness) -> np.ndarray:
    """The darkest line through each pixel against its window, over three lengths (Nguyen et al., 2013)."""
    total = np.zeros_like(darkness.values)
    for length in LINE_LENGTHS_PX:
        total += np.maximum.reduce([_line_mean(darkness.values, k) for k in _lines(darkness.odd(length))])
    window = cv2.blur(darkness.values, (darkness.odd(LINE_WINDOW_PX),) * 2)
    return (total / len(LINE_LENGTHS_PX) - window) / LINE_THRESHOLD


def top_hat(darkness: Darkness) -> np.ndarray:
    """What an opening with a disc wider than any vessel removes."""
    element = _disc(darkness.odd(TOP_HAT_DIAMETER_PX))
    return cv2.morphologyEx(darkness.blurred(GRAIN_SIGMA_PX), cv2.MORPH_TOPHAT, element) / TOP_HAT_THRESHOLD


FILTERS: dict[str, Callable[[Darkness], np.ndarray]] = {
    "frangi": frangi,
    "sato": sato,
    "fine-ridge": fine_ridge,
    "coarse-ridge": coarse_ridge,
    "matched": matched,
    "line": line,
    "top-hat": top_hat,
}


def response_probability(response: np.ndarray, field: FieldOfView) -> np.ndarray:
    """(H, W) uint8 at the photograph's size: 128 and more from a response of 1, and 0 outside the field."""
    positive = np.maximum(response, 0)
    small = cv2.convertScaleAbs(positive / (1 + positive), alpha=255)
    return cv2.resize(small, field.shape[::-1], interpolation=cv2.INTER_LINEAR) * field.mask


def _background(green: np.ndarray, lit: np.ndarray, unit: float) -> np.ndarray:
    """The local median, with the retina's brightness carried on beyond the rim."""
    step = max(round(BACKGROUND_STEP_PX * unit), 1)
    size = [max(side // step, 1) for side in green.shape[::-1]]
    window = max(int(BACKGROUND_PX * unit / step) | 1, 3)
    sums, weights = (cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in (green * lit, lit))
    filled = sums + (1 - weights) * masked_blur(sums / np.maximum(weights, 1e-6), weights, window / 4)
    median = cv2.medianBlur(cv2.convertScaleAbs(filled), window).astype(np.float32)
    return cv2.resize(cv2.GaussianBlur(median, (0, 0), 1), green.shape[::-1])


def _curvatures(blurred: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    xx, yy, xy = (
        cv2.Sobel(blurred, -1, dx, dy, ksize=3, scale=-(sigma**2) / 4) for dx, dy in ((2, 0), (0, 2), (1, 1))
    )
    mean, spread = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)
    return mean + spread, mean - spread


def _disc(side: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def _turned_grids(reach: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each orientation, a square kernel's coordinates along and across it."""
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    for angle in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
        yield x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def _lines(length: int) -> Iterator[np.ndarray]:
    """For each orientation, the (N, 2) row and column of a line's pixels within its square kernel."""
    for along, across in _turned_grids(length // 2):
        yield np.argwhere((np.abs(across) < 0.5) & (np.abs(along) <= length / 2))


def _line_mean(values: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The mean over a centred line. Adding shifted views beats the FFT that OpenCV uses on large kernels."""
    reach = int(pixels[len(pixels) // 2, 0])
    padded = cv2.copyMakeBorder(values, *(reach,) * 4, cv2.BORDER_REFLECT_101)
    total = np.zeros_like(values)
    for row, column in pixels:
        total += padded[row : row + values.shape[0], column : column + values.shape[1]]
    return total / np.float32(len(pixels))
