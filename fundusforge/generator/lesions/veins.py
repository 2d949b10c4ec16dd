"""What disease does to the veins' calibre: nicking where an artery crosses, and beading.

Each gives a (P,) factor on the graph's widths, and the shapes that label the stretches it changed.
"""

import numpy as np

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.lesions.placing import Anatomy
from fundusforge.generator.lesions.shapes import tube
from fundusforge.generator.lesions.spots import Spots
from fundusforge.generator.vessels.crossings import find_crossings
from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph

# Our own choices.
_LEAST_VEIN_MM, _LEAST_ARTERY_MM = 0.045, 0.03  # thinner vessels show no nick
_LEAST_SINE = 0.35  # of the angle between them
_FROM_DISC_RADII = (1.4, 8.0)
_TAPER_WIDTHS = 1.6  # the vein regains its calibre this far beyond the artery's wall
_FIRST_BEAD_MM, _STRETCH_MM, _BETWEEN_MM = (1.4, 2.0), 1.6, 0.5  # along a main vein, from its root
_BEAD_MM, _BEAD_DEPTH = (
    (0.11, 0.24),
    (0.18, 0.42),
)  # from a swelling to a waist, and their share of the calibre
_EASING_MM = 0.08  # beading fades toward a node, so that every bifurcation keeps its calibres


def nick_veins(anatomy: Anatomy, count: int, depth: float) -> tuple[np.ndarray, Spots]:
    """Narrow the vein on both sides of the artery, at up to ``count`` crossings."""
    graph = anatomy.vasculature.graph
    places, veins, reaches = _candidates(graph, anatomy.disc.radius_mm)
    segments, factors = graph.point_segments()[veins], np.ones_like(graph.widths)
    chosen: list[int] = []
    marks = []
    for crossing in np.argsort(-graph.widths[veins]).tolist():  # a grader would see the widest vein's nick
        if len(chosen) == count:
            break
        if np.any(np.abs(places[chosen] - places[crossing]) < reaches[chosen] + reaches[crossing]):
            continue
        span = graph.span(segments[crossing])
        points, reach, before = anatomy.points[span], reaches[crossing], veins[crossing] - span.start
        along = _along(points)
        along -= along[before] + abs(places[crossing] - points[before])
        factors[span] *= 1 - depth * np.maximum(1 - np.abs(along / reach) ** 3, 0) ** 2
        chosen.append(crossing)
        marks.append(tube(along, points, graph.widths[span], -reach, reach))
    return factors, Spots.unpainted("arteriovenous_nicking", marks)


def bead_veins(anatomy: Anatomy, count: int, streams: Streams) -> tuple[np.ndarray, Spots]:
    """Give ``count`` stretches of the main veins, below and above in turn, a row of swellings and waists."""
    graph, rng = anatomy.vasculature.graph, streams.generator("beading")
    factors, firsts, marks = np.ones_like(graph.widths), rng.uniform(*_FIRST_BEAD_MM, 2), []
    for stretch in range(count):
        vein, beads = anatomy.main_veins[stretch % 2], int(_STRETCH_MM / _BEAD_MM[0]) + 2
        points, start = anatomy.points[vein], firsts[stretch % 2] + stretch // 2 * (_STRETCH_MM + _BETWEEN_MM)
        along = _along(points) - start
        knots = np.cumsum(rng.uniform(*_BEAD_MM, beads)) - _BEAD_MM[1]
        wave = np.cos(np.pi * np.interp(along, knots, np.arange(beads)))
        wave *= np.interp(along, knots, rng.uniform(*_BEAD_DEPTH, beads))
        nodes = np.append(along[np.isin(vein, graph.offsets)], (along[-1], 0, _STRETCH_MM))
        easing = np.minimum(np.abs(along[:, None] - nodes).min(axis=1) / _EASING_MM, 1)
        factors[vein] *= 1 + wave * easing * ((along > 0) & (along < _STRETCH_MM))
        marks.append(tube(along, points, graph.widths[vein] * factors[vein], 0, _STRETCH_MM))
    return factors, Spots.unpainted("venous_beading", marks)


def _along(points: np.ndarray) -> np.ndarray:
    return np.cumsum(np.abs(np.diff(points, prepend=points[0])))


def _candidates(graph: VesselGraph, disc_mm: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each crossing that can show a nick: its place, the vein's point before it, and the nick's reach.

    The reach stays clear of the vein's nodes, so that every bifurcation keeps its calibres.
    """
    crossings, before = find_crossings(graph)
    points, places = graph.points @ np.array([1, 1j]), crossings @ np.array([1, 1j])
    segments, (arteries, veins) = graph.point_segments()[before], before.T
    artery_way, vein_way = np.exp(1j * np.angle(points[before + 1] - points[before])).T
    sine = np.abs((artery_way * vein_way.conj()).imag)
    reaches = graph.widths[arteries] / 2 / np.maximum(sine, _LEAST_SINE) + _TAPER_WIDTHS * graph.widths[veins]
    nodes = points[graph.offsets[segments[:, 1]]], points[graph.offsets[segments[:, 1] + 1] - 1]
    from_disc = np.abs(places) / disc_mm
    fit = (graph.kinds[segments] == (ARTERY, VEIN)).all(axis=1) & (sine > _LEAST_SINE)
    fit &= (graph.widths[before] > (_LEAST_ARTERY_MM, _LEAST_VEIN_MM)).all(axis=1)
    fit &= (from_disc > _FROM_DISC_RADII[0]) & (from_disc < _FROM_DISC_RADII[1])
    fit &= (np.abs(places - nodes) > reaches).all(axis=0)
    return places[fit], veins[fit], reaches[fit]
