"""Where the vessels run: trees that grow from their trunks toward retina which has no vessel yet.

Pass after pass, with a shrinking gap, each place that is too far from an artery or a vein gets a branch
from the point of that tree which reaches it best. Calibres and fine shape come later (`centrelines`).
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from fundusforge.generator.lattice import Window, fibre_directions

STEP_MM = 0.12  # between the nodes of a tree
FOVEAL_ZONE_MM = 0.38  # radius that no vessel enters
VIEW_RADIUS_MM = 10.7  # trees fill this far from the disc and from the fovea: a 60 degree view and a margin

# The rest are our own choices, set so that masks of phantoms measure like HRF's.
_PASSES = np.array([6.0, 4.2, 3.0, 2.2, 1.65, 1.27, 1.0])  # gaps, in units of the final one
_PLACES = 5000  # random places that ask for a vessel
_MACULAR_TIPS = 14  # more of them, in a ring round the foveal zone
_OTHER_KIND_GAP = 0.42  # a tip keeps this share of the gap from vessels of the other kind
_OWN_CLEARANCE_MM = 0.2  # a new branch keeps this far from its own tree, once it has left it
_FORK_SPACING = 2  # nodes kept free on each side of a bifurcation
_MACULA_MM = 2.3
_TRIES = 4
_CAPACITY = 12000  # nodes of one tree
_GRID = Window().at_level(3)  # on which distances to the trees are kept
_GRID_PITCH_MM = _GRID.pitch_mm
_GRID_X_MM, _GRID_Y_MM = _GRID.to_scene[:2, 2].tolist()


@dataclass(frozen=True)
class Tree:
    """Nodes as complex x + iy in mm, each after its parent. The root is node 0, with parent -1."""

    places: np.ndarray
    parents: np.ndarray


def grow(
    trunks: tuple[Tree, Tree], disc_radius_mm: float, fovea_mm: float, gap_mm: float, rng: np.random.Generator
) -> tuple[list[Tree], np.ndarray]:
    """The arterial and the venous tree, and for each a map that `clearances` reads.

    The trunks' nodes keep their numbers.
    """
    wishes, gaps = _wishes(disc_radius_mm, fovea_mm, gap_mm, rng)
    places = np.zeros((2, _CAPACITY), np.complex128)
    parents = np.zeros((2, _CAPACITY), np.int64)
    counts = np.array([len(trunk.places) for trunk in trunks])
    for kind, trunk in enumerate(trunks):
        places[kind, : counts[kind]], parents[kind, : counts[kind]] = trunk.places, trunk.parents
    flow = fibre_directions(*Window().coordinates(), fovea_mm).astype(np.complex128)
    shapes = rng.standard_normal((len(wishes), 4))
    distances = np.full((2, *_GRID.shape), 1e4, np.float32)
    _grow(places, parents, counts, distances, wishes, gaps, shapes, flow, disc_radius_mm, fovea_mm)
    return [Tree(places[kind, :count], parents[kind, :count]) for kind, count in enumerate(counts)], distances


def clearances(squared: np.ndarray, places: np.ndarray) -> np.ndarray:
    """How far complex places are from a tree, in mm, up to about the final gap."""
    columns, rows = np.rint(_GRID.to_nodes(np.column_stack([places.real, places.imag]))).astype(np.intp).T
    return np.sqrt(squared[rows.clip(0, len(squared) - 1), columns.clip(0, squared.shape[1] - 1)])


def _wishes(
    disc_radius_mm: float, fovea_mm: float, gap_mm: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Places that ask for a vessel, and the gap that each will tolerate: least round the macula."""
    turns = (np.arange(_MACULAR_TIPS) + rng.uniform(0, 0.8, _MACULAR_TIPS)) / _MACULAR_TIPS
    ring = fovea_mm + FOVEAL_ZONE_MM * rng.uniform(1.25, 1.9, _MACULAR_TIPS) * np.exp(2j * np.pi * turns)
    x, y = rng.uniform((-VIEW_RADIUS_MM, -VIEW_RADIUS_MM), (16.2, VIEW_RADIUS_MM), (_PLACES, 2)).T
    places = x + 1j * y
    from_disc, from_fovea = np.abs(places), np.abs(places - fovea_mm)
    wanted = np.minimum(from_disc, from_fovea) < VIEW_RADIUS_MM
    wanted &= (from_disc > 1.15 * disc_radius_mm) & (from_fovea > 1.9 * FOVEAL_ZONE_MM)
    places = np.concatenate([ring, places[wanted]])
    return places, gap_mm * np.interp(np.abs(places - fovea_mm), (0.5, 2.5, 6, 11), (0.68, 0.78, 1.1, 1.45))


