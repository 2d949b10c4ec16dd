"""Finding the field of view: the circle of retina within a photograph's plain surround."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

SEARCH_PX = 384  # the least length of the longer side on which the circle is searched
SURROUND_LEVELS = 5  # grey levels by which retina differs from the surround: above JPEG noise on black
SURROUND_SHARE, SURROUND_UNEVENNESS = (
    0.6,
    25,
)  # of the corners' pixels lie within so many levels of its colour
SURROUND_CHROMA = 30  # grey levels between its channels; a surround is black, grey or white
GLOW_SHARES = (0.12, 0.25, 0.45)  # of the retina's contrast: levels to try, above the glow beyond the rim
WHITE_LEVEL = 235  # in blue
CIRCLE_TRIES = 300
CIRCLE_TOLERANCE_PX = 1.5  # at the search size
LEAST_RIM_SHARE = 0.3  # of the outline must lie on the circle
LEAST_STEP_SHARE = 0.2  # of the level that found it: a softer edge is a shadow, and no rim
RIM_RAYS = 240
CUT_SHARE = 0.2  # of the diameter: an outline that runs straight for so long is a cut


@dataclass(frozen=True)
class FieldOfView:
    """A circle, cut by a box.

    Attributes
    ----------
    shape : (height, width) of the picture
    centre : (2,) x and y in pixels
    diameter_px : float
        Of the whole circle. A picture with no border counts as cut from the circle through its corners.
    box : left, top, right, bottom
        The first and last column and row that can hold retina.
    """

    shape: tuple[int, int]
    centre: np.ndarray
    diameter_px: float
    box: tuple[float, float, float, float]

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether each position lies in the field. ``x`` and ``y`` broadcast; NaN lies outside."""
        left, top, right, bottom = self.box
        half_chord = np.sqrt(np.maximum((self.diameter_px / 2) ** 2 - (y - self.centre[1]) ** 2, 0))
        half_chord = np.where((y >= top - 0.5) & (y <= bottom + 0.5), half_chord, 0)
        across = np.where((x >= left - 0.5) & (x <= right + 0.5), np.abs(x - self.centre[0]), np.inf)
        return across < half_chord

    def nearest(self, point: np.ndarray) -> np.ndarray:
        """The (x, y) itself if it lies a pixel inside the field, else a place that does and is near to it."""
        way = np.clip(point, self.box[:2], self.box[2:]) - self.centre
        return self.centre + way * min(1, (self.diameter_px / 2 - 1) / max(np.hypot(*way), 1))

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) bool. A notch that marks the picture's top is left out."""
        return self.contains(np.arange(self.shape[1]), np.arange(self.shape[0])[:, None])


