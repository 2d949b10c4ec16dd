"""The disc's fine structure: the lamina's pores, capillaries, and the crescent and pigment at its edge."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.generator.fields.lattice import Window, refined
from fundusforge.generator.fields.noise import white_noise
from fundusforge.generator.fields.strokes import draw_strokes
from fundusforge.generator.imaging.view import View
from fundusforge.generator.scene import Scene

# Tuned against HRF. Colours are shares of the light, except the crescent's and the arcs' grey levels.
_MOTTLE_MM = (0.014, 0.0327, 0.116)
_MOTTLE_COLOURS = ((0.00308, 0.0161, 0.0103), (0.0056, 0.0141, 0.0102), (0.0202, 0.0198, 0.0329))
_CUP_MOTTLE = (0.293, 0.49, 0.9)  # how much more of each the cup has
_PORE_MM, _PORE_SDS, _PORE_REACH = 0.0202, 0.63, 0.68  # they are noise beyond these SDs, within this cup rho
_PORE_COLOUR, _PORE_SPREAD = (0.0198, 0.056, 0.093), 0.6  # the last is the SD of its logarithm between eyes
_BUNDLE_COLOUR = (0.0102, 0.0096, 0.0147)  # bundles of nerve fibres ridge the rim
_BUNDLE_GRAIN = (0.165, 80)  # their length in radii, and how many lie round it
_CAPILLARY_SIZE = (0.3, 0.008, 0.22)  # length and width in mm, and bend
_CAPILLARY_SDS, _CAPILLARY_TURN, _CAPILLARY_BLUR_MM = 0.88, 1.11, 0.00289
_CAPILLARY_COLOUR, _CAPILLARY_SPREAD = (0.0044, 0.154, 0.185), 0.6
_MOST_CAPILLARIES = 1.8
_CAPILLARY_SIDE = 0.4  # more show on the temporal side, where the nerve fibres are thin
_CRESCENT_COLOUR, _CRESCENT_WIDTHS = (38.0, 34.0, 16.0), (0.0195, 0.077)  # in radii: least, and more by size
_PIGMENT_COLOUR, _PIGMENT_WIDTH, _PIGMENT_CLUMPS = (0.4, 0.147, 0.169), 0.0479, 0.35
_RAGGED = 0.008  # radii
_ARC_COLOUR, _ARC_WIDTH = (24.2, 1.65, 4.0), 0.087  # streaks that follow the edge
_ARC_ALL_ROUND = 0.3  # of their strength by the crescent
_ARC_GRAIN = (0.0292, 96)  # their width in radii, and how many lie end to end round the disc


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
    pores, capillaries = scene.streams.generator("disc texture").lognormal(
        0, (_PORE_SPREAD, _CAPILLARY_SPREAD)
    )
    _paint_margin(patch, scene)
    _paint_mottle(patch, scene, float(pores))
    if view.mm_per_px < 2 * _CAPILLARY_SIZE[1]:
        _paint_capillaries(patch, scene, view, min(float(capillaries), _MOST_CAPILLARIES))


def _column(colour: tuple[float, ...]) -> np.ndarray:
    return np.array(colour, np.float32)[:, None, None]


def _window(scene: Scene, level: int) -> Window:
    reach_mm = 1.15 * scene.disc.radius_mm * max(scene.disc.ovality, 1 / scene.disc.ovality) ** 0.5
    return Window.around(np.array([[-reach_mm] * 2, [reach_mm] * 2]), level)


def _paint_mottle(patch: DiscPatch, scene: Scene, pores: float) -> None:
    key, strength = scene.streams.key("disc"), scene.drawn["disc.mottle"]

    def noise(number: int, size_mm: float) -> np.ndarray:
        """Of unit variance, drawn on a lattice that can hold it."""
        window = _window(scene, 2 if size_mm > 0.06 else 0)
        left, top = window.to_scene[:2, 2].tolist()
        columns, rows = (patch.x - left) / window.pitch_mm, (patch.y - top) / window.pitch_mm
        return cv2.remap(window.smooth_noise(key + 8 * number, size_mm), columns, rows, cv2.INTER_LINEAR)

    colours = patch.colours
    for number, (size_mm, colour, more) in enumerate(
        zip(_MOTTLE_MM, _MOTTLE_COLOURS, _CUP_MOTTLE, strict=True)
    ):
        colours *= 1 + _column(colour) * (
            strength * noise(number, size_mm) * (patch.inside + more * patch.cup)
        )
    holes = np.tanh(np.maximum(noise(3, _PORE_MM) - _PORE_SDS, 0))
    floor = np.exp(-((patch.cup_rho / _PORE_REACH) ** 2))
    colours *= 1 - _column(_PORE_COLOUR) * (min(pores * strength, 4) * holes * floor)


def _paint_capillaries(patch: DiscPatch, scene: Scene, view: View, strength: float) -> None:
    """Like the retina's capillaries, these are texture and not truth."""
    nodes, key = _window(scene, 2), scene.streams.key("disc capillaries")
    size, turn = nodes.noise(key, 2)
    x, y = nodes.coordinates()
    size += _CAPILLARY_SIDE * x / scene.disc.radius_mm
    strengths = np.clip(size - _CAPILLARY_SDS, 0, 1.5) * (scene.disc.rho(x, y) < 1)
    directions = np.exp(1j * (np.arctan2(y, x) + _CAPILLARY_TURN * turn))
    ink, from_scene = np.zeros((1, *patch.rho.shape), np.float32), view.to_picture.copy()
    from_scene[:2, 2] -= patch.corner
    draw_strokes(ink, from_scene, nodes, strengths, directions, _CAPILLARY_SIZE, (1,), key + 8)
    lines = cv2.GaussianBlur(ink[0], (0, 0), _CAPILLARY_BLUR_MM / view.mm_per_px)
    colours = patch.colours
    colours /= 1 + _column(_CAPILLARY_COLOUR) * (strength * min(scene.drawn["retina.capillaries"], 1) * lines)


