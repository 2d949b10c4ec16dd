"""Mottle: the retina's texture between the grain and the colour map, an octave on each lattice.

It has three parts: that of the inner retina, that of the pigment under it, and a little in blue alone.
"""

import numpy as np
from numba import njit

from fundusforge.generator.fields.lattice import COARSEST, Window, refined
from fundusforge.generator.retina import surface
from fundusforge.generator.scene import Scene

# Tuned against HRF. Rows of five go from the finest lattice to the coarsest.
_PIGMENT_COLOUR = (1.0, 0.109, 0.185)  # as shares of the red
_BLUE_MOTTLE = (0.0119, 0.00163, 0.0032, 0.0143, 0.034)  # relative SD, as the profile has for the other two
_PIGMENT_WITH_INNER = (0.219, 0.221, -0.172, 0.046, -0.066)  # how much of one part's noise another takes
_BLUE_WITH_INNER = (0.12, -0.4, -0.23, -0.03, -0.09)
_INNER_WITH_PIGMENT = (-0.66, -0.98, -0.49, 0.59, 0.0)
_BLUE_WITH_PIGMENT = (-0.29, -0.12, -0.51, -0.46, 0.16)
_INNER_SKEWS = (-0.082, 0.436, 0.375, 0.722, 0.091)  # pale flecks outnumber dark ones
_PIGMENT_SKEWS = (0.01, -0.26, -0.01, -0.4, 0.3)
_DOTS = (1.06, 1.04, 2.89, 0.0, 0.0)  # the inner retina's rare bright ones
_DOT_SDS = 2.6  # a dot is noise beyond this
_PATCH_MM = 0.551
_PATCH_SDS = (0.097, 0.168, 0.145)  # each part's logarithm varies by this, in patches of that size
_OUTWARD = (0.3, -0.28, 0.25)  # and changes by this logarithm from the fovea to 6 mm
_UNDER_FIBRES = (-0.23, -0.33, 0.0)  # and by this under a full layer of nerve fibres
_GREEN_POWERS = (-0.46, -0.19, 0.0)  # and by this power of the local green, beyond that of its colour
_MACULA_POWER = 1.49  # how far the macula dims it as it dims the rest
_EYE_POWERS = (1.08, 1.04, 0.5)  # on the eye's fitted strengths
_COARSENESS_SDS = (0.06, 0.0453)  # between eyes, of the logarithm of each octave against the one before


def add_mottle(colours: np.ndarray, scene: Scene, window: Window, level: int, log_macula: np.ndarray) -> None:
    """Add the mottle to ``colours``, which cover the coarsest ``window`` at ``level``.

    ``log_macula`` is the logarithm of what the macula leaves of each colour, on the lattice of `surface`.
    """
    key, total = scene.streams.key("mottle"), np.zeros((3, *window.shape), np.float32)
    coarseness = scene.streams.generator("mottle").lognormal(0, _COARSENESS_SDS)
    for octave in range(COARSEST, level - 1, -1):
        inner, pigment = scene.profile.mottle[octave] * coarseness ** (octave - 1.5)
        mixing = (
            (inner, _INNER_WITH_PIGMENT[octave] * pigment, 0),
            (_PIGMENT_WITH_INNER[octave] * inner, pigment, 0),
            (_BLUE_WITH_INNER[octave] * inner, _BLUE_WITH_PIGMENT[octave] * pigment, _BLUE_MOTTLE[octave]),
        )
        shape = np.array([_INNER_SKEWS[octave], _PIGMENT_SKEWS[octave], _DOTS[octave]], np.float32)
        total = total if octave == COARSEST else refined(total)
        _add_octave(total, window.at_level(octave).noise(key, 3), np.array(mixing, np.float32), shape)
    tints = refined(_tints(scene, window), COARSEST - surface.LEVEL).reshape(3, *log_macula.shape)
    tints *= np.exp(_MACULA_POWER * log_macula)
    _add_tinted(colours, total, tints, surface.LEVEL - level)


def _tints(scene: Scene, window: Window) -> np.ndarray:
    """(9, rows, columns) the colour that a unit of each part adds, on the coarsest ``window``."""
    colours, key = window.crop(scene.colours), scene.streams.key("mottle patches")
    inner = surface.inner_colour(scene, colours)
    pigment = colours[0] * np.array(_PIGMENT_COLOUR, np.float32)[:, None, None]
    blue = inner[1] * np.array([0, 0, 1], np.float32)[:, None, None]
    parts = np.array([inner, pigment, blue])
    x, y = window.coordinates()
    outward = np.minimum(np.hypot(x - scene.fovea_mm, y) / 6, 1.3) - 0.7
    fibres = surface.fibre_layer(scene, window) - 0.3
    greenness = np.log(colours[1] / scene.colours[1].mean())
    for number, name in enumerate(("inner", "pigment", "inner")):
        local = _PATCH_SDS[number] * window.patches(key + 8 * number, _PATCH_MM) + _OUTWARD[number] * outward
        local += _UNDER_FIBRES[number] * fibres + _GREEN_POWERS[number] * greenness
        strength = scene.drawn["retina.mottle"] * scene.drawn[f"fitted.{name}_mottle"] ** _EYE_POWERS[number]
        parts[number] *= strength * np.exp(local)
    return parts.reshape(9, *window.shape)


@njit(cache=True, nogil=True, fastmath=True)
def _add_octave(total: np.ndarray, noise: np.ndarray, mixing: np.ndarray, shape: np.ndarray) -> None:
    """Skew three planes of white noise, which is used up, and add them mixed to the three parts."""
    inner, pigment, blue = noise[0].reshape(-1), noise[1].reshape(-1), noise[2].reshape(-1)
    inner_skew, pigment_skew, dots, one = shape[0], shape[1], shape[2], np.float32(1)
    for at in range(len(inner)):
        dot = dots * np.float32(10) * max(inner[at] - np.float32(_DOT_SDS), np.float32(0))
        inner[at] += inner_skew * (inner[at] * inner[at] - one) + dot
        pigment[at] += pigment_skew * (pigment[at] * pigment[at] - one)
    for part in range(3):
        target, first, second, third = (
            total[part].reshape(-1),
            mixing[part, 0],
            mixing[part, 1],
            mixing[part, 2],
        )
        for at in range(len(target)):
            target[at] += first * inner[at] + second * pigment[at] + third * blue[at]


@njit(cache=True, nogil=True, fastmath=True)
def _add_tinted(colours: np.ndarray, parts: np.ndarray, tints: np.ndarray, levels: int) -> None:
    """Add each part in its (parts, 3, rows, columns) tint, which is smooth and ``levels`` coarser."""
    wide = np.empty((3, 3, colours.shape[2]), np.float32)
    for row in range(colours.shape[1]):
        for part in range(3):
            for channel in range(3):
                tint, source, target = wide[part, channel], parts[part, row], colours[channel, row]
                if row % (1 << levels) == 0:
                    coarse = tints[part, channel, row >> levels]
                    for column in range(len(tint)):
                        tint[column] = coarse[np.uint64(column >> levels)]
                for column in range(len(target)):
                    target[column] += tint[column] * source[column]
