"""Small vessels stop short of their own tree and of the fovea, where bending has carried them there."""

import numpy as np

from fundusforge.generator.vessels.centrelines import Segments
from fundusforge.generator.vessels.crossings import find_crossings
from fundusforge.generator.vessels.growth import FOVEAL_ZONE_MM
from fundusforge.geometry.graph import VesselGraph

_MOST_SEGMENTS = 11  # a larger branch is left to cross, since cutting it would leave the retina bare
_SHORT_BY_POINTS = 3


def untangled(segments: Segments, graph: VesselGraph, fovea_mm: float) -> Segments:
    """The segments with each such vessel cut, and what hung on it removed. ``graph`` is theirs."""
    owners, parents = graph.point_segments(), segments.parents.tolist()
    sizes = np.ones(len(parents), int)  # of each segment's subtree
    for segment in range(len(parents) - 1, 0, -1):
        sizes[parents[segment]] += sizes[segment]
    pairs = find_crossings(graph)[1]
    lesser = pairs[np.arange(len(pairs)), np.argmin(sizes[owners[pairs]] + segments.calibres[pairs], axis=1)]
    stops = np.append(lesser, np.flatnonzero(np.abs(segments.places - fovea_mm) < 0.85 * FOVEAL_ZONE_MM))
    stops = stops[(sizes[owners[stops]] <= _MOST_SEGMENTS) & (segments.arcade[owners[stops]] == 0)]

    starts, ends = segments.offsets[:-1], segments.offsets[1:].copy()
    np.minimum.at(ends, owners[stops], np.maximum(stops + 1 - _SHORT_BY_POINTS, starts[owners[stops]] + 2))
    cut, kept = np.isin(np.arange(len(parents)), owners[stops]).tolist(), [True] * len(parents)
    for segment in range(1, len(parents)):
        kept[segment] = kept[parents[segment]] and not cut[parents[segment]]
    points = np.array(kept)[owners] & (np.arange(len(owners)) < ends[owners])
    numbers = np.append(np.cumsum(kept) - 1, -1)
    return Segments(
        segments.places[points],
        segments.calibres[points],
        np.append(0, np.cumsum((ends - starts)[kept])),
        numbers[segments.parents[kept]],
        segments.arcade[kept],
    )