def _paint_margin(patch: DiscPatch, scene: Scene) -> None:
    """The ridges of the rim, the scleral crescent, and the broken line of pigment outside that."""
    crescent_turn, pigment_turn = scene.streams.generator("disc margin").normal(0, (0.35, 0.8)).tolist()
    angles, crescent = np.arctan2(patch.y, patch.x), scene.drawn["disc.crescent"]
    beyond, colours = patch.rho - 1, patch.colours
    key = scene.streams.key("disc margin")
    arcs, clumps, bundles = (
        _polar_noise(beyond, angles, grain, key + 8 * number)
        for number, grain in enumerate((_ARC_GRAIN, _ARC_GRAIN, _BUNDLE_GRAIN))
    )
    rim = patch.inside * np.minimum(1.6 * patch.rho, 1) ** 2
    colours *= 1 + _column(_BUNDLE_COLOUR) * (scene.drawn["disc.mottle"] * rim * bundles)
    facing = np.exp(1.6 * (np.cos(angles - crescent_turn) - 1))
    width = _CRESCENT_WIDTHS[0] + _CRESCENT_WIDTHS[1] * crescent * facing
    across = (beyond + _RAGGED * clumps) / width - 0.4
    colours += _column(_CRESCENT_COLOUR) * (min(crescent, 1.3) * (0.25 + facing) * np.exp(-2.5 * across**2))
    zone = (_ARC_ALL_ROUND + facing) * np.exp(-((beyond / _ARC_WIDTH - 0.5) ** 2))
    colours += _column(_ARC_COLOUR) * (scene.drawn["disc.mottle"] * zone * arcs)
    line = (
        1.5 * (np.cos(angles - pigment_turn) - 1) - ((beyond - width + _RAGGED * arcs) / _PIGMENT_WIDTH) ** 2
    )
    colours /= 1 + _column(_PIGMENT_COLOUR) * (
        np.tanh(scene.drawn["disc.pigment"]) * np.exp(line + _PIGMENT_CLUMPS * np.minimum(clumps, 1))
    )


def _polar_noise(beyond: np.ndarray, angles: np.ndarray, grain: tuple[float, int], key: int) -> np.ndarray:
    """Of about unit variance. ``grain`` is a cell's extent in radii, and the number of cells in a turn."""
    extent, count = grain
    columns, rows = (angles + np.pi) * np.float32(count / np.pi) + 4, 2 * beyond / np.float32(extent) + 48
    table = refined(np.pad(white_noise(key, (1, 48, count)), ((0, 0), (0, 0), (2, 2)), "wrap"))[0]
    return cv2.remap(1.6 * table, columns, rows, cv2.INTER_LINEAR)
