"""Where the vessels run: trees that grow from their trunks toward retina which has no vessel yet.

Pass after pass, with a shrinking gap, each place that is too far from an artery or a vein gets a branch
from the point of that tree which reaches it best. Calibres and fine shape come later (`centrelines`).
The weights here are our own, set so that masks of phantoms measure like HRF's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from fundusforge.generator.fields.lattice import Window, fibre_directions

STEP_MM = 0.12  # between the nodes of a tree
FOVEAL_ZONE_MM = 0.38  # radius that no vessel enters
VIEW_RADIUS_MM = 10.7  # trees fill this far from the disc and from the fovea: a 60 degree view and a margin

_PASSES = np.array([6.0, 4.2, 3.0, 2.2, 1.65, 1.27, 1.0])  # gaps, in units of the final one
_GAPS = ((0.5, 2.5, 6, 11), (0.7, 0.78, 1.06, 1.4))  # likewise, by mm from the fovea
_PLACES = 5000  # random places that ask for a vessel
_MACULAR_TIPS = 14  # more of them, in a ring round the foveal zone
_MACULA_MM = 2.3  # vessels converge on this, and none passes through it to somewhere farther out
_OTHER_KIND_GAP = 0.42  # a tip keeps this share of the gap from vessels of the other kind
_OWN_CLEARANCE_MM, _OTHER_CLEARANCE_MM = 0.2, 0.17  # of a new branch, once it has left its parent
_FORK_SPACING = 2  # nodes kept free on each side of a bifurcation
_LOOKS = 60  # starting points that are tried for one place
_BARRED = 1e3  # a cost that rules a branch out
_CAPACITY, _LONGEST = 12000, 200  # nodes of one tree, and of one branch

_GRID = Window().at_level(3)  # on which distances to the trees are kept
_GRID_MM = _GRID.pitch_mm
_GRID_CORNER = complex(*_GRID.to_scene[:2, 2])

_NODE = np.dtype(
    [
        ("place", np.complex128),
        ("heading", np.complex128),
        ("travelled", np.float64),  # from the root
        ("beyond", np.float64),  # how far the vessel that it was laid with runs on
        ("parent", np.int32),
        ("onward", np.int32),  # its first child; 0 for a tip
        ("closed", np.int64),  # too near a bifurcation to start another
    ]
)


@dataclass(frozen=True)
class Tree:
    """Nodes as complex x + iy in mm, each after its parent. The root is node 0, with parent -1."""

    places: np.ndarray
    parents: np.ndarray


class _Goal(NamedTuple):
    place: complex
    span_mm: float  # to the tree
    keep_out_mm: float  # from the fovea
    fovea_mm: float
    disc_radius_mm: float


def grow(
    trunks: tuple[Tree, Tree], disc_radius_mm: float, fovea_mm: float, gap_mm: float, rng: np.random.Generator
) -> tuple[list[Tree], np.ndarray]:
    """The arterial and the venous tree, and for each a map that `clearances` reads.

    The trunks' nodes keep their numbers.
    """
    wishes = _wishes(disc_radius_mm, fovea_mm, rng)
    gaps = gap_mm * np.interp(np.abs(wishes - fovea_mm), *_GAPS)
    nodes, squared = np.zeros((2, _CAPACITY), _NODE), np.full((2, *_GRID.shape), 1e4, np.float32)
    counts = np.array([len(trunk.places) for trunk in trunks])
    for kind, trunk in enumerate(trunks):
        _add(nodes[kind], 0, trunk.places, trunk.parents, squared[kind], _PASSES[0] * gaps.max())
    flow = fibre_directions(*Window().coordinates(), fovea_mm).astype(np.complex128)
    shapes = rng.standard_normal((len(wishes), 4))
    _grow(nodes, counts, squared, wishes, gaps, shapes, flow, disc_radius_mm, fovea_mm)
    grown = [tree[:count] for tree, count in zip(nodes, counts, strict=True)]
    return [Tree(tree["place"].copy(), tree["parent"].astype(np.int64)) for tree in grown], squared


def clearances(squared: np.ndarray, places: np.ndarray) -> np.ndarray:
    """How far complex places are from a tree, in mm, up to about the final gap."""
    nodes = np.rint((places - _GRID_CORNER) / _GRID_MM)
    rows, columns = nodes.imag.clip(0, len(squared) - 1), nodes.real.clip(0, squared.shape[1] - 1)
    return np.sqrt(squared[rows.astype(np.intp), columns.astype(np.intp)])


def _wishes(disc_radius_mm: float, fovea_mm: float, rng: np.random.Generator) -> np.ndarray:
    turns = (np.arange(_MACULAR_TIPS) + rng.uniform(0, 0.8, _MACULAR_TIPS)) / _MACULAR_TIPS
    ring = fovea_mm + FOVEAL_ZONE_MM * rng.uniform(1.25, 1.9, _MACULAR_TIPS) * np.exp(2j * np.pi * turns)
    places = rng.uniform((-1, -1), (1.5, 1), (_PLACES, 2)) @ (VIEW_RADIUS_MM, 1j * VIEW_RADIUS_MM)
    from_disc, from_fovea = np.abs(places), np.abs(places - fovea_mm)
    wanted = np.minimum(from_disc, from_fovea) < VIEW_RADIUS_MM
    wanted &= (from_disc > 1.15 * disc_radius_mm) & (from_fovea > 1.9 * FOVEAL_ZONE_MM)
    return np.concatenate([ring, places[wanted]])


_kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_inlined = njit(fastmath=True, error_model="numpy", forceinline=True)


@_inlined
def _dot(first: complex, second: complex) -> float:
    return first.real * second.real + first.imag * second.imag


@_inlined
def _length(vector: complex) -> float:
    return np.sqrt(_dot(vector, vector)) + 1e-12


@_inlined
def _unit(vector: complex) -> complex:
    return vector * (1 / _length(vector))


@_inlined
def _lookup(grid: np.ndarray, place: complex, pitch_mm: float) -> float:
    node = (place - _GRID_CORNER) * (1 / pitch_mm)
    row, column = int(node.imag + 0.5), int(node.real + 0.5)
    return grid[min(max(row, 0), grid.shape[0] - 1), min(max(column, 0), grid.shape[1] - 1)]


@_kernel
def _stamp(squared: np.ndarray, place: complex, reach_mm: float) -> None:
    """Lower a grid of squared distances round a new node."""
    node, reach = (place - _GRID_CORNER) * (1 / _GRID_MM), reach_mm / _GRID_MM + 1
    left, right = max(int(node.real - reach), 0), min(int(node.real + reach) + 1, squared.shape[1])
    first, start = np.float32(left - node.real), np.uint64(left)
    for row in range(max(int(node.imag - reach), 0), min(int(node.imag + reach) + 1, squared.shape[0])):
        down = np.float32((row - node.imag) ** 2)
        for step in range(np.uint64(max(right - left, 0))):
            across = first + np.float32(np.int32(step))
            distance = (across * across + down) * np.float32(_GRID_MM**2)
            squared[row, start + step] = min(squared[row, start + step], distance)


@_kernel
def _add(
    tree: np.ndarray,
    first: int,
    places: np.ndarray,
    parents: np.ndarray,
    squared: np.ndarray,
    reach_mm: float,
) -> None:
    """Enter new nodes from ``first`` on, and keep the distances right as far as ``reach_mm``."""
    for number in range(first, first + len(places)):
        node = tree[number]
        node.place, node.parent = places[number - first], parents[number - first]
        far_reaching = number % 3 == 0 or number == first + len(places) - 1
        _stamp(squared, node.place, reach_mm if far_reaching else min(reach_mm, 0.6))
        if node.parent < 0:
            continue
        parent = tree[node.parent]
        node.heading = _unit(node.place - parent.place)
        node.travelled = parent.travelled + _length(node.place - parent.place)
        if not parent.onward:
            parent.onward = number
            continue
        before = after = node.parent
        parent.closed = True
        for step in range(_FORK_SPACING):
            before, after = max(tree[before].parent, 0), tree[after].onward if after else 0
            tree[before].closed = tree[after].closed = tree[number + step].closed = True
    for number in range(first + len(places) - 1, max(first, 1) - 1, -1):
        if tree[tree[number].parent].onward == number:
            tree[tree[number].parent].beyond = tree[number].beyond + STEP_MM


@_kernel
def _start_costs(tree: np.ndarray, goal: _Goal, flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that could send a branch to the goal, and the cost of each if nothing were in the way."""
    starts, costs, count = np.empty(len(tree), np.int64), np.empty(len(tree)), 0
    # Long branches leave far upstream, at a sharp angle; short ones and the macula's leave squarely.
    upstream = min(0.25 * goal.span_mm - 0.1, 0.7) * min(0.2 * _length(goal.place - goal.fovea_mm) - 0.2, 1.1)
    for number in range(2, len(tree)):
        node = tree[number]
        chord = goal.place - node.place
        if _dot(chord, chord) > (2.4 * goal.span_mm + 0.3) ** 2 or node.closed:
            continue
        if _length(node.place - goal.fovea_mm) < goal.keep_out_mm:
            continue
        if abs(node.place.imag) < 1.3 and node.place.real < 0.6 * goal.fovea_mm < goal.place.real - 0.6:
            continue  # vessels between disc and fovea do not reach round the macula
        length = _length(chord)
        aligned = _dot(chord, node.heading) / length
        cost = 1.2 * length - 0.2 * _dot(chord, _lookup(flow, node.place + 0.5 * chord, 2 * _GRID_MM))
        if node.onward:  # a branch neither doubles its parent nor turns back, nor outgrows it
            cost += 2 * length * max(aligned - 0.85, -0.1 - aligned, 0) + 0.5 * max(length - node.beyond, 0)
        else:  # a tip runs on cheaply, if it keeps its way
            cost *= 0.62 + 1.1 * (1 - aligned)
        starts[count], costs[count] = number, cost + upstream * node.travelled
        count += 1
    return starts[:count], costs[:count]


