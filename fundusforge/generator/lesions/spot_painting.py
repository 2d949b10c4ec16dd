"""Painting lesions, and rasterising their masks from the same outlines.

Each grain is a smooth mound that is 0.5 high on its own ellipse. A lesion's thickness is the sum of its
grains, and its outline is where that is 0.5. Its mask holds the pixels whose centres are inside the outline,
and the pixel under each grain's centre, so that no camera loses a lesion or breaks a strand.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import njit

from fundusforge.generator.fields.kernels import inlined, kernel
from fundusforge.generator.fields.noise import white_noise
from fundusforge.generator.imaging.view import View
from fundusforge.generator.lesions.spots import Spots
from fundusforge.generator.profile import COLOUR_FLOOR

REACH = (1 - 0.5**0.5) ** -0.5  # a mound (1 - r^2)^2 ends this far out, in radii of its outline

# Our own choices.
_PIGMENT_COLOUR = (0.48, 0.45, 0.55)  # of the retina's; melanin takes most red
_SCLERA_HUE = (1.08, 0.43, 0.26)  # under a flash, in units of the retina's red
_SHEET, _NODES_PER_TEXTURE = 256, 4.0
_OCTAVES = ((1.3, 0.55), (3.5, 0.5), (9.0, 0.5), (20.0, 0.45))  # the SD of a blur in nodes, and its weight
_CHOROID = (((20, 6.5), 0.42), ((4, 8), 0.3))  # the same along and across, and the width of its zero lines
_FINEST_GRAIN_PX, _MOST_SAMPLES = 0.9, 7  # a pixel is sampled several times each way for finer grains


def paint_spots(
    canvas: np.ndarray, mask: np.ndarray, barred: np.ndarray, spots: Spots, retina: np.ndarray, view: View
) -> np.ndarray:
    """Paint on a (3, H, W) canvas and add to a mask. ``retina`` is the (N, 3) colour under each lesion.

    Pixels outside the field, or true in ``barred``, are not labelled. Returns (N, 3):
    the number of pixels that each lesion added to the mask, and the sums of their x and of their y.
    """
    look, (a, b, shift) = spots.form.look, view.to_picture[0] + 1j * view.to_picture[1]

    def turned(ways: np.ndarray) -> np.ndarray:
        return a * ways.real + b * ways.imag

    centres, axes, widths = spots.grains.T
    heights = 1 + widths.imag
    reaches = (1 - np.sqrt(0.5 / heights)) ** -0.5  # the ellipses from here on are those where mounds end
    short = reaches * widths.real / view.mm_per_px
    grains = np.column_stack([turned(centres) + shift, reaches * turned(axes), short + 1j * np.sqrt(heights)])
    # The texture's frame: a pixel's offset from the first, times the others' conjugates, is in nodes.
    along, across = (view.mm_per_px**2 * _NODES_PER_TEXTURE / size for size in look.texture_mm)
    ways = along * turned(spots.directions), across * turned(1j * spots.directions)
    frames = np.column_stack([turned(spots.places) + shift, *ways, _SHEET * (64 + spots.cuts) @ (1, 1j)])
    # Blood takes a share of whatever light is there. A deposit adds its own, even on the dark macula.
    change = np.expm1(spots.contrasts[:, None] * look.hue)
    cover = retina + look.pallor * (retina[:, :1] * _SCLERA_HUE - retina)
    added = np.maximum(change, 0) * cover + change * COLOUR_FLOOR
    colours = np.stack([np.minimum(change, 0), added, cover], axis=-1, dtype=np.float32)
    style = look.softness, look.relief, look.fray, look.mottle, look.choroid, look.rim, look.hiding
    lesions = grains, spots.counts, frames, colours, spots.pigment.astype(np.float32)
    return _paint(canvas, mask, barred, view.aperture, *lesions, np.array(style, np.float32), _sheet())


@cache
def _sheet() -> np.ndarray:
    """(rows, columns, 3) that join up with themselves: two unit noises, and choroidal vessels from 0 to 1."""
    spectra, cycles = np.fft.fft2(white_noise(0, (4, _SHEET, _SHEET))), np.fft.fftfreq(_SHEET)

    def blurred(plane: int, along: float, across: float) -> np.ndarray:
        gain = np.exp(-2 * np.pi**2 * ((along * cycles) ** 2 + (across * cycles[:, None]) ** 2))
        noise = np.fft.ifft2(spectra[plane] * gain).real
        return noise / noise.std()

    noises = [sum(weight * blurred(plane, sd, sd) for sd, weight in _OCTAVES) for plane in (0, 1)]
    lines = [np.exp(-((blurred(2 + n, *sds) / width) ** 2)) for n, (sds, width) in enumerate(_CHOROID)]
    planes = [*(noise / np.std(noise) for noise in noises), np.maximum(lines[0], 0.45 * lines[1])]
    return np.pad(np.stack(planes, axis=-1, dtype=np.float32), ((0, 1), (0, 1), (0, 0)), mode="wrap")


@njit(inline="always")
def _step(value: Any) -> Any:
    """Rises smoothly from 0 at -1 to 1 at 1."""
    cut = min(max(value, np.float32(-1)), np.float32(1))
    return np.float32(0.5) + cut * (np.float32(0.75) - np.float32(0.25) * cut * cut)


@njit(inline="always")
def _extent(grain: np.ndarray) -> tuple[float, float]:
    """How far a grain's mound reaches in x and in y."""
    axis, ratio = grain[1], grain[2].real ** 2 / (grain[1].real ** 2 + grain[1].imag ** 2)
    x, y = axis.real**2, axis.imag**2
    return np.sqrt(x + ratio * y), np.sqrt(y + ratio * x)


