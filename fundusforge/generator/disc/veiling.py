"""What the disc does to the look of the vessels that cross it."""

from dataclasses import dataclass

import numpy as np

from fundusforge.generator.disc.cup import cup_depth, waves
from fundusforge.generator.disc.outline import at_bearings, rising
from fundusforge.generator.scene import Scene
from fundusforge.geometry.graph import ARTERY, VEIN

_LIP_MM = 0.04  # a vessel passes under the rim within this
_SUNKEN_MM = (0.03, 0.08)  # calibres
_BURIED_FROM_SD = {ARTERY: 0.5, VEIN: -0.2}  # veins lie deeper, so the rim hides more of them


@dataclass(frozen=True)
class Veil:
    """(N,) factors on the darkness and on the reflex, and half the width of the blur that depth adds."""

    darkness: np.ndarray
    reflex: np.ndarray
    blur_mm: np.ndarray


def veil_vessels(scene: Scene, chosen: np.ndarray) -> Veil:
    """The veil over the ``chosen`` points of the scene's vessels.

    Each tree rises out of the nerve and crosses the floor out of focus. Some vessels then vanish under the
    lip of the rim, and come out at the contour.
    """
    look, graph, drawn = scene.tissue.disc.vessels, scene.vasculature.graph, scene.drawn
    veil = Veil(np.ones(len(chosen)), np.ones(len(chosen)), np.zeros(len(chosen)))
    on_disc = scene.disc.radii(*graph.points[chosen].T) < 1.1
    near = chosen[on_disc]
    x, y = graph.points[near].T
    radii, angles, cup_rho = scene.disc.radii(x, y), np.arctan2(y, x), scene.disc.cup_rho(x, y)
    depth = cup_depth(cup_rho, angles, drawn, scene.streams)

    segments = np.searchsorted(graph.offsets, near, "right") - 1
    kinds, lip = graph.kinds[segments], np.zeros(len(near))
    for kind, least in _BURIED_FROM_SD.items():
        overhang = rising(waves(scene.streams, f"rim's lip {kind}", range(2, 9)) - least)
        lip[kinds == kind] = at_bearings(overhang, angles[kinds == kind])
    inward_mm = np.hypot(x, y) * (1 / np.maximum(cup_rho, 1e-6) - 1)
    lip *= rising(inward_mm / _LIP_MM) * (1 - rising(inward_mm / look.buried_mm))
    # The central stems lie in the nerve. An artery's branches come straight up, and a vein's at a slant.
    central = (scene.vasculature.parents[segments] < 0) & (radii < 0.6)
    risen = scene.vasculature.from_root[near] / look.buried_mm
    risen *= np.select([kinds == VEIN, central], [0.8, 0.3], 4)
    buried = np.maximum(lip, np.exp(-risen))
    hidden = np.maximum(lip, np.exp(-3 * risen))

    # Thin vessels run within the nerve's tissue, and are half buried all the way.
    sunken = rising((1.1 - radii) / 0.3) * np.interp(graph.widths[near], _SUNKEN_MM, (0.45, 0))
    veil.darkness[on_disc] = 1 - look.hidden_share * np.maximum(hidden, sunken)
    veil.reflex[on_disc] = (1 - buried) * (1 - depth) * np.minimum(radii, 1)
    veil.blur_mm[on_disc] = look.blur_mm * (buried + drawn["disc.depth"] * depth / 3)
    return veil
