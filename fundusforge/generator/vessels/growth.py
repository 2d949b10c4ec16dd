"""Where the vessels of the standard eye run. No parameter reaches this step, so the seed alone fixes it.

The trees grow in rounds, each with a smaller gap than the last. In a round, tips run on and side branches
sprout. Each one follows the measured flow of its class, wanders, and shuns other vessels. It stays only if it
reaches retina that lay a whole gap from any vessel of its kind.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from fundusforge.generator.tissue import Numbers
from fundusforge.generator.vessels.atlas import (
    CORNER,
    FOVEA_MM,
    PITCH_MM,
    SHAPE,
    VIEW_RADIUS_MM,
    atlas_maps,
)
from fundusforge.generator.vessels.trunks import STEP_MM, Guide

FOVEAL_ZONE_MM = 0.38  # radius that no vessel enters

_CAPACITY, _LONGEST = 20000, 190  # nodes of both trees, and of one vessel
_FORK_SPACING = 1  # nodes kept free on each side of a bifurcation
_LOOK_AHEAD = 9  # nodes; a trunk steers toward its guide this far on
_DRAWS = 8192
_CURL = 0.2

NODE = np.dtype(
    [
        ("place", np.complex128),
        ("heading", np.complex128),
        ("room", np.float64),  # the widest gap that its vessel filled, in mm where the spacing is usual
        ("parent", np.int32),  # -1 for a root
        ("onward", np.int32),  # the child that carries its vessel on; 0 for a tip
        ("branch", np.int32),  # its other child; 0 for none
        ("kind", np.int8),  # 0 artery, 1 vein
        ("twig", np.bool_),
        ("closed", np.bool_),  # too near a bifurcation to start another
    ],
    align=True,
)


class _Round(NamedTuple):
    gap_mm: float
    flow: int  # which of the atlas's classes
    chance: float  # that a node tries to sprout
    angle: float  # radians from the parent
    reach: float  # median length, in gaps
    wander: float  # SD of the turn over 1 mm
    pull: float  # toward the flow, radians per mm
    shyness: float  # chance of stopping short of a vessel of the other kind
    local: float  # power of the atlas's spacing in the gap


# Our own choices, set so that masks of phantoms measure like HRF's.
_ROUNDS = (
    _Round(2.8, 2, 0.14, 0.75, 9.0, 0.20, 0.70, 0.0, 0.0),
    _Round(2.1, 2, 0.16, 0.80, 3.0, 0.24, 0.60, 0.0, 0.2),
    _Round(1.6, 1, 0.30, 0.95, 2.0, 0.30, 2.00, 0.0, 0.5),
    _Round(1.25, 1, 0.45, 1.05, 1.7, 0.32, 2.40, 0.1, 0.7),
    _Round(0.95, 0, 0.70, 1.20, 1.3, 0.32, 5.0, 0.3, 0.8),
    _Round(0.70, 0, 0.80, 1.25, 1.2, 0.34, 5.0, 0.6, 1.0),
    _Round(0.50, 0, 0.80, 1.30, 1.1, 0.36, 4.5, 0.9, 1.0),
    _Round(0.26, 0, 0.55, 1.35, 1.15, 0.36, 2.5, 1.0, 1.0),
)
_TRUNK = _Round(3.0, 2, 1.0, 0.0, 0.0, 0.22, 1.2, 0.0, 0.0)


@dataclass(frozen=True)
class Layout:
    """Both trees as `NODE` records, each after its parent, and the first and last node of each guide."""

    nodes: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray


class _Retina(NamedTuple):
    nodes: np.ndarray
    squared: np.ndarray  # (2, rows, columns) squared distance to each tree
    nearest: np.ndarray  # likewise, the nearest node
    flows: np.ndarray
    spacings: np.ndarray
    normals: np.ndarray
    uniforms: np.ndarray


def grow(guides: list[Guide], trees: Numbers, rng: np.random.Generator) -> Layout:
    """Lay a vessel along each guide, then fill the retina."""
    retina = _Retina(
        np.zeros(_CAPACITY, NODE),
        np.full((2, *SHAPE), 1e4, np.float32),
        np.full((2, *SHAPE), -1, np.int32),
        *atlas_maps(trees),
        rng.standard_normal(_DRAWS + _LONGEST),
        rng.random(_DRAWS + _LONGEST),
    )
    bounds = [0]
    for guide in guides:
        parent = -1 if guide.parent < 0 else bounds[guide.parent] + guide.node
        bounds.append(_follow(retina, bounds[-1], guide.course, parent, guide.kind, _TRUNK))
    count = bounds[-1]
    for number, round_ in enumerate(_ROUNDS):
        count = _sprout(retina, count, round_, number, round_ is _ROUNDS[-1])
    return Layout(retina.nodes[:count], np.array(bounds[:-1]), np.array(bounds[1:]) - 1)


_kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_inlined = njit(fastmath=True, error_model="numpy", forceinline=True)


@_inlined
def _cross(first: complex, second: complex) -> float:
    return first.real * second.imag - first.imag * second.real


@_inlined
def _length(vector: complex) -> float:
    return np.sqrt(vector.real**2 + vector.imag**2) + 1e-9


@_inlined
def _turned(heading: complex, small_angle: float) -> complex:
    heading *= complex(1, small_angle)
    return heading * (1 / _length(heading))


@_inlined
def _cell(place: complex) -> tuple[int, int]:
    node = (place - CORNER) * (1 / PITCH_MM)
    return min(max(int(node.imag + 0.5), 0), SHAPE[0] - 1), min(max(int(node.real + 0.5), 0), SHAPE[1] - 1)


@_inlined
def _first_draw(node: int, salt: int) -> int:
    mixed = (node * 32 + salt + 1) * 2654435761 & 0xFFFFFFFF
    return ((mixed ^ mixed >> 15) * 1274126177 >> 13) % _DRAWS


@_inlined
def _from_nearest(nodes: np.ndarray, nearest: int, place: complex) -> complex:
    return place - nodes[nearest].place if nearest >= 0 else 9 + 0j


@_inlined
def _avoiding(heading: complex, away: complex, their_heading: complex, range_mm: float) -> float:
    """The turn per mm that keeps a vessel from lying on one of the other kind: it veers off, or crosses."""
    crossing = _cross(their_heading, heading)
    side = _cross(their_heading, away) + 0.45 * crossing  # where it is about to be
    along = (heading * their_heading.conjugate()).real
    return np.sign(side) * along * abs(along) * max(1 - _length(away) / range_mm, 0)


@_kernel
def _stamp(squared: np.ndarray, nearest: np.ndarray, number: int, place: complex, reach_mm: float) -> None:
    """Enter a node in one tree's maps, as far as ``reach_mm``."""
    node, reach = (place - CORNER) * (1 / PITCH_MM), reach_mm / PITCH_MM + 1
    left, right = max(int(node.real - reach + 1), 0), min(int(node.real + reach) + 1, SHAPE[1])
    first, start = np.float32(left - node.real), np.uint64(left)
    for row in range(max(int(node.imag - reach + 1), 0), min(int(node.imag + reach) + 1, SHAPE[0])):
        down, at = np.float32((row - node.imag) ** 2), np.uint64(row)
        for step in range(np.uint64(max(right - left, 0))):
            across = first + np.float32(np.int32(step))
            distance, known = across * across + down, squared[at, start + step]
            nearest[at, start + step] = np.int32(number) if distance < known else nearest[at, start + step]
            squared[at, start + step] = min(distance, known)


