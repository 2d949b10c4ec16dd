"""The paper's filter bank: a Gaussian and its first and second derivatives, at six scales."""

import cv2
import numpy as np

from fundusforge.detector.canvas import Canvas

SIGMAS_PX = (1, 2, 4, 8, 16, 20)  # the paper's
ORDERS = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))  # in x and y: L, Lx, Ly, Lxx, Lxy, Lyy
FEATURES = len(SIGMAS_PX) * len(ORDERS)
MIRROR_SIGNS = np.array([(-1) ** x for _ in SIGMAS_PX for x, _ in ORDERS], np.float32)
LIGHT_SIGMA_PX = 48  # ours: coarser changes of brightness belong to the lighting
_LIGHT_STEP_PX = 8
_DIFFERENCES = [np.array(taps, np.float32) for taps in ([0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1])]


def even_green(view: Canvas) -> np.ndarray:
    """(h, w) float32 log green, less its lighting, in units of its mean size; 0 outside the field.

    The paper had one camera and used the green plane as it came.
    """
    mask = view.mask.astype(np.float32)
    green = np.log(view.image[..., 1] + np.float32(4)) * mask
    sums, weights = (
        cv2.GaussianBlur(
            cv2.resize(
                plane, None, fx=1 / _LIGHT_STEP_PX, fy=1 / _LIGHT_STEP_PX, interpolation=cv2.INTER_AREA
            ),
            (0, 0),
            LIGHT_SIGMA_PX / _LIGHT_STEP_PX,
        )
        for plane in (green, mask)
    )
    detail = (green - cv2.resize(sums / (weights + 1e-6), green.shape[::-1])) * mask
    return detail / np.float32(np.abs(detail).sum() / (mask.sum() + 1) + 1e-3)


def filter_bank(plane: np.ndarray) -> np.ndarray:
    """(36, h, w) float32 responses, each scaled by sigma to the power of its order."""
    responses = []
    for sigma in SIGMAS_PX:
        blurred = cv2.GaussianBlur(plane, (6 * sigma + 1,) * 2, sigma)
        responses += [
            cv2.sepFilter2D(blurred, -1, _DIFFERENCES[x] * sigma ** (x + y), _DIFFERENCES[y])
            for x, y in ORDERS
        ]
    return np.stack(responses)