@njit(inline="always")
def _length(vector: complex) -> float:
    return np.sqrt(vector.real**2 + vector.imag**2) + 1e-12


@njit(inline="always")
def _cosine(first: complex, second: complex) -> float:
    return first.real * second.real + first.imag * second.imag


@njit(inline="always")
def _lookup(grid: np.ndarray, place: complex, pitch_mm: float) -> float:
    row = int((place.imag - _GRID_Y_MM) / pitch_mm + 0.5)
    column = int((place.real - _GRID_X_MM) / pitch_mm + 0.5)
    return grid[min(max(row, 0), grid.shape[0] - 1), min(max(column, 0), grid.shape[1] - 1)]


@njit(cache=True, nogil=True, fastmath=True)
def _stamp(squared: np.ndarray, place: complex, reach_mm: float) -> None:
    """Lower a grid of squared distances round a new node."""
    x, y = (place.real - _GRID_X_MM) / _GRID_PITCH_MM, (place.imag - _GRID_Y_MM) / _GRID_PITCH_MM
    reach = reach_mm / _GRID_PITCH_MM + 1
    left, right = max(int(x - reach), 0), max(int(x + reach) + 1, 0)
    for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, squared.shape[0])):
        line, down, first = squared[row, left:right], np.float32((row - y) ** 2), np.float32(left - x)
        for column in range(len(line)):
            across = first + np.float32(column)
            line[column] = min(line[column], (across * across + down) * np.float32(_GRID_PITCH_MM**2))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _obstacles(
    place: complex,
    travelled_mm: float,
    own: np.ndarray,
    other: np.ndarray,
    fovea_mm: float,
    keep_out_mm: float,
) -> float:
    """The cost of passing through a place: prohibitive on the own tree, the foveal zone and the raphe."""
    clearance = min(_OWN_CLEARANCE_MM, 0.4 * travelled_mm - 0.05)
    if clearance > 0 and _lookup(own, place, _GRID_PITCH_MM) < clearance**2:
        return 1e3
    if _length(place - fovea_mm) < keep_out_mm:
        return 1e3
    cost = 1.0 if _lookup(other, place, _GRID_PITCH_MM) < 0.17**2 else 0.0
    return cost + (1.5 if place.real > fovea_mm and abs(place.imag) < 0.15 else 0.0)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _route(
    start: complex, leaving: complex, goal: complex, arriving: complex, shape: np.ndarray, path: np.ndarray
) -> int:
    """Fill ``path`` with a meandering Hermite curve from just after ``start``; returns its node count."""
    chord = goal - start
    length = _length(chord)
    count = min(max(int(1.05 * length / STEP_MM + 0.5), 2), len(path))
    waves = length / (2.0 + 0.35 * min(abs(shape[3]), 2.0))
    sway = min(length, 2.5) / length * 1j * chord
    for node in range(count):
        t = (node + 1) / count
        place = (
            start + chord * t * t * (3 - 2 * t) + length * t * (1 - t) * (leaving * (1 - t) - arriving * t)
        )
        meander = 0.06 * shape[0] + 0.08 * np.sin(2 * np.pi * (waves * t + shape[1]))
        path[node] = place + sway * meander * np.sin(np.pi * t) ** 1.5 if t < 1 else goal
    return count


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _grow(
    places: np.ndarray,
    parents: np.ndarray,
    counts: np.ndarray,
    squared: np.ndarray,
    wishes: np.ndarray,
    gaps: np.ndarray,
    shapes: np.ndarray,
    flow: np.ndarray,
    disc_radius_mm: float,
    fovea_mm: float,
) -> None:
    travelled = np.zeros(places.shape)  # from the root
    beyond = np.zeros(places.shape)  # how far the vessel that a node was laid with runs on
    children = np.zeros(places.shape, np.int64)
    onward = np.zeros(places.shape, np.int64)  # a node's first child
    closed = np.zeros(places.shape, np.bool_)  # too near a bifurcation to start another
    costs, path = np.empty(_CAPACITY), np.empty(200, np.complex128)
    known = np.zeros(2, np.int64)  # nodes whose records above are filled in
    for factor in _PASSES:
        reach = 1.05 * factor * gaps.max()
        for turn in range(2 * len(wishes)):
            for tree in range(2):
                for node in range(known[tree], counts[tree]):
                    _stamp(squared[tree], places[tree, node], reach if node % 3 == 0 or factor < 2 else 0.6)
                    _enrol(node, places[tree], parents[tree], travelled[tree], children[tree], onward[tree])
                    if node and children[tree, parents[tree, node]] == 2:
                        _close_fork(node, parents[tree], onward[tree], closed[tree])
                for node in range(counts[tree] - 1, max(known[tree], 1) - 1, -1):
                    if onward[tree, parents[tree, node]] == node:
                        beyond[tree, parents[tree, node]] = beyond[tree, node] + STEP_MM
                known[tree] = counts[tree]
            wish, kind = turn // 2, (turn + turn // 2) % 2
            goal, gap = wishes[wish], factor * gaps[wish]
            own, other = squared[kind], squared[1 - kind]
            room = _lookup(own, goal, _GRID_PITCH_MM)
            if room < gap**2 or counts[kind] + len(path) > _CAPACITY:
                continue
            if _lookup(other, goal, _GRID_PITCH_MM) < (_OTHER_KIND_GAP * min(gap, 1.6 * gaps[wish])) ** 2:
                continue
            # Long branches leave far upstream, at a sharp angle; twigs leave squarely.
            span = np.sqrt(min(room, 36.0))
            from_fovea = _length(goal - fovea_mm)
            upstream = min(0.27 * span - 0.03, 0.7) * min(0.1 + 0.19 * from_fovea, 1.0)
            # Vessels converge on the macula: none passes through it to somewhere farther out.
            keep_out = min(max(0.86 * from_fovea, 1.15 * FOVEAL_ZONE_MM), _MACULA_MM)
            for node in range(counts[kind]):
                costs[node] = 1e3
                chord = goal - places[kind, node]
                if closed[kind, node] or node < 2 or _cosine(chord, chord) > (2.4 * span + 0.3) ** 2:
                    continue
                if _length(places[kind, node] - fovea_mm) < keep_out:
                    continue
                if (
                    abs(places[kind, node].imag) < 1.3
                    and places[kind, node].real < 0.6 * fovea_mm < goal.real - 1.5
                ):
                    continue  # nor do vessels between disc and fovea reach round it
                length = _length(chord)
                heading = places[kind, node] - places[kind, parents[kind, node]]
                aligned = _cosine(chord, heading) / (length * _length(heading))
                midway = _lookup(flow, places[kind, node] + 0.5 * chord, 2 * _GRID_PITCH_MM)
                cost = length * (1 + 0.3 * (1 - _cosine(chord, midway) / length))
                if children[kind, node] == 0:
                    cost *= 0.62 + 1.1 * (1 - aligned)
                else:
                    cost += length * 2 * max(aligned - 0.85, -0.1 - aligned, 0)
                    cost += 0.5 * max(length - beyond[kind, node], 0)
                samples = int(length / 0.2) + 1
                for sample in range(1, samples):
                    place = places[kind, node] + chord * (sample / samples)
                    cost += 0.2 * _obstacles(place, length * sample / samples, own, other, fovea_mm, keep_out)
                    cost += 0.2 * (_length(place) < disc_radius_mm)
                costs[node] = cost + upstream * travelled[kind, node]
            for _ in range(_TRIES):
                node = np.argmin(costs[: counts[kind]])
                if costs[node] >= 100:
                    break
                start = places[kind, node]
                direct = (goal - start) / _length(goal - start)
                heading = start - places[kind, parents[kind, node]]
                heading /= _length(heading)
                sideways = heading * (1j if _cosine(direct, 1j * heading) > 0 else -1j)
                leaving = direct + (1.0 * sideways if children[kind, node] else 1.5 * heading)
                arriving = direct * (1 + 0.3j * shapes[wish, 2]) + 0.6 * _lookup(
                    flow, goal, 2 * _GRID_PITCH_MM
                )
                count = _route(
                    start, leaving / _length(leaving), goal, arriving / _length(arriving), shapes[wish], path
                )
                cost = 0.0
                for step in range(count):
                    cost += _obstacles(
                        path[step], _length(path[step] - start), own, other, fovea_mm, keep_out
                    )
                if cost < 5 + 0.2 * count:
                    for step in range(count):
                        new = counts[kind] + step
                        places[kind, new], parents[kind, new] = path[step], new - 1 if step else node
                    counts[kind] += count
                    break
                costs[max(node - 2, 0) : node + 3] = 1e3


@njit(cache=True, nogil=True)
def _enrol(
    node: int,
    places: np.ndarray,
    parents: np.ndarray,
    travelled: np.ndarray,
    children: np.ndarray,
    onward: np.ndarray,
) -> None:
    parent = parents[node]
    if parent >= 0:
        travelled[node] = travelled[parent] + _length(places[node] - places[parent])
        children[parent] += 1
        if children[parent] == 1:
            onward[parent] = node


@njit(cache=True, nogil=True)
def _close_fork(branch: int, parents: np.ndarray, onward: np.ndarray, closed: np.ndarray) -> None:
    before = after = parents[branch]
    closed[before] = True
    for step in range(_FORK_SPACING):
        before, after = max(parents[before], 0), onward[after] if after else 0
        closed[before] = closed[after] = closed[branch + step] = True
