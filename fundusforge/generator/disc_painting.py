"""Painting the disc and cup into the background."""

import cv2
import numpy as np

from fundusforge.generator.disc import LAYER_NAMES, layers, pallor, plateau, within_edge
from fundusforge.generator.lattice import Window
from fundusforge.generator.profile import at_disc
from fundusforge.generator.scene import Scene
from fundusforge.generator.view import View

_REACH_RADII = 1.6  # equation 2 and the halo have faded by here

# Our own choices, set against HRF.
_TEXTURE_KEPT = 0.71  # share of the background's texture that shows on the disc
_CRESCENT_COLOUR = np.array([35, 30, 14], np.float32)[:, None, None]
_PIGMENT_COLOUR = np.array([0.3, 0.14, 0.2], np.float32)[:, None, None]
_DEPTH_BLUR = 2.3  # of the deep parts, against the camera's own
_DEEP_MM, _DEEP_SHARE = 0.25, 0.46  # the size of those parts, and how much of the middle they make up
# Sizes in mm, each with its colour: the lamina's pores, clumps of pigment, the rim's tint, speckle.
_MOTTLE = {0.02: (0.8, 1.9, -1.4), 0.06: (1.5, 0.6, 1.9), 0.025: (0.5, -1.9, -1.3), 0.012: (0.2, 1.7, 2.0)}
_PORE_COLOUR = np.array([0.008, 0.022, 0.035], np.float32)[:, None, None]


def paint_disc(canvas: np.ndarray, scene: Scene, view: View) -> tuple[np.ndarray, np.ndarray]:
    """Paint the disc on a (3, H, W) canvas, and return the masks of the disc and the cup."""
    disc = scene.disc
    masks = np.zeros(view.shape, bool), np.zeros(view.shape, bool)
    reach_mm = _REACH_RADII * disc.radius_mm * max(disc.ovality, 1 / disc.ovality) ** 0.5
    (rows, columns), x, y = view.patch(0j, reach_mm)
    if not x.size:
        return masks
    rho, cup_rho = disc.rho(x, y), disc.cup_rho(x, y)
    masks[0][rows, columns], masks[1][rows, columns] = rho <= 1, cup_rho <= 1

    patch, inside = canvas[:, rows, columns], within_edge(rho, x / disc.radius_mm)
    patch += (at_disc(scene.colours)[:, None, None] - patch) * ((1 - _TEXTURE_KEPT) * inside)
    contrast = scene.drawn["disc.contrast"]
    for plane, rise in zip(patch, scene.fitted_colour("disc_rise").ravel().tolist(), strict=True):
        plane += contrast * plateau(rho, rise)
    for name, shape in zip(LAYER_NAMES, layers(disc, x, rho, cup_rho), strict=True):
        patch += contrast * scene.fitted_colour(f"disc_{name}") * shape

    fine, coarse, tint, speckle = _noises(scene, x, y, reach_mm)
    _paint_margin(patch, scene, x, y, rho, fine + coarse)
    pores = np.maximum(fine, 0) * pallor(1.25 * cup_rho, 1)
    patch *= 1 - _PORE_COLOUR * pores
    for colour, noise in zip(_MOTTLE.values(), (fine, coarse, tint, speckle), strict=True):
        patch += np.array(colour, np.float32)[:, None, None] * (scene.drawn["disc.mottle"] * noise * inside)
    return masks


def defocus_disc(canvas: np.ndarray, scene: Scene, view: View) -> None:
    """Blur the parts of the disc and of its vessels that lie below the plane of focus."""
    sigma_px = _DEPTH_BLUR * scene.drawn["disc.depth"] * scene.drawn["optics.blur_um"] / 1000 / view.mm_per_px
    (rows, columns), x, y = view.patch(0j, 1.25 * scene.disc.radius_mm)
    if sigma_px and x.size:
        phases = scene.streams.generator("disc depth").uniform(0, 2 * np.pi, 3).tolist()
        u, v = x / _DEEP_MM, y / _DEEP_MM
        uneven = np.sin(u + phases[0]) * np.sin(v + phases[1]) + np.sin(0.6 * (u + v) + phases[2])
        middle = np.clip((1.15 - np.sqrt(x * x + y * y) / scene.disc.radius_mm) / 0.6, 0, 1)
        share = np.clip(middle * (_DEEP_SHARE + 0.5 * uneven), 0, 1)
        for plane in canvas[:, rows, columns]:
            plane += share * (cv2.GaussianBlur(plane, (0, 0), sigma_px) - plane)


def _noises(scene: Scene, x: np.ndarray, y: np.ndarray, reach_mm: float) -> list[np.ndarray]:
    """Unit noise at each size of _MOTTLE."""
    window, key = Window.around(np.array([[-reach_mm] * 2, [reach_mm] * 2]), 0), scene.streams.key("disc")
    left, top = window.to_scene[:2, 2].tolist()
    columns, rows = (x - left) / window.pitch_mm, (y - top) / window.pitch_mm
    fields = (window.smooth_noise(key + 8 * number, size) for number, size in enumerate(_MOTTLE))
    return [cv2.remap(field, columns, rows, cv2.INTER_LINEAR) for field in fields]


def _paint_margin(
    patch: np.ndarray, scene: Scene, x: np.ndarray, y: np.ndarray, rho: np.ndarray, noise: np.ndarray
) -> None:
    """The scleral crescent on the temporal side, and the broken line of pigment outside it."""
    crescent_turn, pigment_turn = scene.streams.generator("disc margin").normal(0, (0.35, 0.8)).tolist()
    angles, crescent = np.arctan2(y, x), scene.drawn["disc.crescent"]
    facing = np.exp(1.6 * (np.cos(angles - crescent_turn) - 1))
    width = 0.03 + 0.13 * crescent * facing
    across = (rho - 1 + 0.004 * noise) / width - 0.4
    patch += _CRESCENT_COLOUR * (min(crescent, 1.3) * (0.25 + facing) * np.exp(-2.5 * across * across))
    line = np.exp(
        -(((rho - 1.015 - width + 0.006 * noise) / 0.05) ** 2) + 1.5 * (np.cos(angles - pigment_turn) - 1)
    )
    patch *= np.exp(-_PIGMENT_COLOUR * (scene.drawn["disc.pigment"] * line * np.maximum(1 + 0.4 * noise, 0)))
