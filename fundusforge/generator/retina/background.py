"""The retina without disc or vessels: the correspondence map, its modelled layers, and quilted grain."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import COARSEST, FINEST_MM, Window, refined
from fundusforge.generator.fields.quilting import quilt
from fundusforge.generator.imaging.view import View
from fundusforge.generator.profile import COLOUR_FLOOR, MACULA_SIGMAS_MM
from fundusforge.generator.retina import choroid, surface
from fundusforge.generator.retina.mottle import add_mottle
from fundusforge.generator.scene import Scene


def paint_background(scene: Scene, view: View) -> np.ndarray:
    """The (3, H, W) float32 canvas that everything else is painted on."""
    window = Window.around(view.outline_mm())
    finest = int(0.9 * view.mm_per_px > FINEST_MM)  # coarser pixels would average the finest lattice away
    shine, nodes = surface.sheen(scene, window), window.at_level(surface.LEVEL)
    colours = refined(window.crop(scene.colours) + np.float32(COLOUR_FLOOR), COARSEST - nodes.level)
    log_macula = _log_macula(scene, nodes)
    colours *= (1 + choroid.tessellation(scene, window)) * np.exp(log_macula)
    colours -= COLOUR_FLOOR
    surface.add_glow(colours, scene, shine)
    colours = refined(colours, nodes.level - 1)
    surface.add_bundles(colours, scene, window, 1)
    surface.add_capillaries(colours, scene, window, 1)
    colours = refined(colours, 1 - finest)
    surface.add_fibres(colours, scene, window, finest)
    add_mottle(colours, scene, window, finest, log_macula)
    canvas = _projected(colours, window.at_level(finest), view)
    # Coarser pixels than the tiles' own average the grain away.
    averaging = min(scene.profile.um_per_px / 1000 / view.mm_per_px, 1)
    gain = scene.tissue.retina.grain.grain_share * scene.drawn["retina.grain"] * averaging
    quilt(canvas, scene.profile.grain.dictionary, gain, scene.streams.key("grain"))
    surface.add_fine_surface(canvas, scene, view, window, shine)
    return canvas


def macular_shapes(from_fovea_squared: np.ndarray) -> list[np.ndarray]:
    """The Gaussians whose weighted sum is the macula's log colour, in the order of MACULA_SIGMAS_MM."""
    return [np.exp(from_fovea_squared / (-2 * sigma**2)) for sigma in MACULA_SIGMAS_MM.values()]


def _log_macula(scene: Scene, window: Window) -> np.ndarray:
    x, y = window.coordinates()
    shapes = macular_shapes(np.minimum((x - scene.fovea_mm) ** 2 + y**2, 16))
    parts = (scene.fitted_colour(f"macula_{name}") for name in MACULA_SIGMAS_MM)
    return np.multiply(scene.drawn["retina.macula"], sum(map(np.multiply, parts, shapes)))


def _projected(colours: np.ndarray, window: Window, view: View) -> np.ndarray:
    canvas = np.empty((3, *view.shape), np.float32)
    matrix = (view.to_picture @ window.to_scene)[:2]
    nodes_per_px = view.mm_per_px / window.pitch_mm
    for plane, target in zip(colours, canvas, strict=True):
        smooth = cv2.GaussianBlur(plane, (0, 0), 0.3 * nodes_per_px) if nodes_per_px > 1.5 else plane
        cv2.warpAffine(smooth, matrix, view.shape[::-1], target, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
    return canvas
