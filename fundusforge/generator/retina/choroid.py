"""Tessellation: the choroid's vessels, bright between dark pigment, or dark over a blond eye's sclera."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window, refined
from fundusforge.generator.fields.strokes import draw_strokes
from fundusforge.generator.profile import MOTTLE_LEVEL
from fundusforge.generator.retina.fibres import fibre_layer
from fundusforge.generator.scene import Scene

_BLUR_NODES = 1.15  # of the noise whose zero contours are the vessels
_MOST_VISIBLE = 3.0


def add_tessellation(light: np.ndarray, scene: Scene, window: Window) -> None:
    """Add it to ``light``, which covers the coarsest ``window`` at MOTTLE_LEVEL.

    The vessels are the zero contours of noise that is drawn out along the rays from the posterior pole.
    """
    if not scene.drawn["retina.tessellation"]:
        return
    look, (x, y) = scene.tissue.retina.choroid, window.coordinates()
    rays, coarse = x - 0.35 * scene.fovea_mm + 1j * y + 1e-3, window.at_level(MOTTLE_LEVEL + 1)
    gaps = np.ones(light.shape[1:], np.float32)
    for number, network in enumerate((look.large, look.small)):
        key = scene.streams.key(f"choroid {number}")
        turned = rays / np.abs(rays) * np.exp(1j * look.turn_radians * window.smooth_noise(key, 0.7))
        field = np.zeros((1, *coarse.shape), np.float32)
        from_scene, size = np.linalg.inv(coarse.to_scene), (network.length_mm, coarse.pitch_mm, 0)
        draw_strokes(field, from_scene, window, window.noise(key + 8)[0], turned, size, (1,), key + 16)
        spread = np.sqrt(
            network.length_mm / coarse.pitch_mm / 4 * 8 / 15 / (2 * np.sqrt(np.pi) * _BLUR_NODES)
        )
        field = cv2.GaussianBlur(field[0], (0, 0), _BLUR_NODES) / np.float32(spread * network.half_width_sd)
        squares = np.square(refined(field[None])[0])
        gaps *= 1 - 0.85 / (1 + squares * squares)
    pattern = (0.55 - gaps) * refined(_visibility(scene, window)[None], window.level - MOTTLE_LEVEL)[0]
    colour = np.add(look.colour.row, np.multiply(scene.drawn["retina.sclera"], look.sclera_colour.row))
    light *= 1 + pattern * colour.astype(np.float32)[:, None, None]


def _visibility(scene: Scene, window: Window) -> np.ndarray:
    """Hidden under the macula's pigment and the nerve fibres, plainest below the disc, and patchy."""
    look, (x, y) = scene.tissue.retina.choroid, window.coordinates()
    outside_macula = 1 - np.exp(-(((x - scene.fovea_mm) ** 2 + y**2) / look.macula_mm**2))
    below_disc = 0.85 + 0.55 * np.exp(-((x + 0.3) ** 2 + (y - 4) ** 2) / 4.0**2)
    outside_disc = np.clip(np.sqrt(x**2 + y**2) / scene.disc.radius_mm - 1, 0, 1)
    patchy = look.patch_sd * window.patches(scene.streams.key("choroid patches"), 1.2)
    patchy = np.exp(patchy - look.hidden_by_fibres * (fibre_layer(scene, window) - 0.2))
    visibility = scene.drawn["retina.tessellation"] * outside_disc * outside_macula * below_disc * patchy
    return _MOST_VISIBLE * np.tanh(visibility / _MOST_VISIBLE)