@_kernel
def _route(
    start: complex, heading: complex, is_tip: bool, end: complex, flow: complex, shape: np.ndarray
) -> np.ndarray:
    """The nodes of a meandering Hermite curve from just after ``start``. ``shape`` is four normal draws."""
    chord = end - start
    length, direct = _length(chord), _unit(chord)
    sideways = heading * (1j if _dot(direct, 1j * heading) > 0 else -1j)
    leaving = _unit(direct + (1.5 * heading if is_tip else 2.2 * sideways - 0.7 * heading))
    arriving = _unit(direct * (1 + 0.3j * shape[2]) + 0.6 * flow)
    waves, sway = length / (2.0 + 0.35 * min(abs(shape[3]), 2.0)), 1j * direct * min(length, 2.5)
    path = np.empty(min(max(int(1.05 * length / STEP_MM + 0.5), 2), _LONGEST), np.complex128)
    for number in range(len(path)):
        t = (number + 1) / len(path)
        bend = length * t * (1 - t) * (leaving * (1 - t) - arriving * t)
        meander = (0.06 * shape[0] + 0.08 * np.sin(2 * np.pi * (waves * t + shape[1]))) * (
            4 * t * (1 - t)
        ) ** 2
        path[number] = start + chord * t * t * (3 - 2 * t) + bend + sway * meander
    return path


