"""Tessellation: bright choroidal vessels, with dark pigment between them."""

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window, refined
from fundusforge.generator.fields.strokes import draw_strokes
from fundusforge.generator.retina.surface import fibre_layer
from fundusforge.generator.scene import Scene

LEVEL = 2  # of the lattice that it is drawn on


def tessellation(scene: Scene, window: Window) -> np.ndarray:
    """(3, rows, columns) relative change of colour on the coarsest ``window`` taken to LEVEL.

    The vessels are the zero contours of noise that is drawn out along the rays from the posterior pole.
    """
    look = scene.tissue.retina.choroid
    x, y = window.coordinates()
    rays = x - 0.35 * scene.fovea_mm + 1j * y + 1e-3
    coarse = window.at_level(LEVEL + 1)
    gaps = np.ones(window.at_level(LEVEL).shape, np.float32)
    for number, (length_mm, blur, half_width) in enumerate(look.networks.row):
        key = scene.streams.key(f"choroid {number}")
        turned = rays / np.abs(rays) * np.exp(0.35j * window.smooth_noise(key, 0.7))
        field = np.zeros((1, *coarse.shape), np.float32)
        from_scene, size = np.linalg.inv(coarse.to_scene), (length_mm, coarse.pitch_mm, 0)
        draw_strokes(field, from_scene, window, window.noise(key + 8)[0], turned, size, (1,), key + 16)
        spread = np.sqrt(length_mm / coarse.pitch_mm / 4 * 8 / 15 / (2 * np.sqrt(np.pi) * blur))
        field = refined(cv2.GaussianBlur(field[0], (0, 0), blur)[None])[0] / np.float32(spread * half_width)
        gaps *= 1 - 0.85 / (1 + field * field * field * field)
    pattern = (0.55 - gaps) * 2.4 * refined(_visibility(scene, window)[None], window.level - LEVEL)[0]
    colour = scene.streams.generator("choroid").normal(look.relative_colour.row, look.colour_sds.row)
    return pattern * colour.astype(np.float32)[:, None, None]


def _visibility(scene: Scene, window: Window) -> np.ndarray:
    """Hidden under the macula's pigment and the nerve fibres, plainest below the disc, and patchy."""
    look = scene.tissue.retina.choroid
    x, y = window.coordinates()
    outside_macula = 1 - np.exp(-(((x - scene.fovea_mm) ** 2 + y**2) / look.macula_mm**2))
    below_disc = 0.85 + 0.55 * np.exp(-((x + 0.3) ** 2 + (y - 4) ** 2) / 4.0**2)
    patchy = np.exp(look.patch_sd * window.patches(scene.streams.key("choroid patches"), 1.2))
    outside_disc = np.clip(np.sqrt(x**2 + y**2) / scene.disc.radius_mm - 1, 0, 1)
    patchy *= np.exp(look.under_fibres * (fibre_layer(scene, window) - 0.2))
    visibility = scene.drawn["retina.tessellation"] * outside_disc * outside_macula * below_disc * patchy
    return look.most_visible * np.tanh(visibility / look.most_visible)