@inlined
def _heap(
    thickness: np.ndarray, spans: np.ndarray, grains: np.ndarray, corner: complex, samples: int
) -> None:
    """Add mounds to a grid that starts at ``corner``, and widen each pixel row's span of pixels to them."""
    for grain in grains:
        centre, length, root = (grain[0] - corner) * samples, abs(grain[1]), grain[2].imag
        cosine, sine = grain[1].real / length, grain[1].imag / length
        long, short = (samples * length) ** -2, (samples * grain[2].real) ** -2
        xx, xy = long * cosine**2 + short * sine**2, (long - short) * cosine * sine
        lean, yy, tall = xy / xx, long * short / xx, np.sqrt(xx / (long * short))
        for row in range(
            max(int(centre.imag - tall + 1), 0), min(int(centre.imag + tall) + 1, len(thickness))
        ):
            down = row - centre.imag
            peak, middle = max(1 - yy * down * down, 0), centre.real - lean * down
            half = np.sqrt(peak / xx)
            left, right = max(int(middle - half + 1), 0), min(int(middle + half) + 1, thickness.shape[1])
            if left < right:
                run, span = thickness[row, left:right], spans[row // samples]
                top, curve, start = np.float32(root * peak), np.float32(root * xx), np.float32(left - middle)
                for at in range(len(run)):
                    run[at] += max(top - curve * (start + np.float32(at)) ** 2, np.float32(0)) ** 2
                span[0], span[1] = min(span[0], left // samples), max(span[1], (right - 1) // samples + 1)


@inlined
def _textures(
    lines: np.ndarray, count: int, planes: int, start: complex, step: complex, sheet: np.ndarray
) -> None:
    """Interpolate the sheet's first planes along a line."""
    u0, v0, du, dv = (
        np.float32(start.real % _SHEET + 16 * _SHEET),
        np.float32(start.imag % _SHEET + 16 * _SHEET),
        np.float32(step.real),
        np.float32(step.imag),
    )
    flat, below, last = sheet.ravel(), np.uint32(3 * (_SHEET + 1)), np.int32(_SHEET - 1)
    for at in range(count):
        u, v = u0 + du * np.float32(at), v0 + dv * np.float32(at)
        column, row = np.int32(u), np.int32(v)
        across, down = u - np.float32(column), v - np.float32(row)
        node = np.uint32((row & last) * below + 3 * (column & last))
        for plane in range(planes):
            a, b = np.uint32(node + plane), np.uint32(node + plane + 3)
            upper = flat[a] + across * (flat[b] - flat[a])
            lower = flat[a + below] + across * (flat[b + below] - flat[a + below])
            lines[plane, at] = upper + down * (lower - upper)


@inlined
def _inks(
    inks: np.ndarray, run: np.ndarray, lines: np.ndarray, style: np.ndarray, edge: Any, load: Any
) -> None:
    """Fray a run of thickness in place, and put its density and its pigment in ``inks``."""
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    relief, fray, mottle, choroid, rim = style[1], style[2], style[3], style[4], style[5]
    sharpness, bias, most = one / edge, np.float32(3 * load - 2.6), np.float32(min(4 * load, 1))
    for at in range(len(run)):
        run[at] *= max(one + fray * lines[0, at], zero)
        depth = (run[at] - half) * sharpness
        body = max(one + relief * (run[at] - one) / (run[at] + one), zero) * (one - choroid * lines[2, at])
        inks[0, at] = _step(depth) * body * max(one + mottle * lines[0, at], zero)
        on_rim = one - _step(abs(depth) - one)
        inks[1, at] = most * _step(depth + half) * _step(half * (lines[1, at] + bias + rim * on_rim))
        inks[1, at] *= min(run[at] * np.float32(4), one)


@inlined
def _shade(run: np.ndarray, inks: np.ndarray, colour: np.ndarray, hiding: Any, melanin: Any) -> None:
    """Paint a run of one row of one channel."""
    zero, one, factor, term, retina = np.float32(0), np.float32(1), colour[0], colour[1], colour[2]
    for at in range(len(run)):
        level = run[at] + hiding * min(inks[0, at], one) * (retina - run[at])
        level = max(level + inks[0, at] * (factor * level + term), zero)
        run[at] = level + inks[1, at] * (melanin * min(level, retina) - level)


@kernel
def _paint(
    canvas: np.ndarray,
    mask: np.ndarray,
    barred: np.ndarray,
    aperture: np.ndarray,
    grains: np.ndarray,
    counts: np.ndarray,
    frames: np.ndarray,
    colours: np.ndarray,
    loads: np.ndarray,
    style: np.ndarray,
    sheet: np.ndarray,
) -> np.ndarray:
    (height, width), sums, ends = mask.shape, np.zeros((len(counts), 3)), np.cumsum(counts)
    lines, fine = (
        np.zeros((3, _MOST_SAMPLES * width), np.float32),
        np.empty((2, _MOST_SAMPLES * width), np.float32),
    )
    inks = np.empty((2, width), np.float32)
    for lesion, end in enumerate(ends):
        own, (place, along, across, cut) = grains[end - counts[lesion] : end], frames[lesion]
        left, top, right, bottom, radius = width, height, 0, 0, 0.0
        for grain in own:
            (wide, tall), x, y = _extent(grain), grain[0].real, grain[0].imag
            left, right = min(left, max(int(x - wide), 0)), max(right, min(int(x + wide) + 2, width))
            top, bottom = min(top, max(int(y - tall), 0)), max(bottom, min(int(y + tall) + 2, height))
            radius += grain[2].real / (REACH * len(own))
        if left >= right or top >= bottom:
            continue
        samples = min(2 * int(0.5 * _FINEST_GRAIN_PX / radius + 0.5) + 1, _MOST_SAMPLES)
        middle, edge = samples // 2, np.float32(min(np.hypot(style[0], 0.5 / (samples * radius)), 0.5))
        corner = complex(left - middle / samples, top - middle / samples)
        thickness = np.zeros(((bottom - top) * samples, (right - left) * samples), np.float32)
        spans = np.zeros((bottom - top, 2), np.intp)
        spans[:, 0] = right - left
        _heap(thickness, spans, own, corner, samples)
        planes = 3 if style[4] else 2 if loads[lesion] else 1 if style[2] or style[3] else 0
        for row in range(top, bottom):
            first, last = spans[row - top, 0], spans[row - top, 1]
            if first >= last:
                continue
            if samples > 1:
                inks[:, : last - first] = 0
            for line in range((row - top) * samples, (row - top + 1) * samples):
                run = thickness[line, first * samples : last * samples]
                if planes:
                    offset = corner + complex(first, line / samples) - place
                    start = cut + complex(
                        (offset * along.conjugate()).real, (offset * across.conjugate()).real
                    )
                    _textures(
                        lines, len(run), planes, start, complex(along.real, across.real) / samples, sheet
                    )
                _inks(fine if samples > 1 else inks, run, lines, style, edge, loads[lesion])
                if samples > 1:
                    share = np.float32(1 / samples**2)
                    for pixel in range(last - first):
                        for at in range(pixel * samples, (pixel + 1) * samples):
                            inks[0, pixel] += share * fine[0, at]
                            inks[1, pixel] += share * fine[1, at]
            for channel in range(3 if colours[lesion, 1, 1] else 0):
                run = canvas[channel, row, left + first : left + last]
                _shade(run, inks, colours[lesion, channel], style[6], np.float32(_PIGMENT_COLOUR[channel]))
            centres = thickness[(row - top) * samples + middle]
            for pixel in range(first, last):
                if centres[pixel * samples + middle] >= 0.5:
                    _claim(mask, barred, aperture, sums, lesion, row, left + pixel)
        for grain in own:
            row, column = round(grain[0].imag), round(grain[0].real)
            if 0 <= row < height and 0 <= column < width:
                _claim(mask, barred, aperture, sums, lesion, row, column)
    return sums


@njit(inline="always")
def _claim(
    mask: np.ndarray, barred: np.ndarray, aperture: np.ndarray, sums: np.ndarray, lesion: int, y: int, x: int
) -> None:
    """Add a pixel to the mask and to a lesion's sums, if it is free."""
    new = (aperture[y, x] >= 128) & (not mask[y, x]) & (not barred[y, x])
    mask[y, x] |= new
    sums[lesion, 0] += new
    sums[lesion, 1] += new * x
    sums[lesion, 2] += new * y
