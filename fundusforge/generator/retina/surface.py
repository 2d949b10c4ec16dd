"""What the retina's inner surface reflects: nerve fibres, the sheen of young eyes, the foveal reflex."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window, fibre_directions, refined
from fundusforge.generator.fields.strokes import draw_strokes
from fundusforge.generator.imaging.view import View
from fundusforge.generator.scene import Scene
from fundusforge.generator.vessels.growth import FOVEAL_ZONE_MM

LEVEL = 2  # of the lattice that the maps here are drawn on

# Tuned against HRF. Strengths are grey levels, and sizes are as for `draw_strokes`.
_GREEN_FLOOR = 10.2  # the green that does not come from the inner retina
_RED_SHARE, _RED_POWER, _BLUE_GAIN = 1.67, 0.42, 1.39  # its red grows with this power of the eye's
_BLUE_POWER = 1.37  # and its blue with this power of the lens's clarity
_BUNDLES, _BUNDLE_STRENGTH = (0.67, 0.028, 0.02), 0.72
_FIBRES, _FIBRE_STRENGTH = (0.17, 0.014, 0.038), 6.02
_FIBRE_COLOUR, _CAPILLARY_COLOUR = (0.558, 1.0, 0.92), (0.94, 1.0, 2.59)  # against the inner retina's
_FIBRE_REACH_MM, _FIBRE_PATCH_SD = 6.52, 0.22  # they fade away from the disc, and are patchy
_ARCUATE_SHARE, _ARCUATE_MM = 0.56, (2.4, 1.3)  # of the layer that follows the arcades; its reach in and out
_NASAL_SHARE, _FIBRE_FREE_MM, _FIBRE_GREEN_POWER = 0.5, 1.16, 0.65  # see `fibre_layer` and `_striation`
_CAPILLARIES, _CAPILLARY_STRENGTH, _CAPILLARY_SDS = (0.34, 0.012, 0.2), -10.8, 0.37
_GLINTS, _GLINT_STRENGTH, _GLINT_SDS = (0.028, 0.009, 0), 8.0, 0.8
_GLOW_COLOUR, _GLINT_COLOUR = (6.0, 8.5, 4.0), (1.01, 1.0, 0.59)
_SHEEN_PLACES = (1.62, 0.45, 0.017)  # by vessels, round the macula, and elsewhere
_SHEEN_SDS = 0.03  # it shows where a patchy noise is beyond this
_SHEEN_FLECKS = (0.09, 0.65)  # size in mm, and SD
_PLAINEST = 1.3  # striation levels off here
_FAINTEST = 0.1  # strokes below this share of their strength are not drawn
_SHEEN_VESSEL_MM = 0.06  # the surface rises over vessels wider than this, and catches the light beside them


def inner_colour(scene: Scene, colours: np.ndarray) -> np.ndarray:
    """The part of (3, ...) colours that the inner retina sends back, which its texture varies.

    Blood absorbs that same light, so the vessels tell how much of the blue it is: none behind a yellow lens.
    """
    green = np.maximum(colours[1] - _GREEN_FLOOR, 0.3 * colours[1])
    blood = np.tensordot(scene.profile.vessel_colours[0, 1:, :3].astype(np.float32), colours, 1)
    red = _RED_SHARE * scene.drawn["retina.inner_red"] * (colours[0] / 200) ** _RED_POWER
    clear = np.clip(blood[1] / np.maximum(blood[0], 1), 0, 1)
    blue = _BLUE_GAIN * scene.drawn["retina.inner_blue"] * 0.3 * (clear / 0.3) ** _BLUE_POWER
    return np.array([red * green, green, blue * green])


def _tint(scene: Scene, gains: tuple[float, ...]) -> tuple[float, ...]:
    """The eye's mean `inner_colour`, with a green of 1, times ``gains``."""
    colour = inner_colour(scene, scene.colours.mean(axis=(1, 2)))
    return tuple((colour / colour[1] * gains).tolist())


def add_bundles(colours: np.ndarray, scene: Scene, window: Window, level: int) -> None:
    """Add the coarse striation to ``colours``, which cover the coarsest ``window`` at ``level``."""
    _striate(colours, scene, window, level, LEVEL + 1, _BUNDLES, _BUNDLE_STRENGTH, _FAINTEST, layers=1)


def add_fibres(colours: np.ndarray, scene: Scene, window: Window, level: int) -> None:
    """Add the fine striation likewise."""
    faintest = _FAINTEST * 4**level  # a coarser lattice averages most of it away
    # One layer would show as separate dashes.
    _striate(colours, scene, window, level, LEVEL, _FIBRES, _FIBRE_STRENGTH, faintest, layers=2)


def _striate(
    colours: np.ndarray,
    scene: Scene,
    window: Window,
    level: int,
    node_level: int,
    size: tuple[float, float, float],
    strength: float,
    faintest: float,
    layers: int,
) -> None:
    nodes, key = window.at_level(node_level), scene.streams.key("fibres")
    thickness = refined(_striation(scene, window)[None], window.level - node_level)[0]
    strengths = strength * thickness * (thickness > faintest)
    directions = fibre_directions(*nodes.coordinates(), scene.fovea_mm).astype(np.complex64)
    ink, from_scene = np.zeros_like(colours[:1]), np.linalg.inv(window.at_level(level).to_scene)
    for layer, noise in enumerate(np.clip(nodes.noise(key, layers), -1.3, 1.3), 1):
        draw_strokes(ink, from_scene, nodes, strengths * noise, directions, size, (1,), key + 8 * layer)
    for plane, share in zip(colours, _tint(scene, _FIBRE_COLOUR), strict=True):
        cv2.scaleAdd(ink[0], share, plane, plane)


