"""Wide blurs, and averages that leave out the pixels which are not wanted, such as vessels."""

import cv2
import numpy as np

_TINY = 1e-20


def _per_channel(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return weights[..., None] if values.ndim == 3 else weights


def wide_blur(plane: np.ndarray, sigma_px: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with its width."""
    factor = min(int(sigma_px / 3), min(plane.shape) // 4)
    if factor < 2:
        return cv2.GaussianBlur(plane, (0, 0), sigma_px)
    small = cv2.resize(
        plane, (plane.shape[1] // factor, plane.shape[0] // factor), interpolation=cv2.INTER_AREA
    )
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma_px / factor), plane.shape[::-1])


def masked_blur(values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """The Gaussian-weighted mean of (H, W) or (H, W, 3) values under (H, W) weights."""
    weights = weights.astype(np.float32)
    total = cv2.GaussianBlur(values * _per_channel(weights, values), (0, 0), sigma)
    return total / _per_channel(cv2.GaussianBlur(weights, (0, 0), sigma) + _TINY, values)


def masked_shrink(values: np.ndarray, mask: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """A smaller (h, w, 3) picture from the pixels of ``mask`` alone, and their share of each new pixel."""
    total, share = (
        cv2.resize(array.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for array in (values * mask[..., None], mask)
    )
    return total / (share[..., None] + _TINY), share


def extended(values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """(H, W, 3) values blurred by ``sigma``, and carried on smoothly to where the weights are zero."""
    result = np.broadcast_to(np.average(values.reshape(-1, 3), axis=0, weights=weights.ravel()), values.shape)
    for wide in sigma * 2.0 ** np.arange(4, -1, -1):
        trust = np.minimum(4 * cv2.GaussianBlur(weights.astype(np.float32), (0, 0), wide), 1)[..., None]
        result = result + trust * (masked_blur(values, weights, wide) - result)
    return result.astype(np.float32)
