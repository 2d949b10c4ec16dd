"""What the retina's inner surface reflects: nerve fibres, the sheen of young eyes, the foveal reflex."""

import cv2
import numpy as np

from fundusforge.generator.growth import FOVEAL_ZONE_MM
from fundusforge.generator.lattice import Window, fibre_directions, refined
from fundusforge.generator.scene import Scene
from fundusforge.generator.strokes import draw_strokes
from fundusforge.generator.view import View

LEVEL = 2  # of the lattice that the maps here are drawn on

# Our own choices, set against HRF. Strengths are grey levels.
_GREEN_FLOOR = 9.2  # the green that does not come from the inner retina
_RED_SHARE, _RED_POWER, _BLUE_GAIN = 1.06, 0.2, 1.34  # its red grows with this power of the eye's
_BUNDLES, _BUNDLE_STRENGTH = {"length_mm": 0.6, "width_mm": 0.028}, 1.1
_FIBRES, _FIBRE_STRENGTH = {"length_mm": 0.2, "width_mm": 0.009}, 5.3
_FIBRE_REACH_MM, _FIBRE_PATCH_SD = 13.6, 0.35  # they fade away from the disc, and are patchy
_CAPILLARIES, _CAPILLARY_STRENGTH = {"length_mm": 0.3, "width_mm": 0.012}, -12.5
_GLINTS, _GLINT_STRENGTH = {"length_mm": 0.028, "width_mm": 0.009}, 11.0
_GLOW_STRENGTH, _SHEEN_COLOUR = 3.0, (1.0, 1.0, 0.85)
_FAINTEST = 0.12  # strokes below this share of their strength are not drawn
_SHEEN_VESSEL_MM = 0.06  # the surface rises over vessels wider than this, and catches the light beside them


def inner_colour(scene: Scene, colours: np.ndarray) -> np.ndarray:
    """The part of (3, ...) colours that the inner retina sends back, which its texture varies.

    Blood absorbs that same light, so the vessels tell how much of the blue it is: none behind a yellow lens.
    """
    green = np.maximum(colours[1] - _GREEN_FLOOR, 0.3 * colours[1])
    blood = np.tensordot(scene.profile.vessel_colours[0, 1:, :3].astype(np.float32), colours, 1)
    red = _RED_SHARE * scene.drawn["retina.inner_red"] * (colours[0] / 200) ** _RED_POWER
    blue = _BLUE_GAIN * scene.drawn["retina.inner_blue"] * np.clip(blood[1] / np.maximum(blood[0], 1), 0, 1)
    return np.array([red * green, green, blue * green])


def _tint(scene: Scene) -> tuple[float, ...]:
    """The eye's mean `inner_colour`, with a green of 1."""
    colour = inner_colour(scene, scene.colours.mean(axis=(1, 2)))
    return tuple((colour / colour[1]).tolist())


def add_bundles(colours: np.ndarray, scene: Scene, window: Window, level: int) -> None:
    """Add the coarse striation to ``colours``, which cover the coarsest ``window`` at ``level``."""
    nodes, key = window.at_level(LEVEL + 1), scene.streams.key("fibre bundles")
    strengths = _BUNDLE_STRENGTH * refined(_thickness(scene, window)[None])[0] * nodes.noise(key)[0]
    directions = fibre_directions(*nodes.coordinates(), scene.fovea_mm)
    from_scene = np.linalg.inv(window.at_level(level).to_scene)
    draw_strokes(
        colours, from_scene, nodes, strengths, directions, **_BUNDLES, colour=_tint(scene), key=key + 8
    )


def add_capillaries(colours: np.ndarray, scene: Scene, window: Window, level: int) -> None:
    """Add the capillary bed likewise: faint streaks of every direction, which are texture and not truth."""
    nodes, key = window.at_level(LEVEL + 1), scene.streams.key("capillaries")
    size, across, down = nodes.noise(key, 3)
    x, y = nodes.coordinates()
    perfused = (x - scene.fovea_mm) ** 2 + y**2 > FOVEAL_ZONE_MM**2
    strengths = (
        _CAPILLARY_STRENGTH * scene.drawn["retina.capillaries"] * np.clip(size - 0.2, 0, 1.1) * perfused
    )
    directions = np.exp(1j * np.arctan2(down, across))
    from_scene = np.linalg.inv(window.at_level(level).to_scene)
    draw_strokes(
        colours, from_scene, nodes, strengths, directions, **_CAPILLARIES, colour=_tint(scene), key=key + 8
    )


