"""Keeping out of the background what would be unlabelled truth: missed vessels, and lesions."""

from dataclasses import replace

import cv2
import numpy as np

from fundusforge.generator.learning.registration import Registered, distances
from fundusforge.generator.profile import COLOUR_FLOOR
from fundusforge.geometry.smoothing import masked_blur, wide_blur

_PITCH_MM = 0.02  # the search works on pixels of this size, or on the photograph's own if they are larger
_LINE_SIGMA_MM, _LINE_SDS, _LINE_LENGTH_MM = 0.024, 2.3, 0.3  # a missed vessel is a dark line of this length
# A lesion departs in green from what lies round it: its size, the size of that, and the margin, in mm.
_SPOTS_MM = ((0.025, 0.15, 0.06), (0.09, 0.8, 0.15))
_SPOT_SDS = 4.2
_FOVEA_MM = 0.75  # the dark centre of the macula is no lesion


def cleaned(eye: Registered) -> Registered:
    """The eye with a smaller ``background``, in which nothing looks like a vessel or a lesion."""
    scale = min(eye.mm_per_px / _PITCH_MM, 1)
    pitch = eye.mm_per_px / scale
    green, known = (
        cv2.resize(array.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for array in (np.log(eye.light[..., 1] + COLOUR_FLOOR), eye.background)
    )
    known = known > 0.7
    y, x = np.indices(known.shape)
    in_fovea = np.abs(x + 1j * y - eye.location.fovea * scale) < _FOVEA_MM / pitch
    bad = distances(~_dark_lines(masked_blur(green, known, _LINE_SIGMA_MM / pitch), known, pitch)) < 2.5
    for number, (size, around, margin) in enumerate(_SPOTS_MM):
        total, weights = (wide_blur(part, around / pitch) for part in (green * known, known.astype("f4")))
        detail = masked_blur(green, known, size / pitch) - total / (weights + 1e-12)
        spots = known & (np.abs(detail) > _SPOT_SDS * robust_sd(detail[known])) & ~(in_fovea & (number > 0))
        bad |= distances(~spots) < margin / pitch
    bad = cv2.resize(bad.view(np.uint8), eye.fov.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
    return replace(eye, background=eye.background & ~bad)


def robust_sd(values: np.ndarray) -> float:
    """Of values about 0, from their median size."""
    return 1.4826 * float(np.median(np.abs(values[:: len(values) // 50_000 + 1]))) + 1e-9


def _dark_lines(smooth: np.ndarray, known: np.ndarray, pitch_mm: float) -> np.ndarray:
    xx, yy, xy = (cv2.Sobel(smooth, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1)))
    across = (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)
    clear = distances(known)
    inner = clear > 1.5
    lines = inner & (across > _LINE_SDS * robust_sd(across[inner]))
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(lines.view(np.uint8))
    # A line that runs into a known vessel may be a piece of a longer one.
    touching = np.bincount(labels[lines & (clear < 3)], minlength=len(boxes)) > 0
    lengths_mm = np.hypot(boxes[:, 2], boxes[:, 3]) * pitch_mm
    return lines & (lengths_mm * (1 + touching) > _LINE_LENGTH_MM)[labels]
