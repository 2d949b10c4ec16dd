"""Where the vessels of the standard eye run. No parameter reaches this step, so the seed alone fixes it.

The trees grow in rounds, each with a smaller gap than the last. In a round, tips run on and side branches
sprout. Each one follows the measured flow of its class, wanders, and shuns other vessels. It stays only if it
reaches retina that lay a whole gap from any vessel of its kind.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from fundusforge.generator.fields.kernels import OPTIONS
from fundusforge.generator.tissue import Numbers
from fundusforge.generator.vessels.atlas import (
    CORNER,
    DISC_RADIUS_MM,
    FOVEA_MM,
    PITCH_MM,
    SHAPE,
    VIEW_RADIUS_MM,
    atlas_maps,
)
from fundusforge.generator.vessels.trunks import MACULAR_ARTERY, STEP_MM, Guide

FOVEAL_ZONE_MM = 0.38  # radius that no vessel enters

_CAPACITY, _LONGEST = 20000, 190  # nodes of both trees, and of one vessel
_DRAWS = 8192  # random numbers, of which each vessel reads the stretch that its starting node picks
_THIN, _MEDIUM, _WIDE = range(3)

# Our own choices, set so that masks of phantoms measure like HRF's.
_LOOK_AHEAD = 9  # nodes; a trunk steers toward its guide this far on
_USUAL_TURN_DEG = 16.0  # the tissue's turn_deg at which curl and wander are stated
_CURL = 0.32  # SD of the curvature in 1/mm at a gap of 1 mm
_CURL_SD, _WANDER_SD = 0.25, 0.24  # of their logarithms, between eyes
_COMB, _CLOSEST_COMB = 1.45, 0.45  # small vessels that share a direction leave a smaller gap, down to this
_OWN_PUSH, _OTHER_PUSH = 0.7, 0.6  # radians per gap, away from each kind
_VEER = 2.5  # radians per mm, out of a near miss
_VEER_MM, _TOUCH_MM = 0.4, 0.16  # from a vessel of the other kind
_RAPHE_MM = (0.05, 0.4)  # half the width of the bare strip beside the fovea
_NEAR_DISC_MM = 1.8  # within this, vessels sprout less
_BUNDLE_MM = 1.1  # only thin vessels grow this near the point midway between disc and fovea
_THIN_TIP_CHANCE = 0.6  # that a tip runs on, in a round of thin vessels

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
    local: float  # how far the gap follows the atlas's spacing
    twigs: bool = False


_TRUNK = _Round(2.8, _WIDE, chance=1.0, angle=0.0, reach=0.0, wander=0.18, pull=1.2, shyness=0.0, local=0.0)
# The last round is shown only in the densest eyes.
_ROUNDS = (
    _Round(2.8, _WIDE, chance=0.10, angle=0.75, reach=9.0, wander=0.20, pull=0.7, shyness=0.0, local=0.0),
    _Round(2.0, _WIDE, chance=0.15, angle=0.80, reach=3.0, wander=0.24, pull=0.7, shyness=0.0, local=0.7),
    _Round(1.65, _MEDIUM, chance=0.30, angle=0.95, reach=1.8, wander=0.32, pull=3.2, shyness=0.0, local=0.7),
    _Round(1.32, _MEDIUM, chance=0.45, angle=1.05, reach=1.53, wander=0.36, pull=3.5, shyness=0.1, local=0.8),
    _Round(1.04, _THIN, chance=0.70, angle=1.20, reach=1.56, wander=0.38, pull=6.8, shyness=0.3, local=0.9),
    _Round(0.77, _THIN, chance=0.80, angle=1.25, reach=1.44, wander=0.40, pull=6.8, shyness=0.6, local=1.0),
    _Round(0.54, _THIN, chance=0.80, angle=1.30, reach=1.2, wander=0.40, pull=6.8, shyness=0.9, local=1.0),
    _Round(
        0.25,
        _THIN,
        chance=0.95,
        angle=1.35,
        reach=1.38,
        wander=0.38,
        pull=3.8,
        shyness=1.0,
        local=1.0,
        twigs=True,
    ),
    _Round(0.36, _THIN, chance=0.20, angle=1.30, reach=1.56, wander=0.40, pull=6.8, shyness=0.9, local=1.0),
)


@dataclass(frozen=True)
class GrownTrees:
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
    curl: float
    wander: float  # a factor on each round's
    raphe_mm: float


def grow(guides: list[Guide], trees: Numbers, rng: np.random.Generator) -> GrownTrees:
    """Lay a vessel along each guide, then fill the retina."""
    wander = trees.turn_deg / _USUAL_TURN_DEG * rng.lognormal(0, _WANDER_SD)
    retina = _Retina(
        np.zeros(_CAPACITY, NODE),
        np.full((2, *SHAPE), 1e4, np.float32),
        np.full((2, *SHAPE), -1, np.int32),
        *atlas_maps(trees),
        rng.standard_normal(_DRAWS + _LONGEST),
        rng.random(_DRAWS + _LONGEST),
        _CURL * wander * rng.lognormal(0, _CURL_SD),
        wander,
        rng.uniform(*_RAPHE_MM),
    )
    bounds = [0]
    for guide in guides:
        parent = -1 if guide.parent < 0 else bounds[guide.parent] + guide.node
        bounds.append(_follow(retina, bounds[-1], guide.course[:_LONGEST], parent, guide.kind, _TRUNK))
    count, macular = bounds[-1], retina.nodes[bounds[MACULAR_ARTERY] : bounds[MACULAR_ARTERY + 1]]
    macular["closed"] |= np.abs(macular["place"]) < _NEAR_DISC_MM  # so that it can be made cilioretinal
    for number, round_ in enumerate(_ROUNDS):
        count = _sprout(retina, count, round_, number)
    return GrownTrees(retina.nodes[:count], np.array(bounds[:-1]), np.array(bounds[1:]) - 1)


# These kernels allocate nothing, so they can do without the counting of references.
_kernel = njit(cache=True, _nrt=False, **OPTIONS)
_inlined = njit(forceinline=True, _nrt=False, **OPTIONS)


@_inlined
def _cross(first: complex, second: complex) -> float:
    return first.real * second.imag - first.imag * second.real


@_inlined
def _squared(vector: complex) -> float:
    return vector.real**2 + vector.imag**2


@_inlined
def _length(vector: complex) -> float:
    return np.sqrt(_squared(vector)) + 1e-9


@_inlined
def _turned(heading: complex, small_angle: float) -> complex:
    heading *= complex(1, small_angle)
    return heading * (1.5 - 0.5 * min(_squared(heading), 1.6))  # A Newton step keeps its length near 1.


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
def _out_of_bounds(place: complex, keep_out_mm: float) -> bool:
    from_fovea = place - FOVEA_MM
    too_near = (0.8 * from_fovea.real) ** 2 + from_fovea.imag**2 < keep_out_mm**2
    return too_near or min(_squared(place), _squared(from_fovea)) > VIEW_RADIUS_MM**2


@_inlined
def _veering(heading: complex, away: complex, their_heading: complex) -> float:
    """The turn per mm that keeps a vessel from lying on one of the other kind: it veers off, or crosses."""
    crossing = _cross(their_heading, heading)
    side = _cross(their_heading, away) + 0.45 * crossing  # where it is about to be
    along = (heading * their_heading.conjugate()).real
    return _VEER * np.sign(side) * along * abs(along) * max(1 - _length(away) / _VEER_MM, 0)


@_inlined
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


@_inlined
def _attach(
    retina: _Retina, first: int, end: int, parent: int, kind: int, room: float, reach_mm: float
) -> None:
    """Make a vessel of the nodes from ``first`` up to ``end``, whose places and headings are set."""
    nodes, squared, nearest = retina.nodes, retina.squared[kind], retina.nearest[kind]
    stride = 2 + int(4.5 * reach_mm)
    for number in range(first, end):
        node = nodes[number]
        node.parent, node.onward = number - 1, number + 1 if number + 1 < end else 0
        node.kind, node.room = kind, room
        far = (end - 1 - number) % stride == 0
        _stamp(squared, nearest, number, node.place, reach_mm if far else min(reach_mm, 0.15))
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
    curl, wander = 0.0, round_.wander * retina.wander * STEP_MM**0.5
    for step in range(1, len(course)):
        place += STEP_MM * heading
        nodes[end].place, nodes[end].heading, end = place, heading, end + 1
        ahead = course[min(step + _LOOK_AHEAD, len(course) - 1)] - place
        curl += STEP_MM * (1.6 * retina.curl * retina.normals[draw + _LONGEST - step] - curl)
        turn = curl + round_.pull * (1 + 2 / (1 + 0.01 * step**2)) * _cross(heading, ahead) / _length(ahead)
        row, column = _cell(place)
        other = retina.nearest[1 - kind, row, column]
        aside = _from_nearest(nodes, other, place) * max(1.3 - 0.015 * step, 0.8)  # trunks part slowly
        turn += _veering(heading, aside, nodes[other].heading) / (1 + (_cross(heading, ahead) / 0.45) ** 4)
        heading = _turned(heading, STEP_MM * turn + wander * retina.normals[draw + step])
    _attach(retina, first, end, parent, kind, 9.0, 1.1 * round_.gap_mm)
    return end


@_kernel
def _sprout(retina: _Retina, count: int, round_: _Round, salt: int) -> int:
    """One round. Returns the new count of nodes."""
    nodes, uniforms, before = retina.nodes, retina.uniforms, count
    # Tips come first. Great branches then start as near the root as they can, and the rest anywhere.
    for parent in range(0 if round_.twigs else before):
        if not nodes[parent].onward:
            draw = _first_draw(parent, salt)
            if round_.flow != _THIN or uniforms[draw] < _THIN_TIP_CHANCE:
                count = _try(retina, count, round_, parent, nodes[parent].heading, draw)
    parent, stride = 0, 1 if round_.flow == _WIDE else 104729 % before
    for _ in range(before):
        parent += stride - before * (parent + stride >= before)
        start, draw = nodes[parent], _first_draw(parent, salt)
        if (
            start.onward
            and not start.closed
            and uniforms[draw] < _chance(retina, round_, start.place, start.room)
        ):
            side = 1 if uniforms[draw + 1] < 0.5 else -1
            angle = side * round_.angle * (1 + 0.18 * retina.normals[draw])
            count = _try(
                retina, count, round_, parent, start.heading * complex(np.cos(angle), np.sin(angle)), draw
            )
    return count


@_inlined
def _chance(retina: _Retina, round_: _Round, place: complex, room: float) -> float:
    """That a node sprouts, on a vessel that has this ``room``."""
    squared = _squared(place)
    if round_.twigs:  # they seldom leave the smallest vessels, and keep to where small vessels abound
        chance = round_.chance * (0.4 if room < 0.8 else 1) / retina.spacings[_cell(place)]
        return chance * (0.45 if place.real < 0 else 1.15) * min(squared / (1.9 * _NEAR_DISC_MM) ** 2, 1) ** 2
    if squared > _NEAR_DISC_MM**2:
        return round_.chance
    if place.real > -0.25:
        return 0.3 * round_.chance
    return round_.chance * (
        1 if squared < (0.7 * DISC_RADIUS_MM) ** 2 else 0.1
    )  # nasal ones part on the disc


@_inlined
def _try(retina: _Retina, count: int, round_: _Round, parent: int, heading: complex, draw: int) -> int:
    """Walk a vessel from ``parent``, and add it if it fills a gap. Returns the new count of nodes."""
    start, uniforms = retina.nodes[parent], retina.uniforms
    is_tip, thin = start.onward == 0, round_.flow == _THIN
    row, column = _cell(start.place + round_.gap_mm * heading)
    aligned = (retina.flows[round_.flow, row, column] * heading.conjugate() ** 2).real
    if count + _LONGEST > _CAPACITY or (
        thin and not is_tip and uniforms[draw + 3] > 0.58 + (1.4 if round_.twigs else 2) * aligned
    ):
        return count
    local_gap = gap = round_.gap_mm * (1 + round_.local * (retina.spacings[row, column] - 1))
    combed = thin and _squared(start.place) > _NEAR_DISC_MM**2
    reach = (
        gap
        * round_.reach
        * (0.55 + 0.9 * uniforms[draw + 2])
        * (1 + (2.5 if combed else 1) * max(aligned, 0))
    )
    if combed and not round_.twigs:
        gap *= max(1 - _COMB * max(aligned - 0.08, 0), _CLOSEST_COMB)
    row, column = _cell(start.place + gap * heading)
    if thin and retina.squared[start.kind, row, column] < (0.6 * gap / PITCH_MM) ** 2:
        return count
    end, room = _walk(retina, count, round_, parent, heading, gap, reach, draw)
    room *= (1.4 if is_tip else 1) / gap
    if room < 1 or end - count <= max(0 if is_tip else 0.9 * local_gap / STEP_MM, 1):
        return count
    room_mm = min(round_.gap_mm * min(room, 1.4), start.room)
    _attach(retina, count, end, parent, start.kind, room_mm, 1.1 * local_gap)
    for number in range(count, end):
        retina.nodes[number].twig = round_.twigs
    return end


@_inlined
def _walk(
    retina: _Retina,
    first: int,
    round_: _Round,
    parent: int,
    heading: complex,
    gap: float,
    reach: float,
    draw: int,
) -> tuple[int, float]:
    """Set the nodes from ``first`` on, until something is in the way. Returns their end, and their room."""
    nodes, normals, thin = retina.nodes, retina.normals, round_.flow == _THIN
    place, kind = nodes[parent].place, nodes[parent].kind
    side, parting = np.sign(place.imag), 0.33 if round_.flow == _WIDE else 0.45
    keep_out = FOVEAL_ZONE_MM * (1.1 + retina.uniforms[draw + 5]) if thin else max(0.8 * gap, 1.2)
    shy = retina.uniforms[draw + 4] < round_.shyness
    curl = retina.curl * normals[draw + _LONGEST - 1] / np.sqrt(gap)
    end, room, wander = first, 0.0, round_.wander * retina.wander * STEP_MM**0.5
    for step in range(1, min(int(reach / STEP_MM) + 2, _LONGEST)):
        place += STEP_MM * heading
        row, column = _cell(place)
        away, travelled = _from_nearest(nodes, retina.nearest[kind, row, column], place), step * STEP_MM
        clearance, from_fovea = _length(away), place - FOVEA_MM
        if clearance < min(parting * travelled - 0.03, 0.55 * gap) or _out_of_bounds(place, keep_out):
            break
        overshoot = min(0.16 * from_fovea.real, 0.7) - retina.raphe_mm - 0.3 * (round_.gap_mm - 0.5)
        if from_fovea.real > -0.8 and side * place.imag < -overshoot:
            break  # the raphe
        if not thin and _squared(place - 0.5 * FOVEA_MM) < _BUNDLE_MM**2:
            break
        other = retina.nearest[1 - kind, row, column]
        aside = _from_nearest(nodes, other, place)
        apart = _length(aside)
        if shy and apart < _TOUCH_MM and _squared(place) > 1.2**2:
            break
        nodes[first + step - 1].place, nodes[first + step - 1].heading = place, heading
        if apart > _TOUCH_MM:
            end, room = first + step, max(room, min(clearance, 0.25 * gap + 1.6 * apart))

        curl += STEP_MM * (2 * retina.curl * normals[draw + _LONGEST - 1 - step] - 0.5 * curl) / gap
        flow = retina.flows[round_.flow, row, column]
        bend = curl + round_.pull * (flow * heading.conjugate() ** 2).imag * min(2 * travelled / gap, 1)
        bend += _OWN_PUSH / gap * _cross(heading, away) * max(1 / clearance - 1 / (1.2 * gap), 0)
        bend += _OTHER_PUSH / gap * _cross(heading, aside) * max(1 / apart - 1 / (0.7 * gap), 0)
        bend += _veering(heading, aside, nodes[other].heading)
        if not thin:  # larger vessels arch round the macula
            bend += 1.5 * _cross(heading, from_fovea) * max(1 / _length(from_fovea) - 0.4 / round_.gap_mm, 0)
        bend *= 0.4 if round_.twigs else 1
        heading = _turned(heading, STEP_MM * bend + wander * normals[draw + step])
    return end, room
