"""Where the classifier's patches and the report's crops are cut."""

import cv2
import numpy as np

from fundusforge.benchmark.realism.measures.anatomy import FOVEA_DISTANCE
from fundusforge.benchmark.realism.measures.eyes import CheckedEye
from fundusforge.benchmark.report.figures import shrink

PATCH_KINDS = ("background", "vessel", "disc")
PATCH_SIDES_PX = (64, 32, 16)  # 64 at HRF's scale; a small picture has no vessel-free square that large
PATCHES_PER_KIND = 48  # from each eye
CANDIDATES = 8000  # random places, from which those that suit a kind are taken
DISC_KEEP_OFF_RADII = 1.5  # background and vessel patches stay this far from the disc's centre
CROP_SIDE_PX, LEAST_CROP_SIDE_PX = 512, 96


def cut_patches(eye: CheckedEye, random: np.random.Generator) -> dict[str, np.ndarray]:
    """For each kind, up to PATCHES_PER_KIND patches wholly in view, as (N, side, side, 3) uint8.

    A background patch holds no vessel (or the least that can be found), and a disc patch is centred
    within the disc. Vessel patches are centred on centrelines, at even quantiles of width, thinnest first.
    """
    side = min(PATCH_SIDES_PX, key=lambda side: abs(np.log(side / (PATCH_SIDES_PX[0] * eye.unit))))
    in_view, in_vessels = (cv2.integral(mask.view(np.uint8)) for mask in (eye.fov, eye.labelled))
    radii, angles = eye.disc_radius_px * np.sqrt(random.random(CANDIDATES)), random.random(CANDIDATES)
    on_disc = complex(*eye.disc) + radii * np.exp(2j * np.pi * angles)
    candidates = {
        "background": random.integers(eye.fov.shape, size=(CANDIDATES, 2)),
        "vessel": _centreline_by_width(eye, random),
        "disc": np.rint([on_disc.imag, on_disc.real]).astype(np.intp).T,
    }
    patches = {}
    for kind, centres in candidates.items():
        if kind != "disc":
            centres = centres[
                np.hypot(*(centres - eye.disc[::-1]).T) > DISC_KEEP_OFF_RADII * eye.disc_radius_px
            ]
        corners = centres - side // 2
        corners = corners[_box_sums(in_view, corners, side) == side**2]
        if kind == "background":
            corners = corners[np.argsort(_box_sums(in_vessels, corners, side), kind="stable")]
        elif kind == "vessel" and len(corners):
            corners = corners[
                ((np.arange(PATCHES_PER_KIND) + 0.5) / PATCHES_PER_KIND * len(corners)).astype(int)
            ]
        squares = [
            eye.image[row : row + side, column : column + side] for row, column in corners[:PATCHES_PER_KIND]
        ]
        patches[kind] = np.array(squares, np.uint8).reshape(-1, side, side, 3)
    return patches


def cut_crops(eye: CheckedEye) -> dict[str, np.ndarray]:
    """The whole picture, reduced, and four places at full size, for a person to compare."""
    side = max(round(CROP_SIDE_PX * eye.unit), LEAST_CROP_SIDE_PX)
    to_fovea = -eye.nasal_sign * FOVEA_DISTANCE * eye.field_px
    places = {
        "disc": (0, 0),
        "macula": (to_fovea, 0),
        "arcade": (to_fovea / 2, -abs(to_fovea) * 2 / 3),
        "periphery": (to_fovea * 1.8, abs(to_fovea) / 2),
    }
    crops = {"whole": shrink(eye.image, CROP_SIDE_PX)}
    for name, offset in places.items():
        room = np.maximum(np.subtract(eye.fov.shape[::-1], side), 0)
        left, top = np.clip(eye.disc + offset - side / 2, 0, room).astype(int)
        crops[name] = eye.image[top : top + side, left : left + side].copy()
    return crops


def _centreline_by_width(eye: CheckedEye, random: np.random.Generator) -> np.ndarray:
    """(N, 2) rows and columns of the centreline, from the thinnest vessel to the widest; ties at random."""
    return np.column_stack(eye.centreline)[np.lexsort((random.random(len(eye.widths)), eye.widths))]


def _box_sums(integral: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    """The sum over each square, of which any part beyond the picture counts as zero."""
    limits = np.array(integral.shape) - 1
    (top, left), (bottom, right) = (np.clip(corners + reach, 0, limits).T for reach in (0, side))
    return integral[bottom, right] - integral[top, right] - integral[bottom, left] + integral[top, left]
