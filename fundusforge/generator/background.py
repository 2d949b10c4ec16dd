"""The retina without disc or vessels: the correspondence map, its modelled layers, and quilted grain."""

import cv2
import numpy as np

from fundusforge.generator import choroid, surface
from fundusforge.generator.lattice import COARSEST, FINEST_MM, Window, refined
from fundusforge.generator.profile import COLOUR_FLOOR, MACULA_SIGMAS_MM
from fundusforge.generator.quilting import quilt
from fundusforge.generator.scene import Scene
from fundusforge.generator.view import View

_GRAIN_SHARE = 0.27  # real tiles hold the sensor's noise too, which the camera adds afresh

# Mottle has two parts: that of the inner retina, and that of the pigment under it. Set against HRF.
_PIGMENT_COLOUR = (1.0, 0.06, 0.19)  # as shares of the red
_PATCH_MM, _PATCH_SDS = 0.5, (0.21, 0.15)  # each is stronger in some places: their size, SD of the logarithm
_FLECKS = 0.22  # pale flecks outnumber dark ones


def paint_background(scene: Scene, view: View) -> np.ndarray:
    """The (3, H, W) float32 canvas that everything else is painted on."""
    window = Window.around(view.outline_mm())
    finest = int(np.clip(np.ceil(np.log2(0.9 * view.mm_per_px / FINEST_MM)), 0, surface.LEVEL))
    shine, nodes = surface.sheen(scene, window), window.at_level(surface.LEVEL)
    colours = refined(window.crop(scene.colours) + np.float32(COLOUR_FLOOR), COARSEST - nodes.level)
    macula = _macula(scene, nodes)
    colours *= (1 + choroid.tessellation(scene, window)) * macula
    colours -= COLOUR_FLOOR
    surface.add_glow(colours, shine)
    striated = max(finest, 1)
    colours = refined(colours, nodes.level - striated)
    surface.add_bundles(colours, scene, window, striated)
    surface.add_capillaries(colours, scene, window, striated)
    colours = refined(colours, striated - finest)
    for part, tints in zip(_mottle(scene, window, finest), _mottle_colours(scene, window), strict=True):
        for plane, tint in zip(colours, refined(tints, COARSEST - nodes.level) * macula, strict=True):
            plane += part * cv2.resize(tint, part.shape[::-1])
    canvas = _projected(colours, window.at_level(finest), view)
    # Coarser pixels than the tiles' own average the grain away.
    averaging = min(scene.profile.um_per_px / 1000 / view.mm_per_px, 1)
    gain = _GRAIN_SHARE * scene.drawn["retina.grain"] * averaging
    quilt(canvas, scene.profile.grain.dictionary, gain, scene.streams.key("grain"))
    surface.add_fine_surface(canvas, scene, view, window, shine)
    return canvas


def macular_shapes(from_fovea_squared: np.ndarray) -> list[np.ndarray]:
    """The Gaussians whose weighted sum is the macula's log colour, in the order of MACULA_SIGMAS_MM."""
    return [np.exp(from_fovea_squared / (-2 * sigma**2)) for sigma in MACULA_SIGMAS_MM.values()]


def _macula(scene: Scene, window: Window) -> np.ndarray:
    x, y = window.coordinates()
    shapes = macular_shapes(np.minimum((x - scene.fovea_mm) ** 2 + y**2, 16))
    parts = (scene.fitted_colour(f"macula_{name}") for name in MACULA_SIGMAS_MM)
    return np.exp(scene.drawn["retina.macula"] * sum(map(np.multiply, parts, shapes)))


def _mottle_colours(scene: Scene, window: Window) -> np.ndarray:
    """(2, 3, rows, columns) what a unit of each part of the mottle adds, on the coarsest ``window``."""
    colours, key = window.crop(scene.colours), scene.streams.key("mottle patches")
    pigment = colours[0] * np.array(_PIGMENT_COLOUR, np.float32)[:, None, None]
    parts = np.array([surface.inner_colour(scene, colours), pigment])
    for number, name in enumerate(("inner", "pigment")):
        patches = np.exp(_PATCH_SDS[number] * window.patches(key + 8 * number, _PATCH_MM))
        parts[number] *= scene.drawn[f"fitted.{name}_mottle"] * patches
    return parts


def _mottle(scene: Scene, window: Window, finest: int) -> np.ndarray:
    """(2, rows, columns) both parts of the mottle, summed over the lattices down to ``finest``."""
    key, total = scene.streams.key("mottle"), np.zeros((2, *window.shape), np.float32)
    strengths = scene.drawn["retina.mottle"] * scene.profile.mottle
    for level in range(COARSEST, finest - 1, -1):
        noise = window.at_level(level).noise(key, 2)
        noise[0] += _FLECKS * (noise[0] * noise[0] - 1)
        noise *= strengths[level, :, None, None].astype(np.float32)
        total = noise if level == COARSEST else np.add(refined(total), noise, out=noise)
    return total


def _projected(colours: np.ndarray, window: Window, view: View) -> np.ndarray:
    canvas = np.empty((3, *view.shape), np.float32)
    matrix = (view.to_picture @ window.to_scene)[:2]
    nodes_per_px = view.mm_per_px / window.pitch_mm
    for plane, target in zip(colours, canvas, strict=True):
        smooth = cv2.GaussianBlur(plane, (0, 0), 0.3 * nodes_per_px) if nodes_per_px > 1.5 else plane
        cv2.warpAffine(smooth, matrix, view.shape[::-1], target, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
    return canvas
