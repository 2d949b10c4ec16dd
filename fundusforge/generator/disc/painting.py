"""Painting the disc and its cup into the background."""

import cv2
import numpy as np

from fundusforge.generator.disc.cup import cup_depth
from fundusforge.generator.disc.outline import (
    RIM_LAYERS,
    at_bearings,
    pallor,
    plateau,
    rim_layers,
    rising,
    within_edge,
)
from fundusforge.generator.disc.texture import DiscPatch, add_disc_texture, blood_colour
from fundusforge.generator.imaging.view import View
from fundusforge.generator.profile import at_disc
from fundusforge.generator.scene import Scene
from fundusforge.geometry.smoothing import wide_blur

_REACH_RADII = 1.5  # equation 2 and the halo have faded by here
_MOST_DIMMING = 0.1  # layers drawn at random must not leave a side much darker than the retina
# A wide cup bares the white lamina, however faint the pallor that the profile drew: cup ratios, and the
# least pallor of each as a share of the retina's light.
_LEAST_PALLOR = (0.35, 0.7), (0.6, 2.2)
_WIDEST_BELL = 0.6  # radii; a wider Gaussian would wash out the rim
_TRUNK_MM = 0.15  # the pallor fades over this, across the trunks' course


def paint_disc(canvas: np.ndarray, scene: Scene, view: View) -> tuple[np.ndarray, np.ndarray]:
    """Paint the disc on a (3, H, W) canvas, and return the masks of the disc and the cup."""
    disc, masks = scene.disc, (np.zeros(view.shape, bool), np.zeros(view.shape, bool))
    (rows, columns), x, y = view.patch(0j, _REACH_RADII * disc.reach_mm)
    if not x.size:
        return masks
    rho, cup_rho, angles, temporal = disc.rho(x, y), disc.cup_rho(x, y), np.arctan2(y, x), x / disc.radius_mm
    masks[0][rows, columns], masks[1][rows, columns] = rho <= 1, cup_rho <= 1

    colours, inside = canvas[:, rows, columns], within_edge(rho, temporal, scene.drawn["disc.softness"])
    depth = cup_depth(cup_rho, angles, scene.drawn, scene.streams)
    # The nerve has none of the retina's pigment or pattern, but the camera's grain stays.
    colours += (at_disc(scene.colours)[:, None, None] - cv2.blur(colours.T, (5, 5)).T) * inside
    shapes = [*rim_layers(rho, temporal, inside), inside * _paleness(scene, x, y, angles, depth)]
    for plane, (height, *weights) in zip(colours, _layer_colours(scene).tolist(), strict=True):
        rise = sum(map(np.multiply, weights, shapes), plateau(rho, height))
        plane += np.maximum(scene.drawn["disc.contrast"] * rise, -_MOST_DIMMING * plane)
    add_disc_texture(DiscPatch(colours, x, y, angles, rho, inside, depth, view.mm_per_px), scene)
    # What makes an eye's vessels fainter than the others' is haze, which spreads the disc's light too.
    if (haze := 1 - scene.drawn["fitted.vessel_depth"]) > 0:
        fading = haze * rising((_REACH_RADII - rho) / 0.3)
        for plane in colours:
            plane += fading * (wide_blur(plane, scene.tissue.disc.margin.haze_mm / view.mm_per_px) - plane)
    return masks


def _layer_colours(scene: Scene) -> np.ndarray:
    """(3, 6) in each channel, the height of equation 2, of each of RIM_LAYERS, and of the pallor."""
    rise, edge, slope, halo, side, cup = (
        scene.fitted_colour(f"disc_{name}").ravel() for name in ("rise", *RIM_LAYERS, "cup")
    )
    gain, share = scene.tissue.disc.margin.halo_gain, np.interp(scene.disc.cup_shares.mean(), *_LEAST_PALLOR)
    least = share * blood_colour(scene).ravel() * at_disc(scene.colours)
    cup = scene.drawn["disc.cup_contrast"] * np.maximum(cup, least)
    return np.column_stack([rise, edge, slope, np.minimum(halo, gain * halo), gain * side, cup])


def _paleness(
    scene: Scene, x: np.ndarray, y: np.ndarray, angles: np.ndarray, depth: np.ndarray
) -> np.ndarray:
    """Equation 3, and the floor's even pallor inside the contour. Both fade nasal of the trunks."""
    look, disc, drawn = scene.tissue.disc.cup, scene.disc, scene.drawn
    ratio = float(disc.cup_shares.mean())
    centre = complex(drawn["fitted.cup_x"], drawn["fitted.cup_y"]) * min(2 * ratio, 1)
    # A profile tells how much flatter than a Gaussian this eye's pallor is.
    flatness = drawn["fitted.disc_cup_wall_green"] / max(drawn["fitted.disc_cup_green"], 1)
    floor = look.floor_share * min(max(1 + flatness / 2, 1), 1.5)
    # A rim that has grown thin holds little blood, and is paler too.
    thinned = scene.tissue.disc.glaucoma.pale_share * drawn["disc.glaucoma"] * disc.cup_shares**2
    bared = depth + (1 - depth) * at_bearings(thinned, angles)
    bell = pallor(disc, x, y, centre, drawn["disc.pallor"] * min(ratio, _WIDEST_BELL))
    cover = look.nasal_cover * (1 - drawn["disc.glaucoma"] / 2) * _nasal_of_trunks(scene, x, y)
    return (floor * bared + (1 - floor) * bell) * (1 - cover)


def _nasal_of_trunks(scene: Scene, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """From 0 to 1 across the mean course of the disc's widest vessels."""
    disc, graph = scene.disc, scene.vasculature.graph
    heights = np.linspace(-disc.reach_mm, disc.reach_mm, 32)
    near = disc.radii(*graph.points.T) < 1
    weights = np.exp(-0.5 * ((graph.points[near, 1] - heights[:, None]) / (2 * _TRUNK_MM)) ** 2)
    weights *= graph.widths[near] ** 3
    trunks = weights @ graph.points[near, 0] / (weights.sum(axis=1) + 1e-12)
    return rising(0.5 + (np.interp(y, heights, trunks).astype(np.float32) - x) / _TRUNK_MM)


def sink_disc(canvas: np.ndarray, scene: Scene, view: View, coverage: np.ndarray) -> None:
    """Let the nerve scatter light, which softens its vessels and reddens the tissue beside them."""
    look = scene.tissue.disc.vessels
    (rows, columns), x, y = view.patch(0j, 1.2 * scene.disc.reach_mm)
    if not x.size:
        return
    blood = coverage[rows, columns] / np.float32(255)
    scattered = look.scattered_share * rising((1.2 - scene.disc.radii(x, y)) / 0.3)
    colours, sigma_px = canvas[:, rows, columns], look.blur_mm / view.mm_per_px
    for plane in colours:
        plane += scattered * (cv2.GaussianBlur(plane, (0, 0), sigma_px / 2) - plane)
    blush = cv2.GaussianBlur(blood, (0, 0), sigma_px) * scene.drawn["vessels.contrast"]
    colours /= 1 + blood_colour(scene) * (scattered * blush)