def add_capillaries(colours: np.ndarray, scene: Scene, window: Window, level: int) -> None:
    """Add the capillary bed likewise: faint streaks of every direction, which are texture and not truth."""
    nodes, key = window.at_level(LEVEL + 1), scene.streams.key("capillaries")
    size, across, down = nodes.noise(key, 3)
    x, y = nodes.coordinates()
    perfused = (x - scene.fovea_mm) ** 2 + y**2 > FOVEAL_ZONE_MM**2
    strengths = scene.drawn["retina.capillaries"] * np.clip(size - _CAPILLARY_SDS, 0, 1.1) * perfused
    strengths *= _CAPILLARY_STRENGTH / 55 * refined(window.crop(scene.colours[1:2]))[0]
    directions = np.exp(1j * np.arctan2(down, across))
    from_scene, colour = np.linalg.inv(window.at_level(level).to_scene), _tint(scene, _CAPILLARY_COLOUR)
    draw_strokes(colours, from_scene, nodes, strengths, directions, _CAPILLARIES, colour, key + 8)


def _ridges(scene: Scene, window: Window) -> np.ndarray:
    """How far the surface rises over wide vessels, on the coarsest ``window`` taken to LEVEL."""
    nodes, graph = window.at_level(LEVEL), scene.vasculature.graph
    ridges = np.zeros(nodes.shape, np.float32)
    wide = graph.widths > _SHEEN_VESSEL_MM
    columns, rows = np.rint(nodes.to_nodes(graph.points[wide])).astype(np.intp).T
    seen = (columns >= 0) & (columns < nodes.shape[1]) & (rows >= 0) & (rows < nodes.shape[0])
    ridges[rows[seen], columns[seen]] = graph.widths[wide][seen] / _SHEEN_VESSEL_MM
    return 3 * cv2.GaussianBlur(ridges, (0, 0), 2.4)


def sheen(scene: Scene, window: Window) -> np.ndarray:
    """Where the surface glistens, round the macula and by vessels, on ``window`` taken to LEVEL."""
    nodes, key = window.at_level(LEVEL), scene.streams.key("sheen")
    x, y = nodes.coordinates()
    from_fovea = np.sqrt((x - scene.fovea_mm) ** 2 + (1.15 * y) ** 2)
    ring = np.exp(-(((from_fovea - 1.35) / 0.4) ** 2))
    shape = _SHEEN_PLACES[0] * _ridges(scene, window) + _SHEEN_PLACES[1] * ring + _SHEEN_PLACES[2]
    patches = refined(window.smooth_noise(key, 0.6)[None], window.level - LEVEL)[0]
    patches += _SHEEN_FLECKS[1] * nodes.smooth_noise(key + 8, _SHEEN_FLECKS[0])
    shine = (
        scene.drawn["retina.sheen"]
        * shape
        * np.maximum(patches - _SHEEN_SDS, 0)
        / (1 + (from_fovea / 5) ** 4)
    )
    return 2.5 * np.tanh(shine / 2.5)


def add_glow(colours: np.ndarray, shine: np.ndarray) -> None:
    """Add the smooth part of the `sheen` to colours on the same lattice."""
    colours += shine * np.array(_GLOW_COLOUR, np.float32)[:, None, None]


def add_fine_surface(canvas: np.ndarray, scene: Scene, view: View, window: Window, shine: np.ndarray) -> None:
    """Add the glints of the `sheen` and the foveal reflex to a picture."""
    _add_foveal_reflex(canvas, scene, view)
    if view.mm_per_px > 2 * _GLINTS[1]:
        return
    nodes, key = window.at_level(LEVEL), scene.streams.key("glints")
    directions = fibre_directions(*nodes.coordinates(), scene.fovea_mm)
    for layer in (16, 24, 32):
        size, angle = nodes.noise(key + layer, 2)
        glints = _GLINT_STRENGTH * shine * (shine > _FAINTEST) * (np.abs(size) - _GLINT_SDS)
        turned = directions * (1 + 0.7j * angle) / np.sqrt(1 + 0.49 * angle**2)
        draw_strokes(canvas, view.to_picture, nodes, glints, turned, _GLINTS, _GLINT_COLOUR, key - layer)


def fibre_layer(scene: Scene, window: Window) -> np.ndarray:
    """The nerve fibres' thickness: about 1 along the arcades, less on the nasal side, 0 in the fovea."""
    x, y = window.coordinates()
    from_arcade = np.abs(y) - np.sqrt(3.7 * np.maximum(x, 0) + 0.6)
    arcuate = np.exp(-((from_arcade / np.where(from_arcade < 0, *_ARCUATE_MM)) ** 2))
    temporal = _NASAL_SHARE + (1 - _NASAL_SHARE) * (0.5 + 0.5 * np.tanh((x + 0.2) / 0.7))
    fading = 1 / (1 + ((x**2 + y**2) / _FIBRE_REACH_MM**2) ** 2)
    outside_fovea = 1 - np.exp(-((x - scene.fovea_mm) ** 2 + y**2) / _FIBRE_FREE_MM**2)
    return ((1 - _ARCUATE_SHARE * (1 - arcuate)) * temporal * fading * outside_fovea).astype(np.float32)


def _striation(scene: Scene, window: Window) -> np.ndarray:
    """How plainly the `fibre_layer` shows: in patches, and less in a dim eye."""
    patchy = np.exp(_FIBRE_PATCH_SD * window.patches(scene.streams.key("fibre patches"), 0.6))
    strength = scene.drawn["retina.fibres"] * scene.drawn["fitted.inner_mottle"]
    plainness = strength * patchy * (window.crop(scene.colours[1]) / 65) ** _FIBRE_GREEN_POWER
    return _PLAINEST * np.tanh(plainness * fibre_layer(scene, window) / _PLAINEST)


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
