"""The first vessels: the stem in the cup, the temporal arcades, the nasal trunks and the disc's own twigs."""

from dataclasses import dataclass

import numpy as np

from fundusforge.generator.disc.outline import Disc
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.vessels.growth import STEP_MM, Tree

# Our own choices, set against HRF's artery/vein maps.
_ARCADE_BEYOND_FOVEA_MM = 4.0
_TURN_BACK = (0.12, 0.31)  # share of its height that an arcade with a = 1 mm gives up by its end
_ARTERY_OPENNESS, _ARTERY_OPENNESS_SD = 0.8, 0.4  # the artery's a over the vein's, and SD of its logarithm
_MEANDER_MM = ((4.5, 0.22), (2.1, 0.12))  # wavelengths, each with the SD of its amplitude
_RIM_BEND_MM = 0.1  # SD of the swerve with which a vessel climbs out of the cup and over the rim
_OUTWARD_FORKS_MM = ((1.0, 4.3), (3.4, 7.0))  # how far along an arcade its two great branches leave it
_TWIG_CHANCE = 0.7
_SIDE_BY_SIDE_MM = 0.3  # how near an artery runs to a vein, except where it crosses
_SIDES = (-1, 1)  # superior, inferior


@dataclass(frozen=True)
class Trunks:
    """The start of one tree, with the last nodes of its arcades (superior first) and other trunks."""

    tree: Tree
    arcade_ends: tuple[int, int]
    other_ends: list[int]


def lay_trunks(drawn: Drawn, disc: Disc, rng: np.random.Generator) -> tuple[Trunks, Trunks]:
    """The trunks of the arterial and of the venous tree."""
    fovea_mm, radius = drawn["eye.disc_fovea_mm"], disc.radius_mm
    openness = np.array([drawn["vessels.upper_arcade_mm"], drawn["vessels.lower_arcade_mm"]])
    # Vessels climb the nasal wall of the cup, so a large cup pushes them aside.
    wall = max(disc.cup_centre_mm.real - (0.9 * disc.cup_ratio + 0.04) * radius, -0.62 * radius)
    vein_fork = complex(wall + rng.normal(0, 0.04), rng.normal(0, 0.12))
    artery_fork = vein_fork + complex(-rng.uniform(0.1, 0.2), rng.normal(0, 0.14))
    # Along the nasal side arteries and veins take turns; which comes first is chance.
    bearings = np.radians([112, 142, 170]) + rng.normal(0, 0.09, (2, 3))
    first = rng.integers(2, size=2)
    veins: list[np.ndarray] = []
    laid = []
    for kind, fork in ((1, vein_fork), (0, artery_fork)):
        stem = fork + complex(rng.uniform(0.1, 0.2), rng.normal(0, 0.07))
        builder = _Builder([stem, fork], [-1, 0], veins)
        spread = np.exp(rng.normal(0, _ARTERY_OPENNESS_SD, 2) * (kind == 0))
        arcades = [
            builder.add(1, _arcade(fork, side, min(max(a, 0.35), 1.6), fovea_mm, rng))
            for side, a in zip(_SIDES, openness * spread * _ARTERY_OPENNESS ** (kind == 0), strict=True)
        ]
        other_ends = []
        for half, (side, arcade) in enumerate(zip(_SIDES, arcades, strict=True)):
            turns = [turn for turn in (2, 1, 0) if (turn + first[half]) % 2 == kind]
            nasal = [side * bearings[half, turn] for turn in turns if turn < 2 or half == first[0]]
            other_ends += _add_nasal_trunks(builder, arcade, nasal, radius, rng)
            other_ends += _add_outward_trunks(builder, arcade, side, rng)
            _add_macular_vessel(builder, arcade, kind == first[half], side, radius, rng)
        veins = builder.paths
        tree = Tree(np.array(builder.places), np.array(builder.parents))
        laid.append(Trunks(tree, (int(arcades[0][-1]), int(arcades[1][-1])), other_ends))
    return laid[1], laid[0]


class _Builder:
    """Collects a tree path by path, keeping each clear of the paths of the other tree."""

    def __init__(self, places: list[complex], parents: list[int], others: list[np.ndarray]) -> None:
        self.places, self.parents = places, parents
        self.paths: list[np.ndarray] = []
        self._others = others

    def add(self, node: int, curve: np.ndarray) -> np.ndarray:
        """Hang a curve that starts at ``node`` on the tree; returns the numbers of its new nodes."""
        path = _even(_beside(_even(curve), self._others) if self._others else curve)
        numbers = len(self.places) + np.arange(len(path) - 1)
        self.places += path[1:].tolist()
        self.parents += [node, *numbers[:-1].tolist()]
        self.paths.append(path)
        return numbers


def _add_nasal_trunks(
    builder: _Builder, arcade: np.ndarray, bearings: list[float], radius: float, rng: np.random.Generator
) -> list[int]:
    """They leave the arcade on the disc, the most horizontal first. Returns their last nodes."""
    ends = []
    for bearing, node in zip(bearings, arcade[1::2] + rng.integers(2), strict=False):
        nodes = builder.add(node, _spoke(builder.places[node], bearing, rng.uniform(5, 8), rng))
        _add_twig(builder, nodes, bearing, radius, rng)
        ends.append(int(nodes[-1]))
    return ends


