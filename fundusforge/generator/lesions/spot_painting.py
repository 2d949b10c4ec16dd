"""Painting spots, and rasterising their masks from the same outlines.

A spot's density passes half its depth on its outline, but for its texture. Its mask holds the pixels whose
centres are inside the outline, and the pixel under its own centre, so that no camera loses one.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import njit

from fundusforge.generator.fields.lattice import FINEST_MM, Window
from fundusforge.generator.imaging.view import View
from fundusforge.generator.lesions.spots import SHEARS, Spots
from fundusforge.generator.profile import COLOUR_FLOOR

# Our own choices, set by eye against IDRiD and HRF.
_WAVELENGTHS = 3.3 * 0.73 ** np.arange(SHEARS)[::-1]  # in radii; the finest first, so that none is stretched
_SWAYS = 0.7 * 0.79 ** np.arange(SHEARS)[::-1]  # their amplitudes at a raggedness of 1
_SMOOTHEST_MM = 0.05  # shears of a shorter wavelength fade out
_GOLDEN_TURN = 2.4  # radians from one shear to the next, so that no two run alike
_SHEET_NODES, _NODES_PER_GRAIN = 512, 10.0
PIGMENT_COLOUR = (0.44, 0.8, 0.9)  # of the retina's; melanin takes most red

# Columns of the table of spots.
_X, _Y, _REACH, _UX, _UY, _VX, _VY, _EDGE, _PEAK, _PIGMENT = range(10)
_TEXTURE, _GRAIN_U, _GRAIN_V, _SHEET_U, _SHEET_V = range(10, 15)


def paint_spots(
    canvas: np.ndarray, mask: np.ndarray, spots: Spots, retina: np.ndarray, view: View
) -> np.ndarray:
    """Paint spots on a (3, H, W) canvas and add them to a mask. ``retina`` is the (N, 3) colour under each.

    Returns (N, 3): the number of pixels that each added to the mask, and the sums of their x and of their y.
    """
    # Blood takes a share of whatever light is there. A deposit adds its own, even on the dark macula.
    change, hiding, shears = np.expm1(spots.colours), spots.look.hiding, _shears(spots)
    factors = np.minimum(change, 0) - hiding
    terms = (np.maximum(change, 0) + hiding) * retina + change * COLOUR_FLOOR
    colours = np.stack(np.broadcast_arrays(factors, terms, PIGMENT_COLOUR), axis=-1, dtype=np.float32)
    table = _table(spots, shears, view)
    return _paint(canvas, mask, view.aperture, table, shears.astype(np.float32), colours.copy("C"), _sheet())


def _shears(spots: Spots) -> np.ndarray:
    """(N, SHEARS, 5) each one's wave vector in cycles a radius, its phase, and its sway across that."""
    turns, phases = spots.luck[:, :SHEARS].transpose(2, 0, 1)
    ways = np.exp(1j * (_GOLDEN_TURN * np.arange(SHEARS) + 2 * np.pi * turns[:, :1] + turns))
    fading = np.minimum(_WAVELENGTHS * spots.radii_mm[:, None] / _SMOOTHEST_MM, 1) ** 2
    waves, sways = ways / _WAVELENGTHS, 1j * ways * spots.look.raggedness * _SWAYS * fading
    return np.stack([waves.real, waves.imag, phases, sways.real, sways.imag], axis=-1)


def _table(spots: Spots, shears: np.ndarray, view: View) -> np.ndarray:
    """A row for each spot. u and v run along and across it, from -1 to 1."""
    look, lengths = spots.look, np.abs(spots.axes)
    widths, from_picture = lengths / spots.elongations, np.linalg.inv(view.to_picture[:2, :2])
    along, across = spots.axes / lengths**2, 1j * spots.axes / (lengths * widths)
    edge = np.hypot(look.softness, 0.5 * view.mm_per_px / widths)
    sway = np.hypot(shears[..., 3], shears[..., 4]).sum(axis=1)
    return np.column_stack(
        [
            view.to_pixels(np.column_stack([spots.places.real, spots.places.imag])),
            (1 + edge + sway) * lengths / view.mm_per_px,
            *(np.column_stack([way.real, way.imag]) @ from_picture for way in (along, across)),
            edge,
            np.minimum(np.pi * lengths * widths / view.mm_per_px**2, 1),  # a speck fills part of its pixel
            spots.pigment,
            np.full(len(lengths), look.texture),
            np.column_stack([lengths, widths]) / look.grain_mm * _NODES_PER_GRAIN,
            _SHEET_NODES * (16 + spots.luck[:, SHEARS]),  # far enough along to stay positive
        ]
    ).astype(np.float32)


