"""From the painted retina to a photograph: blur, light, colour, the field's outline, noise and JPEG."""

import cv2
import numpy as np
from numba import njit

from fundusforge.generator.faults import spoil
from fundusforge.generator.jpeg import BAND_ROWS, TO_YCBCR, Coder
from fundusforge.generator.lighting import light
from fundusforge.generator.parameters import Drawn
from fundusforge.generator.sensor import COLUMN_OFFSETS, noise_sheet
from fundusforge.generator.streams import Streams
from fundusforge.generator.view import View

# The tone curve is straight up to the knee and then rolls off toward the ceiling, clipping at 255 on the way.
# It is set by how the texture of HRF's red channel flattens as that gets brighter.
KNEE, CEILING = 70.0, 285.0

# Set against HRF.
_FRINGE_SHARES = (0.14, 0.0, 1.0)  # of the blue picture's displacement, for each channel
_BLUR_SHARES = (1.11, 1.0, 0.86)  # red light goes deepest, and scatters most
_FRINGE_BEARING_SD, _RIM_FRINGE_SD = 0.62, 0.6  # radians from the nasal side; more at the rim, as a share
_SKIRT_SHARE, _SKIRT_WIDTH = 0.6, 3.2  # the blur is a core, and a skirt this many times as wide
# Noise comes before the tone curve, so it fades in highlights. Its gain falls along a line, from a limit:
_LUMA_LOUDNESS = (1.23, -0.0034, 0.78)  # by the level of green
_RED_LOUDNESS = (1.95, -0.0051, 1.35)  # in Cr, by the level of red
_SURROUND_NOISE = 0.35  # share of the noise that is left outside the field of view

_FROM_YCBCR = np.linalg.inv(TO_YCBCR).astype(np.float32)
_TILE_PX = 12 * BAND_ROWS  # each tile has one blur, and takes its noise from its own place on a sheet
_SHEET_PX = (256, 512)  # the sheet's side is half the picture's width, within these


