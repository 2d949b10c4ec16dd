"""Measures of the picture: texture bands, vessel contrast and colour."""

from collections.abc import Iterator

import cv2
import numpy as np

from fundusforge.benchmark.realism.measures.anatomy import summary
from fundusforge.benchmark.realism.measures.eyes import CheckedEye
from fundusforge.geometry.skeleton import inscribed_radii
from fundusforge.geometry.smoothing import masked_blur

BAND_SIGMAS_PX = (1, 2, 4, 8, 16, 32)
CONTRAST_SIGMA_PX = 16  # the blur that stands for the background under a vessel
VESSEL_MARGIN_PX, RIM_MARGIN_PX = 6, 40  # masked out of every blur
MAD_TO_SD = 1.4826
PITCH_SIGMAS = 0.5  # a blur is kept on a grid no coarser than this, which loses nothing of it
SAMPLE_STEP = 3  # medians read every third row and column: odd, so as to favour no place in a JPEG block
CENTRE_RADIUS, OUTER_RADIUS = 0.25, 0.4  # in field diameters; the light falls off between the two
DISC_SURROUND_RADII = (1.5, 2.5)


def appearance_measures(eye: CheckedEye) -> dict[str, float]:
    """Nine of the 18 measures (six bands, three contrasts), and colour."""
    background = eye.clearance > max(VESSEL_MARGIN_PX * eye.unit, 1)
    background &= inscribed_radii(eye.fov) > RIM_MARGIN_PX * eye.unit
    return _texture(eye, background) | _colour(eye, background)


def _texture(eye: CheckedEye, background: np.ndarray) -> dict[str, float]:
    """A band is the robust SD of the difference between one blur of the green channel and the one before."""
    green = eye.image[..., 1].astype(np.float32)
    contrast_sigma = min(BAND_SIGMAS_PX[1:], key=lambda s: abs(np.log(s / (CONTRAST_SIGMA_PX * eye.unit))))
    bands, contrasts = {}, {}
    for sigma, pitch, before, blur in _masked_blurs(green, background):
        grid = np.s_[:: SAMPLE_STEP if pitch == 1 else 1]
        differences = (blur[grid, grid] - before[grid, grid])[background[::pitch, ::pitch][grid, grid]]
        bands[f"band_{sigma}"] = MAD_TO_SD * summary(np.median, np.abs(differences))
        if sigma == contrast_sigma:
            under = blur[tuple(axis // pitch for axis in eye.centreline)]
            contrast = 1 - green[eye.centreline] / np.maximum(under, 1e-3)
            contrasts = {
                f"contrast_{name}": summary(np.median, contrast[chosen])
                for name, chosen in eye.width_classes().items()
            }
    return bands | contrasts


def _masked_blurs(plane: np.ndarray, mask: np.ndarray) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """Each band's sigma and grid pitch, and on that grid the blur before and its own, of ``mask`` alone."""
    weights, before, reached, pitch = mask.astype(np.float32), plane, 0, 1
    for sigma in BAND_SIGMAS_PX:
        if 2 * pitch <= PITCH_SIGMAS * reached:
            weights, before, pitch = weights[::2, ::2], before[::2, ::2], 2 * pitch
        further = np.sqrt(sigma**2 - reached**2) / pitch
        blur, weights = masked_blur(before, weights, further), cv2.GaussianBlur(weights, (0, 0), further)
        yield sigma, pitch, before, blur
        before, reached = blur, sigma


def _colour(eye: CheckedEye, background: np.ndarray) -> dict[str, float]:
    """The background's mean colour, how uneven its green is, and how the rim and the disc stand out."""
    step = max(round(2 * SAMPLE_STEP * eye.unit), 1) | 1
    rows, columns = (step * axis for axis in np.nonzero(background[::step, ::step]))
    red, green, blue = eye.image[rows, columns].T.astype(np.float64)
    from_centre = np.hypot(columns - eye.field_centre[0], rows - eye.field_centre[1]) / eye.field_px
    from_disc = np.hypot(columns - eye.disc[0], rows - eye.disc[1]) / eye.disc_radius_px
    retina = from_disc > DISC_SURROUND_RADII[0]

    def level(chosen: np.ndarray) -> float:
        return max(summary(np.mean, green[chosen]), 1)

    return {
        "red": summary(np.mean, red[retina]),
        "green": summary(np.mean, green[retina]),
        "blue": summary(np.mean, blue[retina]),
        "unevenness": summary(np.std, green[retina]) / level(retina),
        "rim_brightness": level(retina & (from_centre > OUTER_RADIUS))
        / level(retina & (from_centre < CENTRE_RADIUS)),
        "disc_brightness": level(from_disc < 1) / level(retina & (from_disc < DISC_SURROUND_RADII[1])),
    }
