"""The fine structure of the disc: the lamina's pores, capillaries, and the crescent and pigment at its edge."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.generator.lattice import Window
from fundusforge.generator.noise import white_noise
from fundusforge.generator.scene import Scene
from fundusforge.generator.strokes import draw_strokes
from fundusforge.generator.view import View

# Tuned against HRF. Colours are grey levels, or shares of the light where they darken.
_MOTTLE_MM = (0.014, 0.03, 0.11)
_MOTTLE_COLOURS = ((0.8, 0.82, 0.73), (2.19, 1.79, 0.54), (-3.0, 1.63, -1.44))
_TINTS = (
    (0.6, 0.39, 0.61),
    (3.08, -0.55, -0.81),
    (4.0, 0.18, -1.52),
)  # a second, independent noise at each size
_CUP_MOTTLE = (0.91, 1.2, 1.44)  # how much more of each the cup has
_PORE_MM, _PORE_SDS, _PORE_REACH = 0.016, 0.52, 0.77  # they are noise beyond these SDs, within this cup rho
_PORE_COLOUR, _PORE_SPREAD = (0.0196, 0.057, 0.094), 0.6  # the last is the SD of its logarithm between eyes
_CAPILLARY_SIZE = (0.3, 0.008, 0.22)  # length and width in mm, and bend
_CAPILLARY_SDS, _CAPILLARY_TURN, _CAPILLARY_BLUR_MM = 0.88, 0.462, 0.00358
_CAPILLARY_COLOUR, _CAPILLARY_SPREAD = (0.0085, 0.131, 0.138), 0.83
_MOST_CAPILLARIES = 1.8
_CAPILLARY_SIDE = 0.76  # more show on the temporal side, where the nerve fibres are thin
_CRESCENT_COLOUR, _CRESCENT_WIDTHS = (31.8, 40.8, 9.8), (0.0219, 0.081)  # in radii: least, and more by size
_PIGMENT_COLOUR, _PIGMENT_WIDTH, _PIGMENT_CLUMPS = (0.423, 0.181, 0.184), 0.0396, 0.473
_RAGGED = 0.008  # radii
_ARC_COLOUR, _ARC_WIDTH = (13.3, 2.48, 3.02), 0.1  # streaks that follow the edge
_ARC_GRAIN = (0.0265, 72)  # their width in radii, and how many lie end to end round the disc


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

    def noises(number: int, size_mm: float) -> np.ndarray:
        """(h, w, 2) unit noise, drawn on the coarsest lattice that can hold it."""
        window = _window(scene, int(size_mm > 0.06) * 2)
        left, top = window.to_scene[:2, 2].tolist()
        fields = cv2.merge([window.smooth_noise(key + 16 * number + 8 * part, size_mm) for part in range(2)])
        columns, rows = (patch.x - left) / window.pitch_mm, (patch.y - top) / window.pitch_mm
        return cv2.remap(fields, columns, rows, cv2.INTER_LINEAR)

    colours = patch.colours
    for number, (size_mm, more) in enumerate(zip(_MOTTLE_MM, _CUP_MOTTLE, strict=True)):
        mixing = np.array([_MOTTLE_COLOURS[number], _TINTS[number]], np.float32).T
        mottle = cv2.transform(noises(number, size_mm), strength * mixing)
        colours += mottle.transpose(2, 0, 1) * (patch.inside * (1 + more * patch.cup))
    holes = np.tanh(np.maximum(noises(3, _PORE_MM)[..., 0] - _PORE_SDS, 0))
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
    """The scleral crescent on the temporal side, and the broken line of pigment outside it."""
    crescent_turn, pigment_turn = scene.streams.generator("disc margin").normal(0, (0.35, 0.8)).tolist()
    angles, crescent = np.arctan2(patch.y, patch.x), scene.drawn["disc.crescent"]
    beyond, colours = patch.rho - 1, patch.colours
    arcs, clumps = _polar_noise(beyond, angles, scene.streams.key("disc margin"))
    facing = np.exp(1.6 * (np.cos(angles - crescent_turn) - 1))
    width = _CRESCENT_WIDTHS[0] + _CRESCENT_WIDTHS[1] * crescent * facing
    across = (beyond + _RAGGED * clumps) / width - 0.4
    colours += _column(_CRESCENT_COLOUR) * (min(crescent, 1.3) * (0.25 + facing) * np.exp(-2.5 * across**2))
    zone = (0.3 + facing) * np.exp(-((beyond / _ARC_WIDTH - 0.5) ** 2))
    colours += _column(_ARC_COLOUR) * (scene.drawn["disc.mottle"] * zone * arcs)
    line = (
        1.5 * (np.cos(angles - pigment_turn) - 1) - ((beyond - width + _RAGGED * arcs) / _PIGMENT_WIDTH) ** 2
    )
    colours /= 1 + _column(_PIGMENT_COLOUR) * (
        scene.drawn["disc.pigment"] * np.exp(line + _PIGMENT_CLUMPS * clumps)
    )


def _polar_noise(beyond: np.ndarray, angles: np.ndarray, key: int) -> list[np.ndarray]:
    """Two noises, drawn out along the disc's edge."""
    width, count = _ARC_GRAIN
    columns, rows = angles * np.float32(count / (2 * np.pi)), beyond / np.float32(width)
    tables = white_noise(key, (2, 32, count))
    return [cv2.remap(table, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP) for table in tables]