def _add_outward_trunks(
    builder: _Builder, arcade: np.ndarray, side: int, rng: np.random.Generator
) -> list[int]:
    forks = arcade[np.rint(rng.uniform(*_OUTWARD_FORKS_MM) / STEP_MM).astype(int)]
    places = builder.places
    return [int(builder.add(node, _outward(places[node], places[node + 3], side, rng))[-1]) for node in forks]


def _add_macular_vessel(
    builder: _Builder, arcade: np.ndarray, inner: bool, side: int, radius: float, rng: np.random.Generator
) -> None:
    """A small vessel over the temporal rim: an ``inner`` one near the axis, or one farther up the arcade."""
    node, bearing = arcade[0 if inner else 5], side * rng.uniform(0.1, 0.55) * (0.4 if inner else 1.4)
    nodes = builder.add(node, _spoke(builder.places[node], bearing, radius * rng.uniform(1.4, 2.6), rng))
    _add_twig(builder, nodes, bearing, radius, rng)


def _add_twig(
    builder: _Builder, nodes: np.ndarray, bearing: float, radius: float, rng: np.random.Generator
) -> None:
    """Most vessels of the disc give off a small one, which crosses the rim beside them."""
    chance, turn, reach = rng.random(), rng.choice((-1, 1)) * rng.uniform(0.3, 0.55), rng.uniform(0.7, 1.5)
    node = nodes[rng.integers(1, 4)]
    twig = _meandering(
        builder.places[node] + np.linspace(0, reach * radius, 30) * np.exp(1j * (bearing + turn)), rng
    )
    if chance < _TWIG_CHANCE:
        builder.add(node, twig)


def _arcade(fork: complex, side: int, a_mm: float, fovea_mm: float, rng: np.random.Generator) -> np.ndarray:
    """The parabola y^2 = 4ax from the disc, turned back toward the raphe beyond the fovea."""
    end = fovea_mm + _ARCADE_BEYOND_FOVEA_MM
    x = end * np.linspace(0, 1, 80) ** 2
    late = np.clip((x - 0.45 * fovea_mm) / (end - 0.45 * fovea_mm), 0, 1)
    y = np.sqrt(4 * a_mm * x) * (
        1 - rng.uniform(*_TURN_BACK) * np.sqrt(a_mm) * late * (1.25 - 0.25 * late) * np.tanh(5 * late)
    )
    lean = rng.normal(0.0, 0.22) * y * np.exp(-((y / 1.6) ** 2))
    return _meandering(fork + x + lean + 1j * side * y, rng)


def _spoke(start: complex, bearing: float, reach_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A curve that swings from ``start`` onto the ray from the disc's centre along ``bearing``."""
    along = np.linspace(0, reach_mm, 60)
    return _meandering(start * np.exp(-along / 1.6) + along * np.exp(1j * bearing), rng)


def _outward(start: complex, onward: complex, side: int, rng: np.random.Generator) -> np.ndarray:
    """A branch that leaves an arcade on its outer side, and straightens toward the periphery."""
    along = np.linspace(0, 1, 40)
    leaving = np.angle(onward - start) + side * rng.uniform(0.7, 1.1)
    bearings = leaving + (np.angle(start) + side * rng.uniform(0.25, 0.65) - leaving) * np.tanh(2.5 * along)
    moves = np.exp(1j * bearings[:-1]) * rng.uniform(3, 4.5) * along[1]
    return _meandering(start + np.append(0, np.cumsum(moves)), rng)


def _meandering(curve: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    along = _running_length(curve)
    sway = sum(
        rng.normal(0, sd) * np.sin(2 * np.pi * (along / (wavelength * rng.uniform(0.8, 1.25)) + rng.random()))
        for wavelength, sd in _MEANDER_MM
    )
    swerve = rng.normal(0, _RIM_BEND_MM) * np.sin(along * rng.uniform(4, 7)) * np.exp(-((along / 1.1) ** 2))
    return curve + (sway * (1 - np.exp(-((along / 1.5) ** 2))) + swerve) * _normals(curve)


def _beside(path: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """Push a path sideways where it would lie on another, so that it runs beside it or crosses it cleanly."""
    places = np.concatenate(others)
    normals = np.concatenate([_normals(other) for other in others])
    gaps = path[:, None] - places
    nearest = np.argmin(gaps.real**2 + gaps.imag**2, axis=1)
    gap, normal = path - places[nearest], normals[nearest]
    push = np.tanh((gap * normal.conj()).real / 0.02) * np.exp(-np.abs(gap) / _SIDE_BY_SIDE_MM) * normal
    push = np.convolve(push, (0.1, 0.25, 0.3, 0.25, 0.1))[2:-2]
    return path + _SIDE_BY_SIDE_MM * push * np.minimum(np.arange(len(path)) / 12, 1)


def _normals(curve: np.ndarray) -> np.ndarray:
    tangents = np.concatenate([curve[1:2] - curve[:1], curve[2:] - curve[:-2], curve[-1:] - curve[-2:-1]])
    return 1j * tangents / np.abs(tangents)


def _running_length(curve: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(np.abs(curve[1:] - curve[:-1]))])


def _even(curve: np.ndarray) -> np.ndarray:
    """The curve with its nodes STEP_MM apart."""
    along = _running_length(curve)
    return np.interp(np.arange(0, along[-1], STEP_MM), along, curve)
