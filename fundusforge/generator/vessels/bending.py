"""From the standard eye to one eye: its proportions, the angles of its forks, and its tortuosity.

Each step moves the nodes by a smooth function of its parameters, so a small change moves them a little.
"""

import numpy as np

from fundusforge.generator.fields.kernels import inlined, kernel
from fundusforge.generator.vessels.atlas import DISC_RADIUS_MM, FOVEA_MM
from fundusforge.generator.vessels.calibres import branch_deviation, ends_stem
from fundusforge.generator.vessels.trunks import STEP_MM

ANGLE_SCATTER = 0.13  # relative SD of a branching angle

# Our own choices, set so that masks of phantoms measure like HRF's. A girth is a calibre over the stem's.
_KINK_MM = (0.1, 2.2)  # a fork bends its vessels over this length, plus that for each unit of girth
_KINK = 1.5  # the pull of a branch, against the model's
_TURN_MM = (0.1, 1.4)  # likewise, a daughter returns to its course
_DISC_ANGLES, _DISC_FORKS_MM = 0.55, 2.6  # forks are this much more acute on the disc, and usual from there
_WAY_NODES = 8  # after which it is plain on which side a branch has left
_WIDEST_SWING_MM = (0.08, 0.9)  # of a bend, in the same form, so that tortuous vessels keep to their ground
_OCTAVES = 4  # of control points, every 1, 2, 4 and 8 nodes
_STIFFNESS = (0.12, 3.8)  # the spacing of a vessel's strongest bends, in the same form
_BANDWIDTH = 1.05  # SD of the spectrum of bends, in octaves
_FINEST_BENDS = 0.3  # the weight that the finest spline has besides, in every vessel
_PATCHINESS = 0.4  # SD of the logarithm of the bends' size, which changes every 16 nodes
_CARRIED_MM = 0.7  # a branch moves with its parent over this length


def proportioned(
    places: np.ndarray, fovea_mm: float, disc_radius_mm: float, grown_mm: np.ndarray, arcades_mm: np.ndarray
) -> np.ndarray:
    """Complex places of the standard eye in one with another fovea, disc and pair of arcades."""
    x, y = places.real, places.imag
    temporal = 0.5 * (x + np.sqrt(x * x + 0.3))
    halves = (y > 0).astype(np.intp)
    height = np.sqrt(4 * grown_mm[halves] * np.minimum(temporal, 1.1 * FOVEA_MM)) + 0.5
    up = np.abs(y) / height
    opening = np.sqrt(arcades_mm / grown_mm)[halves] - 1
    lift = opening * (height - 0.5) * 2 * up * np.sqrt(up) / (1 + up * up * up) * temporal / (temporal + 0.15)
    shift = (fovea_mm - FOVEA_MM) * np.tanh(1.2 * temporal / FOVEA_MM) / np.tanh(1.2)
    squared = (x * x + y * y) / DISC_RADIUS_MM**2
    shift *= squared / (squared + 0.5)
    swelling = (disc_radius_mm / DISC_RADIUS_MM - 1) / (1 + squared * squared / 12)
    return places * (1 + swelling) + shift + 1j * np.sign(y) * lift


@inlined
def _unit(vector: complex) -> complex:
    return vector * (1 / np.sqrt(vector.real**2 + vector.imag**2 + 1e-18))


@inlined
def _way(nodes: np.ndarray, first: int) -> complex:
    """From a fork to where its daughter is, `_WAY_NODES` on or at its tip."""
    last = first
    for _ in range(_WAY_NODES):
        last = nodes[last].onward if nodes[last].onward else last
    return _unit(nodes[last].place - nodes[nodes[first].parent].place)


@kernel
def kinked(nodes: np.ndarray, places: np.ndarray, girths: np.ndarray) -> np.ndarray:
    """Let each branch pull its parent toward itself, as taut threads on an elastic sheet would.

    A thread's tension is its cross-section, which is the balance of the bifurcation model.
    """
    tensions = girths * girths
    holds = tensions * (STEP_MM / (_KINK_MM[0] + _KINK_MM[1] * girths)) ** 2
    pulls = np.zeros(len(nodes), np.complex128)
    for number in range(len(nodes) - 1, -1, -1):
        node = nodes[number]
        if node.parent < 0:
            continue
        if node.branch and not ends_stem(nodes, number):
            ahead = _unit(places[node.onward] - places[node.parent])
            aside = (_unit(places[node.branch] - places[number]) * ahead.conjugate()).imag
            pulls[number] += (
                1j * ahead * aside * _KINK * STEP_MM * min(tensions[node.branch], tensions[node.onward])
            )
        passed = tensions[number] / (tensions[number] + holds[number])
        holds[node.parent] += passed * holds[number]
        pulls[node.parent] += passed * pulls[number]
    moves = np.zeros(len(nodes), np.complex128)
    for number in range(len(nodes)):
        if nodes[number].parent >= 0:
            carried = tensions[number] * moves[nodes[number].parent]
            moves[number] = (pulls[number] + carried) * (1 / (tensions[number] + holds[number]))
    return places + moves


