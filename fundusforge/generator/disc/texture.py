"""The disc's fine structure: mottle, capillaries, the lamina's pores, and the ring and pigment round it."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.generator.disc.cup import waves
from fundusforge.generator.disc.outline import BEARINGS, at_bearings, rising
from fundusforge.generator.scene import Scene

_CELLS, _STEPS = 48, 4  # a table of noise repeats after this many cells, each of this many samples


@dataclass(frozen=True)
class DiscPatch:
    """The part of a picture round the disc: its (3, h, w) ``colours``, and (h, w) maps.

    ``x`` and ``y`` are in mm. ``inside`` passes from 1 to 0 at the disc's edge, and ``depth`` is the cup's.
    """

    colours: np.ndarray
    x: np.ndarray
    y: np.ndarray
    angles: np.ndarray
    rho: np.ndarray
    inside: np.ndarray
    depth: np.ndarray
    mm_per_px: float


def blood_colour(scene: Scene) -> np.ndarray:
    """(3, 1, 1) what a little more blood in the tissue takes from each channel, against green."""
    return np.array([scene.tissue.disc.texture.red_share, 1, 1], np.float32)[:, None, None]


def add_disc_texture(patch: DiscPatch, scene: Scene) -> None:
    """Add all of it to the patch's colours."""
    look, rng, colours = scene.tissue.disc.texture, scene.streams.generator("disc texture"), patch.colours
    pores, capillaries = np.minimum(rng.lognormal(-0.2, 0.6, 2), 2).tolist()
    coarse = _noise(rng, patch.x / (4 * look.pore_mm), patch.y / (4 * look.pore_mm))
    fine = _noise(rng, patch.x / look.pore_mm + 0.4 * coarse, patch.y / look.pore_mm)
    fine *= min(look.pore_mm / patch.mm_per_px / 2, 1)
    blood = look.mottle_share * scene.drawn["disc.mottle"] * (coarse + 0.7 * fine) * patch.inside
    # The lamina shows only where no nerve fibres cover it.
    lamina = patch.depth**4 * rising(0.5 + 0.3 * coarse) * min(pores * scene.drawn["disc.mottle"], 1.8)
    colours *= 1 - look.pore_share * lamina * np.tanh(fine - 0.3)
    _paint_margin(patch, scene, coarse, fine)
    if patch.mm_per_px < 2 * look.capillary_mm:
        lines = _capillaries(patch, rng, look.capillary_mm, coarse)
        blood += look.capillary_share * capillaries * min(scene.drawn["retina.capillaries"], 1) * lines
    colours *= 1 - blood_colour(scene) * blood


def _capillaries(
    patch: DiscPatch, rng: np.random.Generator, width_mm: float, bends: np.ndarray
) -> np.ndarray:
    """Winding lines where a noise with a radial grain passes zero. They are texture, and not truth."""
    turns = (patch.angles + 0.025 * bends) * (_CELLS / 2 / np.pi)
    field, shown = _noise(rng, 2.5 * patch.rho, turns), _noise(rng, 2 * patch.rho, turns)
    slope = cv2.magnitude(*(cv2.Sobel(field, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))))
    width_px = width_mm / patch.mm_per_px
    lines = np.clip(1 - np.abs(field) / (slope * max(width_px, 1) + 1e-6), 0, 1) * min(width_px, 1)
    return (
        lines * rising(0.6 * shown + 0.3 * np.cos(patch.angles)) * rising(3 * patch.rho - 0.6) * patch.inside
    )


def _paint_margin(patch: DiscPatch, scene: Scene, coarse: np.ndarray, fine: np.ndarray) -> None:
    """The scleral ring, which widens into a crescent, and the broken line of pigment outside that."""
    look, crescent, colours = scene.tissue.disc.margin, scene.drawn["disc.crescent"], patch.colours
    crescent_turn, pigment_turn = scene.streams.generator("disc margin").normal(0, (0.35, 0.8)).tolist()
    facing = np.exp(1.6 * (np.cos(BEARINGS - crescent_turn) - 1) + 0.2 * waves(scene.streams, "crescent"))
    width = at_bearings(look.ring_radii + look.crescent_radii * crescent * facing, patch.angles)
    beyond = patch.rho - 1 + 0.006 * coarse
    bared = scene.drawn["disc.glaucoma"] / 2  # the ring shows all round once its nerve fibres are gone
    ring = np.exp(-2.5 * (beyond / width - 0.3) ** 2) * (1 + 0.1 * fine)
    ring *= at_bearings(look.ring_share * (min(crescent, 1.3) * (0.25 + facing) + bared), patch.angles)
    arcs = 1.5 * (np.cos(BEARINGS - pigment_turn) - 1) + 0.5 * waves(scene.streams, "pigment", range(3, 14))
    outward = (beyond - width) / look.ring_radii / 1.5
    # Beyond the line, the pigment thins out in patches.
    patches = (
        rising(0.5 + 0.4 * coarse) * rising(1 + outward) * np.exp(-np.abs(beyond - width) / look.fringe_radii)
    )
    line = np.exp(at_bearings(arcs, patch.angles) + 0.3 * fine) * np.maximum(np.exp(-(outward**2)), patches)
    line *= rising((1.5 - patch.rho) / 0.2) * look.pigment_share * float(np.tanh(scene.drawn["disc.pigment"]))
    blood = blood_colour(scene)
    colours *= (1 + blood * ring) / (1 + (1.4 - blood) * line)


def _noise(rng: np.random.Generator, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Smooth noise of about unit variance, at places given in cells."""
    table = np.pad(rng.standard_normal((_CELLS, _CELLS), np.float32), 2, "wrap")
    table = cv2.resize(table, None, fx=_STEPS, fy=_STEPS, interpolation=cv2.INTER_CUBIC)
    table = table[2 * _STEPS : -2 * _STEPS, 2 * _STEPS : -2 * _STEPS]
    middle = _CELLS * _STEPS / 2
    places = _STEPS * columns + middle, _STEPS * rows + middle
    return cv2.remap(1.15 * table, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