def sheen(scene: Scene, window: Window) -> np.ndarray:
    """Where the surface glistens, round the macula and by vessels, on ``window`` taken to LEVEL."""
    nodes, graph = window.at_level(LEVEL), scene.vasculature.graph
    ridges = np.zeros(nodes.shape, np.float32)
    wide = graph.widths > _SHEEN_VESSEL_MM
    columns, rows = np.rint(nodes.to_nodes(graph.points[wide])).astype(np.intp).T
    seen = (columns >= 0) & (columns < nodes.shape[1]) & (rows >= 0) & (rows < nodes.shape[0])
    ridges[rows[seen], columns[seen]] = graph.widths[wide][seen] / _SHEEN_VESSEL_MM
    x, y = nodes.coordinates()
    from_fovea = np.sqrt((x - scene.fovea_mm) ** 2 + (1.15 * y) ** 2)
    shape = 3 * cv2.GaussianBlur(ridges, (0, 0), 2.4) + np.exp(-(((from_fovea - 1.35) / 0.4) ** 2))
    key = scene.streams.key("sheen")
    patches = refined(window.smooth_noise(key, 0.6)[None], window.level - LEVEL)[0]
    patches += 0.7 * nodes.smooth_noise(key + 8, 0.09)
    shine = scene.drawn["retina.sheen"] * shape * np.maximum(patches - 0.2, 0) / (1 + (from_fovea / 5) ** 4)
    return 2.5 * np.tanh(shine / 2.5)


def add_glow(colours: np.ndarray, shine: np.ndarray) -> None:
    """Add the smooth part of the `sheen` to colours on the same lattice."""
    colours += shine * (_GLOW_STRENGTH * np.array(_SHEEN_COLOUR, np.float32))[:, None, None]


def add_fine_surface(canvas: np.ndarray, scene: Scene, view: View, window: Window, shine: np.ndarray) -> None:
    """Add fine striation, the glints of the `sheen` and the foveal reflex to a picture."""
    _add_foveal_reflex(canvas, scene, view)
    if view.mm_per_px > 2 * _FIBRES["width_mm"]:
        return
    nodes, key = window.at_level(LEVEL), scene.streams.key("fibres")
    thickness = refined(_thickness(scene, window)[None], window.level - LEVEL)[0]
    strengths = (
        _FIBRE_STRENGTH * thickness * (thickness > _FAINTEST) * np.clip(nodes.noise(key)[0], -1.3, 1.3)
    )
    directions = fibre_directions(*nodes.coordinates(), scene.fovea_mm)
    draw_strokes(
        canvas, view.to_picture, nodes, strengths, directions, **_FIBRES, colour=_tint(scene), key=key + 8
    )
    for layer in (16, 24, 32):
        size, angle = nodes.noise(key + layer, 2)
        glints = _GLINT_STRENGTH * shine * (shine > _FAINTEST) * (np.abs(size) - 0.5)
        turned = directions * (1 + 0.7j * angle) / np.sqrt(1 + 0.49 * angle**2)
        draw_strokes(
            canvas, view.to_picture, nodes, glints, turned, **_GLINTS, colour=_SHEEN_COLOUR, key=key - layer
        )


def _thickness(scene: Scene, window: Window) -> np.ndarray:
    """How plainly fibres show: most above and below the disc, not at all in the fovea, less in a dim eye."""
    x, y = window.coordinates()
    from_disc, from_fovea = np.sqrt(x**2 + y**2) + 1e-3, np.sqrt((x - scene.fovea_mm) ** 2 + y**2)
    arcuate = 0.62 + 0.38 * np.exp(-(((np.abs(y) - np.sqrt(3.2 * np.maximum(x, 0) + 1)) / 1.6) ** 2))
    fading = np.minimum(1.05 * np.exp(-from_disc / _FIBRE_REACH_MM), 1)
    outside_fovea = 1 - np.exp(-((from_fovea / 1.2) ** 2))
    patchy = np.exp(_FIBRE_PATCH_SD * window.patches(scene.streams.key("fibre patches"), 0.6))
    strength = scene.drawn["retina.fibres"] * scene.drawn["fitted.inner_mottle"] / 65
    return strength * window.crop(scene.colours[1]) * patchy * arcuate * fading * outside_fovea


def _add_foveal_reflex(canvas: np.ndarray, scene: Scene, view: View) -> None:
    radius, lopsided, bearing = scene.streams.generator("foveal reflex").uniform((0, 0.2, 0), (0.1, 1, 6.3))
    (rows, columns), x, y = view.patch(scene.fovea_mm, radius + 0.1)
    x -= scene.fovea_mm
    width = max(0.018, view.mm_per_px)
    ring = np.exp(-(((np.hypot(x, y) - radius) / width) ** 2)) * (
        1 + lopsided * np.cos(np.arctan2(y, x) - bearing)
    )
    strength = 6 * min(scene.drawn["retina.sheen"], 2) * 0.018 / width
    canvas[:, rows, columns] += strength * ring * np.array([1.4, 1, 0.5])[:, None, None]
