"""From the painted retina to a photograph: blur, light, colour, the field's outline, noise and JPEG."""

import cv2
import numpy as np
from numba import njit

from fundusforge.generator.faults import spoil
from fundusforge.generator.lighting import light
from fundusforge.generator.noise import white_noise
from fundusforge.generator.parameters import Drawn
from fundusforge.generator.streams import Streams
from fundusforge.generator.view import View

# Highlights roll off from the knee toward the ceiling, and clip at 255 on the way.
KNEE, CEILING = 228.0, 264.0

_LUMA = np.array([0.299, 0.587, 0.114])
_FROM_YCBCR = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]], np.float32)

# Demosaicing leaves a sensor's noise correlated. These filters of white noise, in grey levels, are set so
# that after JPEG its spectrum is that of HRF's smooth retina.
_LUMA_NOISE = np.array([[0.02, 0.2, 0.02], [0.15, 1.0, 0.15], [0.02, 0.2, 0.02]], np.float32)
_CHROMA_NOISE, _CHROMA_SIGMAS_PX = 3.2, (1.7, 0.9)
_SURROUND_NOISE = 0.35  # share of the noise that is left outside the field of view

_TILE_PX = 192  # each tile has one blur, and takes its noise from its own place on a sheet
_NOISE_SHEET_PX = 512


def photograph(canvas: np.ndarray, drawn: Drawn, streams: Streams, view: View) -> np.ndarray:
    """The (H, W, 3) uint8 RGB picture of a (3, H, W) canvas, which is used up."""
    spoil(canvas, drawn, streams, view)
    height, width = view.shape
    gain, aperture, mixing = light(drawn, streams, view), view.aperture, _colour_matrix(drawn)
    sheet = _noise_sheet(drawn["camera.noise"], streams.key("sensor noise"))
    rng = streams.generator("noise places")
    picture = np.empty((height, width, 3), np.uint8)  # BGR, as the JPEG coder takes it
    tile = np.zeros((3, _TILE_PX, _TILE_PX), np.float32)
    for top in range(0, height, _TILE_PX):
        for left in range(0, width, _TILE_PX):
            rows, columns = slice(top, min(top + _TILE_PX, height)), slice(left, min(left + _TILE_PX, width))
            if aperture[rows, columns].any():
                _blur(canvas, rows, columns, _blur_px(drawn, view, rows, columns), tile)
            noise_top, noise_left = rng.integers(_NOISE_SHEET_PX - _TILE_PX, size=2).tolist()
            noise_place = (noise_top, noise_left)
            _develop(
                picture,
                tile,
                (top, left),
                gain,
                aperture,
                mixing,
                drawn["camera.surround"],
                sheet,
                noise_place,
            )
    return _coded(picture, round(drawn["camera.jpeg_quality"]))


def before_roll_off(levels: np.ndarray) -> np.ndarray:
    """The light that gives these grey levels: the inverse of the highlights' roll-off."""
    above = np.maximum(levels - KNEE, 0) / (CEILING - KNEE)
    return np.minimum(levels, KNEE) + (CEILING - KNEE) * above / np.sqrt(1 - above**2)


def _colour_matrix(drawn: Drawn) -> np.ndarray:
    saturation = drawn["camera.saturation"]
    gains = np.diag([drawn[f"camera.{channel}_gain"] for channel in ("red", "green", "blue")])
    return (gains @ (saturation * np.eye(3) + (1 - saturation) * _LUMA)).astype(np.float32)


def _noise_sheet(strength: float, key: int) -> np.ndarray:
    luma, *chromas = white_noise(key, (3, _NOISE_SHEET_PX, _NOISE_SHEET_PX))
    across, down = _CHROMA_SIGMAS_PX
    planes = [cv2.filter2D(luma, -1, _LUMA_NOISE)]
    planes += [_CHROMA_NOISE * cv2.GaussianBlur(plane, (0, 0), across, sigmaY=down) for plane in chromas]
    return np.tensordot(np.float32(strength) * _FROM_YCBCR, planes, 1)


def _blur_px(drawn: Drawn, view: View, rows: slice, columns: slice) -> float:
    off_axis = np.hypot(rows.start + rows.stop - view.shape[0], columns.start + columns.stop - view.shape[1])
    falloff = 1 + drawn["optics.rim_blur"] * min(off_axis / view.field_px, 1) ** 3
    return drawn["optics.blur_um"] * falloff / 1000 / view.mm_per_px


def _blur(canvas: np.ndarray, rows: slice, columns: slice, sigma: float, tile: np.ndarray) -> None:
    """Put the blurred rows and columns of the canvas in the corner of ``tile``."""
    pad = int(2.8 * sigma + 0.7)
    top, left = max(rows.start - pad, 0), max(columns.start - pad, 0)
    height, width = rows.stop - rows.start, columns.stop - columns.start
    for plane, target in zip(canvas, tile, strict=True):
        blurred = cv2.GaussianBlur(
            plane[top : rows.stop + pad, left : columns.stop + pad], (2 * pad + 1,) * 2, sigma
        )
        target[:height, :width] = blurred[rows.start - top :, columns.start - left :][:height, :width]


def _coded(picture: np.ndarray, quality: int) -> np.ndarray:
    if not quality:
        return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
    sampling = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422)
    coded = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, quality, *sampling))[1]
    return cv2.imdecode(coded, cv2.IMREAD_COLOR_RGB)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _develop(
    picture: np.ndarray,
    tile: np.ndarray,
    place: tuple[int, int],
    gain: np.ndarray,
    aperture: np.ndarray,
    mixing: np.ndarray,
    surround: float,
    sheet: np.ndarray,
    noise_place: tuple[int, int],
) -> None:
    top, left = place
    width = min(_TILE_PX, picture.shape[1] - left)
    zero, one, knee, room = np.float32(0), np.float32(1), np.float32(KNEE), np.float32(CEILING - KNEE)
    levels = np.empty((3, _TILE_PX), np.uint8)
    for row in range(min(_TILE_PX, picture.shape[0] - top)):
        red, green, blue = tile[0, row], tile[1, row], tile[2, row]
        gains, opening = gain[top + row, left:], aperture[top + row, left:]
        for channel in range(3):
            from_red, from_green, from_blue = mixing[channel, 0], mixing[channel, 1], mixing[channel, 2]
            noise, line = sheet[channel, noise_place[0] + row, noise_place[1] :], levels[channel]
            for column in range(width):
                level = gains[column] * (
                    from_red * red[column] + from_green * green[column] + from_blue * blue[column]
                )
                above = max(level - knee, zero) / room
                level = min(level, knee) + room * above / np.sqrt(one + above * above)
                lit = np.float32(opening[column]) * np.float32(1 / 255)
                level = lit * (level + noise[column])
                level += (one - lit) * (np.float32(surround) + np.float32(_SURROUND_NOISE) * noise[column])
                line[column] = np.int32(min(max(level + np.float32(0.5), zero), np.float32(255)))
        target = picture[top + row].reshape(-1)[3 * left :]
        for column in range(width):
            target[3 * column], target[3 * column + 1] = levels[2, column], levels[1, column]
            target[3 * column + 2] = levels[0, column]
