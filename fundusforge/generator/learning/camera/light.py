"""The camera's tone curve and colour gains, and how it lights each photograph."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.optimize import least_squares

from fundusforge.generator.imaging.camera import GAMMA, GLOW_COLOUR
from fundusforge.generator.imaging.sensor import KNEE, before_roll_off
from fundusforge.generator.learning.camera.spreads import fixed, varying
from fundusforge.generator.learning.locating import Code, Labelled
from fundusforge.generator.profile import COLOUR_FLOOR
from fundusforge.generator.recipes.distributions import Setting
from fundusforge.geometry.smoothing import masked_blur, masked_shrink

# No photograph tells the camera's colour from its patients'. By convention the mean retina has HRF's light,
# and the camera's gains make up the rest.
MEAN_LIGHT = np.array([240.0, 58.0, 36.0])

_CEILINGS = (265.0, 275.0, 285.0, 300.0, 330.0, 400.0, 600.0)
_USUAL_CEILING, _CEILING_PULL = 300.0, 0.01  # where the photographs are too dark to tell
_CLIPPED_EXCESS = (10, 35, 80)  # our guess at the light that the three highest grey levels hide
_LEAST_GAIN = 0.15  # a channel that is black in the photographs is black in the profile too
# A dark or uneven picture may be the flash's doing or the eye's. This share of each one's departure from
# the median is undone, and the rest stays in its colour map. The camera draws the variance that this removes.
_UNDONE_SHARE = 0.12
_DRAWN_SHARE = (1 - (1 - _UNDONE_SHARE) ** 2) ** 0.5
_THUMBNAIL_RADIUS_PX = 32
_RED_BINS = np.arange(60, 261, 20)


@dataclass(frozen=True)
class Lighting:
    """What the camera did to one photograph's light. Directions are complex, in the picture."""

    ceiling: float
    gains: np.ndarray
    vignette: float
    slope: complex = 0j
    glow: float = 0.0
    glow_side: complex = 0j

    def undone(self, image: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(..., 3) the light behind grey levels, at complex ``places`` in radii of the field."""
        kept, added = self.effects(places)
        light = _light_levels(self.ceiling)[image] / self.gains.astype(np.float32)
        return np.maximum(light - added, 0.3 * light) / kept[..., None]

    def effects(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of the retina's light that is kept, and the (..., 3) stray light."""
        off = np.minimum(places.real**2 + places.imag**2, 1.02)
        kept = (1 - self.vignette * off**2) * np.maximum(1 + (places * self.slope.conjugate()).real, 0.1)
        stray = self.glow * off**6 * np.maximum(1 + (places * self.glow_side.conjugate()).real, 0)
        return kept, stray[..., None] * np.array(GLOW_COLOUR, np.float32)


@dataclass(frozen=True)
class Glimpse:
    """A coarse look at one photograph: (N,) places and (N, 3) colours of plain retina.

    ``red_contrasts`` is (bins, 3): at each level of red, that level, how much of it the vessels take for each
    unit of their contrast in green, and the number of their pixels.
    """

    places: np.ndarray
    colours: np.ndarray
    red_contrasts: np.ndarray
    side: int


def glimpse(photograph: Labelled) -> Glimpse:
    """Reduce a photograph to what `fit_light` needs."""
    at, vessels, field = photograph.location, photograph.mask(Code.VESSEL), photograph.mask(Code.FIELD)
    plain, scale = (
        field & ~photograph.mask(Code.VESSEL | Code.SUSPECT),
        _THUMBNAIL_RADIUS_PX / at.field_radius_px,
    )
    colours, share = masked_shrink(photograph.image, plain, scale)
    y, x = (np.indices(share.shape) + 0.5) / scale - 0.5
    places = x + 1j * y
    used = (share > 0.3) & (np.abs(places - at.field_centre) < 0.97 * at.field_radius_px)
    used &= (np.abs(places - at.disc) > 2 * at.disc_radius_px) & (
        np.abs(places - at.fovea) > 1.5 * at.disc_radius_px
    )

    near = cv2.resize(masked_blur(*masked_shrink(photograph.image, plain, 4 * scale), 1.2), field.shape[::-1])
    chosen = vessels & field & ~photograph.mask(Code.DISC)
    ground, taken = near[chosen], near[chosen] - photograph.image[chosen]
    weights = ground[:, 0], taken[:, 0], taken[:, 1] / np.maximum(ground[:, 1], 5), None
    levels, red, green, counts = (np.histogram(ground[:, 0], _RED_BINS, weights=each)[0] for each in weights)
    enough = (counts > 0.03 * len(ground)) & (red > 0) & (green > 0)
    contrasts = np.column_stack(
        [levels[enough] / counts[enough], red[enough] / green[enough], counts[enough]]
    )
    return Glimpse((places[used] - at.field_centre) / at.field_radius_px, colours[used], contrasts, at.side)


def fit_light(glimpses: list[Glimpse]) -> tuple[list[Lighting], dict[str, Setting]]:
    """Each photograph's lighting, and the settings that describe them all."""
    ceiling = min(_CEILINGS, key=lambda ceiling: _misfit(glimpses, ceiling))
    lights = [_light_levels(ceiling)[np.rint(each.colours).astype(int)] for each in glimpses]
    rough = np.maximum(np.mean([light.mean(axis=0) for light in lights], axis=0) / MEAN_LIGHT, _LEAST_GAIN)
    fits = [
        _fit_one(g.places, light, Lighting(ceiling, rough, 0))
        for g, light in zip(glimpses, lights, strict=True)
    ]
    means = np.array([mean for _, mean in fits])
    exposures = np.sqrt(means[:, 0] * means[:, 1])
    exposures /= np.exp(np.log(exposures).mean())
    gains = np.maximum(rough * (means / exposures[:, None]).mean(axis=0) / MEAN_LIGHT, _LEAST_GAIN)
    # The slope that all eyes share, seen as left eyes, is the retina's own.
    slopes = np.array(
        [complex(g.side * f.slope.real, f.slope.imag) for g, (f, _) in zip(glimpses, fits, strict=True)]
    )
    slopes -= slopes.mean()
    glows = np.array([fit.glow for fit, _ in fits]) * rough[1] / gains[1] / exposures
    stops, vignettes = GAMMA * np.log2(exposures), np.array([fit.vignette for fit, _ in fits])
    settings = fixed("camera.ceiling", ceiling)
    for channel, gain in zip(("red", "green", "blue"), gains, strict=True):
        settings |= fixed(f"camera.{channel}_gain", gain)
    undone = []
    for key, values in (("exposure_stops", stops), ("vignette", vignettes), ("rim_glow", glows)):
        middle = np.median(values)
        undone.append(middle + _UNDONE_SHARE * (values - middle))
        settings |= varying(f"optics.{key}", middle + _DRAWN_SHARE * (values - middle))
    settings |= varying("optics.uneven_light", _DRAWN_SHARE * np.abs(slopes))
    lightings = [
        Lighting(
            ceiling,
            gains * 2 ** (stop / GAMMA),
            vignette,
            complex(each.side * slope.real, slope.imag),
            glow,
            fit.glow_side,
        )
        for each, (fit, _), slope, (stop, vignette, glow) in zip(
            glimpses, fits, _UNDONE_SHARE * slopes, np.transpose(undone).tolist(), strict=True
        )
    ]
    return lightings, settings


def lighting_like(other: Glimpse, lightings: list[Lighting]) -> Lighting:
    """The lighting of a further photograph from the camera of these."""
    start = Lighting(lightings[0].ceiling, np.median([each.gains for each in lightings], axis=0), 0)
    light = _light_levels(start.ceiling)[np.rint(other.colours).astype(int)]
    return replace(_fit_one(other.places, light, start)[0], slope=0j)


def _light_levels(ceiling: float) -> np.ndarray:
    levels = before_roll_off(np.arange(256.0), ceiling)
    levels[-len(_CLIPPED_EXCESS) :] += _CLIPPED_EXCESS
    return levels.astype(np.float32)


def _misfit(glimpses: list[Glimpse], ceiling: float) -> float:
    """Vessels take one share of red all over an eye, and so fewer grey levels where the curve flattens."""
    total = weight = 0.0
    for levels, taken, counts in (each.red_contrasts.T for each in glimpses if len(each.red_contrasts) > 1):
        slope = (1 - (np.maximum(levels - KNEE, 0) / (ceiling - KNEE)) ** 2) ** 1.5
        shares = np.log(taken / (slope * before_roll_off(levels, ceiling)))
        total, weight = total + float(np.cov(shares, aweights=counts, ddof=0)), weight + 1
    return total / max(weight, 1) + _CEILING_PULL * np.log((ceiling - 255) / (_USUAL_CEILING - 255)) ** 2


def _fit_one(places: np.ndarray, light: np.ndarray, start: Lighting) -> tuple[Lighting, np.ndarray]:
    """The lighting under which a retina of one colour looks most like this one, and that colour."""

    def lighting(values: np.ndarray) -> Lighting:
        vignette, slope_x, slope_y, glow, side_x, side_y = values[3:].tolist()
        return Lighting(
            start.ceiling, start.gains, vignette, complex(slope_x, slope_y), glow, complex(side_x, side_y)
        )

    def residuals(values: np.ndarray) -> np.ndarray:
        kept, added = lighting(values).effects(places)
        model = (kept[:, None] * values[:3] + added) * start.gains
        return np.log((model + COLOUR_FLOOR) / (light + COLOUR_FLOOR)).ravel()

    guess = np.append(light.mean(axis=0) / start.gains + 1, (0.2, 0, 0, 2, 0, 0))
    bounds = (0.1, 0.1, 0, 0, -0.6, -0.6, 0, -1, -1), (*[np.inf] * 3, 0.9, 0.6, 0.6, 150, 1, 1)
    best = least_squares(
        residuals, guess, bounds=bounds, loss="soft_l1", f_scale=0.1, x_scale="jac", ftol=1e-4
    ).x
    return lighting(best), best[:3]
