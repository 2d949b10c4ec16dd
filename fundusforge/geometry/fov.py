"""Finding the field of view: the circle of retina within a photograph's plain surround.

In a picture that was squashed to another shape, the circle is an upright ellipse.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import cv2
import numpy as np

SEARCH_PX = 384  # the least length of the longer side on which the circle is searched
SURROUND_LEVELS = 5  # grey levels by which retina differs from the surround: above JPEG noise on black
SURROUND_SHARE = 0.6  # of the corners' pixels lie within SURROUND_UNEVENNESS grey levels of its colour
SURROUND_UNEVENNESS = 25
SURROUND_CHROMA = 30  # grey levels between its channels; a surround is black, grey or white
GLOW_SHARES = (0.12, 0.25, 0.45)  # of the retina's contrast: levels to try, above the glow beyond the rim
WHITE_LEVEL = 235  # in blue
CIRCLE_TRIES, OUTLINE_POINTS = 150, 160
CIRCLE_TOLERANCE_PX = 1.5  # at the search size
LEAST_RIM_SHARE = 0.3  # of the outline must lie on the circle
LEAST_ELLIPSE_SHARE = 0.7  # and on an ellipse, which could more easily follow a shadow
ELLIPSE_GAIN = 1.4  # it must also lie so many times closer to the outline than a circle does
STRETCHES = (1.04, 2.5)  # an ellipse's longer axis over its shorter: a rounder one counts as a circle
LEAST_STEP_SHARE = 0.2  # of the level that found it: a softer edge is a shadow, and no rim
RIM_RAYS = 240
CUT_SHARE = 0.2  # of the diameter: an outline that runs straight for so long is a cut
RIVAL_SHARE = 0.25  # of the largest region's area: a smaller one is lettering or a thumbnail
MOST_FIELDS = 3

Contrast = Callable[[np.ndarray], np.ndarray]  # how far each of (..., 3) pixels is from being surround


@dataclass(frozen=True)
class FieldOfView:
    """A circle, perhaps stretched, cut by a box.

    Attributes
    ----------
    shape : (height, width) of the picture
    centre : (2,) x and y in pixels
    diameter_px : float
        Of the whole circle, or of the circle with the ellipse's area. A picture with no border counts as cut
        from the circle through its corners.
    box : left, top, right, bottom
        The first and last column and row that can hold retina.
    stretch : float
        The field's height over its width: 1, unless the picture was squashed.
    """

    shape: tuple[int, int]
    centre: np.ndarray
    diameter_px: float
    box: tuple[float, float, float, float]
    stretch: float = 1.0

    @property
    def unit(self) -> np.ndarray:
        """(2,) the pixels, in x and in y, that one pixel of the round field has become."""
        return np.array([self.stretch**-0.5, self.stretch**0.5])

    @property
    def has_rim(self) -> bool:
        """Whether the picture shows any of the circle."""
        return self.diameter_px != np.hypot(*self.shape[::-1])

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether each position lies in the field. ``x`` and ``y`` broadcast; NaN lies outside."""
        left, top, right, bottom = self.box
        squared = (self.diameter_px / 2) ** 2 - (y - self.centre[1]) ** 2 / self.stretch
        half_chord = np.sqrt(np.maximum(squared, 0) / self.stretch)
        half_chord = np.where((y >= top - 0.5) & (y <= bottom + 0.5), half_chord, 0)
        across = np.where((x >= left - 0.5) & (x <= right + 0.5), np.abs(x - self.centre[0]), np.inf)
        return across < half_chord

    def nearest(self, point: np.ndarray) -> np.ndarray:
        """The (x, y) itself if it lies a pixel inside the field, else a place that does and is near to it."""
        way = np.clip(point, self.box[:2], self.box[2:]) - self.centre
        return self.centre + way * min(1, (self.diameter_px / 2 - 1) / max(np.hypot(*way / self.unit), 1))

    @cached_property
    def mask(self) -> np.ndarray:
        """(H, W) bool. A notch that marks the picture's top is left out."""
        return self.contains(np.arange(self.shape[1]), np.arange(self.shape[0])[:, None])


def find_fov(image: np.ndarray) -> FieldOfView:
    """Find the part of a photograph that shows the retina.

    Parameters
    ----------
    image : (H, W, 3) uint8

    Returns
    -------
    FieldOfView
        With its ``centre``, ``diameter_px`` and ``mask``. It is the whole picture if that shows no rim.

    Examples
    --------
    >>> eye = fundusforge.phantoms(1, seed=0, camera="200x200")[0]
    >>> bool((fundusforge.find_fov(eye.image).mask == eye.truth.fov).mean() > 0.98)
    True
    """
    return find_fields(image, 1)[0]


