"""The courses that the first vessels follow: stems, temporal arcades, nasal trunks and macular vessels."""

from typing import NamedTuple

import numpy as np

from fundusforge.generator.tissue import Numbers
from fundusforge.generator.vessels.atlas import ARCADE_MM, FOVEA_MM, VIEW_RADIUS_MM

STEP_MM = 0.1  # between the nodes of a tree

# The places of some guides in the list. Each pair is superior, inferior.
VEIN_ARCADES, ARTERY_ARCADES, MACULAR_ARTERY = (1, 2), (4, 5), 6

_STEM_NODES = 3
_LEVELS_OFF = (0.95, 0.25)  # x at which an arcade stops rising, in disc-fovea distances; SD of its logarithm
_TURN_BACK = (0.08, 0.15)  # mean and SD of the slope with which it then returns toward the raphe
_DIVISION_NODES = (2, 9)  # a trunk gives off its nasal branch early, in the cup, or late, at the rim


class Guide(NamedTuple):
    """Complex places `STEP_MM` apart, for a vessel that leaves node ``node`` of guide ``parent``, or -1."""

    course: np.ndarray
    kind: int
    parent: int
    node: int


def draw_guides(vein_arcades_mm: np.ndarray, trees: Numbers, rng: np.random.Generator) -> list[Guide]:
    """The guides of both trees, each after its parent."""
    vein_fork = complex(rng.normal(-0.16, 0.07), rng.normal(0, 0.12))
    artery_fork = vein_fork + complex(-rng.uniform(0.08, 0.22), rng.normal(0, 0.14))
    openness = trees.artery_arcade.ratio * np.exp(
        trees.artery_arcade.log_sd * rng.normal(size=2).clip(-1.6, 1.3)
    )
    guides: list[Guide] = []
    for kind, fork, ratios in ((1, vein_fork, vein_arcades_mm / ARCADE_MM), (0, artery_fork, openness)):
        stem = fork + STEP_MM * np.exp(1j * rng.normal(0, 0.4)) * np.arange(_STEM_NODES)[::-1]
        arcades = [_arcade(fork, side, ARCADE_MM * r, rng) for side, r in zip((-1, 1), ratios, strict=True)]
        root = len(guides)
        guides += [Guide(stem, kind, -1, 0), *(Guide(a, kind, root, _STEM_NODES - 1) for a in arcades)]

    def add_spoke(arcade: int, node: int, bearing_deg: float, reach_mm: float) -> None:
        course, kind = guides[arcade][:2]
        along = np.arange(0, reach_mm, STEP_MM)
        ray = along * np.exp(1j * np.radians(bearing_deg) * np.sign(course[-1].imag))
        guides.append(Guide(_even(course[node + 1] * np.exp(-along / 2.5) + ray), kind, arcade, node))

    add_spoke(ARTERY_ARCADES[rng.integers(2)], 0, rng.uniform(0, 20), rng.uniform(1.5, 2.8))
    add_spoke(VEIN_ARCADES[rng.integers(2)], 0, rng.uniform(0, 25), rng.uniform(1.2, 2.2))
    for arcades in zip(VEIN_ARCADES, ARTERY_ARCADES, strict=True):
        bearings = rng.permutation([116, 136]) + rng.normal(0, 8) + rng.normal(0, 4, 2)
        for arcade, bearing in zip(arcades, bearings, strict=True):
            add_spoke(arcade, int(rng.integers(*_DIVISION_NODES)), bearing, VIEW_RADIUS_MM - 1)
    return guides


def _arcade(fork: complex, side: int, a_mm: float, rng: np.random.Generator) -> np.ndarray:
    """The parabola y^2 = 4ax from the disc, which levels off and turns back beyond the fovea."""
    x = (FOVEA_MM + 0.85 * VIEW_RADIUS_MM) * np.linspace(0, 1, 60) ** 2
    level = FOVEA_MM * _LEVELS_OFF[0] * np.exp(rng.normal(0, _LEVELS_OFF[1]))
    y = np.sqrt(4 * a_mm * x / (1 + (x / level) ** 4) ** 0.25)
    y *= np.exp(-rng.normal(*_TURN_BACK) / 4 * np.logaddexp(0, x - level - 1))
    lean = rng.normal(0.14, 0.22) * y * np.exp(-((y / 2.6) ** 2))
    return _even(fork + x + lean + 1j * side * y)


def _even(curve: np.ndarray) -> np.ndarray:
    along = np.append(0, np.cumsum(np.abs(np.diff(curve))))
    return np.interp(np.arange(0, along[-1], STEP_MM), along, curve)
