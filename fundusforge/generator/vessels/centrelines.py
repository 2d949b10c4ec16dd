"""Calibres, branching angles and tortuosity: from a grown tree to smooth segments."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from fundusforge.generator.vessels.growth import STEP_MM, Tree

POINT_SPACING_MM = 0.03
ANGLE_SCATTER_DEG = 9.0

# Our own choices, set so that masks of phantoms measure like HRF's.
_TIP_LOAD_MM = 0.05  # retina that a tip supplies, as a length of vessel
# What an arcade and any other trunk go on to supply beyond the scene:
_ARCADE_LOAD_MM, _TRUNK_LOAD_MM = (
    8.0,
    30.0,
)
_DEMAND = ((3.0, 9.0), (1.5, 0.6))  # for blood, by mm from the fovea
_ANGLE_GAIN = 1.5  # the spline turns back toward its chord before the place where angles are measured
_SHARE_POWER = 1.12  # daughters share their parent's flow as this power of their loads
_ARCADE_LEAST_SHARE = 0.58  # so that the arcade is always the wider daughter
_TAPER = 0.1  # share of the load lost along a segment that narrows it
_DISC_WAVINESS, _STRAIGHT_MM = 0.35, 3.0  # vessels wind less near the disc
_KINK_ROUNDS = 7
_SPACING_SD = 0.3  # of the distance between control points, relative to its mean


@dataclass(frozen=True)
class Style:
    """How one tree's vessels are shaped.

    ``exponent`` is k of the bifurcation model. ``offset_mm`` is the SD of the spline's control points from
    the midline, and ``spacing_mm`` their mean distance along it.
    """

    exponent: float
    branching_scale: float
    offset_mm: float
    spacing_mm: float
    fovea_mm: float


@dataclass(frozen=True)
class Segments:
    """A tree's segments, each after its parent, which is -1 for the stem.

    ``places`` are complex, in mm, and ``calibres`` are shares of the stem's. ``arcade`` is 1 for the
    segments of the superior arcade, 2 for those of the inferior one, and otherwise 0.
    """

    places: np.ndarray
    calibres: np.ndarray
    offsets: np.ndarray
    parents: np.ndarray
    arcade: np.ndarray


def shape_segments(
    tree: Tree, arcade_ends: tuple[int, int], other_ends: list[int], style: Style, rng: np.random.Generator
) -> Segments:
    """Give a grown tree its calibres and its centrelines."""
    demands = np.interp(np.abs(tree.places - style.fovea_mm), *_DEMAND)
    children, arcade, calibres = _calibres(
        tree.parents, np.array(arcade_ends), np.array(other_ends), demands, style.exponent
    )
    places = _kinked(tree.places, tree.parents, children, calibres)
    draws = rng.standard_normal((len(places), 3))  # by node, so that each branch keeps its own
    leaving, arriving = _tangents(
        places, tree.parents, children, calibres, _ANGLE_GAIN * style.branching_scale, draws
    )
    points, widths, offsets, parents, firsts = _splines(
        places, tree.parents, children, calibres, leaving, arriving, style.offset_mm, style.spacing_mm, draws
    )
    return Segments(points, widths, offsets, parents, arcade[firsts])


@njit(cache=True, nogil=True)
def branch_deviation(own: float, other: float) -> float:
    """Radians between a daughter of calibre ``own`` and its parent's direction, by the model with k = 3."""
    parent = (own**3 + other**3) ** (1 / 3)
    return np.arccos(min((parent**4 + own**4 - other**4) / (2 * parent**2 * own**2), 1.0))


