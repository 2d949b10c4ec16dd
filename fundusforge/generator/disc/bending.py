"""The vessels' course over the disc, as a smooth displacement of the grown trees."""

from dataclasses import replace

import numpy as np

from fundusforge.generator.disc.cup import waves
from fundusforge.generator.disc.outline import BEARINGS, Disc, rising
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.tissue import Numbers
from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph

_REACH_RADII = 1.4  # nothing moves beyond this
_FUNNEL_REACH = 1.6  # in lengths of its pull; under 1.2 the sheet would fold
_WANDER_WAVES = 6
_WANDER_WAVELENGTHS_MM = (0.6, 1.3)


def bend_vessels(graph: VesselGraph, disc: Disc, streams: Streams, tissue: Numbers) -> VesselGraph:
    """Let each tree wander over the disc, funnel the veins, and kink all at the edge of the cup.

    A tree moves as one sheet, so that its forks stay joined and its branches do not cross.
    """
    look, points = tissue.disc.vessels, graph.points.copy()
    kinds, radii = np.repeat(graph.kinds, np.diff(graph.offsets)), disc.radii(*points.T)
    for kind in (ARTERY, VEIN):
        near = np.flatnonzero((kinds == kind) & (radii < _REACH_RADII))
        places = points[near] @ (1, 1j)
        moves = look.wander_mm * _wander(places, streams.generator(f"disc wander {kind}"))
        if kind == VEIN:
            fork = graph.points[graph.offsets[np.argmax(graph.kinds == VEIN) + 1] - 1] @ (1, 1j)
            nearness = np.exp(-((np.abs(places - fork) / (_FUNNEL_REACH * look.funnel_mm)) ** 2))
            moves += look.funnel_mm * streams.generator("funnel").uniform(0.3, 1.3) * nearness
        places += moves * rising((_REACH_RADII - radii[near]) / 0.6)
        # Below the rim a vessel slides along the wall, mostly toward the nasal side.
        angles = np.angle(places)
        turns = np.tanh(np.sin(BEARINGS) + waves(streams, f"cup kinks {kind}", range(1, 4)))
        below = rising((np.interp(angles, BEARINGS, disc.contour_mm) - np.abs(places)) / look.kink_mm)
        places *= np.exp(1j * np.radians(look.kink_deg) * np.interp(angles, BEARINGS, turns) * below)
        points[near] = np.column_stack([places.real, places.imag])
    return replace(graph, points=points)


def _wander(places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A flow of unit RMS at complex places. Each wave shears the sheet, and squeezes none of it."""
    headings = np.exp(2j * np.pi * rng.random(_WANDER_WAVES))
    turns = (places[:, None] / headings).real / rng.uniform(*_WANDER_WAVELENGTHS_MM, _WANDER_WAVES)
    return (
        np.sin(2 * np.pi * (turns + rng.random(_WANDER_WAVES))) @ (1j * headings) / np.sqrt(_WANDER_WAVES / 2)
    )
