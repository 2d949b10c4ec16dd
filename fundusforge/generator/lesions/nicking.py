"""Arteriovenous nicking: a vein narrows on both sides of an artery that crosses it."""

from dataclasses import replace

import numpy as np

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.lesions.placing import Anatomy
from fundusforge.generator.lesions.spots import Spots
from fundusforge.generator.vessels.crossings import find_crossings
from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph

# Our own choices.
_LEAST_VEIN_MM, _LEAST_ARTERY_MM = 0.045, 0.03  # thinner vessels show no nick
_LEAST_SINE = 0.35  # of the angle between them
_FROM_DISC_RADII = (1.4, 8.0)
_TAPER_WIDTHS = 1.6  # the vein regains its calibre this far beyond the artery's wall


def nick_veins(anatomy: Anatomy, count: int, depth: float, streams: Streams) -> tuple[VesselGraph, Spots]:
    """The graph with up to ``count`` crossings nicked, and an ellipse over each narrowed stretch."""
    graph = anatomy.graph
    places, veins, directions, reaches = _candidates(graph, anatomy.disc_reach_mm)
    segments, widths = graph.point_segments()[veins], graph.widths.copy()
    chosen: list[int] = []
    # The wider a vein, the likelier: its nick is the one that a grader would see.
    urgency = graph.widths[veins] * streams.generator("nicking").uniform(0.5, 1, len(veins))
    for crossing in np.argsort(-urgency).tolist():
        if len(chosen) == count:
            break
        if np.any(np.abs(places[chosen] - places[crossing]) < reaches[chosen] + reaches[crossing]):
            continue
        span = graph.span(segments[crossing])
        away = np.abs(graph.points[span] @ np.array([1, 1j]) - places[crossing]) / reaches[crossing]
        widths[span] *= 1 - depth * np.maximum(1 - away**3, 0) ** 2
        chosen.append(crossing)
    axes, elongations = reaches * directions, reaches / (graph.widths[veins] / 2)
    marks = Spots.unpainted("arteriovenous_nicking", places[chosen], axes[chosen], elongations[chosen])
    return replace(graph, widths=widths), marks


def _candidates(graph: VesselGraph, disc_mm: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Of each crossing that can show a nick: its place, the vein's point and direction, and the nick's reach.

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
    return places[fit], veins[fit], vein_way[fit], reaches[fit]
