"""What the retina's inner surface reflects: nerve fibres, the sheen of young eyes, the foveal reflex."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window, fibre_directions, refined
from fundusforge.generator.fields.strokes import draw_strokes
from fundusforge.generator.imaging.view import View
from fundusforge.generator.scene import Scene
from fundusforge.generator.vessels.growth import FOVEAL_ZONE_MM

LEVEL = 2  # of the lattice that the maps here are drawn on

_FAINTEST = 0.1  # strokes below this share of their strength are not drawn


def inner_colour(scene: Scene, colours: np.ndarray) -> np.ndarray:
    """The part of (3, ...) colours that the inner retina sends back, which its texture varies.

    Blood absorbs that same light, so the vessels tell how much of the blue it is: none behind a yellow lens.
    """
    look = scene.tissue.retina.surface
    green = np.maximum(colours[1] - look.green_floor, 0.3 * colours[1])
    blood = np.tensordot(scene.profile.vessel_colours[0, 1:, :3].astype(np.float32), colours, 1)
    red = look.red_share * scene.drawn["retina.inner_red"] * (colours[0] / 200) ** look.red_power
    clear = np.clip(blood[1] / np.maximum(blood[0], 1), 0, 1)
    blue = look.blue_gain * scene.drawn["retina.inner_blue"] * 0.3 * (clear / 0.3) ** look.blue_power
    return np.array([red * green, green, blue * green])


def _tint(scene: Scene, gains: tuple[float, ...]) -> tuple[float, ...]:
    """The eye's mean `inner_colour`, with a green of 1, times ``gains``."""
    colour = inner_colour(scene, scene.colours.mean(axis=(1, 2)))
    return tuple((colour / colour[1] * gains).tolist())


def add_bundles(colours: np.ndarray, scene: Scene, window: Window, level: int) -> None:
    """Add the coarse striation to ``colours``, which cover the coarsest ``window`` at ``level``."""
    look = scene.tissue.retina.surface
    _striate(
        colours, scene, window, level, LEVEL + 1, look.bundles.row, look.bundle_strength, _FAINTEST, layers=1
    )


def add_fibres(colours: np.ndarray, scene: Scene, window: Window, level: int) -> None:
    """Add the fine striation likewise."""
    look = scene.tissue.retina.surface
    faintest = _FAINTEST * 4**level  # a coarser lattice averages most of it away
    # One layer would show as separate dashes.
    _striate(colours, scene, window, level, LEVEL, look.fibres.row, look.fibre_strength, faintest, layers=2)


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
    for plane, share in zip(colours, _tint(scene, scene.tissue.retina.surface.fibre_colour.row), strict=True):
        cv2.scaleAdd(ink[0], share, plane, plane)


def add_capillaries(colours: np.ndarray, scene: Scene, window: Window, level: int) -> None:
    """Add the capillary bed likewise: faint streaks of every direction, which are texture and not truth."""
    look = scene.tissue.retina.surface
    nodes, key = window.at_level(LEVEL + 1), scene.streams.key("capillaries")
    size, across, down = nodes.noise(key, 3)
    x, y = nodes.coordinates()
    perfused = (x - scene.fovea_mm) ** 2 + y**2 > FOVEAL_ZONE_MM**2
    strengths = scene.drawn["retina.capillaries"] * np.clip(size - look.capillary_sds, 0, 1.1) * perfused
    strengths *= look.capillary_strength / 55 * refined(window.crop(scene.colours[1:2]))[0]
    directions = np.exp(1j * np.arctan2(down, across))
    from_scene, colour = (
        np.linalg.inv(window.at_level(level).to_scene),
        _tint(scene, look.capillary_colour.row),
    )
    draw_strokes(colours, from_scene, nodes, strengths, directions, look.capillaries.row, colour, key + 8)


def _ridges(scene: Scene, window: Window) -> np.ndarray:
    """How far the surface rises over wide vessels, on the coarsest ``window`` taken to LEVEL."""
    look = scene.tissue.retina.surface
    nodes, graph = window.at_level(LEVEL), scene.vasculature.graph
    ridges = np.zeros(nodes.shape, np.float32)
    wide = graph.widths > look.sheen_vessel_mm
    columns, rows = np.rint(nodes.to_nodes(graph.points[wide])).astype(np.intp).T
    seen = (columns >= 0) & (columns < nodes.shape[1]) & (rows >= 0) & (rows < nodes.shape[0])
    ridges[rows[seen], columns[seen]] = graph.widths[wide][seen] / look.sheen_vessel_mm
    return 3 * cv2.GaussianBlur(ridges, (0, 0), 2.4)


