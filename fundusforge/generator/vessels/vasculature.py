"""The two vessel trees of a scene."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fundusforge.generator.disc.outline import Disc
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.tissue import Numbers
from fundusforge.generator.vessels.atlas import ARCADE_MM, FOVEA_MM
from fundusforge.generator.vessels.bending import forked, kinked, proportioned, winding
from fundusforge.generator.vessels.calibres import divided_flows
from fundusforge.generator.vessels.centrelines import splined
from fundusforge.generator.vessels.choosing import make_cilioretinal, shown_nodes
from fundusforge.generator.vessels.growth import GrownTrees, grow
from fundusforge.generator.vessels.parting import parted
from fundusforge.generator.vessels.trunks import STEMS, VEIN_ARCADES, draw_guides
from fundusforge.geometry.graph import ARTERY, VesselGraph
from fundusforge.geometry.morphometry import KIND_NAMES, KNUDTSON_FACTORS, knudtson_equivalent, zone_segments

_ARCADES = "vessels.upper_arcade_mm", "vessels.lower_arcade_mm"

# Our own choices, set so that masks of phantoms measure like HRF's.
_OWN_ARCADE = 0.8  # the trees grow round arcades this far from the standard eye's toward the profile's draw
_GIRTH = ((0.25, 0.9, 1.7, 4.0), (0.72, 0.81, 0.92, 1.0))  # a factor on calibres, by mm from the disc
_MACULAR_THINNING, _MACULA_MM = 0.3, 1.8  # near the fovea every vessel is thin: the share lost, and its reach
_STEM_SHARE = 0.82  # a stem dives into the nerve, and shows this much of its calibre
_STEM_SLANT = 0.35  # it rises toward the camera, and shows this much of its length
_SLOPE, _USUAL_EXCESS = 0.182, 0.05  # of the control points' offsets, at this (arc over chord - 1)
_SCALE_POWER = 1.25  # of tortuosity_scale, which leaves alone the bends that growth made
_EXCESS_POWER = 0.8  # which the slope follows
_ANGLE_GAIN_PER_DEG = 1.07 / 82  # forks open wider than the model, since daughters turn back to their course
_FINE_POINTS_MM = 1.3  # within this of the disc, points lie closer
_STIFF_FLOW = 0.016  # on vessels that carry more, they lie farther apart


@dataclass(frozen=True)
class Vasculature:
    """Both trees in mm, each segment after its parent (-1 for a stem or a cilioretinal artery).

    ``main_veins`` holds the segments of the superior and of the inferior venous arcade.
    """

    graph: VesselGraph
    parents: np.ndarray
    main_veins: tuple[np.ndarray, np.ndarray]

    @cached_property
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


def grow_vasculature(
    drawn: Drawn, disc: Disc, streams: Streams, tissue: Numbers, fitted: Mapping[str, float]
) -> Vasculature:
    """Grow the seed's trees in the standard eye, bend them to this eye, and give them their calibres.

    ``fitted`` holds the profile's own draws, which no recipe changes.
    """
    trees, rng = tissue.trees, streams.generator("vessel shapes")
    grown_mm = ARCADE_MM * (np.clip([fitted[key] for key in _ARCADES], 0.4, 1.6) / ARCADE_MM) ** _OWN_ARCADE
    guides = draw_guides(grown_mm, trees, streams.generator("trunks"))
    layout = grow(guides, trees, streams.generator("branches"))
    nodes = layout.nodes
    loads, angles, offsets, swellings = rng.standard_normal((4, len(nodes))).clip(-2.5, 2.5)
    flows = divided_flows(layout, trees.fork_ratio, loads)
    girths = np.cbrt(flows)

    arcades_mm = np.array([drawn[key] for key in _ARCADES])
    places = proportioned(nodes["place"], drawn["eye.disc_fovea_mm"], disc.radius_mm, grown_mm, arcades_mm)
    opening = _ANGLE_GAIN_PER_DEG * trees.fork_angle_deg * drawn["vessels.branching_scale"] ** 0.5
    places = forked(nodes, kinked(nodes, places, girths), girths, opening, angles)
    slope = _SLOPE * (drawn["fitted.excess_length"] / _USUAL_EXCESS) ** _EXCESS_POWER
    slope *= drawn["vessels.tortuosity_scale"] ** _SCALE_POWER
    places = winding(nodes, places, girths, slope, drawn["vessels.control_spacing_mm"], offsets)
    places = parted(nodes, places, girths)
    for first, last in zip(layout.firsts[STEMS], layout.lasts[STEMS], strict=True):
        places[first:last] = places[last] + _STEM_SLANT * (places[first:last] - places[last])

    shown = shown_nodes(nodes, drawn["vessels.gap_mm"], drawn["vessels.twigs_per_mm"], rng.random(len(nodes)))
    if drawn.values["vessels.cilioretinal"] == "present":
        make_cilioretinal(layout, shown, places)
    vessels = _segmented(layout, shown, places, flows, drawn, swellings)
    return replace(vessels, graph=_calibrated(vessels.graph, drawn, disc.radius_mm))


def _segmented(
    layout: GrownTrees,
    shown: np.ndarray,
    places: np.ndarray,
    flows: np.ndarray,
    drawn: Drawn,
    draws: np.ndarray,
) -> Vasculature:
    """The arteries' segments, then the veins', with widths as shares of the stem's."""
    nodes, radii = layout.nodes, np.abs(layout.nodes["place"])
    exponents = np.array([drawn[f"vessels.{name}_exponent"] for name in KIND_NAMES.values()])
    calibres = flows ** (1 / exponents)[nodes["kind"]] * np.where(flows > 0.9, _STEM_SHARE, 1)
    swelling = drawn["vessels.calibre_variation"] * np.sqrt(0.5) * (draws + draws[nodes["parent"]])
    relief = np.maximum(1 + swelling, 0.25) * np.interp(radii, *_GIRTH)
    relief *= 1 - _MACULAR_THINNING * np.exp(-((np.abs(nodes["place"] - FOVEA_MM) / _MACULA_MM) ** 2))
    pieces = np.where(radii < _FINE_POINTS_MM, 4, np.where(flows > _STIFF_FLOW, 2, 3))
    order = np.argsort(nodes["kind"], kind="stable")
    points, widths, offsets, parents, firsts = splined(
        order[shown[order]], np.ascontiguousarray(nodes["parent"]), places, calibres, relief, pieces
    )
    # Segment s ends at node s, and the roots' nodes come last.
    starts = np.where(parents < 0, len(parents) - 1 + np.cumsum(parents < 0), parents)
    ends = np.column_stack([starts, np.arange(len(parents))]).astype(np.int32)
    kinds = (nodes["kind"][firsts] + ARTERY).astype(np.uint8)
    upper, lower = (
        np.flatnonzero((firsts >= layout.firsts[guide]) & (firsts <= layout.lasts[guide]))
        for guide in VEIN_ARCADES
    )
    graph = VesselGraph(points.view(np.float32).reshape(-1, 2), widths, offsets, ends, kinds)
    return Vasculature(graph, parents, (upper, lower))