@kernel
def forked(
    nodes: np.ndarray, places: np.ndarray, girths: np.ndarray, scale: float, draws: np.ndarray
) -> np.ndarray:
    """Turn the start of each branch until its fork has ``scale`` times the bifurcation model's angle."""
    moves, drifts = np.zeros(len(nodes), np.complex128), np.zeros(len(nodes), np.complex128)
    for number in range(len(nodes)):
        node = nodes[number]
        if node.parent < 0:
            continue
        fade = np.exp(-STEP_MM / (_TURN_MM[0] + _TURN_MM[1] * girths[number]))
        drift = drifts[node.parent]
        fork = nodes[node.parent]
        if fork.branch == number and not ends_stem(nodes, node.parent):
            own, other = girths[number], girths[fork.onward]
            step = places[number] - places[node.parent]
            side = np.sign((_way(nodes, number) * _way(nodes, fork.onward).conjugate()).imag)
            angle = branch_deviation(own, other) + branch_deviation(other, own)
            angle *= side * scale * (1 + ANGLE_SCATTER * draws[number])
            angle *= min(_DISC_ANGLES + (1 - _DISC_ANGLES) * (abs(node.place) / _DISC_FORKS_MM) ** 2, 1)
            wanted = _unit(places[fork.onward] - places[node.parent]) * complex(np.cos(angle), np.sin(angle))
            drift += wanted * STEP_MM - step
        moves[number], drifts[number] = fade * moves[node.parent] + drift, fade * fade * drift
    return places + moves


@kernel
def winding(
    nodes: np.ndarray,
    places: np.ndarray,
    girths: np.ndarray,
    slope: float,
    spacing_mm: float,
    draws: np.ndarray,
) -> np.ndarray:
    """Move the nodes sideways by a sum of cubic B-splines whose control points have Gaussian offsets.

    Each spline has twice the spacing of the last. Those near ``spacing_mm`` count most, or longer ones in a
    wide vessel. ``slope`` is the SD of an offset over its spacing.
    """
    counts, asides = np.zeros(len(nodes), np.int64), np.zeros(len(nodes))
    carried, wound = np.zeros(len(nodes), np.complex128), places.copy()
    for number in range(len(nodes)):
        node = nodes[number]
        if node.parent < 0:
            counts[number] = 977 * number
            continue
        starts = nodes[node.parent].branch == number
        count = counts[number] = 977 * number if starts else counts[node.parent] + 1
        peak = np.log2(spacing_mm * (_STIFFNESS[0] + _STIFFNESS[1] * girths[number]) / STEP_MM)
        for octave in range(_OCTAVES):
            knot, t = (count >> octave) + 1013 * octave, (count & (1 << octave) - 1) / (1 << octave)
            a, b = draws[knot % len(draws)], draws[(knot + 1) % len(draws)]
            c, d = draws[(knot + 2) % len(draws)], draws[(knot + 3) % len(draws)]
            spline = (
                a + 4 * b + c + t * (3 * (c - a) + t * (3 * (a + c) - 6 * b + t * (d - a + 3 * (b - c))))
            ) / 6
            weight = (1 << octave) / (1 + ((octave - peak) / _BANDWIDTH) ** 2)
            asides[number] += spline * (weight if octave else weight + _FINEST_BENDS)
        from_fovea = node.place - FOVEA_MM
        calm = min(0.15 + 0.5 * (from_fovea.real**2 + from_fovea.imag**2), 1) / (0.85 + 1.6 * girths[number])
        stretch, t = (count >> 4) + 4999, (count & 15) / 16
        calm *= np.exp(
            _PATCHINESS * (draws[stretch % len(draws)] * (1 - t) + draws[(stretch + 1) % len(draws)] * t)
        )
        aside = asides[number] * slope * STEP_MM * calm
        widest = _WIDEST_SWING_MM[0] + _WIDEST_SWING_MM[1] * girths[number]
        move = 1j * node.heading * (aside / np.sqrt(1 + (aside / widest) ** 2))
        if starts:
            carried[number] = wound[node.parent] - places[node.parent] - move
        else:
            carried[number] = carried[node.parent] * (1 - STEP_MM / _CARRIED_MM)
        wound[number] += move + carried[number]
    return wound