def find_fields(image: np.ndarray, most: int = MOST_FIELDS) -> list[FieldOfView]:
    """`find_fov`, followed by any other circles of a like size, as in a montage."""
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
    for measure in _contrasts(small[framed]):
        contrast = np.zeros(small.shape[:2], np.float32)
        contrast[framed] = measure(small[framed])
        if rims := _rims(contrast, most):
            return [_at_full_size(rim, step, small.shape, image, measure, whole) for rim in rims]
    return [whole]


class _Oval(NamedTuple):
    """An upright ellipse, by its (2,) centre and half axes."""

    centre: np.ndarray
    half_axes: np.ndarray

    @property
    def radius(self) -> float:
        return float(np.sqrt(self.half_axes.prod()))

    def beyond(self, points: np.ndarray) -> np.ndarray:
        """About how far each of (..., 2) points lies outside it."""
        return (np.linalg.norm((points - self.centre) / self.half_axes, axis=-1) - 1) * self.radius


class _Rim(NamedTuple):
    """An oval on an outline. ``strength`` is the fall of contrast across it, summed along it."""

    outline: np.ndarray
    oval: _Oval
    strength: float


def _at_full_size(
    rim: _Rim, step: int, shape: tuple[int, ...], image: np.ndarray, measure: Contrast, whole: FieldOfView
) -> FieldOfView:
    rough = _Oval(rim.oval.centre * step + step // 2, rim.oval.half_axes * step)
    oval = _sharpen(image, measure, rough, 3 * step)
    cuts = _cuts(rim.outline, shape, 2 * rim.oval.radius) * step + step // 2
    left, top, right, bottom = np.where(np.isnan(cuts), whole.box, cuts).tolist()
    stretch = float(oval.half_axes[1] / oval.half_axes[0])
    return FieldOfView(whole.shape, oval.centre, 2 * oval.radius, (left, top, right, bottom), stretch)


def _within_frame(small: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that remain without a white frame or margin."""
    darker = small[..., 2] < WHITE_LEVEL
    left, top, width, height = cv2.boundingRect(darker.view(np.uint8))
    return np.s_[top : top + height, left : left + width] if width else np.s_[:, :]


def _contrasts(small: np.ndarray) -> list[Contrast]:
    """The ways to tell retina: from the plain colour of the corners, and from the greys of a screenshot."""
    side = max(1, min(small.shape[:2]) // 24)
    ends = np.r_[:side, -side:0]
    corners = small[np.ix_(ends, ends)].reshape(-1, 3)
    colour = np.median(corners, axis=0).astype(np.float32)
    plain = np.mean(_difference(colour, corners) <= SURROUND_UNEVENNESS) >= SURROUND_SHARE
    from_surround = [partial(_difference, colour)] if plain and np.ptp(colour) <= SURROUND_CHROMA else []
    grey = np.mean(np.ptp(small[::4, ::4], axis=2) <= SURROUND_LEVELS) >= RIVAL_SHARE
    return [*from_surround, _redness] if grey else [*from_surround]


def _difference(surround: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    red, green, blue = (np.abs(pixels[..., channel] - surround[channel]) for channel in range(3))
    return np.maximum(np.maximum(red, green), blue)


def _redness(pixels: np.ndarray) -> np.ndarray:
    return np.maximum(pixels[..., 0].astype(np.float32) - pixels[..., 2], 0)


def _rims(contrast: np.ndarray, most: int) -> list[_Rim]:
    """The strongest rim at any level; then, while much is lit beyond those found, the next."""
    retina = float(np.percentile(contrast[::4, ::4], 75))
    levels = sorted({max(SURROUND_LEVELS, share * retina) for share in GLOW_SHARES})
    found: list[_Rim] = []
    while rims := [rim for level in levels if (rim := _rim(contrast, level))]:
        rim = max(rims, key=lambda rim: rim.strength)
        if found and rim.oval.radius**2 < RIVAL_SHARE * found[0].oval.radius ** 2:
            break
        found.append(rim)
        lit = np.count_nonzero(contrast > levels[-1])
        cv2.ellipse(contrast, (rim.oval.centre.tolist(), (2 * rim.oval.half_axes + 4).tolist(), 0), 0, -1)
        if len(found) == most or np.count_nonzero(contrast > levels[-1]) < RIVAL_SHARE / 2 * lit:
            break
    return found


def _rim(contrast: np.ndarray, level: float) -> _Rim | None:
    """The oval round the largest region above ``level`` that has one. Opening removes lettering."""
    lit = cv2.morphologyEx((contrast > level).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    largest = sorted(contours, key=cv2.contourArea, reverse=True)[:MOST_FIELDS]
    for contour in largest:
        outline = contour.reshape(-1, 2).astype(np.float64)
        rival = cv2.contourArea(contour) >= RIVAL_SHARE * cv2.contourArea(largest[0])
        if rival and (oval := _consensus(outline[_off_the_cuts(outline, contrast.shape)])):
            x, y = _rays(oval, np.array([-2, 2]), contrast.shape)[1]
            fall = float((contrast[y, x] @ (1, -1)).sum())
            if fall > LEAST_STEP_SHARE * level * len(x):
                return _Rim(outline, oval, fall * oval.radius)
    return None


def _rays(oval: _Oval, offsets: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """(N, offsets, 2) places so far beyond an oval, on rays that stay in the picture; and their pixels."""
    angles = np.linspace(0, 2 * np.pi, RIM_RAYS, endpoint=False)
    spokes = np.column_stack([np.cos(angles), np.sin(angles)]) * oval.half_axes
    places = oval.centre + spokes[:, None] * (1 + offsets[:, None] / oval.radius)
    pixels = np.rint(places).astype(np.intp)
    kept = ((pixels >= 0) & (pixels < shape[1::-1])).all(axis=(1, 2))
    return places[kept], pixels[kept].transpose(2, 0, 1)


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


def _fit(points: np.ndarray, round_: bool) -> _Oval:
    """The circle or the ellipse through (..., N, 2) points, by linear least squares. NaN if there is none."""
    middle = points.mean(axis=-2, keepdims=True)
    x, y = np.moveaxis(points - middle, -1, 0)
    design = np.stack([x, y, np.ones_like(x), *([] if round_ else [-(y**2)])], -1)
    normal = design.mT @ design + 1e-9 * np.eye(design.shape[-1])
    solution = np.linalg.solve(normal, design.mT @ (x**2 + y**2)[..., None])[..., 0]
    weights = np.ones_like(solution[..., :2])  # of x squared and y squared
    weights[..., 1] += 0 if round_ else solution[..., 3]
    with np.errstate(divide="ignore", invalid="ignore"):
        centre = solution[..., :2] / (2 * weights)
        level = solution[..., 2:3] + (weights * centre**2).sum(axis=-1, keepdims=True)
        return _Oval(centre + middle[..., 0, :], np.sqrt(level / weights))


def _consensus(points: np.ndarray) -> _Oval | None:
    """The circle that most of the outline lies on, whatever a notch or a shadow does to the rest.

    An ellipse takes its place if that is plainly not round, and follows the outline more closely.
    """
    if len(points) < 20:
        return None
    points = points[:: len(points) // OUTLINE_POINTS + 1]
    on_circle, on_ellipse = (_most_agreeing(points, round_) for round_ in (True, False))
    if on_ellipse.mean() >= max(LEAST_ELLIPSE_SHARE, on_circle.mean() - 0.02):
        circle, ellipse = (_fit(points[on_ellipse], round_) for round_ in (True, False))
        round_misfit, misfit = (np.std(oval.beyond(points[on_ellipse])) for oval in (circle, ellipse))
        stretch = ellipse.half_axes.max() / ellipse.half_axes.min()
        if STRETCHES[0] < stretch < STRETCHES[1] and round_misfit > ELLIPSE_GAIN * misfit:
            return ellipse
    return _fit(points[on_circle], round_=True) if on_circle.mean() >= LEAST_RIM_SHARE else None


def _most_agreeing(points: np.ndarray, round_: bool) -> np.ndarray:
    """(N,) which points lie on the best of many ovals, each through a few of them."""
    centres, half_axes = _fit(np.random.default_rng(0).choice(points, (CIRCLE_TRIES, 4 - round_)), round_)
    sound = ((half_axes > 1) & (half_axes < np.ptp(points, axis=0).max())).all(axis=1)
    if not sound.any():
        return np.zeros(len(points), bool)
    centres, half_axes = centres[sound, :, None], half_axes[sound, :, None]
    x, y = (
        (points.T.astype(np.float32) - centres.astype(np.float32)) / half_axes.astype(np.float32)
    ).swapaxes(0, 1)
    near = np.abs(np.sqrt(x * x + y * y) - 1) < CIRCLE_TOLERANCE_PX / np.sqrt(half_axes.prod(axis=1))
    return near[np.argmax(near.sum(axis=1))]


def _sharpen(image: np.ndarray, measure: Contrast, oval: _Oval, reach: int) -> _Oval:
    """Refit the oval at full size, on the steepest fall of contrast within ``reach`` pixels of it."""
    places, (x, y) = _rays(oval, np.arange(-reach, reach + 1), image.shape)
    falls = -np.diff(measure(image[y, x]), axis=1)
    clear = np.flatnonzero(falls.max(axis=1) > 1)
    if len(clear) < RIM_RAYS // 10:
        return oval
    steepest, round_ = np.argmax(falls[clear], axis=1), not np.ptp(oval.half_axes)
    points = (places[clear, steepest] + places[clear, steepest + 1]) / 2
    misfit = np.abs(_fit(points, round_).beyond(points))
    return _fit(points[misfit <= np.percentile(misfit, 80)], round_) if np.isfinite(misfit).all() else oval