def sheen(scene: Scene, window: Window) -> np.ndarray:
    """Where the surface glistens, round the macula and by vessels, on ``window`` taken to LEVEL."""
    look = scene.tissue.retina.surface
    nodes, key = window.at_level(LEVEL), scene.streams.key("sheen")
    x, y = nodes.coordinates()
    from_fovea = np.sqrt((x - scene.fovea_mm) ** 2 + (1.15 * y) ** 2)
    ring = np.exp(-(((from_fovea - 1.35) / 0.4) ** 2))
    shape = (
        look.sheen_places.by_vessels * _ridges(scene, window)
        + look.sheen_places.round_macula * ring
        + look.sheen_places.elsewhere
    )
    patches = refined(window.smooth_noise(key, 0.6)[None], window.level - LEVEL)[0]
    patches += look.sheen_flecks.sd * nodes.smooth_noise(key + 8, look.sheen_flecks.size_mm)
    shine = (
        scene.drawn["retina.sheen"]
        * shape
        * np.maximum(patches - look.sheen_sds, 0)
        / (1 + (from_fovea / 5) ** 4)
    )
    return 2.5 * np.tanh(shine / 2.5)


def add_glow(colours: np.ndarray, scene: Scene, shine: np.ndarray) -> None:
    """Add the smooth part of the `sheen` to colours on the same lattice."""
    colours += shine * np.array(scene.tissue.retina.surface.glow_colour.row, np.float32)[:, None, None]


def add_fine_surface(canvas: np.ndarray, scene: Scene, view: View, window: Window, shine: np.ndarray) -> None:
    """Add the glints of the `sheen` and the foveal reflex to a picture."""
    look = scene.tissue.retina.surface
    _add_foveal_reflex(canvas, scene, view)
    if view.mm_per_px > 2 * look.glints.width_mm:
        return
    nodes, key = window.at_level(LEVEL), scene.streams.key("glints")
    directions = fibre_directions(*nodes.coordinates(), scene.fovea_mm)
    for layer in (16, 24, 32):
        size, angle = nodes.noise(key + layer, 2)
        glints = look.glint_strength * shine * (shine > _FAINTEST) * (np.abs(size) - look.glint_sds)
        turned = directions * (1 + 0.7j * angle) / np.sqrt(1 + 0.49 * angle**2)
        draw_strokes(
            canvas,
            view.to_picture,
            nodes,
            glints,
            turned,
            look.glints.row,
            look.glint_colour.row,
            key - layer,
        )


def fibre_layer(scene: Scene, window: Window) -> np.ndarray:
    """The nerve fibres' thickness: about 1 along the arcades, less on the nasal side, 0 in the fovea."""
    look = scene.tissue.retina.surface
    x, y = window.coordinates()
    from_arcade = np.abs(y) - np.sqrt(3.7 * np.maximum(x, 0) + 0.6)
    arcuate = np.exp(-((from_arcade / np.where(from_arcade < 0, *look.arcuate_mm.row)) ** 2))
    temporal = look.nasal_share + (1 - look.nasal_share) * (0.5 + 0.5 * np.tanh((x + 0.2) / 0.7))
    fading = 1 / (1 + ((x**2 + y**2) / look.fibre_reach_mm**2) ** 2)
    outside_fovea = 1 - np.exp(-((x - scene.fovea_mm) ** 2 + y**2) / look.fibre_free_mm**2)
    return ((1 - look.arcuate_share * (1 - arcuate)) * temporal * fading * outside_fovea).astype(np.float32)


def _striation(scene: Scene, window: Window) -> np.ndarray:
    """How plainly the `fibre_layer` shows: in patches, and less in a dim eye."""
    look = scene.tissue.retina.surface
    patchy = np.exp(look.fibre_patch_sd * window.patches(scene.streams.key("fibre patches"), 0.6))
    strength = scene.drawn["retina.fibres"] * scene.drawn["fitted.inner_mottle"]
    plainness = strength * patchy * (window.crop(scene.colours[1]) / 65) ** look.fibre_green_power
    return look.plainest * np.tanh(plainness * fibre_layer(scene, window) / look.plainest)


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
