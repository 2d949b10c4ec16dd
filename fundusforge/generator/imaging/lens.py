"""The optics of eye and camera: blur that grows toward the rim, and colour fringes."""

import cv2
import numpy as np
from numba import njit

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.instrument import INSTRUMENT
from fundusforge.generator.imaging.view import View
from fundusforge.generator.recipes.parameters import Drawn

_DETAIL_REACH = 3


class Lens:
    """Blur that changes across the field, and the chromatic aberration that displaces blue from green."""

    def __init__(self, drawn: Drawn, streams: Streams, view: View) -> None:
        self._fringe_px = drawn["optics.colour_fringe_um"] / 1000 / view.mm_per_px
        self._fringe_offset = complex(
            *streams.generator("colour fringe").normal(0, INSTRUMENT.lens.fringe_offset_sd, 2)
        )
        rng = streams.generator("focus")
        shares = rng.lognormal(0, INSTRUMENT.lens.blur_share_sds.row) * INSTRUMENT.lens.blur_shares.row
        self._sigmas = (drawn["optics.blur_um"] / 1000 / view.mm_per_px * shares).tolist()
        self._astigmatism, self._tilt = (
            rng.lognormal(*INSTRUMENT.lens.astigmatism.row),
            complex(*rng.normal(0, INSTRUMENT.lens.tilt_sd, 2)),
        )
        self._rim_blur, self._view = drawn["optics.rim_blur"], view
        self._smoothing = cv2.getGaussianKernel(2 * _DETAIL_REACH + 1, INSTRUMENT.lens.detail_px, cv2.CV_32F)

    def focus(self, canvas: np.ndarray, rows: slice, columns: slice, band: np.ndarray) -> None:
        """Put the picture of a tile of the canvas in the same columns at the top of a four-plane ``band``.

        The fourth plane gets the finest detail of the green.
        """
        view = self._view
        if not view.aperture[rows, columns].any():
            return
        middle = complex(columns.start + columns.stop, rows.start + rows.stop) / 2
        off_axis = (middle - complex(*view.centre_px)) / (view.field_px / 2)
        growth = (1 + self._rim_blur * min(abs(off_axis), 1) ** 3) * np.exp((self._tilt * off_axis).real)
        outward = off_axis + self._fringe_offset
        height = rows.stop - rows.start
        for channel, (sigma, skirt) in enumerate(zip(self._sigmas, INSTRUMENT.lens.skirts.row, strict=True)):
            linear, cubic = INSTRUMENT.lens.fringe_shares.row[channel]
            shift = self._fringe_px * outward * (linear + cubic * min(abs(outward), 1) ** 2)
            across, source_columns, kept_columns = _reading(
                columns, view.shape[1], sigma * growth * self._astigmatism, shift.real, skirt
            )
            down, source_rows, kept_rows = _reading(
                rows, view.shape[0], sigma * growth / self._astigmatism, shift.imag, skirt
            )
            blurred = cv2.sepFilter2D(canvas[channel, source_rows, source_columns], -1, across, down)
            band[channel, :height, columns] = sharp = blurred[kept_rows, kept_columns]
            if channel == 1:
                smooth = cv2.sepFilter2D(blurred, -1, self._smoothing, self._smoothing)
                np.subtract(sharp, smooth[kept_rows, kept_columns], out=band[3, :height, columns])


def _reading(
    span: slice, size: int, sigma: float, shift: float, skirt: tuple[float, float]
) -> tuple[np.ndarray, slice, slice]:
    """Along one axis: a kernel, the part of the canvas to filter, and the part of the result to keep.

    Whole pixels of the shift are had by reading elsewhere, which keeps the kernel short.
    """
    whole = min(max(round(shift), span.stop - size), span.start)
    kernel = _kernel(sigma, shift - whole, *skirt)
    start, stop, pad = span.start - whole, span.stop - whole, len(kernel) // 2 + _DETAIL_REACH
    first = max(start - pad, 0)
    return kernel, slice(first, stop + pad), slice(start - first, stop - first)


@njit(cache=True, nogil=True)
def _kernel(sigma: float, shift: float, skirt_share: float, skirt_width: float) -> np.ndarray:
    """Weights that blur with an SD of ``sigma`` and displace by ``shift``, in pixels."""
    core = max(sigma, 0.01) / np.sqrt(1 + skirt_share * (skirt_width**2 - 1))
    reach, whole = int(2.4 * skirt_width * core + abs(shift) + 0.9), np.floor(shift)
    weights = np.zeros(2 * reach + 1, np.float32)
    for tap in range(len(weights)):
        for step, share in ((0, 1 + whole - shift), (1, shift - whole)):
            bell = -0.5 * ((tap - reach + whole + step) / core) ** 2
            skirt = skirt_share / skirt_width * np.exp(bell / skirt_width**2)
            weights[tap] += share * ((1 - skirt_share) * np.exp(bell) + skirt)
    return weights / weights.sum()
