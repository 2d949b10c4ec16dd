"""The two vessel trees of a scene."""

from dataclasses import dataclass, replace

import numpy as np

from fundusforge.generator.disc.outline import Disc
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.tissue import Numbers
from fundusforge.generator.vessels.centrelines import Segments, Style, shape_segments
from fundusforge.generator.vessels.growth import grow
from fundusforge.generator.vessels.trunks import lay_trunks
from fundusforge.generator.vessels.twigs import with_twigs
from fundusforge.generator.vessels.untangling import untangled
from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph
from fundusforge.geometry.morphometry import ZONE_B_RADII, central_equivalent

KIND_NAMES = {ARTERY: "artery", VEIN: "vein"}

# Our own choices, set so that masks of phantoms measure like HRF's.
_GIRTH = ((0.25, 0.9, 2.2), (0.74, 0.86, 1.0))  # by mm from the disc's centre; vessels narrow into the nerve
_TIP_MM, _TIP_SHARE = 0.5, 0.6  # a tip narrows over about this length, to this share
_OFFSET_MM = 0.215  # SD of the control points per square root of (arc over chord - 1)
_VARIATION_MM = 0.17  # between independent calibres along a vessel
_STEM_SHARE = 0.82  # a stem dives into the nerve, and shows this much of its calibre


@dataclass(frozen=True)
class Vasculature:
    """Both trees in mm, each segment after its parent (-1 for the two stems).

    ``main_veins`` holds the segments of the superior and of the inferior venous arcade.
    """

    graph: VesselGraph
    parents: np.ndarray
    main_veins: tuple[np.ndarray, np.ndarray]

    def from_root(self) -> np.ndarray:
        """(P,) the length of vessel between each point and its tree's root."""
        along, starts = np.cumsum(self.graph.steps()), self.graph.offsets[:-1]
        lengths = (along[self.graph.offsets[1:] - 1] - along[starts]).tolist()
        before = [0.0] * len(lengths)
        for segment, parent in enumerate(self.parents.tolist()):
            before[segment] = 0 if parent < 0 else before[parent] + lengths[parent]
        return along + np.repeat(before - along[starts], np.diff(self.graph.offsets))

    def lineages(self) -> np.ndarray:
        """(S,) the first segment of each one's vessel. A vessel goes on in its wider daughter."""
        widths = self.graph.widths[self.graph.offsets[:-1]]
        widest = np.zeros(len(widths) + 1, np.float32)
        np.maximum.at(widest, self.parents, widths)
        lineages = list(range(len(widths)))
        for segment in np.flatnonzero((widths == widest[self.parents]) & (self.parents >= 0)).tolist():
            lineages[segment] = lineages[self.parents[segment]]
        return np.array(lineages)


def grow_vasculature(drawn: Drawn, disc: Disc, streams: Streams, tissue: Numbers) -> Vasculature:
    """Lay the trunks, fill the retina, shape the segments, and scale each tree to its drawn calibre."""
    fovea_mm, branching = drawn["eye.disc_fovea_mm"], drawn["vessels.branching_scale"]
    trunks = lay_trunks(drawn, disc, streams.generator("trunks"))
    starts, rng = (trunks[0].tree, trunks[1].tree), streams.generator("branches")
    trees, maps = grow(starts, disc.radius_mm, fovea_mm, drawn["vessels.gap_mm"], rng)
    offset_mm = _OFFSET_MM * np.sqrt(drawn["fitted.excess_length"]) * drawn["vessels.tortuosity_scale"]
    spacing_mm, least_mm = drawn["vessels.control_spacing_mm"], drawn["vessels.least_calibre_um"] / 1000
    shaped, graphs = [], []
    for (kind, name), tree, trunk in zip(KIND_NAMES.items(), trees, trunks, strict=True):
        own, other, rng = maps[kind - ARTERY], maps[VEIN - kind], streams.generator(f"{name} twigs")
        twigged = with_twigs(tree, own, other, branching, drawn["vessels.twigs_per_mm"], fovea_mm, rng)
        style = Style(drawn[f"vessels.{name}_exponent"], branching, offset_mm, spacing_mm, fovea_mm)
        rng = streams.generator(f"{name} shape")
        segments = shape_segments(twigged, trunk.arcade_ends, trunk.other_ends, style, rng)
        segments = untangled(segments, _graph(segments, kind), fovea_mm)
        graph = _graph(segments, kind)
        relief = _relief(graph, drawn["vessels.calibre_variation"], streams.generator(f"{name} calibre"))
        widths = _calibrated(graph, relief, disc.radius_mm, drawn[f"fitted.{name}_equivalent_mm"], least_mm)
        shaped.append(segments)
        graphs.append(replace(graph, widths=widths * np.float32(drawn[f"vessels.{name}_scale"])))
    return _joined(shaped, graphs)


