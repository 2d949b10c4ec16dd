"""The courses that the first vessels follow: stems, temporal arcades, nasal trunks and macular vessels."""

from typing import NamedTuple

import numpy as np

from fundusforge.generator.tissue import Numbers
from fundusforge.generator.vessels.atlas import FOVEA_MM, VIEW_RADIUS_MM

STEP_MM = 0.1  # between the nodes of a tree

# The places of some guides in the list. Each pair of arcades is superior, inferior.
STEMS, VEIN_ARCADES, ARTERY_ARCADES, MACULAR_ARTERY = [0, 3], (1, 2), (4, 5), 6

# Our own choices, set against HRF's artery/vein maps.
_STEM_NODES = 3
_LANE = 0.9  # a guide's a over the one that is then measured on the widest artery
_ABOVE_FOVEA_NODE = 64  # about where an arcade passes the fovea
_GREAT_NODES = (6, 46)  # along an arcade, where its great branch leaves it
_INNER_LANE_MM, _OUTER_LANE = (1.5, 2.6), (1.4, 1.8)  # height above the fovea; a multiple of the arcades'
_ARCH_MM = (3.5, 11.0)  # over which the inner branch would come down to the raphe
_LANE_GAP_MM, _PARTING_MM = 1.7, 2.2
_NASAL_BEARINGS_DEG = np.array([106, 132, 163])
_LEVELS_OFF = (1.05, 0.25)  # x at which an arcade stops rising, in disc-fovea distances; SD of its logarithm
# The slope toward the fovea with which an arcade leaves the disc: its mean by side, its SD, and its reach.
_LEANS, _LEAN_SD, _LEAN_MM = {-1: -0.29, 1: -0.14}, 0.14, 4.0
_TURN_BACK = (0.08, 0.15)  # mean and SD of the slope with which it then returns toward the raphe
_DIVISION_NODES = (2, 7)  # a trunk gives off its nasal branch early, in the cup, or late, at the rim

_SQUARES = np.linspace(0, 1, 50) ** 2  # where curves are sampled: most closely near the disc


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
    spread = trees.artery_arcade.log_sd * rng.normal(size=2).clip(-1.7, 1.3)
    artery_arcades_mm = _LANE * trees.artery_arcade.a_mm * np.exp(spread)
    guides: list[Guide] = []
    for kind, fork, arcades_mm in ((1, vein_fork, vein_arcades_mm), (0, artery_fork, artery_arcades_mm)):
        stem = fork + STEP_MM * np.exp(1j * rng.normal(0, 0.4)) * np.arange(_STEM_NODES)[::-1]
        arcades = [_arcade(fork, side, a_mm, rng) for side, a_mm in zip((-1, 1), arcades_mm, strict=True)]
        root = len(guides)
        guides += [Guide(stem, kind, -1, 0), *(Guide(a, kind, root, _STEM_NODES - 1) for a in arcades)]

    def add_spoke(parent: int, node: int, bearing_deg: float, reach_mm: float) -> None:
        """A guide that swings from its parent onto a ray from the disc's centre, in the parent's half."""
        course, kind = guides[parent][:2]
        along = reach_mm * _SQUARES
        ray = along * np.exp(1j * np.radians(bearing_deg) * np.sign(course[-1].imag))
        guides.append(
            Guide(_even(course[node + 1] * (0.3 + 0.7 * np.exp(-along / 1.5)) + ray), kind, parent, node)
        )

    divisions = rng.integers(*_DIVISION_NODES, size=len(guides)).tolist()
    add_spoke(ARTERY_ARCADES[rng.integers(2)], 0, rng.uniform(0, 20), rng.uniform(2.7, 3.5))
    vein = VEIN_ARCADES[rng.integers(2)]
    add_spoke(
        vein, 0 if divisions[vein] > 4 else divisions[vein] + 2, rng.uniform(0, 25), rng.uniform(2.4, 3.3)
    )
    for half in zip(VEIN_ARCADES, ARTERY_ARCADES, strict=True):
        # Round the nasal side arteries and veins take turns; which comes first is chance.
        bearings = _NASAL_BEARINGS_DEG + rng.normal(0, (9, 7, 5))
        first, second = rng.permutation(half).tolist()
        add_spoke(second, divisions[second], bearings[1], VIEW_RADIUS_MM - 1)
        add_spoke(first, divisions[first], bearings[0], VIEW_RADIUS_MM - 1)
        add_spoke(first, 1, bearings[2], rng.uniform(0.5, 0.8) * VIEW_RADIUS_MM)
        guides += _great_branches(guides, half, rng)
    return guides


def _great_branches(guides: list[Guide], arcades: tuple[int, int], rng: np.random.Generator) -> list[Guide]:
    """One half's early divisions: toward the periphery, and above the macula if the arcades leave room."""
    heights = [abs(guides[arcade].course[_ABOVE_FOVEA_NODE].imag) for arcade in arcades]
    inner, outer = np.array(arcades)[np.argsort(heights + rng.normal(0, 0.5, 2))].tolist()
    lanes = [(outer, max(heights) * rng.uniform(*_OUTER_LANE))]
    if (lane_mm := rng.uniform(*_INNER_LANE_MM)) < min(heights) - _LANE_GAP_MM:
        lanes.append((inner, lane_mm))
    branches = []
    for arcade, height_mm in lanes:
        (course, kind, _, _), node = guides[arcade], int(rng.integers(*_GREAT_NODES))
        rest = course[node + 1 :]
        stretch = height_mm / abs(course[_ABOVE_FOVEA_NODE].imag) - 1
        parting = 1 - np.exp(-STEP_MM * np.arange(len(rest)) / _PARTING_MM)
        moved = rest + parting * stretch * (1j * rest.imag - 0.5 * (stretch > 0) * rest.real)
        if stretch < 0:  # it arches over the macula and comes down toward the raphe
            beyond = np.maximum(moved.real - 0.8 * FOVEA_MM, 0) / rng.uniform(*_ARCH_MM)
            moved = (moved.real + 1j * moved.imag * (1 - beyond**2))[beyond < 0.8]
        within = np.minimum(np.abs(moved), np.abs(moved - FOVEA_MM)) < VIEW_RADIUS_MM
        branches.append(Guide(_even(moved[within]), kind, arcade, node))
    return branches


def _arcade(fork: complex, side: int, a_mm: float, rng: np.random.Generator) -> np.ndarray:
    """The parabola y^2 = 4ax from the disc, which levels off and turns back beyond the fovea."""
    x = (FOVEA_MM + 0.85 * VIEW_RADIUS_MM) * _SQUARES
    level = FOVEA_MM * _LEVELS_OFF[0] * np.exp(rng.normal(0, _LEVELS_OFF[1]))
    y = np.sqrt(4 * a_mm * x / (1 + (x / level) ** 4) ** 0.25)
    y *= np.exp(-rng.normal(*_TURN_BACK) / 4 * np.logaddexp(0, x - level - 1))
    lean = rng.normal(_LEANS[side], _LEAN_SD) * y - fork.real * np.tanh(y / 0.8)
    lean *= np.exp(-((y / _LEAN_MM) ** 2))
    return _even(fork + x + lean + 1j * side * y)


def _even(curve: np.ndarray) -> np.ndarray:
    along = np.zeros(len(curve))
    np.abs(curve[1:] - curve[:-1]).cumsum(out=along[1:])
    return np.interp(np.arange(0, along[-1], STEP_MM), along, curve)