@cache
def _sheet() -> np.ndarray:
    """Unit noise at the size of the grain and at three times that, which joins up with itself."""
    window, sigma_mm = Window(0, shape=(_SHEET_NODES // 2,) * 2), 0.35 * _NODES_PER_GRAIN * FINEST_MM
    noise = 0.75 * window.smooth_noise(0, sigma_mm) + 0.65 * window.smooth_noise(8, 3 * sigma_mm)
    return np.pad(noise, (0, _SHEET_NODES // 2), mode="symmetric")


@njit(inline="always")
def _step(value: float) -> float:
    """Rises smoothly from 0 at -1 to 1 at 1."""
    cut: Any = min(max(value, np.float32(-1)), np.float32(1))
    return np.float32(0.5) + cut * (np.float32(0.75) - np.float32(0.25) * cut * cut)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _grains(grain: np.ndarray, u: np.ndarray, v: np.ndarray, spot: np.ndarray, sheet: np.ndarray) -> None:
    """Put the sheet's nearest node to each place, in radii, in ``grain``."""
    start_u, start_v, scale_u, scale_v = spot[_SHEET_U], spot[_SHEET_V], spot[_GRAIN_U], spot[_GRAIN_V]
    for at in range(len(grain)):
        column, row = np.int32(start_u + scale_u * u[at]), np.int32(start_v + scale_v * v[at])
        grain[at] = spot[_TEXTURE] * sheet[row & (_SHEET_NODES - 1), column & (_SHEET_NODES - 1)]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _radii(rho: np.ndarray, u: np.ndarray, v: np.ndarray, shears: np.ndarray) -> None:
    """Shear places, in radii, and put their distance from the centre in ``rho``. A wave is two parabolas."""
    half, one, eight = np.float32(0.5), np.float32(1), np.float32(8)
    for shear in shears:
        wave_u, wave_v, phase, sway_u, sway_v = shear[0], shear[1], shear[2], shear[3], shear[4]
        for at in range(len(rho)):
            cycles = wave_u * u[at] + wave_v * v[at] + phase
            part = cycles - np.floor(cycles) - half
            wave = eight * part * (one - abs(part + part))
            u[at] += sway_u * wave
            v[at] += sway_v * wave
    for at in range(len(rho)):
        rho[at] = np.sqrt(u[at] * u[at] + v[at] * v[at])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _shade(
    pixels: np.ndarray, left: int, rho: np.ndarray, grain: np.ndarray, spot: np.ndarray, colour: np.ndarray
) -> None:
    """Paint a run of one row of one channel. ``grain`` scales the density, and so frays the edge."""
    zero, one, two, sharpness = np.float32(0), np.float32(1), np.float32(2), np.float32(1) / spot[_EDGE]
    peak, pigment, (factor, term, melanin) = spot[_PEAK], spot[_PIGMENT], colour
    run = pixels[left:]
    for at in range(len(rho)):
        density = peak * (_step((one - rho[at]) * sharpness) - _step((-one - rho[at]) * sharpness))
        density *= max(one + grain[at] * (two - density), zero)
        dark = _step((pigment * (one + grain[at]) - rho[at]) * two * sharpness) * min(density, one)
        lit = run[at] + density * (factor * run[at] + term)
        run[at] = lit + (dark if pigment > 0 else zero) * (melanin * run[at] - lit)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _paint(
    canvas: np.ndarray,
    mask: np.ndarray,
    aperture: np.ndarray,
    table: np.ndarray,
    shears: np.ndarray,
    colours: np.ndarray,
    sheet: np.ndarray,
) -> np.ndarray:
    height, width = mask.shape
    sums, line = np.zeros((len(table), 3)), np.empty((4, width), np.float32)
    for number, spot in enumerate(table):
        x, y, reach = spot[_X], spot[_Y], spot[_REACH] + 1
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, height)):
            down = np.float32(row - y)
            chord = np.sqrt(max(reach * reach - down * down, 0))
            left, right = max(int(x - chord), 0), min(int(x + chord) + 1, width)
            if left >= right:
                continue
            rho, u, v, grain = line[0, : right - left], line[1], line[2], line[3]
            for at in range(len(rho)):
                across = np.float32(left + at) - x
                u[at], v[at] = spot[_UX] * across + spot[_UY] * down, spot[_VX] * across + spot[_VY] * down
            _grains(grain[: len(rho)], u, v, spot, sheet)
            _radii(rho, u, v, shears[number])
            for channel in range(3):
                _shade(canvas[channel, row], left, rho, grain, spot, colours[number, channel])
            for column in range(left, right):
                inside = rho[column - left] <= 1 or max(abs(column - x), abs(down)) <= 0.5
                if inside and aperture[row, column] >= 128 and not mask[row, column]:
                    mask[row, column] = True
                    sums[number, 0] += 1
                    sums[number, 1] += column
                    sums[number, 2] += row
    return sums
