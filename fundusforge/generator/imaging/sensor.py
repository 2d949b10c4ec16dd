"""The noise of a camera's sensor, and its tone curve."""

import cv2
import numpy as np

from fundusforge.generator.fields.noise import white_noise

KNEE = 70.0  # grey levels; the tone curve is straight up to here, and then rolls off toward camera.ceiling
NOISE_LEVEL = 80.0  # grey levels of brightness, at which camera.noise is given
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_COLOUR_AXES = np.array([[1.402, -0.714, 0], [0, -0.344, 1.772]], np.float32)  # a unit of Cr, and of Cb


def before_roll_off(levels: np.ndarray, ceiling: float) -> np.ndarray:
    """The light that gives these grey levels: the inverse of the tone curve."""
    above = np.maximum(levels - KNEE, 0) / (ceiling - KNEE)
    return np.minimum(levels, KNEE) + (ceiling - KNEE) * above / np.sqrt(1 - above**2)


def noise_sheet(side: int, strength: float, colour: float, size_px: float, key: int) -> np.ndarray:
    """(3, side, side) float32 RGB noise.

    Its brightness has an SD of ``strength``, and its colour ``colour`` times that. Demosaicing leaves it
    correlated, as if it had been blurred by a Gaussian of ``size_px``.
    """
    planes, kernel = (
        white_noise(key, (3, side, side)),
        cv2.getGaussianKernel(7, max(size_px, 0.1), cv2.CV_32F),
    )
    kernel /= np.linalg.norm(kernel)
    for plane in planes:
        cv2.sepFilter2D(plane, -1, kernel, kernel, plane)
    mixing = strength * np.vstack([np.ones(3), colour * _COLOUR_AXES]).astype(np.float32)
    return np.einsum("pc,pyx->cyx", mixing, planes)