def _calibrated(graph: VesselGraph, drawn: Drawn, disc_radius_mm: float) -> VesselGraph:
    """Widths in mm that give the drawn CRAE and CRVE, and level off toward the least calibre."""
    least_mm = np.float32(drawn["vessels.least_calibre_um"] / 1000)
    entering, _, in_zone = zone_segments(graph, np.zeros(2), disc_radius_mm)
    segments = graph.point_segments()[in_zone]
    shares, counts, widths = graph.widths[in_zone], np.bincount(segments), []
    for kind, name in KIND_NAMES.items():
        stem_mm = wanted_mm = drawn[f"fitted.{name}_equivalent_mm"]
        own = entering[graph.kinds[entering] == kind]
        for _ in range(3):
            means = np.bincount(segments, np.hypot(stem_mm * shares, least_mm))[own] / counts[own]
            stem_mm *= wanted_mm / knudtson_equivalent(means, KNUDTSON_FACTORS[kind])
        first, end = graph.offsets[np.searchsorted(graph.kinds, [kind, kind + 1])]
        squared = (np.float32(stem_mm) * graph.widths[first:end]) ** 2 + least_mm**2
        widths.append(np.sqrt(squared) * np.float32(drawn[f"vessels.{name}_scale"]))
    return replace(graph, widths=np.concatenate(widths))
