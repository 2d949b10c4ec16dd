"""What the retina's inner surface reflects: nerve fibres, the sheen of young eyes, the foveal reflex."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window, fibre_potential, refined
from fundusforge.generator.fields.noise import white_noise
from fundusforge.generator.imaging.view import View
from fundusforge.generator.scene import Scene

LEVEL = 1  # of the lattice that the sheen is drawn on
WIDE_VESSEL_MM = 0.06  # the surface rises over vessels wider than this, and catches the light beside them
_FIBRE_RADIUS_MM = 3.0  # fibres fan out, so their size is given at this distance from the disc
_FIBRE_TABLE = (1, 1024, 64)
_BRIGHTEST_SHEEN = 2.5


def fibre_layer(scene: Scene, window: Window) -> np.ndarray:
    """The nerve fibres' thickness: about 1 along the arcades, less on the nasal side, 0 in the fovea."""
    look, (x, y) = scene.tissue.retina.fibres, window.coordinates()
    from_arcade = np.abs(y) - np.sqrt(3.7 * np.maximum(x, 0) + 0.6)
    arcuate = 0.5 + 0.5 * np.exp(-((from_arcade / look.arcuate_mm) ** 2))
    temporal = 0.75 + 0.25 * np.tanh((x + 0.2) / 0.7)
    fading = 1 / (1 + ((x**2 + y**2) / look.reach_mm**2) ** 2)
    outside_fovea = 1 - np.exp(-((x - scene.fovea_mm) ** 2 + y**2) / look.free_mm**2)
    return (arcuate * temporal * fading * outside_fovea).astype(np.float32)


def disc_glow(scene: Scene, window: Window) -> np.ndarray:
    """(3, rows, columns) the light of the fibres that gather at the disc. Colour maps smooth it away."""
    look = scene.tissue.retina
    beyond = np.maximum(np.hypot(*window.coordinates()) - scene.disc.radius_mm, 0) / look.fibres.glow_mm
    glow = look.fibres.glow_share * np.exp(-beyond) * window.crop(scene.colours[1])
    return glow * np.array(look.surface_colour.row, np.float32)[:, None, None]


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
    along, across = refined(maps, nodes.level - level)
    stripes = cv2.remap(table, along, across, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
    plainness = (
        fibre_layer(scene, window)
        * np.exp(look.patch_sd * window.patches(key + 8, 0.6))
        * np.tanh(strength / 5)
    )
    stripes *= refined(5 * look.strength * plainness[None], window.level - level)[0]
    stripes *= light[1]
    for plane, share in zip(light, scene.tissue.retina.surface_colour.row, strict=True):
        cv2.scaleAdd(stripes, share, plane, plane)


def add_sheen(light: np.ndarray, scene: Scene, window: Window) -> None:
    """Add speckled patches by the vessels and round the macula to ``light``, which is at LEVEL."""
    if not (strength := scene.drawn["retina.sheen"]):
        return
    look, nodes, key = scene.tissue.retina.sheen, window.at_level(LEVEL + 1), scene.streams.key("sheen")
    x, y = window.coordinates()
    from_fovea = np.sqrt((x - scene.fovea_mm) ** 2 + (1.15 * y) ** 2)
    ring = look.round_macula * np.exp(-(((from_fovea - look.ring_mm) / 0.45) ** 2))
    reach = (
        strength * np.clip(np.hypot(x, y) / scene.disc.radius_mm - 1.2, 0, 1) / (1 + (from_fovea / 6) ** 4)
    )
    smooth = np.array([reach * ring, reach, window.smooth_noise(key, look.patch_mm)], np.float32)
    ring, reach, patches = refined(smooth, window.level - nodes.level)
    patches += 0.6 * nodes.smooth_noise(key + 8, look.fleck_mm)
    shine = (ring + reach * _ridges(scene, nodes)) * np.clip(2 * (patches - look.threshold_sd), 0, 1)
    shine = refined(_BRIGHTEST_SHEEN * np.tanh(shine / _BRIGHTEST_SHEEN)[None])[0]
    shine *= 1 + look.speckle_sd * window.at_level(LEVEL).noise(key + 16)[0]
    green = look.strength * float(scene.colours[1].mean())
    for plane, share in zip(light, scene.tissue.retina.surface_colour.row, strict=True):
        cv2.scaleAdd(shine, green * share, plane, plane)


def _ridges(scene: Scene, nodes: Window) -> np.ndarray:
    """How far the surface rises over wide vessels: about 1 beside the widest."""
    graph, ridges = scene.vasculature.graph, np.zeros(nodes.shape, np.float32)
    wide = graph.widths > WIDE_VESSEL_MM
    columns, rows = np.rint(nodes.to_nodes(graph.points[wide])).astype(np.intp).T
    seen = (columns >= 0) & (columns < nodes.shape[1]) & (rows >= 0) & (rows < nodes.shape[0])
    rise = (graph.widths[wide] / WIDE_VESSEL_MM - 0.7) * graph.steps()[wide] / nodes.pitch_mm
    np.add.at(ridges, (rows[seen], columns[seen]), rise[seen].astype(np.float32))
    return 6 * cv2.GaussianBlur(ridges, (0, 0), 2.4)


def add_foveal_reflex(canvas: np.ndarray, scene: Scene, view: View) -> None:
    """Add the small, lopsided ring that the foveal pit reflects."""
    radius, lopsided, bearing = scene.streams.generator("foveal reflex").uniform((0, 0.2, 0), (0.1, 1, 6.3))
    (rows, columns), x, y = view.patch(scene.fovea_mm, radius + 0.1)
    x -= scene.fovea_mm
    width = max(0.018, view.mm_per_px)
    ring = np.exp(-(((np.hypot(x, y) - radius) / width) ** 2))
    ring *= 1 + lopsided * np.cos(np.arctan2(y, x) - bearing)
    strength = 6 * min(scene.drawn["retina.sheen"], 2) * 0.018 / width
    canvas[:, rows, columns] += (
        strength * ring * np.array(scene.tissue.retina.surface_colour.row)[:, None, None]
    )