@_kernel
def _attach(
    retina: _Retina, first: int, end: int, parent: int, kind: int, room: float, reach_mm: float
) -> None:
    """Make a vessel of the nodes from ``first`` up to ``end``, whose places and headings are set."""
    nodes, squared, nearest = retina.nodes, retina.squared[kind], retina.nearest[kind]
    stride = 2 + int(3 * reach_mm)
    for number in range(first, end):
        node = nodes[number]
        node.parent, node.onward = number - 1, number + 1 if number + 1 < end else 0
        node.kind, node.room = kind, room
        far = (end - 1 - number) % stride == 0
        _stamp(squared, nearest, number, node.place, reach_mm if far else min(reach_mm, 0.2))
    nodes[first].parent = parent
    if parent < 0:
        nodes[first].closed = True
    elif not nodes[parent].onward:
        nodes[parent].onward = first
    else:
        nodes[parent].branch, nodes[parent].closed = first, True
        nodes[first].closed = nodes[nodes[parent].parent].closed = nodes[nodes[parent].onward].closed = True


@_kernel
def _follow(retina: _Retina, first: int, course: np.ndarray, parent: int, kind: int, round_: _Round) -> int:
    """Add a vessel that wanders along ``course``, which starts at ``parent``. Returns the new count."""
    nodes, draw, end = retina.nodes, _first_draw(first, 31), first
    place, heading = course[0], (course[1] - course[0]) / _length(course[1] - course[0])
    if parent < 0:
        nodes[end].place, nodes[end].heading, end = place, heading, end + 1
    else:
        place = nodes[parent].place
    for step in range(1, len(course)):
        place += STEP_MM * heading
        nodes[end].place, nodes[end].heading, end = place, heading, end + 1
        ahead = course[min(step + _LOOK_AHEAD, len(course) - 1)] - place
        turn = round_.pull * (1 + 2 / (1 + 0.01 * step**2)) * _cross(heading, ahead) / _length(ahead)
        row, column = _cell(place)
        other = retina.nearest[1 - kind, row, column]
        turn += 2.5 * _avoiding(heading, _from_nearest(nodes, other, place), nodes[other].heading, 0.4)
        heading = _turned(
            heading, STEP_MM * turn + round_.wander * STEP_MM**0.5 * retina.normals[draw + step]
        )
    _attach(retina, first, end, parent, kind, 9.0, 1.1 * round_.gap_mm)
    return end


