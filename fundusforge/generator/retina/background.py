"""The retina without disc or vessels: the correspondence map, three quilted scales, and modelled layers."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import COARSEST, Window, finest_level, refined
from fundusforge.generator.fields.quilting import DETAIL_STEP, quilt
from fundusforge.generator.imaging.view import View
from fundusforge.generator.profile import COLOUR_FLOOR, MOTTLE_LEVEL, texture_gains
from fundusforge.generator.retina import choroid, fibres, macula, sheen
from fundusforge.generator.scene import Scene


def paint_background(scene: Scene, view: View) -> np.ndarray:
    """The (3, H, W) float32 canvas that everything else is painted on."""
    window, finest = Window.around(view.outline_mm()), min(finest_level(view.mm_per_px), 1)
    glow = fibres.fibre_glow(scene.vasculature.graph, scene.disc.radius_mm, scene.tissue)
    glow *= scene.drawn["retina.glow"]
    light = window.crop((scene.colours + np.float32(COLOUR_FLOOR)) * np.exp(glow))
    light = refined(light, COARSEST - MOTTLE_LEVEL)
    macula.darken_macula(light, scene, window)
    choroid.add_tessellation(light, scene, window)
    for level in range(MOTTLE_LEVEL, finest - 1, -1):
        light = light if level == MOTTLE_LEVEL else refined(light)
        _add_quilted(light, scene, window.at_level(level))
        if level == sheen.LEVEL:
            sheen.add_sheen(light, scene, window)
    fibres.add_fibres(light, scene, window, finest)
    light -= np.float32(COLOUR_FLOOR)
    canvas = _projected(light, window.at_level(finest), view)
    sheen.add_foveal_reflex(canvas, scene, view)
    return canvas


def _add_quilted(light: np.ndarray, scene: Scene, nodes: Window) -> None:
    drawn, texture = scene.drawn, scene.profile.retina_textures[nodes.level]
    gains = texture.gains * texture_gains(
        nodes.level, drawn["fitted.inner_mottle"], drawn["fitted.pigment_mottle"]
    )
    gains *= drawn[("retina.grain", "retina.capillaries", "retina.mottle")[nodes.level]]
    if nodes.level < MOTTLE_LEVEL:
        gains *= drawn["retina.inner_red"], 1, drawn["retina.inner_blue"]
    if texture.empty or not gains.any():
        return
    key = scene.streams.key(f"quilt {nodes.level}")
    if nodes.level == MOTTLE_LEVEL:  # quilted from the lattice's corner, so that every camera sees the same
        rows, columns = np.add((nodes.top, nodes.left), nodes.shape) + texture.tiles.shape[-1] // 4
        detail = nodes.crop(
            quilt(texture.dictionary, scene.guide, Window(MOTTLE_LEVEL, 0, 0, (rows, columns)), key).detail
        )
        detail *= macula.shown_by_macula(scene.tissue, scene.fovea_mm, nodes)
    else:
        detail = quilt(texture.dictionary, scene.guide, nodes, key).detail
    for plane, own, gain in zip(light, detail, gains.tolist(), strict=True):
        cv2.add(plane, cv2.multiply(plane, own, scale=gain * DETAIL_STEP), plane)


def _projected(colours: np.ndarray, window: Window, view: View) -> np.ndarray:
    canvas = np.empty((3, *view.shape), np.float32)
    matrix = (view.to_picture @ window.to_scene)[:2]
    nodes_per_px = view.mm_per_px / window.pitch_mm
    for plane, target in zip(colours, canvas, strict=True):
        smooth = cv2.GaussianBlur(plane, (0, 0), 0.3 * nodes_per_px) if nodes_per_px > 1.5 else plane
        cv2.warpAffine(smooth, matrix, view.shape[::-1], target, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
    return canvas
