"""The disc's fine structure: the lamina's pores, capillaries, and the crescent and pigment at its edge."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window, refined
from fundusforge.generator.fields.noise import white_noise
from fundusforge.generator.fields.strokes import draw_strokes
from fundusforge.generator.imaging.view import View
from fundusforge.generator.scene import Scene


@dataclass(frozen=True)
class DiscPatch:
    """The part of a picture round the disc: its (3, h, w) ``colours``, and (h, w) maps.

    ``x`` and ``y`` are in mm, ``inside`` passes from 1 to 0 at the disc's edge and ``cup`` at the cup's.
    ``corner`` is the column and row of its first pixel.
    """

    colours: np.ndarray
    corner: tuple[int, int]
    x: np.ndarray
    y: np.ndarray
    rho: np.ndarray
    cup_rho: np.ndarray
    inside: np.ndarray
    cup: np.ndarray


def add_disc_texture(patch: DiscPatch, scene: Scene, view: View) -> None:
    """Add all of it to the patch's colours."""
    look = scene.tissue.disc.texture
    pores, capillaries = scene.streams.generator("disc texture").lognormal(
        0, (look.pore_spread, look.capillary_spread)
    )
    _paint_margin(patch, scene)
    _paint_mottle(patch, scene, float(pores))
    if view.mm_per_px < 2 * look.capillary_size.width_mm:
        _paint_capillaries(patch, scene, view, min(float(capillaries), look.most_capillaries))


def _column(colour: tuple[float, ...]) -> np.ndarray:
    return np.array(colour, np.float32)[:, None, None]


def _window(scene: Scene, level: int) -> Window:
    reach_mm = 1.15 * scene.disc.radius_mm * max(scene.disc.ovality, 1 / scene.disc.ovality) ** 0.5
    return Window.around(np.array([[-reach_mm] * 2, [reach_mm] * 2]), level)


def _paint_mottle(patch: DiscPatch, scene: Scene, pores: float) -> None:
    look = scene.tissue.disc.texture
    key, strength = scene.streams.key("disc"), scene.drawn["disc.mottle"]

    def noise(number: int, size_mm: float) -> np.ndarray:
        """Of unit variance, drawn on a lattice that can hold it."""
        window = _window(scene, 2 if size_mm > 0.06 else 0)
        left, top = window.to_scene[:2, 2].tolist()
        columns, rows = (patch.x - left) / window.pitch_mm, (patch.y - top) / window.pitch_mm
        return cv2.remap(window.smooth_noise(key + 8 * number, size_mm), columns, rows, cv2.INTER_LINEAR)

    colours = patch.colours
    for number, (size_mm, colour, more) in enumerate(
        zip(look.mottle_mm.row, look.mottle_colours.row, look.cup_mottle.row, strict=True)
    ):
        colours *= 1 + _column(colour) * (
            strength * noise(number, size_mm) * (patch.inside + more * patch.cup)
        )
    holes = np.tanh(np.maximum(noise(3, look.pore_mm) - look.pore_sds, 0))
    floor = np.exp(-((patch.cup_rho / look.pore_reach) ** 2))
    colours *= 1 - _column(look.pore_colour.row) * (min(pores * strength, 4) * holes * floor)


def _paint_capillaries(patch: DiscPatch, scene: Scene, view: View, strength: float) -> None:
    """Like the retina's capillaries, these are texture and not truth."""
    look = scene.tissue.disc.texture
    nodes, key = _window(scene, 2), scene.streams.key("disc capillaries")
    size, turn = nodes.noise(key, 2)
    x, y = nodes.coordinates()
    size += look.capillary_side * x / scene.disc.radius_mm
    strengths = np.clip(size - look.capillary_sds, 0, 1.5) * (scene.disc.rho(x, y) < 1)
    directions = np.exp(1j * (np.arctan2(y, x) + look.capillary_turn * turn))
    ink, from_scene = np.zeros((1, *patch.rho.shape), np.float32), view.to_picture.copy()
    from_scene[:2, 2] -= patch.corner
    draw_strokes(ink, from_scene, nodes, strengths, directions, look.capillary_size.row, (1,), key + 8)
    lines = cv2.GaussianBlur(ink[0], (0, 0), look.capillary_blur_mm / view.mm_per_px)
    colours = patch.colours
    colours /= 1 + _column(look.capillary_colour.row) * (
        strength * min(scene.drawn["retina.capillaries"], 1) * lines
    )


def _paint_margin(patch: DiscPatch, scene: Scene) -> None:
    """The ridges of the rim, the scleral crescent, and the broken line of pigment outside that."""
    look = scene.tissue.disc.texture
    crescent_turn, pigment_turn = scene.streams.generator("disc margin").normal(0, (0.35, 0.8)).tolist()
    angles, crescent = np.arctan2(patch.y, patch.x), scene.drawn["disc.crescent"]
    beyond, colours = patch.rho - 1, patch.colours
    key = scene.streams.key("disc margin")
    arcs, clumps, bundles = (
        _polar_noise(beyond, angles, grain, key + 8 * number)
        for number, grain in enumerate((look.arc_grain.row, look.arc_grain.row, look.bundle_grain.row))
    )
    rim = patch.inside * np.minimum(1.6 * patch.rho, 1) ** 2
    colours *= 1 + _column(look.bundle_colour.row) * (scene.drawn["disc.mottle"] * rim * bundles)
    facing = np.exp(1.6 * (np.cos(angles - crescent_turn) - 1))
    width = look.crescent_widths.least_radii + look.crescent_widths.more_by_size * crescent * facing
    across = (beyond + look.ragged * clumps) / width - 0.4
    colours += _column(look.crescent_colour.row) * (
        min(crescent, 1.3) * (0.25 + facing) * np.exp(-2.5 * across**2)
    )
    zone = (look.arc_all_round + facing) * np.exp(-((beyond / look.arc_width - 0.5) ** 2))
    colours += _column(look.arc_colour.row) * (scene.drawn["disc.mottle"] * zone * arcs)
    line = (
        1.5 * (np.cos(angles - pigment_turn) - 1)
        - ((beyond - width + look.ragged * arcs) / look.pigment_width) ** 2
    )
    colours /= 1 + _column(look.pigment_colour.row) * (
        np.tanh(scene.drawn["disc.pigment"]) * np.exp(line + look.pigment_clumps * np.minimum(clumps, 1))
    )


def _polar_noise(beyond: np.ndarray, angles: np.ndarray, grain: tuple[float, int], key: int) -> np.ndarray:
    """Of about unit variance. ``grain`` is a cell's extent in radii, and the number of cells in a turn."""
    extent, count = grain
    columns, rows = (angles + np.pi) * np.float32(count / np.pi) + 4, 2 * beyond / np.float32(extent) + 48
    table = refined(np.pad(white_noise(key, (1, 48, count)), ((0, 0), (0, 0), (2, 2)), "wrap"))[0]
    return cv2.remap(1.6 * table, columns, rows, cv2.INTER_LINEAR)
