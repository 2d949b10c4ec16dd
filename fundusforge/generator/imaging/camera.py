"""From the painted retina to a photograph: blur, light, colour, the field's outline, noise and JPEG."""

from typing import NamedTuple

import cv2
import numpy as np

from fundusforge.generator.fields.kernels import kernel
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.faults import spoil
from fundusforge.generator.imaging.jpeg import tables_of, through_jpeg
from fundusforge.generator.imaging.lens import Lens
from fundusforge.generator.imaging.sensor import KNEE, LUMA, NOISE_LEVEL, noise_sheet
from fundusforge.generator.imaging.view import View
from fundusforge.generator.recipes.parameters import Drawn

GAMMA = 2.2  # stops are in linear light, and grey levels are not
GLOW_COLOUR = (1.3, 1.0, 0.6)  # of the stray light at the rim, before the camera's gains
_GLOW_LOPSIDEDNESS = 0.8  # it gathers on one side, where the pupil cuts the flash
_SURROUND_NOISE = 0.35  # share of the noise that is left outside the field of view
_LOUDEST = np.float32(1.5)  # times NOISE_LEVEL; above it the tone curve holds the noise down
_TILE_PX = 192  # each tile has one blur, and takes its noise from its own place on a sheet
_SHEET_PX = (256, 512)  # the sheet's side is half the picture's width, within these


class _Exposure(NamedTuple):
    """What the compiled loop needs to know of one photograph, as float32. Places are in pixels."""

    centre_x: float
    centre_y: float
    field_radius: float
    vignette: float
    bearing_x: float
    bearing_y: float
    slope: float
    glow: float
    ceiling: float
    surround: float
    noise_growth: float


def photograph(canvas: np.ndarray, drawn: Drawn, streams: Streams, view: View) -> np.ndarray:
    """The (H, W, 3) uint8 RGB picture of a (3, H, W) canvas, which is used up."""
    spoil(canvas, drawn, streams, view)
    height, width = view.shape
    lens, exposure, mixing = Lens(drawn, view), _exposure(drawn, streams, view), _colour_matrix(drawn)
    side = int(np.clip(width // 2, *_SHEET_PX))
    noise = drawn["camera.noise"], drawn["camera.colour_noise"], drawn["camera.noise_size_px"]
    sheet, rng = noise_sheet(side, *noise, key=streams.key("sensor")), streams.generator("noise")
    picture, tile = np.empty((height, width, 4), np.uint8), np.zeros((3, _TILE_PX, _TILE_PX), np.float32)
    for top in range(0, height, _TILE_PX):
        for left in range(0, width, _TILE_PX):
            rows, columns = slice(top, min(top + _TILE_PX, height)), slice(left, min(left + _TILE_PX, width))
            lens.focus(canvas, rows, columns, tile)
            down, across = rng.integers(side - _TILE_PX, size=2).tolist()
            _develop(
                tile, top, left, exposure, mixing, view.aperture, sheet, down, across, picture.view("<u4")
            )
    if not (quality := drawn["camera.jpeg_quality"]):
        return cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB)
    tables = tables_of(quality, str(drawn.values["camera.jpeg_tables"]))
    return through_jpeg(picture, tables, str(drawn.values["camera.chroma"]))


def _exposure(drawn: Drawn, streams: Streams, view: View) -> _Exposure:
    bearing = 2 * np.pi * streams.quantile("light's bearing")
    values = (
        *(*view.centre_px, view.field_px / 2, drawn["optics.vignette"], np.cos(bearing), np.sin(bearing)),
        *(
            drawn[key]
            for key in ("optics.uneven_light", "optics.rim_glow", "camera.ceiling", "camera.surround")
        ),
        drawn["camera.noise_growth"],
    )
    return _Exposure(*np.array(values, np.float32))


def _colour_matrix(drawn: Drawn) -> np.ndarray:
    saturation, exposure = drawn["camera.saturation"], 2 ** (drawn["optics.exposure_stops"] / GAMMA)
    gains = np.diag([exposure * drawn[f"camera.{channel}_gain"] for channel in ("red", "green", "blue")])
    return (gains @ (saturation * np.eye(3) + (1 - saturation) * LUMA)).astype(np.float32)


@kernel
def _develop(
    tile: np.ndarray,
    top: int,
    left: int,
    at: _Exposure,
    mixing: np.ndarray,
    aperture: np.ndarray,
    sheet: np.ndarray,
    down: int,
    across: int,
    picture: np.ndarray,
) -> None:
    """Turn a tile of light into grey levels, in a picture that packs each pixel into one number."""
    width = min(_TILE_PX, aperture.shape[1] - left)
    zero, one, knee, room = np.float32(0), np.float32(1), np.float32(KNEE), at.ceiling - np.float32(KNEE)
    gain, glow, loud = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    luma = (LUMA[0] * mixing[0] + LUMA[1] * mixing[1] + LUMA[2] * mixing[2]) / np.float32(NOISE_LEVEL)
    hush = np.float32(_SURROUND_NOISE) * (one - at.noise_growth)
    for row in range(min(_TILE_PX, len(aperture) - top)):
        v = (np.float32(top + row) - at.centre_y) / at.field_radius
        opening, target = aperture[top + row, left:], picture[top + row].reshape(-1)[left:]
        for x in range(width):
            u = (np.float32(left + x) - at.centre_x) / at.field_radius
            off, side = min(u * u + v * v, np.float32(1.02)), u * at.bearing_x + v * at.bearing_y
            gain[x] = (one - at.vignette * off * off) * max(one + at.slope * side, zero)
            glow[x] = at.glow * (off * off * off) ** 2 * (one - np.float32(_GLOW_LOPSIDEDNESS) * side)
            bright = luma[0] * tile[0, row, x] + luma[1] * tile[1, row, x] + luma[2] * tile[2, row, x]
            loud[x], target[x] = one + at.noise_growth * (min(bright * gain[x], _LOUDEST) - one), 0
        for channel in range(3):
            red, green, blue = mixing[channel, 0], mixing[channel, 1], mixing[channel, 2]
            tint = np.float32(red * GLOW_COLOUR[0] + green * GLOW_COLOUR[1] + blue * GLOW_COLOUR[2])
            grain, shift = sheet[channel, down + row, across:], np.uint32(8 * channel)
            for x in range(width):
                light = (red * tile[0, row, x] + green * tile[1, row, x] + blue * tile[2, row, x]) * gain[x]
                light += tint * glow[x]
                above = max(light - knee, zero) / room
                level = min(light, knee) + room * above / np.sqrt(one + above * above) + loud[x] * grain[x]
                outside = at.surround + hush * grain[x]
                level = outside + np.float32(opening[x]) * np.float32(1 / 255) * (level - outside)
                target[x] |= (
                    np.uint32(np.int32(min(max(level + np.float32(0.5), zero), np.float32(255)))) << shift
                )
