"""The retina without disc or vessels: the correspondence map, its modelled layers, and quilted grain."""

import cv2
import numpy as np

from fundusforge.generator import choroid, surface
from fundusforge.generator.lattice import COARSEST, FINEST_MM, Window, refined
from fundusforge.generator.profile import COLOUR_FLOOR, FINE_LEVELS, MACULA_SIGMAS_MM
from fundusforge.generator.quilting import quilt
from fundusforge.generator.scene import Scene
from fundusforge.generator.view import View

# Real tiles hold the sensor's noise too, which the camera adds afresh, so only this share of them is grain.
_GRAIN_SHARE = 0.62

# Mottle is stronger in some places and eyes than in others, and differs in colour. Set against HRF.
_PATCH_MM = 0.5
_PATCH_SDS = (
    0.02,
    0.59,
    0.12,
)  # of its logarithm: shared by the channels, each channel's, each eye's channel
_MOTTLE_SKEW = 0.02  # pale flecks outnumber dark ones
# On `learn`'s mottle, by level and channel: it is measured near vessels too, where there is more.
_MOTTLE_GAINS = (
    (4.0, 1.0, 1.8),
    (0.86, 1.11, 1.19),
    (0.84, 0.65, 1.2),
    (0.53, 1.02, 0.81),
    (0.88, 0.89, 0.62),
)


def paint_background(scene: Scene, view: View) -> np.ndarray:
    """The (3, H, W) float32 canvas that everything else is painted on."""
    window = Window.around(view.outline_mm())
    finest = int(np.clip(np.ceil(np.log2(0.9 * view.mm_per_px / FINEST_MM)), 0, surface.LEVEL))
    ridges = surface.vessel_ridges(scene, window)
    shine = surface.sheen(scene, window, ridges)
    patches = _patches(scene, window)
    colours = window.crop(scene.colours) + np.float32(COLOUR_FLOOR)
    for level in range(COARSEST, finest - 1, -1):
        colours = colours if level == COARSEST else refined(colours)
        _add_mottle(colours, scene, window.at_level(level), patches)
        if level == choroid.LEVEL:
            colours *= (1 + choroid.tessellation(scene, window)) * _macula(scene, window.at_level(level))
            surface.add_glow(colours, shine, ridges)
        if level == max(finest, 1):
            surface.add_bundles(colours, scene, window, level)
            surface.add_capillaries(colours, scene, window, level)
    colours -= COLOUR_FLOOR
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


def _patches(scene: Scene, window: Window) -> np.ndarray:
    """(3, rows, columns) local factors on the mottle's three components."""
    key = scene.streams.key("mottle patches")
    shared, *own = (window.patches(key + 8 * number, _PATCH_MM) for number in range(4))
    eye = scene.streams.generator("mottle colour").uniform(-1.7, 1.7, (3, 1, 1)).astype(np.float32)
    return np.exp(_PATCH_SDS[0] * shared + _PATCH_SDS[1] * np.array(own) + _PATCH_SDS[2] * eye)


def _add_mottle(colours: np.ndarray, scene: Scene, window: Window, patches: np.ndarray) -> None:
    fine = window.level in FINE_LEVELS
    strength = (
        scene.drawn["retina.mottle"] * scene.drawn["fitted.fine_mottle" if fine else "fitted.coarse_mottle"]
    )
    gains = strength * np.array(_MOTTLE_GAINS[window.level])[:, None]
    noise = window.noise(scene.streams.key("mottle"), 3)
    for plane, patch in zip(noise, patches, strict=True):
        plane += _MOTTLE_SKEW * (plane * plane - 1)
        plane *= cv2.resize(patch, window.shape[::-1])
    relative = (gains * scene.profile.mottle[window.level]).astype(np.float32) @ noise.reshape(3, -1)
    relative += 1
    colours *= relative.reshape(colours.shape)


def _projected(colours: np.ndarray, window: Window, view: View) -> np.ndarray:
    canvas = np.empty((3, *view.shape), np.float32)
    matrix = (view.to_picture @ window.to_scene)[:2]
    nodes_per_px = view.mm_per_px / window.pitch_mm
    for plane, target in zip(colours, canvas, strict=True):
        smooth = cv2.GaussianBlur(plane, (0, 0), 0.3 * nodes_per_px) if nodes_per_px > 1.5 else plane
        cv2.warpAffine(smooth, matrix, view.shape[::-1], target, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
    return canvas
