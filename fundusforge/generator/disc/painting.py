"""Painting the disc and cup into the background."""

import cv2
import numpy as np

from fundusforge.generator.disc.outline import LAYER_NAMES, layers, pallor, plateau, within_edge
from fundusforge.generator.disc.texture import DiscPatch, add_disc_texture
from fundusforge.generator.imaging.view import View
from fundusforge.generator.profile import at_disc
from fundusforge.generator.scene import Scene

_REACH_RADII = 1.6  # equation 2 and the halo have faded by here
_MOST_DIMMING = 0.1  # layers drawn at random must not leave a side much darker than the retina


def paint_disc(canvas: np.ndarray, scene: Scene, view: View) -> tuple[np.ndarray, np.ndarray]:
    """Paint the disc on a (3, H, W) canvas, and return the masks of the disc and the cup."""
    look = scene.tissue.disc.body
    disc = scene.disc
    masks = np.zeros(view.shape, bool), np.zeros(view.shape, bool)
    reach_mm = _REACH_RADII * disc.radius_mm * max(disc.ovality, 1 / disc.ovality) ** 0.5
    (rows, columns), x, y = view.patch(0j, reach_mm)
    if not x.size:
        return masks
    rho, cup_rho = disc.rho(x, y), disc.cup_rho(x, y)
    masks[0][rows, columns], masks[1][rows, columns] = rho <= 1, cup_rho <= 1

    colours, inside = canvas[:, rows, columns], within_edge(rho, x / disc.radius_mm)
    kept = look.texture_kept.centre + (look.texture_kept.edge - look.texture_kept.centre) * rho * rho
    colours += (at_disc(scene.colours)[:, None, None] - colours) * ((1 - kept) * inside)
    rng = scene.streams.generator("disc shading")
    gains = (
        scene.drawn["disc.contrast"] * rng.lognormal(0, look.channel_sds.row) * look.channel_gains.row
    ).tolist()
    shapes = dict(zip(LAYER_NAMES, layers(disc, x, rho, cup_rho), strict=True))
    # Both walls pass half their height on the cup's outline, so any blend of them does.
    cup = pallor(cup_rho, look.cup_steepness) * inside
    nasal = (disc.cup_centre_mm.real - x) / (disc.cup_ratio * disc.radius_mm)
    step = np.clip(
        look.cup_step.share + look.cup_step.sd * rng.standard_normal() + look.cup_step.more_nasally * nasal,
        0,
        1,
    )
    shapes["cup"] += step * (cup - shapes["cup"])
    for channel, (plane, gain) in enumerate(zip(colours, gains, strict=True)):
        rise = plateau(rho, scene.fitted_colour("disc_rise").item(channel))
        for (name, shape), layer_gain in zip(shapes.items(), look.layer_gains.row, strict=True):
            rise += layer_gain * scene.fitted_colour(f"disc_{name}").item(channel) * shape
        plane += np.maximum(gain * rise, -_MOST_DIMMING * plane)
    add_disc_texture(
        DiscPatch(colours, (columns.start, rows.start), x, y, rho, cup_rho, inside, cup), scene, view
    )
    return masks


def sink_disc(canvas: np.ndarray, scene: Scene, view: View, coverage: np.ndarray) -> None:
    """Redden the tissue beside the disc's vessels, and blur what lies below the plane of focus."""
    look = scene.tissue.disc.body
    (rows, columns), x, y = view.patch(0j, 1.25 * scene.disc.radius_mm)
    if not x.size:
        return
    middle = np.clip((1.15 - np.sqrt(x * x + y * y) / scene.disc.radius_mm) / 0.6, 0, 1)
    blood = coverage[rows, columns] / np.float32(255)
    blush = cv2.GaussianBlur(blood, (0, 0), look.blush_mm / view.mm_per_px) * np.minimum(2 * middle, 1)
    blush *= scene.drawn["vessels.contrast"] * (1 - 0.5 * blood)
    phases = scene.streams.generator("disc depth").uniform(0, 2 * np.pi, 3).tolist()
    u, v = x / look.deep_mm, y / look.deep_mm
    uneven = np.sin(u + phases[0]) * np.sin(v + phases[1]) + np.sin(0.6 * (u + v) + phases[2])
    deep = np.clip(middle * (look.deep_share + look.deep_sd * uneven), 0, 1)
    sigma_px = (
        look.depth_blur * scene.drawn["disc.depth"] * scene.drawn["optics.blur_um"] / 1000 / view.mm_per_px
    )
    for plane, share in zip(canvas[:, rows, columns], look.blush_colour.row, strict=True):
        plane /= 1 + share * blush
        if sigma_px:
            plane += deep * (cv2.GaussianBlur(plane, (0, 0), sigma_px) - plane)
