"""From the painted retina to a photograph: blur, light, colour, the field's outline, noise and JPEG."""

import numpy as np
from numba import njit

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.faults import spoil
from fundusforge.generator.imaging.instrument import INSTRUMENT
from fundusforge.generator.imaging.jpeg import BAND_ROWS, TO_YCBCR, Coder
from fundusforge.generator.imaging.lens import Lens
from fundusforge.generator.imaging.lighting import light
from fundusforge.generator.imaging.sensor import COLUMN_OFFSETS, NOISE_PATHS, loudness, noise_sheet
from fundusforge.generator.imaging.view import View
from fundusforge.generator.recipes.parameters import Drawn

# The tone curve is straight up to the knee and then rolls off toward the ceiling, clipping at 255 on the way.
# It is set by how the texture of HRF's red channel flattens as that gets brighter.
KNEE, CEILING = 70.0, 285.0

_SURROUND_NOISE = 0.35  # share of the noise that is left outside the field of view

_FROM_YCBCR = np.linalg.inv(TO_YCBCR).astype(np.float32)
_TILE_PX = 12 * BAND_ROWS  # each tile has one blur, and takes its noise from its own place on a sheet
_SHEET_PX = (256, 512)  # the sheet's side is half the picture's width, within these


def photograph(canvas: np.ndarray, drawn: Drawn, streams: Streams, view: View) -> np.ndarray:
    """The (H, W, 3) uint8 RGB picture of a (3, H, W) canvas, which is used up."""
    spoil(canvas, drawn, streams, view)
    height, width = view.shape
    lens, gain, mixing = Lens(drawn, streams, view), light(drawn, streams, view), _colour_matrix(drawn)
    side = int(np.clip(width // 2, *_SHEET_PX))
    sheet = noise_sheet(side, drawn["camera.noise"], drawn["camera.colour_noise"], streams.key("sensor"))
    rng = streams.generator("noise")
    quality = drawn["camera.jpeg_quality"]
    coder = (
        Coder(view.shape, quality, str(drawn.values["camera.chroma"])) if quality else _Uncoded(view.shape)
    )
    surround = np.float32(drawn["camera.surround"])
    sharpening, weights = (
        np.multiply(INSTRUMENT.tone.sharpening.row, drawn["camera.sharpening"], dtype=np.float32),
        loudness(),
    )
    band = np.zeros((4, _TILE_PX, width), np.float32)
    for top in range(0, height, _TILE_PX):
        rows = slice(top, min(top + _TILE_PX, height))
        for left in range(0, width, _TILE_PX):
            columns = slice(left, min(left + _TILE_PX, width))
            lens.focus(canvas, rows, columns, band)
            down, across = rng.integers(side - _TILE_PX, size=2).tolist()
            place = down, across - across % len(COLUMN_OFFSETS)
            _develop(
                band,
                left,
                gain[rows],
                view.aperture[rows],
                mixing,
                sharpening,
                surround,
                sheet,
                weights,
                place,
            )
        coder.add(band[:3], top)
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


def _colour_matrix(drawn: Drawn) -> np.ndarray:
    saturation = drawn["camera.saturation"]
    gains = np.diag([drawn[f"camera.{channel}_gain"] for channel in ("red", "green", "blue")])
    return (gains @ (saturation * np.eye(3) + (1 - saturation) * TO_YCBCR[0])).astype(np.float32)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _develop(
    band: np.ndarray,
    left: int,
    gain: np.ndarray,
    aperture: np.ndarray,
    mixing: np.ndarray,
    sharpening: np.ndarray,
    surround: float,
    sheet: np.ndarray,
    weights: np.ndarray,
    place: tuple[int, int],
) -> None:
    """Turn one tile of a band from light into grey levels, in place.

    ``place`` is its corner on the sheet of noise, and ``weights`` is that noise's `loudness`.
    """
    width = min(_TILE_PX, band.shape[2] - left)
    zero, one, knee, room = np.float32(0), np.float32(1), np.float32(KNEE), np.float32(CEILING - KNEE)
    light, toned = np.empty((4, _TILE_PX), np.float32), np.empty((3, _TILE_PX), np.float32)
    flat, noise = np.empty((3, _TILE_PX), np.float32), np.empty((3, _TILE_PX), np.float32)
    for row in range(len(gain)):
        gains, opening = gain[row, left:], aperture[row, left:]
        for plane in range(4):
            line = band[plane, row, left:]
            for x in range(width):
                light[plane, x] = line[x] * gains[x]
        for channel in range(3):
            red, green, blue = mixing[channel, 0], mixing[channel, 1], mixing[channel, 2]
            for x in range(width):
                level = red * light[0, x] + green * light[1, x] + blue * light[2, x]
                above = max(level - knee, zero) / room
                squeeze = one / np.sqrt(one + above * above)
                toned[channel, x] = min(level, knee) + room * above * squeeze
                flat[channel, x] = one - squeeze * squeeze * squeeze  # 1 less the curve's slope
        noise[:] = 0
        for path in range(len(weights)):
            source, target = (
                sheet[NOISE_PATHS[path][0], place[0] + row, place[1] :],
                noise[NOISE_PATHS[path][1]],
            )
            base, by_red, by_green, by_dim_green, by_dim_blue = weights[path]
            for x in range(width):
                dim_green = max(one - toned[1, x] * np.float32(1 / 90), zero)
                dim_blue = max(one - toned[2, x] * np.float32(1 / 60), zero)
                weight = base + by_red * flat[0, x] + by_green * flat[1, x]
                target[x] += source[x] * (weight + by_dim_green * dim_green + by_dim_blue * dim_blue)
        for channel in range(3):
            line, from_cb, from_cr = (
                band[channel, row, left:],
                _FROM_YCBCR[channel, 1],
                _FROM_YCBCR[channel, 2],
            )
            sharpen = sharpening[channel] * (mixing[channel, 0] + mixing[channel, 1] + mixing[channel, 2])
            for x in range(width):
                grain = noise[0, x] + from_cb * noise[1, x] + from_cr * noise[2, x]
                level = toned[channel, x] + sharpen * light[3, x] * (one - flat[1, x]) + grain
                outside = surround + np.float32(_SURROUND_NOISE) * grain
                line[x] = outside + np.float32(opening[x]) * np.float32(1 / 255) * (level - outside)