@njit(cache=True, nogil=True)
def _calibres(
    parents: np.ndarray, arcade_ends: np.ndarray, other_ends: np.ndarray, demands: np.ndarray, exponent: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's children, its arcade (1 superior, 2 inferior, 0 none) and the calibre that reaches it."""
    count = len(parents)
    children = np.full((count, 2), -1, np.int64)
    arcade, loads, calibres = np.zeros(count, np.int64), np.zeros(count), np.ones(count)
    for side in range(2):
        arcade[arcade_ends[side]], loads[arcade_ends[side]] = side + 1, _ARCADE_LOAD_MM
    for node in other_ends:
        loads[node] = _TRUNK_LOAD_MM
    for node in range(count - 1, 0, -1):
        parent = parents[node]
        loads[node] += STEP_MM * demands[node] if children[node, 0] >= 0 else _TIP_LOAD_MM
        loads[parent] += loads[node]
        children[parent, 1], children[parent, 0] = children[parent, 0], node
        if arcade[node] and parent > 1:
            arcade[parent] = arcade[node]
    for node in range(1, count):
        first, second = children[node, 0], children[node, 1]
        if second >= 0:
            share = 1 / (1 + (loads[second] / loads[first]) ** _SHARE_POWER)
            if node == 1:
                share = min(max(share, 0.46), 0.54)
            elif arcade[first]:
                share = max(share, _ARCADE_LEAST_SHARE)
            calibres[first] = calibres[node] * share ** (1 / exponent)
            calibres[second] = calibres[node] * (1 - share) ** (1 / exponent)
        elif first >= 0:
            calibres[first] = calibres[node] * (loads[first] / loads[node]) ** (_TAPER / exponent)
    return children, arcade, calibres


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _kinked(
    places: np.ndarray, parents: np.ndarray, children: np.ndarray, calibres: np.ndarray
) -> np.ndarray:
    """Let each vessel pull on its nodes with its cross-section, so that a branch bends its parent."""
    places = places.copy()
    for _ in range(_KINK_ROUNDS):
        for node in range(2, len(places)):
            if children[node, 0] < 0:
                continue
            pull, stiffness = 0j, 0.0
            for vessel in (node, children[node, 0], children[node, 1]):
                if vessel >= 0:
                    toward = places[parents[node] if vessel == node else vessel] - places[node]
                    tension = calibres[vessel] ** 2 / max(np.sqrt(toward.real**2 + toward.imag**2), STEP_MM)
                    pull, stiffness = pull + tension * toward, stiffness + tension
            places[node] += 0.7 * pull / stiffness
    return places


@njit(cache=True, nogil=True, error_model="numpy")
def _tangents(
    places: np.ndarray,
    parents: np.ndarray,
    children: np.ndarray,
    calibres: np.ndarray,
    scale: float,
    draws: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Unit directions in which the vessel to each node leaves its parent, and arrives."""
    arriving = np.ones(len(places), np.complex128)
    for node in range(1, len(places)):
        step = places[node] - places[parents[node]]
        arriving[node] = step / abs(step)
    leaving = arriving.copy()
    for node in range(2, len(places)):
        first, second = children[node, 0], children[node, 1]
        if second < 0:
            continue
        side = 1.0 if (leaving[second] / leaving[first]).imag > 0 else -1.0
        scatter = 1 + draws[node, 2] * ANGLE_SCATTER_DEG / 78
        turn1 = np.exp(-1j * side * scale * scatter * branch_deviation(calibres[first], calibres[second]))
        turn2 = np.exp(1j * side * scale * scatter * branch_deviation(calibres[second], calibres[first]))
        # The fork as a whole is turned to suit its three vessels, the wide ones most.
        heading = arriving[node] * calibres[node] ** 2
        heading += (
            leaving[first] / turn1 * calibres[first] ** 2 + leaving[second] / turn2 * calibres[second] ** 2
        )
        arriving[node] = heading / abs(heading)
        leaving[first], leaving[second] = arriving[node] * turn1, arriving[node] * turn2
    return leaving, arriving


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _spline_slopes(knots: np.ndarray, controls: np.ndarray, slopes: np.ndarray, count: int) -> None:
    """Fill in the inner slopes of the cubic spline whose two end slopes are set (Thomas's algorithm)."""
    upper = np.zeros(count)
    for i in range(1, count - 1):
        before, after = 1 / (knots[i] - knots[i - 1]), 1 / (knots[i + 1] - knots[i])
        right = 3 * ((controls[i] - controls[i - 1]) * before**2 + (controls[i + 1] - controls[i]) * after**2)
        pivot = 2 * (before + after) - before * upper[i - 1]
        upper[i], slopes[i] = after / pivot, (right - before * slopes[i - 1]) / pivot
    for i in range(count - 2, 0, -1):
        slopes[i] -= upper[i] * slopes[i + 1]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _splines(
    places: np.ndarray,
    parents: np.ndarray,
    children: np.ndarray,
    calibres: np.ndarray,
    leaving: np.ndarray,
    arriving: np.ndarray,
    offset_mm: float,
    spacing_mm: float,
    draws: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size = len(places)
    points, widths = np.empty(12 * size, np.complex128), np.empty(12 * size)
    offsets, firsts = np.zeros(size + 1, np.int64), np.empty(size, np.int64)
    segment_parents, ending_at = np.empty(size, np.int64), np.full(size, -1, np.int64)
    chain, along = np.empty(size, np.int64), np.zeros(size)
    knots, controls, slopes = np.zeros(size), np.empty(size, np.complex128), np.empty(size, np.complex128)
    segments = 0
    for first in range(1, size):
        if first > 1 and children[parents[first], 1] < 0:
            continue
        chain[0], last, node = parents[first], 0, first
        while node >= 0:
            last += 1
            chain[last], along[last] = node, along[last - 1] + abs(places[node] - places[chain[last - 1]])
            node = children[node, 0] if children[node, 1] < 0 else -1
        length, end = along[last], chain[last]

        # Wide vessels bend in longer waves.
        stiffness = 0.5 + 2.6 * calibres[first]
        controls[0], count, link = places[chain[0]], 1, 1
        while True:
            step = spacing_mm * stiffness * max(1 + _SPACING_SD * draws[chain[link], 0], 0.5)
            knots[count] = knots[count - 1] + max(step, 1.1 * STEP_MM)
            if knots[count] > length - 0.55 * spacing_mm * stiffness:
                break
            while along[link] < knots[count]:
                link += 1
            direction = (places[chain[link]] - places[chain[link - 1]]) / (along[link] - along[link - 1])
            aside = offset_mm * (step / spacing_mm) ** 0.3 * min(max(draws[chain[link], 1], -2.2), 2.2)
            aside *= min(_DISC_WAVINESS + abs(places[chain[link]]) / _STRAIGHT_MM, 1)
            controls[count] = places[chain[link]] + direction * complex(knots[count] - along[link], aside)
            count += 1
        knots[count], controls[count] = length, places[end]
        slopes[0], slopes[count] = leaving[first], arriving[end]
        _spline_slopes(knots, controls, slopes, count + 1)

        pieces, knot, start = min(int(length / POINT_SPACING_MM) + 1, 10 * last), 0, offsets[segments]
        for piece in range(pieces + 1):
            distance = length * piece / pieces
            while knot < count - 1 and knots[knot + 1] < distance:
                knot += 1
            span = knots[knot + 1] - knots[knot]
            t = (distance - knots[knot]) / span
            bend = span * t * (1 - t) * (slopes[knot] * (1 - t) - slopes[knot + 1] * t)
            points[start + piece] = (
                controls[knot] + (controls[knot + 1] - controls[knot]) * t * t * (3 - 2 * t) + bend
            )
            position = 1 + (last - 1) * piece / pieces
            link = int(position)
            narrower = calibres[chain[min(link + 1, last)]]
            widths[start + piece] = calibres[chain[link]] + (position - link) * (
                narrower - calibres[chain[link]]
            )
        points[start + pieces] = places[end]
        firsts[segments], segment_parents[segments], ending_at[end] = first, ending_at[chain[0]], segments
        segments += 1
        offsets[segments] = start + pieces + 1
    total = offsets[segments]
    return (
        points[:total],
        widths[:total],
        offsets[: segments + 1],
        segment_parents[:segments],
        firsts[:segments],
    )
