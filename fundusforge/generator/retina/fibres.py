"""The nerve fibres: the thickness of their layer, their glow along the vessels, and their stripes."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window, fibre_potential, refined
from fundusforge.generator.fields.noise import white_noise
from fundusforge.generator.retina.ridges import ridges_over
from fundusforge.generator.scene import Scene
from fundusforge.generator.tissue import Numbers
from fundusforge.geometry.graph import VesselGraph

_FIBRE_RADIUS_MM = 3.0  # fibres fan out, so their size is given at this distance from the disc
_FIBRE_TABLE = (1, 1024, 64)


def fibre_layer(scene: Scene, window: Window) -> np.ndarray:
    """The nerve fibres' thickness: about 1 along the arcades, less on the nasal side, 0 in the fovea."""
    look, (x, y) = scene.tissue.retina.fibres, window.coordinates()
    from_arcade = np.abs(y) - np.sqrt(3.7 * np.maximum(x, 0) + 0.6)
    arcuate = 0.5 + 0.5 * np.exp(-((from_arcade / look.arcuate_mm) ** 2))
    temporal = 0.75 + 0.25 * np.tanh((x + 0.2) / 0.7)
    fading = 1 / (1 + ((x**2 + y**2) / look.reach_mm**2) ** 2)
    outside_fovea = 1 - np.exp(-((x - scene.fovea_mm) ** 2 + y**2) / look.free_mm**2)
    return (arcuate * temporal * fading * outside_fovea).astype(np.float32)


def fibre_glow(graph: VesselGraph, disc_radius_mm: float, tissue: Numbers) -> np.ndarray:
    """(3, rows, columns) on the coarsest lattice: the log colour that the bundles along wide vessels add."""
    look, window = tissue.retina.glow, Window()
    beyond = np.maximum(np.hypot(*window.coordinates()) - disc_radius_mm, 0)
    glow = ridges_over(graph, window, look.width_mm) * np.exp(-beyond / look.reach_mm)
    return np.array(look.colour.row, np.float32)[:, None, None] * glow


def add_fibres(light: np.ndarray, scene: Scene, window: Window, level: int) -> None:
    """Striate ``light``, which covers the coarsest ``window`` at ``level``, along the fibres' course."""
    if not (strength := scene.drawn["retina.fibres"] * scene.drawn["fitted.inner_mottle"]):
        return
    look, nodes, key = scene.tissue.retina.fibres, window.at_level(3), scene.streams.key("fibres")
    x, y = nodes.coordinates()
    # The shear keeps the two halves of the retina from mirroring each other.
    course = _FIBRE_RADIUS_MM * fibre_potential(x, np.abs(y), scene.fovea_mm) + 0.4 * y
    maps = np.array([course.real / look.length_mm, course.imag / look.width_mm], np.float32)
    fine = white_noise(key, _FIBRE_TABLE)[0]
    bundles = cv2.GaussianBlur(fine[::-1], (0, 0), 1, sigmaY=2)
    # The coarser lattice averages away part of the fine fibres.
    table = fine / (1 + level) + 5 * look.bundle_share * bundles
    first, last = np.floor(maps.min(axis=(1, 2))), maps.max(axis=(1, 2)) + 2
    columns, rows = (np.arange(*ends, dtype=int) for ends in zip(first, last, strict=True))
    table = table.take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")  # remap wraps far more slowly
    stripes = cv2.remap(table, *refined(maps - first[:, None, None], nodes.level - level), cv2.INTER_LINEAR)
    plainness = (
        fibre_layer(scene, window)
        * np.exp(look.patch_sd * window.patches(key + 8, 0.6))
        * np.tanh(strength / 5)
    )
    stripes *= refined(5 * look.strength * plainness[None], window.level - level)[0]
    stripes *= light[1]
    for plane, share in zip(light, scene.tissue.retina.surface_colour.row, strict=True):
        cv2.scaleAdd(stripes, share, plane, plane)