def find_fov(image: np.ndarray) -> FieldOfView:
    """The field of view of an (H, W, 3) uint8 photograph; the whole picture if it shows no rim."""
    height, width = image.shape[:2]
    whole = FieldOfView(
        (height, width),
        np.array([width - 1, height - 1]) / 2,
        float(np.hypot(width, height)),
        (0, 0, width - 1, height - 1),
    )
    step = max(1, min(max(height, width) // SEARCH_PX, height, width))
    small = cv2.medianBlur(np.ascontiguousarray(image[step // 2 :: step, step // 2 :: step]), 3)
    framed = _within_frame(small)
    surround = _surround_colour(small[framed])
    if surround is None:
        return whole
    contrast = np.zeros(small.shape[:2], np.float32)
    contrast[framed] = _contrast(small[framed], surround)
    retina = float(np.percentile(contrast[::4, ::4], 75))
    rims = [rim for share in GLOW_SHARES if (rim := _rim(contrast, max(SURROUND_LEVELS, share * retina)))]
    if not rims:
        return whole
    rim = max(rims, key=lambda rim: rim.step)
    centre, radius = _sharpen(image, surround, rim.centre * step + step // 2, rim.radius * step, 3 * step)
    cuts = _cuts(rim.outline, small.shape, 2 * rim.radius) * step + step // 2
    left, top, right, bottom = np.where(np.isnan(cuts), whole.box, cuts).tolist()
    return FieldOfView((height, width), centre, 2 * radius, (left, top, right, bottom))


class _Rim(NamedTuple):
    """A circle on an outline. ``step`` is the mean fall of contrast across it."""

    outline: np.ndarray
    centre: np.ndarray
    radius: float
    step: float


def _within_frame(small: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that remain without a white frame or margin."""
    darker = small[..., 2] < WHITE_LEVEL
    left, top, width, height = cv2.boundingRect(darker.view(np.uint8))
    return np.s_[top : top + height, left : left + width] if width else np.s_[:, :]


def _surround_colour(small: np.ndarray) -> np.ndarray | None:
    """The plain colour that fills the corners, if there is one."""
    side = max(1, min(small.shape[:2]) // 24)
    ends = np.r_[:side, -side:0]
    corners = small[np.ix_(ends, ends)].reshape(-1, 3)
    colour = np.median(corners, axis=0).astype(np.float32)
    plain = np.mean(_contrast(corners, colour) <= SURROUND_UNEVENNESS) >= SURROUND_SHARE
    return colour if plain and np.ptp(colour) <= SURROUND_CHROMA else None


def _contrast(pixels: np.ndarray, surround: np.ndarray) -> np.ndarray:
    red, green, blue = (np.abs(pixels[..., channel] - surround[channel]) for channel in range(3))
    return np.maximum(np.maximum(red, green), blue)


def _rim(contrast: np.ndarray, level: float) -> _Rim | None:
    """The circle round the largest region above ``level``, if it has one. Opening removes lettering."""
    lit = cv2.morphologyEx((contrast > level).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not contours:
        return None
    outline = max(contours, key=cv2.contourArea).reshape(-1, 2).astype(np.float64)
    circle = _consensus_circle(outline[_off_the_cuts(outline, contrast.shape)])
    if circle is None:
        return None
    centre, radius = circle
    x, y = _rays(centre, radius + np.array([-2, 2]), contrast.shape)[1]
    step = float((contrast[y, x] @ (1, -1)).sum() / max(len(x), 1))
    return _Rim(outline, centre, radius, step) if step > LEAST_STEP_SHARE * level else None


def _rays(centre: np.ndarray, radii: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 2) directions in which all ``radii`` lie in the picture, and those (2, N, radii) pixels."""
    angles = np.linspace(0, 2 * np.pi, RIM_RAYS, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    pixels = np.rint(centre + directions[:, None] * radii[:, None]).astype(np.intp)
    kept = ((pixels >= 0) & (pixels < shape[1::-1])).all(axis=(1, 2))
    return directions[kept], pixels[kept].transpose(2, 0, 1)


def _off_the_cuts(outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(N,) whether each point is clear of the outline's bounding box, where the straight cuts lie."""
    low, high = outline.min(axis=0, initial=max(shape)), outline.max(axis=0, initial=0)
    return ((outline > low + 1) & (outline < high - 1)).all(axis=1)


def _cuts(outline: np.ndarray, shape: tuple[int, ...], diameter: float) -> np.ndarray:
    """Left, top, right and bottom: where a straight cut inside the picture ends the field, else NaN."""
    sides = np.concatenate([outline.min(axis=0), outline.max(axis=0)])
    lengths = np.count_nonzero(np.tile(outline, 2) == sides, axis=0)
    within = sides != (0, 0, shape[1] - 1, shape[0] - 1)
    return np.where(within & (lengths > CUT_SHARE * diameter), sides, np.nan)


def _fit_circle(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Centre and radius by linear least squares."""
    design = np.column_stack([2 * points, np.ones(len(points))])
    solution = np.linalg.lstsq(design, (points**2).sum(axis=1), rcond=None)[0]
    return solution[:2], float(np.sqrt(solution[2] + solution[:2] @ solution[:2]))


def _consensus_circle(points: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The circle that most of the outline lies on, whatever a notch or a shadow does to the rest."""
    if len(points) < 20:
        return None
    positions = points @ np.array([1, 1j])
    a, b, c = np.random.default_rng(0).choice(positions, (3, CIRCLE_TRIES))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (c - a) / (b - a)
        centres = a + (b - a) * (ratio - np.abs(ratio) ** 2) / (2j * ratio.imag)
        radii = np.abs(a - centres)
        near = np.abs(np.abs(positions - centres[:, None]) - radii[:, None]) < CIRCLE_TOLERANCE_PX
    near &= (radii < np.ptp(points, axis=0).max())[:, None]
    best = near[np.argmax(near.sum(axis=1))]
    return _fit_circle(points[best]) if best.mean() >= LEAST_RIM_SHARE else None


def _sharpen(
    image: np.ndarray, surround: np.ndarray, centre: np.ndarray, radius: float, reach: int
) -> tuple[np.ndarray, float]:
    """Refit the circle at full size, on the steepest fall of contrast within ``reach`` pixels of it."""
    radii = radius + np.arange(-reach, reach + 1)
    directions, (x, y) = _rays(centre, radii, image.shape)
    falls = -np.diff(_contrast(image[y, x], surround), axis=1)
    found = radii[np.argmax(falls, axis=1)] + 0.5
    clear = falls.max(axis=1) > 1
    if clear.sum() < RIM_RAYS // 10:
        return centre, radius
    points = (centre + directions * found[:, None])[clear]
    centre, radius = _fit_circle(points)
    misfit = np.abs(np.hypot(*(points - centre).T) - radius)
    return _fit_circle(points[misfit <= np.percentile(misfit, 80)])