def photograph(canvas: np.ndarray, drawn: Drawn, streams: Streams, view: View) -> np.ndarray:
    """The (H, W, 3) uint8 RGB picture of a (3, H, W) canvas, which is used up."""
    spoil(canvas, drawn, streams, view)
    height, width = view.shape
    lens, gain, mixing = _Lens(drawn, streams, view), light(drawn, streams, view), _colour_matrix(drawn)
    side = int(np.clip(width // 2, *_SHEET_PX))
    sheet = noise_sheet(side, drawn["camera.noise"], drawn["camera.colour_noise"], streams.key("sensor"))
    rng = streams.generator("noise")
    quality = drawn["camera.jpeg_quality"]
    coder = (
        Coder(view.shape, quality, str(drawn.values["camera.chroma"])) if quality else _Uncoded(view.shape)
    )
    surround = np.float32(drawn["camera.surround"])
    band = np.zeros((3, _TILE_PX, width), np.float32)
    for top in range(0, height, _TILE_PX):
        rows = slice(top, min(top + _TILE_PX, height))
        for left in range(0, width, _TILE_PX):
            columns = slice(left, min(left + _TILE_PX, width))
            lens.focus(canvas, rows, columns, band)
            down, across = rng.integers(side - _TILE_PX, size=2).tolist()
            place = down, across - across % len(COLUMN_OFFSETS)
            _develop(band, left, gain[rows], view.aperture[rows], mixing, surround, sheet, place)
        coder.add(band, top)
    return coder.decoded()


def before_roll_off(levels: np.ndarray) -> np.ndarray:
    """The light that gives these grey levels: the inverse of the tone curve."""
    above = np.maximum(levels - KNEE, 0) / (CEILING - KNEE)
    return np.minimum(levels, KNEE) + (CEILING - KNEE) * above / np.sqrt(1 - above**2)


class _Uncoded:
    """Stands in for the JPEG coder where there is no JPEG stage."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._picture = np.empty((*shape, 3), np.uint8)

    def add(self, band: np.ndarray, top: int) -> None:
        rows = self._picture[top : top + band.shape[1]]
        rows[:] = np.clip(np.rint(band[:, : len(rows)]), 0, 255).transpose(1, 2, 0)

    def decoded(self) -> np.ndarray:
        return self._picture


class _Lens:
    """Blur that grows toward the rim, and the eye's chromatic aberration, which displaces blue from green."""

    def __init__(self, drawn: Drawn, streams: Streams, view: View) -> None:
        bearing, at_rim = streams.generator("colour fringe").normal(0, (_FRINGE_BEARING_SD, _RIM_FRINGE_SD))
        fringe_px = drawn["optics.colour_fringe_um"] / 1000 / view.mm_per_px
        nasal = -complex(*view.to_picture[:2, 0]) * view.mm_per_px
        self._fringe, self._rim_fringe = fringe_px * nasal * np.exp(1j * bearing), fringe_px * at_rim
        self._sigma = drawn["optics.blur_um"] / 1000 / view.mm_per_px
        self._rim_blur, self._view = drawn["optics.rim_blur"], view

    def focus(self, canvas: np.ndarray, rows: slice, columns: slice, band: np.ndarray) -> None:
        """Put the picture of a tile of the canvas in the same columns at the top of ``band``."""
        view = self._view
        if not view.aperture[rows, columns].any():
            return
        middle = complex(columns.start + columns.stop, rows.start + rows.stop) / 2
        off_axis = (middle - complex(*view.centre_px)) / (view.field_px / 2)
        sigma = self._sigma * (1 + self._rim_blur * min(abs(off_axis), 1) ** 3)
        fringe = self._fringe + self._rim_fringe * off_axis
        height, width = rows.stop - rows.start, columns.stop - columns.start
        for plane, target, blur, share in zip(canvas, band, _BLUR_SHARES, _FRINGE_SHARES, strict=True):
            across, down = (_kernel(blur * sigma, share * shift) for shift in (fringe.real, fringe.imag))
            pad = max(len(across), len(down)) // 2
            top, left = max(rows.start - pad, 0), max(columns.start - pad, 0)
            padded = plane[top : rows.stop + pad, left : columns.stop + pad]
            blurred = cv2.sepFilter2D(padded, -1, across, down)
            target[:height, columns] = blurred[rows.start - top :, columns.start - left :][:height, :width]


@njit(cache=True, nogil=True)
def _kernel(sigma: float, shift: float) -> np.ndarray:
    """Weights that blur with an SD of ``sigma`` and displace by ``shift``, in pixels."""
    core = max(sigma, 0.01) / np.sqrt(1 + _SKIRT_SHARE * (_SKIRT_WIDTH**2 - 1))
    reach, whole = int(2.4 * _SKIRT_WIDTH * core + abs(shift) + 0.9), np.floor(shift)
    weights = np.zeros(2 * reach + 1, np.float32)
    for tap in range(len(weights)):
        for step, share in ((0, 1 + whole - shift), (1, shift - whole)):
            bell = -0.5 * ((tap - reach + whole + step) / core) ** 2
            skirt = _SKIRT_SHARE / _SKIRT_WIDTH * np.exp(bell / _SKIRT_WIDTH**2)
            weights[tap] += share * ((1 - _SKIRT_SHARE) * np.exp(bell) + skirt)
    return weights / weights.sum()


def _colour_matrix(drawn: Drawn) -> np.ndarray:
    saturation = drawn["camera.saturation"]
    gains = np.diag([drawn[f"camera.{channel}_gain"] for channel in ("red", "green", "blue")])
    return (gains @ (saturation * np.eye(3) + (1 - saturation) * TO_YCBCR[0])).astype(np.float32)


@njit(inline="always")
def _loudness(line: tuple[float, float, float], level: np.float32) -> np.float32:
    return min(np.float32(line[0]) + np.float32(line[1]) * level, np.float32(line[2]))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _develop(
    band: np.ndarray,
    left: int,
    gain: np.ndarray,
    aperture: np.ndarray,
    mixing: np.ndarray,
    surround: float,
    sheet: np.ndarray,
    place: tuple[int, int],
) -> None:
    """Turn one tile of a band from light into grey levels, in place; ``place`` is its corner on the sheet."""
    width = min(_TILE_PX, band.shape[2] - left)
    zero, one, knee, room = np.float32(0), np.float32(1), np.float32(KNEE), np.float32(CEILING - KNEE)
    light, toned = np.empty((3, _TILE_PX), np.float32), np.empty((3, _TILE_PX), np.float32)
    for row in range(len(gain)):
        gains, opening = gain[row, left:], aperture[row, left:]
        for channel in range(3):
            line = band[channel, row, left:]
            for x in range(width):
                light[channel, x] = line[x] * gains[x]
        for channel in range(3):
            red, green, blue = mixing[channel, 0], mixing[channel, 1], mixing[channel, 2]
            for x in range(width):
                level = red * light[0, x] + green * light[1, x] + blue * light[2, x]
                above = max(level - knee, zero) / room
                toned[channel, x] = min(level, knee) + room * above / np.sqrt(one + above * above)
        luma, cb = sheet[0, place[0] + row, place[1] :], sheet[1, place[0] + row, place[1] :]
        cr = sheet[2, place[0] + row, place[1] :]
        for channel in range(3):
            line, from_cb, from_cr = (
                band[channel, row, left:],
                _FROM_YCBCR[channel, 1],
                _FROM_YCBCR[channel, 2],
            )
            for x in range(width):
                noise = _loudness(_LUMA_LOUDNESS, toned[1, x]) * luma[x] + from_cb * cb[x]
                noise += _loudness(_RED_LOUDNESS, toned[0, x]) * from_cr * cr[x]
                outside = surround + np.float32(_SURROUND_NOISE) * noise
                lit = np.float32(opening[x]) * np.float32(1 / 255)
                line[x] = outside + lit * (toned[channel, x] + noise - outside)