@_kernel
def _sprout(retina: _Retina, count: int, round_: _Round, salt: int, twigs: bool) -> int:
    """One round. Returns the new count of nodes."""
    nodes, nearest, spacings = retina.nodes, retina.nearest, retina.spacings
    flow, normals, uniforms = retina.flows[round_.flow], retina.normals, retina.uniforms
    before = count
    for turn in range(2 * before):
        # Tips come first. Great branches then start as near the root as they can, and the rest anywhere.
        is_tip = turn < before
        parent = turn % before if round_.flow == 2 or is_tip else turn * 104729 % before
        start = nodes[parent]
        if is_tip != (start.onward == 0) or (start.closed and not is_tip) or count + _LONGEST > _CAPACITY:
            continue
        draw, chance = _first_draw(parent, salt), round_.chance
        if twigs:  # they favour the small vessels
            chance *= 1.3 if 0.7 < start.room < 2.2 else 0.6
        elif round_.flow and _length(start.place) < 1.5:
            chance *= 0.5
        if uniforms[draw] > ((round_.flow or 0.6) * (not twigs) if is_tip else chance):
            continue
        place, heading, kind = start.place, start.heading, start.kind
        if not is_tip:
            angle = round_.angle * (1 + 0.18 * normals[draw]) * (1 if uniforms[draw + 1] < 0.5 else -1)
            heading *= complex(np.cos(angle), np.sin(angle))
        row, column = _cell(place + round_.gap_mm * heading)
        spacing = 1 + round_.local * (spacings[row, column] - 1)
        gap = round_.gap_mm * spacing
        aligned = (flow[row, column] * heading.conjugate() ** 2).real
        if round_.flow == 0 and not is_tip and uniforms[draw + 3] > 0.55 + 2 * aligned:
            continue
        reach = (
            gap
            * round_.reach
            * (0.55 + 0.9 * uniforms[draw + 2])
            * (1 + (1.0 if round_.flow else 2.5) * max(aligned, 0))
        )
        end, good, room, least = count, count, 0.0, 0.0 if is_tip else 0.9 * gap
        if round_.flow == 0 and not twigs:  # where small vessels share a direction, they run close and long
            gap *= 1 - min(1.6 * max(aligned - 0.08, 0), 0.55)
        keep_out = max(0.8 * gap, 1.2) if round_.flow else FOVEAL_ZONE_MM * (1.1 + uniforms[draw + 5])
        curl = _CURL * normals[draw + _LONGEST - 1] / np.sqrt(gap)
        for step in range(1, min(int(reach / STEP_MM) + 2, _LONGEST)):
            place += STEP_MM * heading
            row, column = _cell(place)
            away = _from_nearest(nodes, nearest[kind, row, column], place)
            clearance, travelled = _length(away), step * STEP_MM
            if clearance < min((0.33 if round_.flow == 2 else 0.45) * travelled - 0.03, 0.55 * gap):
                break
            from_fovea = place - FOVEA_MM
            if _length(complex(0.8 * from_fovea.real, from_fovea.imag)) < keep_out:
                break
            if min(_length(place), _length(from_fovea)) > VIEW_RADIUS_MM:
                break
            if from_fovea.real > -1 and place.imag * np.sign(start.place.imag) < 0.3 * round_.gap_mm - 0.5:
                break  # the raphe
            other = nearest[1 - kind, row, column]
            aside = _from_nearest(nodes, other, place)
            apart = _length(aside)
            if apart < 0.16 and _length(place) > 1.2 and uniforms[draw + 4] < round_.shyness:
                break
            nodes[end].place, nodes[end].heading, end = place, heading, end + 1
            if apart > 0.17:
                good, room = end, max(room, min(clearance, 0.25 * gap + 1.6 * apart))
            bend = (
                round_.pull
                * (flow[row, column] * heading.conjugate() ** 2).imag
                * min(travelled / gap * 2, 1)
            )
            curl += STEP_MM * (_CURL * 2 * normals[draw + _LONGEST - 1 - step] - 0.5 * curl) / gap
            bend += curl + 0.7 * _cross(heading, away) / clearance * max(1 - clearance / (1.2 * gap), 0) / gap
            bend += (
                1.5
                * _cross(heading, from_fovea)
                * max(1 / _length(from_fovea) - 0.4 / round_.gap_mm, 0)
                * (round_.flow > 0)
            )
            bend += 2.5 * _avoiding(heading, aside, nodes[other].heading, 0.4)
            bend += 0.6 * _cross(heading, aside) / apart * max(1 - apart / (0.7 * gap), 0) / gap
            bend *= 0.4 if twigs else 1
            heading = _turned(heading, STEP_MM * bend + round_.wander * STEP_MM**0.5 * normals[draw + step])
        if room >= gap * (0.7 if is_tip else 1) and good > count + max(least / STEP_MM, 1):
            rank = min(room / gap * round_.gap_mm * (1.4 if is_tip else 1), 1.3 * round_.gap_mm, start.room)
            _attach(retina, count, good, parent, kind, rank, 1.1 * spacing * round_.gap_mm)
            for number in range(count, good):
                nodes[number].twig = twigs
            count = good
    return count
