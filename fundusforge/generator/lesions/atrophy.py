"""Peripapillary atrophy: a pale crescent or ring that bares the choroid, with a pigmented edge."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.imaging.view import View
from fundusforge.generator.lesions.spot_painting import PIGMENT_COLOUR
from fundusforge.generator.profile import COLOUR_FLOOR, at_disc
from fundusforge.generator.scene import Scene

# Our own choices, set by eye against HRF.
_BEARING_RAD = (0.2, 0.35)  # mean and SD of where it is widest: temporal, and a little below
_SCALLOPS = 0.1  # relative SD of its width
_EDGE_MM, _PIGMENT_MM = 0.045, 0.055
_LOG_COLOUR = np.array([0.3, 0.47, 0.45], np.float32)[:, None, None]  # over the retina's
_PALLOR = (0.5, 1.4)  # an eye's factor on that
_CHOROID_CONTRAST = 0.4  # share of the pallor that a choroidal vessel takes


def paint_atrophy(canvas: np.ndarray, scene: Scene, view: View) -> np.ndarray:
    """Paint it on a (3, H, W) canvas, and return its mask: from the disc's outline to half its density."""
    disc, rng = scene.disc, scene.streams.generator("atrophy")
    bearing, pallor, pigment = float(rng.normal(*_BEARING_RAD)), float(rng.uniform(*_PALLOR)), rng.random()
    reach_mm = disc.radius_mm * max(disc.ovality, 1 / disc.ovality) + 1.5 * scene.drawn["lesions.atrophy_mm"]
    reach_mm += 3 * _PIGMENT_MM
    mask = np.zeros(view.shape, bool)
    (rows, columns), x, y = view.patch(0j, reach_mm)
    if not x.size:
        return mask
    window = Window.around(np.array([[-reach_mm] * 2, [reach_mm] * 2]), 1)
    left, top = window.to_scene[:2, 2].tolist()
    nodes = (x - left) / window.pitch_mm, (y - top) / window.pitch_mm
    depth, choroid, clumps = (
        cv2.remap(plane, *nodes, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for plane in _maps(scene, window, bearing)
    )
    rho = disc.rho(x, y)
    mask[rows, columns] = (depth > 0) & (rho > 1) & (view.aperture[rows, columns] >= 128)

    patch, outside = canvas[:, rows, columns], _rising((rho - 1) * disc.radius_mm)
    retina = (at_disc(scene.colours)[:, None, None] + COLOUR_FLOOR).astype(np.float32)
    bared = retina * np.exp(pallor * _LOG_COLOUR * (1 - _CHOROID_CONTRAST * choroid)) - COLOUR_FLOOR
    patch += (bared - patch) * (outside * _rising(depth))
    patch *= 1 + (np.array(PIGMENT_COLOUR, np.float32)[:, None, None] - 1) * (pigment * outside * clumps)
    return mask


def _rising(inside_mm: np.ndarray) -> np.ndarray:
    """From 0 to 1 across an edge."""
    return np.clip(0.5 + inside_mm / (2 * _EDGE_MM), 0, 1)


def _maps(scene: Scene, window: Window, bearing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mm inside the outer edge; and from 0 to 1, the choroid's vessels and the clumps of pigment."""
    (x, y), key = window.coordinates(), scene.streams.key("atrophy texture")
    fine, coarse, winding = (window.smooth_noise(key + 8 * n, mm) for n, mm in enumerate((0.035, 0.11, 0.09)))
    around = np.abs(np.angle((x + 1j * y) * complex(np.exp(-1j * bearing)), deg=True))
    taper = np.cos(np.pi * np.minimum(around / scene.drawn["lesions.atrophy_deg"], 1))
    width = scene.drawn["lesions.atrophy_mm"] * taper * np.clip(1 + _SCALLOPS * coarse, 0.7, 1.3)
    depth = width - (scene.disc.rho(x, y) - 1) * scene.disc.radius_mm
    choroid = 1 / (1 + (2.2 * winding) ** 4) + 0.15 * fine
    line = np.exp(-np.minimum(((depth + 0.02 * fine) / _PIGMENT_MM + 0.6) ** 2, 30))
    return depth, choroid, line * np.clip(0.3 + 0.3 * winding + 0.15 * fine, 0, 1)
