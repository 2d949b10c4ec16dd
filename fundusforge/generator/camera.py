"""From the painted retina to a photograph: blur, light, colour, the field's outline, noise and JPEG."""

from functools import cache
from io import BytesIO

import cv2
import numpy as np
from numba import njit
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from fundusforge.generator.faults import spoil
from fundusforge.generator.lighting import light
from fundusforge.generator.noise import white_noise
from fundusforge.generator.parameters import Drawn
from fundusforge.generator.streams import Streams
from fundusforge.generator.view import View

# Highlights roll off from the knee toward the ceiling, and clip at 255 on the way.
KNEE, CEILING = 230.0, 280.0

_LUMA = np.array([0.299, 0.587, 0.114])
_FROM_YCBCR = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]], np.float32)

# Demosaicing and sharpening leave a sensor's noise correlated. These are the lower right quarters of two
# symmetric filters of white noise, in grey levels, fitted so that after JPEG the spectrum is that of HRF.
_LUMA_NOISE = (
    (0.765, 0.328, 0.049, 0.029),
    (0.253, 0.128, 0.054, 0.029),
    (0.022, 0.036, 0.006, 0.029),
    (0.019, -0.003, 0.023, -0.007),
)
_CHROMA_NOISE = ((0.264, 0.21, 0.126, 0.063), (0.098, 0.122, 0.083, 0.052), (-0.022, 0.014, -0.007, 0.02))
_COLUMN_OFFSETS = (
    0.14,
    0.03,
    -0.04,
    -0.08,
    0.02,
    0.04,
    -0.02,
    -0.08,
)  # of the sensor's eight readout channels
_CHROMA_FROM_LUMA = -0.14  # green is the noisiest channel
_SKEW, _PEAKEDNESS = -0.022, 0.022  # weights on the square and the cube of luma noise, from the tone curve
_NOISE_BY_GREEN = (0.86, 0.0026, 1.15)  # the gain in black, per grey level, and at most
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
    picture = np.empty((height, width), "<u4")  # RGBX, which the JPEG coder takes without a copy
    tile = np.zeros((3, _TILE_PX, _TILE_PX), np.float32)
    for top in range(0, height, _TILE_PX):
        for left in range(0, width, _TILE_PX):
            rows, columns = slice(top, min(top + _TILE_PX, height)), slice(left, min(left + _TILE_PX, width))
            if aperture[rows, columns].any():
                _blur(canvas, rows, columns, _blur_px(drawn, view, rows, columns), tile)
            noise_top, noise_left = rng.integers(_NOISE_SHEET_PX - _TILE_PX, size=2).tolist()
            noise_place = (noise_top, noise_left - noise_left % len(_COLUMN_OFFSETS))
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
    return _coded(
        picture.view(np.uint8).reshape(height, width, 4),
        drawn["camera.jpeg_quality"],
        str(drawn.values["camera.chroma"]),
    )


def before_roll_off(levels: np.ndarray) -> np.ndarray:
    """The light that gives these grey levels: the inverse of the highlights' roll-off."""
    above = np.maximum(levels - KNEE, 0) / (CEILING - KNEE)
    return np.minimum(levels, KNEE) + (CEILING - KNEE) * above / np.sqrt(1 - above**2)


def _colour_matrix(drawn: Drawn) -> np.ndarray:
    saturation = drawn["camera.saturation"]
    gains = np.diag([drawn[f"camera.{channel}_gain"] for channel in ("red", "green", "blue")])
    return (gains @ (saturation * np.eye(3) + (1 - saturation) * _LUMA)).astype(np.float32)


def _noise_sheet(strength: float, key: int) -> np.ndarray:
    planes = white_noise(key, (3, _NOISE_SHEET_PX, _NOISE_SHEET_PX))
    planes[1:] += np.float32(_CHROMA_FROM_LUMA) * planes[0]
    for plane, quarter in zip(planes, (_LUMA_NOISE, _CHROMA_NOISE, _CHROMA_NOISE), strict=True):
        kernel = np.pad(quarter, ((len(quarter) - 1, 0), (len(quarter[0]) - 1, 0)), "reflect")
        plane[:] = cv2.filter2D(plane, -1, kernel)
    luma = planes[0]
    luma += _SKEW * (luma * luma - 1) + _PEAKEDNESS * luma * (luma * luma - 3)
    luma += np.resize(np.array(_COLUMN_OFFSETS, np.float32), _NOISE_SHEET_PX)
    return np.tensordot(np.float32(strength) * _FROM_YCBCR, planes, 1)


def _blur_px(drawn: Drawn, view: View, rows: slice, columns: slice) -> float:
    off_axis = np.hypot(
        columns.start + columns.stop - 2 * view.centre_px[0], rows.start + rows.stop - 2 * view.centre_px[1]
    )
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


def _coded(picture: np.ndarray, quality: float, chroma: str) -> np.ndarray:
    """RGB from RGBX, through JPEG. Cameras scale the standard tables more finely than whole qualities."""
    if not quality:
        return cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB)
    scale = 50 / quality if quality < 50 else 2 - quality / 50
    tables = np.clip(np.floor(_standard_tables() * scale + 0.5), 1, 255).astype(int).tolist()
    coded = BytesIO()
    image = Image.frombuffer("RGBX", picture.shape[1::-1], picture, "raw", "RGBX", 0, 1)
    image.save(coded, "JPEG", qtables=tables, subsampling=chroma)
    return cv2.imdecode(np.frombuffer(coded.getbuffer(), np.uint8), cv2.IMREAD_COLOR_RGB)


@cache
def _standard_tables() -> np.ndarray:
    """(2, 64) the JPEG standard's quantisation tables, which quality 50 leaves unscaled."""
    coded = BytesIO()
    Image.new("RGB", (8, 8)).save(coded, "JPEG", quality=50)
    return np.array(list(JpegImageFile(BytesIO(coded.getvalue())).quantization.values()))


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
    levels = np.empty((3, _TILE_PX), np.int32)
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
                loudness = np.float32(_NOISE_BY_GREEN[0]) + np.float32(_NOISE_BY_GREEN[1]) * green[column]
                level = lit * (level + min(loudness, np.float32(_NOISE_BY_GREEN[2])) * noise[column])
                level += (one - lit) * (np.float32(surround) + np.float32(_SURROUND_NOISE) * noise[column])
                line[column] = np.int32(min(max(level + np.float32(0.5), zero), np.float32(255)))
        target = picture[top + row, left:]
        for column in range(width):
            target[column] = levels[0, column] | levels[1, column] << 8 | levels[2, column] << 16
