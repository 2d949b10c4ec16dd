"""The optics of eye and camera: blur that grows toward the rim, and colour fringes."""

import cv2
import numpy as np
from numba import njit

from fundusforge.generator.imaging.view import View
from fundusforge.generator.recipes.parameters import Drawn

_SKIRT_WIDTH = 3.0  # the blur is a core, and a skirt that is this many times as wide
_SHARPENING_SHARE = 0.1  # what a unit of camera.sharpening takes from each neighbouring pixel


class Lens:
    """Blur that changes across the field, and the chromatic aberration that displaces blue from green."""

    def __init__(self, drawn: Drawn, view: View) -> None:
        px_per_um, self._view = 0.001 / view.mm_per_px, view
        sigma = drawn["optics.blur_um"] * px_per_um
        self._sigmas = sigma * drawn["optics.red_blur"], sigma, sigma
        self._fringes = 0.0, 0.0, drawn["optics.colour_fringe_um"] * px_per_um
        self._shape = drawn["optics.blur_skirt"], _SHARPENING_SHARE * drawn["camera.sharpening"]
        self._rim_blur = drawn["optics.rim_blur"]

    def focus(self, canvas: np.ndarray, rows: slice, columns: slice, tile: np.ndarray) -> None:
        """Put the picture of a part of the canvas in the top left corner of a ``tile``."""
        view = self._view
        if not view.aperture[rows, columns].any():
            return
        middle = complex(columns.start + columns.stop, rows.start + rows.stop) / 2
        outward = (middle - complex(*view.centre_px)) / (view.field_px / 2)
        growth = 1 + self._rim_blur * min(abs(outward), 1) ** 3
        for plane, target, sigma, fringe in zip(canvas, tile, self._sigmas, self._fringes, strict=True):
            across, source_columns, kept_columns = self._reading(
                columns, 1, sigma * growth, fringe * outward.real
            )
            down, source_rows, kept_rows = self._reading(rows, 0, sigma * growth, fringe * outward.imag)
            sharp = cv2.sepFilter2D(plane[source_rows, source_columns], -1, across, down)[
                kept_rows, kept_columns
            ]
            target[: len(sharp), : sharp.shape[1]] = sharp

    def _reading(self, span: slice, axis: int, sigma: float, shift: float) -> tuple[np.ndarray, slice, slice]:
        """Along one axis: a kernel, the part of the canvas to filter, and the part of the result to keep.

        Whole pixels of the shift are had by reading elsewhere, which keeps the kernel short.
        """
        whole = min(max(round(shift), span.stop - self._view.shape[axis]), span.start)
        kernel = _kernel(sigma, shift - whole, *self._shape)
        start, stop, pad = span.start - whole, span.stop - whole, len(kernel) // 2
        first = max(start - pad, 0)
        return kernel, slice(first, stop + pad), slice(start - first, stop - first)


@njit(cache=True, nogil=True)
def _kernel(sigma: float, shift: float, skirt_share: float, sharpening: float) -> np.ndarray:
    """Weights that blur with an SD of ``sigma``, displace by ``shift``, in pixels, and sharpen."""
    core = max(sigma, 0.01) / np.sqrt(1 + skirt_share * (_SKIRT_WIDTH**2 - 1))
    reach, whole = int(2.4 * _SKIRT_WIDTH * core + abs(shift) + 0.9) + (sharpening > 0), np.floor(shift)
    weights, total = np.zeros(2 * reach + 1, np.float32), 0.0
    for tap in range(len(weights)):
        for step, share in ((0, 1 + whole - shift), (1, shift - whole)):
            for beside in range(-1, 2):
                bell = -0.5 * ((tap - reach + whole + step + beside) / core) ** 2
                skirt = skirt_share / _SKIRT_WIDTH * np.exp(bell / _SKIRT_WIDTH**2)
                lobe = -sharpening if beside else 1 + 2 * sharpening
                weights[tap] += lobe * share * ((1 - skirt_share) * np.exp(bell) + skirt)
        total += weights[tap]
    for tap in range(len(weights)):
        weights[tap] /= total
    return weights