def _graph(segments: Segments, kind: int) -> VesselGraph:
    """Segment s ends at node s + 1; node 0 is the root."""
    count = len(segments.parents)
    points = segments.places.astype(np.complex64).view(np.float32).reshape(-1, 2)
    nodes = np.column_stack([segments.parents + 1, np.arange(1, count + 1)]).astype(np.int32)
    calibres = segments.calibres.astype(np.float32)
    calibres *= np.interp(np.abs(segments.places), *_GIRTH)
    calibres[: segments.offsets[1]] *= _STEM_SHARE
    return VesselGraph(
        points, calibres, segments.offsets.astype(np.int32), nodes, np.full(count, kind, np.uint8)
    )


def _relief(graph: VesselGraph, variation: float, rng: np.random.Generator) -> np.ndarray:
    """(P,) factors on the calibre: slow variation that vanishes at the nodes, and narrowing tips."""
    along, counts = np.cumsum(graph.steps()).astype(np.float32), np.diff(graph.offsets)
    from_start = along - np.repeat(along[graph.offsets[:-1]], counts)
    to_end = np.repeat(along[graph.offsets[1:] - 1], counts) - along
    knots = np.arange(int(along[-1] / _VARIATION_MM) + 2)
    noise = np.interp(along / _VARIATION_MM, knots, np.clip(1.2 * rng.standard_normal(len(knots)), -2.5, 2.5))
    relief = 1 + variation * noise * np.minimum(np.minimum(from_start, to_end) / _VARIATION_MM, 1)
    tips = np.repeat(~np.isin(graph.nodes[:, 1], graph.nodes[:, 0]), counts)
    nearness = np.exp(-to_end / _TIP_MM) * from_start / (from_start + to_end)
    return (relief * (1 - (1 - _TIP_SHARE) * tips * nearness)).astype(np.float32)


def _calibrated(
    graph: VesselGraph, relief: np.ndarray, disc_radius_mm: float, equivalent_mm: float, least_mm: float
) -> np.ndarray:
    """(P,) widths in mm whose CRAE or CRVE is ``equivalent_mm``, levelling off toward ``least_mm``."""

    def widths(shares: np.ndarray, stem_mm: float) -> np.ndarray:
        return np.sqrt((np.float32(stem_mm) * shares) ** 2 + np.float32(least_mm**2))

    near = np.hypot(*graph.points[graph.offsets[:-1]].T) < ZONE_B_RADII[0] * disc_radius_mm
    inner, inner_relief = graph.select(near), relief[np.repeat(near, np.diff(graph.offsets))]
    stem_mm = equivalent_mm
    for _ in range(3):
        trial = replace(inner, widths=widths(inner.widths, stem_mm) * inner_relief)
        stem_mm *= equivalent_mm / central_equivalent(trial, graph.kinds[0], np.zeros(2), disc_radius_mm)
    return widths(graph.widths, stem_mm) * relief


def _joined(shaped: list[Segments], graphs: list[VesselGraph]) -> Vasculature:
    arteries, veins = graphs
    first_vein = len(arteries)
    graph = VesselGraph(
        np.concatenate([arteries.points, veins.points]),
        np.concatenate([arteries.widths, veins.widths]),
        np.concatenate([arteries.offsets, arteries.offsets[-1] + veins.offsets[1:]]),
        np.concatenate([arteries.nodes, veins.nodes + first_vein + 1]),
        np.concatenate([arteries.kinds, veins.kinds]),
    )
    vein_parents = np.where(shaped[1].parents < 0, -1, shaped[1].parents + first_vein)
    upper, lower = (first_vein + np.flatnonzero(shaped[1].arcade == side) for side in (1, 2))
    return Vasculature(graph, np.concatenate([shaped[0].parents, vein_parents]), (upper, lower))
