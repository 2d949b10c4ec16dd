"""Mottle: the retina's texture between the grain and the colour map, an octave on each lattice.

It has three parts: that of the inner retina, that of the pigment under it, and a little in blue alone.
"""

import numpy as np
from numba import njit

from fundusforge.generator.fields.lattice import COARSEST, Window, refined
from fundusforge.generator.retina import surface
from fundusforge.generator.scene import Scene

_DOT_SDS = 2.6  # a dot is noise beyond this


def add_mottle(colours: np.ndarray, scene: Scene, window: Window, level: int, log_macula: np.ndarray) -> None:
    """Add the mottle to ``colours``, which cover the coarsest ``window`` at ``level``.

    ``log_macula`` is the logarithm of what the macula leaves of each colour, on the lattice of `surface`.
    """
    look = scene.tissue.retina.mottle
    key, total = scene.streams.key("mottle"), np.zeros((3, *window.shape), np.float32)
    coarseness = scene.streams.generator("mottle").lognormal(0, look.coarseness_sds.row)
    for octave in range(COARSEST, level - 1, -1):
        inner, pigment = scene.profile.mottle[octave] * coarseness ** (octave - 1.5)
        mixing = (
            (inner, look.inner_with_pigment.row[octave] * pigment, 0),
            (look.pigment_with_inner.row[octave] * inner, pigment, 0),
            (
                look.blue_with_inner.row[octave] * inner,
                look.blue_with_pigment.row[octave] * pigment,
                look.blue_mottle.row[octave],
            ),
        )
        shape = np.array(
            [look.inner_skews.row[octave], look.pigment_skews.row[octave], look.dots.row[octave]], np.float32
        )
        total = total if octave == COARSEST else refined(total)
        _add_octave(total, window.at_level(octave).noise(key, 3), np.array(mixing, np.float32), shape)
    tints = refined(_tints(scene, window), COARSEST - surface.LEVEL).reshape(3, *log_macula.shape)
    tints *= np.exp(look.macula_power * log_macula)
    _add_tinted(colours, total, tints, surface.LEVEL - level)


def _tints(scene: Scene, window: Window) -> np.ndarray:
    """(9, rows, columns) the colour that a unit of each part adds, on the coarsest ``window``."""
    look = scene.tissue.retina.mottle
    colours, key = window.crop(scene.colours), scene.streams.key("mottle patches")
    inner = surface.inner_colour(scene, colours)
    pigment = colours[0] * np.array(look.pigment_colour.row, np.float32)[:, None, None]
    blue = inner[1] * np.array([0, 0, 1], np.float32)[:, None, None]
    parts = np.array([inner, pigment, blue])
    x, y = window.coordinates()
    outward = np.minimum(np.hypot(x - scene.fovea_mm, y) / 6, 1.3) - 0.7
    fibres = surface.fibre_layer(scene, window) - 0.3
    greenness = np.log(colours[1] / scene.colours[1].mean())
    for number, name in enumerate(("inner", "pigment", "inner")):
        local = (
            look.patch_sds.row[number] * window.patches(key + 8 * number, look.patch_mm)
            + look.outward.row[number] * outward
        )
        local += look.under_fibres.row[number] * fibres + look.green_powers.row[number] * greenness
        strength = (
            scene.drawn["retina.mottle"] * scene.drawn[f"fitted.{name}_mottle"] ** look.eye_powers.row[number]
        )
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