@_kernel
def _obstacles(start: complex, path: np.ndarray, goal: _Goal, own: np.ndarray, other: np.ndarray) -> float:
    """A path is barred by its own tree and the macula, and pays for the other tree, disc and raphe."""
    steps = 0.0
    for place in path:
        clearance = max(min(_OWN_CLEARANCE_MM, 0.4 * _length(place - start) - 0.05), 0)
        if _lookup(own, place, _GRID_MM) < clearance**2 or _length(place - goal.fovea_mm) < goal.keep_out_mm:
            return _BARRED
        steps += _lookup(other, place, _GRID_MM) < _OTHER_CLEARANCE_MM**2
        steps += _length(place) < goal.disc_radius_mm
        steps += 1.5 * (place.real > goal.fovea_mm and abs(place.imag) < 0.15)
    return steps * STEP_MM if steps < 5 + 0.2 * len(path) else _BARRED


@_kernel
def _best_branch(
    tree: np.ndarray, goal: _Goal, shape: np.ndarray, flow: np.ndarray, own: np.ndarray, other: np.ndarray
) -> tuple[int, np.ndarray]:
    """The start and the path of the cheapest branch to the goal; the path is empty if there is none."""
    starts, costs = _start_costs(tree, goal, flow)
    best, best_path, least = 0, np.empty(0, np.complex128), _BARRED
    for _ in range(min(_LOOKS, len(starts))):
        next_up = np.argmin(costs)
        if costs[next_up] >= least:  # obstacles only add to a cost
            break
        node, arriving = tree[starts[next_up]], _lookup(flow, goal.place, 2 * _GRID_MM)
        path = _route(node.place, node.heading, node.onward == 0, goal.place, arriving, shape)
        cost = costs[next_up] + _obstacles(node.place, path, goal, own, other)
        if cost < least:
            best, best_path, least = starts[next_up], path, cost
        costs[next_up] = _BARRED
    return best, best_path


@_kernel
def _grow(
    nodes: np.ndarray,
    counts: np.ndarray,
    squared: np.ndarray,
    wishes: np.ndarray,
    gaps: np.ndarray,
    shapes: np.ndarray,
    flow: np.ndarray,
    disc_radius_mm: float,
    fovea_mm: float,
) -> None:
    arteries, veins, widest = squared[0], squared[1], gaps.max()
    for factor in _PASSES:
        for turn in range(2 * len(wishes)):
            wish, kind = turn // 2, (turn + turn // 2) % 2
            place, gap, count = wishes[wish], gaps[wish], counts[kind]
            rooms = _lookup(arteries, place, _GRID_MM), _lookup(veins, place, _GRID_MM)
            if rooms[kind] < (factor * gap) ** 2 or count + _LONGEST + _FORK_SPACING > _CAPACITY:
                continue
            if rooms[1 - kind] < (_OTHER_KIND_GAP * min(factor, 1.6) * gap) ** 2:
                continue
            keep_out = min(max(0.86 * _length(place - fovea_mm), 1.15 * FOVEAL_ZONE_MM), _MACULA_MM)
            goal = _Goal(place, np.sqrt(min(rooms[kind], 36.0)), keep_out, fovea_mm, disc_radius_mm)
            own, other = squared[kind], squared[1 - kind]
            start, path = _best_branch(nodes[kind, :count], goal, shapes[wish], flow, own, other)
            if len(path):
                parents = np.arange(count - 1, count + len(path) - 1)
                parents[0] = start
                _add(nodes[kind], count, path, parents, own, factor * widest)
                counts[kind] += len(path)
